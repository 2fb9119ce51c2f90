"""The anomalies in which a write of another value lands inside an operation's window."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable
from functools import partial

from latticework.runtimes.detectors.index import Sweep, index, indexed, write_time
from latticework.runtimes.detectors.lane import Lane, Mark
from latticework.spec.anomaly import Finding
from latticework.spec.operation import History, Operation

# An access as the sweep gives it, the value that a rival must not have written, and an excuse: a writer is
# no rival if it has that in a given field.
Query = tuple[Operation, str, int, Hashable, Hashable]


@indexed("A1")
def stale_generation(h: History) -> list[Finding]:
    sweep = index(h).sweep
    queries = ((i, cell, end, seen, i.agent) for i, cell, end, seen in sweep.raced_reads)
    return _rivals(sweep, "agent", queries)


@indexed("lost-update")
def lost_update(h: History) -> list[Finding]:
    sweep = index(h).sweep
    queries = (
        (i, cell, end, seen, True)
        for i, cell, end, seen in sweep.raced_reads
        if not i.aborted and cell in i.write_values
    )
    return _rivals(sweep, "aborted", queries)


@indexed("blind-overwrite")
def blind_overwrite(h: History) -> list[Finding]:
    sweep = index(h).sweep
    queries = (
        (i, cell, end, value, True) for i, cell, end, value in sweep.raced_blind_writes if not i.aborted
    )
    return _rivals(sweep, "aborted", queries)


def _rivals(sweep: Sweep, field: str, queries: Iterable[Query]) -> list[Finding]:
    """For each query, the last rival inside the window, if there is one."""
    lanes: dict[str, Lane] = {}
    found: list[Finding] = []
    for i, cell, end, value, excuse in queries:
        writers = sweep.writers[cell]
        last = writers[end - 1]
        if last.write_time == i.write_time:  # a commit at the same time is not inside
            end = bisect_left(writers, i.write_time, 0, end, key=write_time)
        elif (written := last.write_values[cell]) != value and getattr(last, field) != excuse:
            found.append((i, last, cell, value, written))  # as nearly always, with no search
            continue
        if cell not in lanes:
            lanes[cell] = Lane(writers, partial(_marks, cell, field))
        if j := lanes[cell].latest(end, i.read_time, (("value", value), (field, excuse))):
            found.append((i, j, cell, value, j.write_values[cell]))
    return found


def _marks(cell: str, field: str, writer: Operation) -> tuple[Mark, ...]:
    return ("value", writer.write_values[cell]), (field, getattr(writer, field))
