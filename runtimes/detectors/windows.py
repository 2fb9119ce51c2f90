"""The anomalies in which a write of another value lands inside an operation's window."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import partial

from latticework.runtimes.detectors.index import Access, Sweep, index, indexed, write_time
from latticework.runtimes.detectors.lane import Lane, Mark
from latticework.spec.anomaly import Finding
from latticework.spec.operation import History, Operation


@indexed("A1")
def stale_generation(h: History) -> list[Finding]:
    sweep = index(h).sweep
    return _rivals(sweep, sweep.raced_reads, "agent")


@indexed("lost-update")
def lost_update(h: History) -> list[Finding]:
    sweep = index(h).sweep
    updates = (read for read in sweep.raced_reads if read[1] in read[0].write_values and not read[0].aborted)
    return _rivals(sweep, updates, "aborted")


@indexed("blind-overwrite")
def blind_overwrite(h: History) -> list[Finding]:
    sweep = index(h).sweep
    return _rivals(sweep, (write for write in sweep.raced_blind_writes if not write[0].aborted), "aborted")


def _rivals(sweep: Sweep, accesses: Iterable[Access], field: str) -> list[Finding]:
    """For each access, the last writer of another value inside the window, if there is one.

    The field names an excuse: a writer is no rival if it is of the same agent, or else if it was aborted.
    """
    lanes: dict[str, Lane] = {}
    found: list[Finding] = []
    writers_of, by_agent = sweep.writers, field == "agent"
    for i, cell, end, value in accesses:
        writers = writers_of[cell]
        last = writers[end - 1]
        excused = last.agent == i.agent if by_agent else last.aborted
        if last.write_time == i.write_time:  # a commit at the same time is not inside
            end = bisect_left(writers, i.write_time, 0, end, key=write_time)
        elif not excused and (written := last.write_values.get(cell)) != value:
            found.append((i, last, cell, value, written))  # as nearly always, with no search
            continue
        if cell not in lanes:
            lanes[cell] = Lane(writers, partial(_marks, cell, field))
        avoid = ("value", value), (field, i.agent if by_agent else True)
        if j := lanes[cell].latest(end, i.read_time, avoid):
            found.append((i, j, cell, value, j.write_values[cell]))
    return found


def _marks(cell: str, field: str, writer: Operation) -> tuple[Mark, ...]:
    return ("value", writer.write_values[cell]), (field, getattr(writer, field))
