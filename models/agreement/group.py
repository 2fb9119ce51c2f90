"""What the machines of agreement have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Any

from latticework.models.machine import Invariant, Machine
from latticework.spec.sorts import Sort


class Named(IntEnum):
    """A number to the engines, and a word in a diagram."""

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


class Name(Named):
    A1, A2, A3, A4, A5, A6, A7, A8, A9, A10 = range(1, 11)


MEMBER = Sort("Member", lambda bounds: [Name(k + 1) for k in range(bounds["members"])], numeric=True)
Member = Annotated[int, MEMBER]


@dataclass(frozen=True)
class Consensus:
    """A protocol for a group of one size, and what it promises."""

    machine: Machine
    agreement: Invariant
    validity: Invariant
    # Termination: every step raises the rank, and while the group is waiting a fair action is enabled.
    is_waiting: Invariant
    rank: Callable[[Any], tuple[int, ...]]
    fair: tuple[str, ...]  # actions that need no help from a faulty agent
