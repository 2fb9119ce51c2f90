"""The anomalies in which a write of another value lands inside an operation's window."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import partial

from latticework.runtimes.detectors.index import index, indexed
from latticework.runtimes.detectors.lane import Lane, Mark
from latticework.runtimes.detectors.sweep import Race, Sweep
from latticework.spec.anomaly import Finding
from latticework.spec.operation import History, Operation


@indexed("A1")
def stale_generation(h: History) -> list[Finding]:
    sweep = index(h).sweep
    return _rivals(sweep, sweep.raced_reads, "agent")


@indexed("lost-update")
def lost_update(h: History) -> list[Finding]:
    sweep = index(h).sweep
    updates = (read for read in sweep.raced_reads if read[2] in read[0].write_values and not read[0].aborted)
    return _rivals(sweep, updates, "aborted")


@indexed("blind-overwrite")
def blind_overwrite(h: History) -> list[Finding]:
    sweep = index(h).sweep
    return _rivals(sweep, (write for write in sweep.raced_blind_writes if not write[0].aborted), "aborted")


def _rivals(sweep: Sweep, races: Iterable[Race], field: str) -> list[Finding]:
    """For each operation, the last writer of another value inside its window, if there is one.

    The field names an excuse: a writer is no rival if it is of the same agent, or else if it was aborted.
    """
    lanes: dict[str, Lane] = {}
    found: list[Finding] = []
    by_agent, blamed = field == "agent", None
    for race in races:
        i, j, cell, value, written = race
        excused = j.agent == i.agent if by_agent else j.aborted
        if excused or written == value or j.write_time == i.write_time:  # seldom, so seldom a search
            writes = sweep.writes[cell]
            if cell not in lanes:
                lanes[cell] = Lane(writes.ops, partial(_marks, cell, field))
            avoid = ("value", value), (field, i.agent if by_agent else True)
            rival = lanes[cell].latest(bisect_left(writes.times, i.write_time), i.read_time, avoid)
            if rival is None:
                continue
            j, race = rival, (i, rival, cell, value, rival.write_values.get(cell))
        if i is not blamed:
            blamed = i
            found.append(race)
        elif (j.write_time, cell) > (found[-1][1].write_time, found[-1][2]):
            found[-1] = race
    return found


def _marks(cell: str, field: str, writer: Operation) -> tuple[Mark, ...]:
    return ("value", writer.write_values.get(cell)), (field, getattr(writer, field))
