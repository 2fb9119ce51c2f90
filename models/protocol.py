"""A protocol: the machine that one runtime implements, and what is claimed of it."""

from dataclasses import dataclass

from latticework.models.machine import Machine


@dataclass(frozen=True)
class Protocol:
    """The machine has the runtime's name, and a state that extends the base machine's.

    Each of its steps is claimed to be the level's step of that name, or to leave the base state alone.
    """

    machine: Machine
    level: str
    summary: str
    also_prevents: tuple[str, ...] = ()  # besides what its level excludes
    order: int = 0  # among the rows of one level
    # Claimed too, though no guard is there for them. A runtime reads committed values from one store.
    incidental: tuple[str, ...] = ("A4", "dirty-read", "residue", "stale-read", "repeated-effect")
