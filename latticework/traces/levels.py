"""Which levels a trace meets: none whose machine is proved to prevent something that the trace shows."""

from collections.abc import Mapping
from functools import cache

from latticework.spec.anomaly import Anomaly
from latticework.spec.catalogue import Catalogue
from latticework.spec.immutable import Map
from latticework.spec.levels import CHAIN, Level
from latticework.traces.verdicts import Status

Statuses = Mapping[str, Status]  # by anomaly


def forbidden(catalogue: Catalogue, level: str, statuses: Statuses) -> tuple[str, ...]:
    """What the level is claimed to prevent, and then whatever else is found that it is proved to prevent.

    A stale read shows that a logged window is false, and so that the absence of A1 means nothing.
    """
    claimed = catalogue.prevented(level)
    if "A1" in claimed and "stale-read" not in claimed:
        claimed += ("stale-read",)
    others = (name for name, status in statuses.items() if status == "found" and name not in claimed)
    levels = Map(catalogue.levels)
    return (*claimed, *(name for name in others if _prevents(level, catalogue.anomalies[name], levels)))


def highest(catalogue: Catalogue, statuses: Statuses) -> str:
    def meets(level: str) -> bool:
        checked = all(statuses[name] == "absent" for name in catalogue.excluded(level))
        return checked and all(statuses[name] != "found" for name in forbidden(catalogue, level, statuses))

    return next(filter(meets, sorted(catalogue.levels, key=lambda level: -len(catalogue.excluded(level)))))


@cache
def _prevents(level: str, anomaly: Anomaly, levels: Map[str, Level]) -> bool:
    """Decides a cell of the matrix about which nobody has made a claim."""
    if levels[level] in CHAIN and anomaly.ships:
        return False  # each such cell has a witness, so a `check` without the user's files needs no solver
    from latticework.models.levels import level_machine
    from latticework.proofs.goals import free_of
    from latticework.proofs.solver import unbounded

    def proved(name: str) -> bool:
        machine = level_machine(name, levels)
        return unbounded.always(machine, free_of(machine, anomaly)).verdict == "proved"

    # What not even the base machine can do, such as commit at the time of its read, says nothing of a level.
    return level != "L0" and proved(level) and not proved("L0")
