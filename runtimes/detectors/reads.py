"""The anomalies of a value that should not have been there to read."""

from bisect import bisect_right
from collections.abc import Hashable, Iterator
from itertools import chain, groupby
from math import inf
from operator import attrgetter

from latticework.runtimes.detectors.index import index, indexed
from latticework.runtimes.detectors.lane import Lane
from latticework.spec.anomaly import Finding
from latticework.spec.operation import History, Operation

Sources = dict[Hashable, Operation]

read_time = attrgetter("read_time")


@indexed("residue")
def residue(h: History) -> list[Finding]:
    sweep = index(h).sweep
    sources: dict[str, tuple[Sources, Sources]] = {}
    found: list[Finding] = []
    for i, _, cell, seen, _ in chain(sweep.raced_reads, sweep.odd_reads):
        if seen is None:
            continue
        if cell not in sweep.writes:
            found.append((i, cell, seen))
            continue
        if cell not in sources:
            writes = sweep.writes[cell]
            visible = bisect_right(writes.times, i.read_time)
            last = writes.ops[visible - 1]
            if visible and last is not i and last.write_values.get(cell) == seen:
                continue  # as nearly always, with no need to index the cell's values
            sources[cell] = _sources(writes.ops, cell)
        first, second = sources[cell]
        j = second.get(seen) if first.get(seen) is i else first.get(seen)
        if j is None or j.write_time > i.read_time:
            found.append((i, cell, seen))
    return found


def _sources(writers: list[Operation], cell: str) -> tuple[Sources, Sources]:
    """The first writer of each value, and the second, as the first may be the reader itself."""
    first: Sources = {}
    second: Sources = {}
    for op in writers:
        value = op.write_values.get(cell)
        if first.setdefault(value, op) is not op:
            second.setdefault(value, op)
    return first, second


@indexed("A4")
def split_view(h: History) -> list[Finding]:
    # Reads of the value that was written last agree. But an empty window may be swept before a write that
    # it ties with, and then has another idea of the last.
    h = index(h)
    sweep = h.sweep
    times = {access[0].read_time for access in chain(sweep.raced_reads, sweep.odd_reads)}
    times.update([op.read_time for op in h.as_stored if op.read_time == op.write_time])
    named = [op for op in h.as_stored if op.replica is not None and op.read_time in times]
    found: list[Finding] = []
    for _, group in groupby(sorted(named, key=read_time), read_time):
        at_once = list(group)
        if len(at_once) > 1:
            at_once.sort(key=lambda op: (op.write_time, repr(op.id)))  # whatever order they are stored in
            readers: dict[str, list[Operation]] = {}
            for op in at_once:
                for cell in op.read_values:
                    readers.setdefault(cell, []).append(op)
            for cell, ops in readers.items():
                if len(ops) > 1:
                    found += _disagreements(ops, cell)
    return found


def _disagreements(readers: list[Operation], cell: str) -> Iterator[Finding]:
    lane = Lane(readers, lambda op: (("replica", op.replica), ("value", op.read_values[cell])))
    for i in readers:
        if j := lane.latest(len(readers), -inf, tuple(lane.marks(i))):
            yield i, j, cell, i.read_values[cell], j.read_values[cell]
