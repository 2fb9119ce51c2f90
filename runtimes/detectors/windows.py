"""The anomalies in which a write lands inside another operation's window."""

from bisect import bisect_left
from collections.abc import Hashable
from functools import partial

from latticework.runtimes.detectors.index import Access, index, indexed, write_time
from latticework.runtimes.detectors.lane import Lane, Mark
from latticework.spec.anomaly import Finding
from latticework.spec.operation import History, Operation

ABORTED: Mark = ("aborted", True)


class Rivals:
    """Finds a write of another value inside an operation's window."""

    def __init__(self, writers: dict[str, list[Operation]]) -> None:
        self._writers = writers
        self._lanes: dict[str, Lane] = {}

    def findings(self, access: Access, value: Hashable, unless: Mark) -> list[Finding]:
        """A finding for the latest such writer that does not have the mark, if there is one."""
        i, cell, end = access
        writers = self._writers[cell]
        if writers[end - 1].write_time == i.write_time:  # a commit at the same time is not inside
            end = bisect_left(writers, i.write_time, 0, end, key=write_time)
        lane = self._lanes.get(cell) or self._lanes.setdefault(cell, Lane(writers, partial(_marks, cell)))
        j = lane.latest(end, i.read_time, (("value", value), unless))
        return [] if j is None else [(i, j, cell, value, j.write_values[cell])]


def _marks(cell: str, writer: Operation) -> tuple[Mark, ...]:
    return ("value", writer.write_values[cell]), ("agent", writer.agent), ("aborted", writer.aborted)


@indexed("A1")
def stale_generation(h: History) -> list[Finding]:
    sweep = index(h).sweep
    rivals, found = Rivals(sweep.writers), []
    for access in sweep.raced_reads:
        i, cell, _ = access
        found += rivals.findings(access, i.read_values[cell], unless=("agent", i.agent))
    return found


@indexed("lost-update")
def lost_update(h: History) -> list[Finding]:
    sweep = index(h).sweep
    rivals, found = Rivals(sweep.writers), []
    for access in sweep.raced_reads:
        i, cell, _ = access
        if cell in i.write_values and not i.aborted:
            found += rivals.findings(access, i.read_values[cell], unless=ABORTED)
    return found


@indexed("blind-overwrite")
def blind_overwrite(h: History) -> list[Finding]:
    sweep = index(h).sweep
    rivals, found = Rivals(sweep.writers), []
    for access in sweep.raced_blind_writes:
        i, cell, _ = access
        if not i.aborted:
            found += rivals.findings(access, i.write_values[cell], unless=ABORTED)
    return found
