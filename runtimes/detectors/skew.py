"""Write skew. Operations are grouped by the two cells on which they cross, and each group is judged alone."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from operator import attrgetter

from latticework.runtimes.detectors.index import Index, index, indexed
from latticework.runtimes.detectors.lane import Lane, Mark
from latticework.runtimes.detectors.sweep import Race, Sweep
from latticework.spec.anomaly import Finding
from latticework.spec.operation import History, Operation
from latticework.spec.sorts import OpId

Found = dict[OpId, Finding]
Ops = list[Operation]
Tagged = tuple[list[str], Ops]  # a cell for each operation, with no million of pairs to hold them

BLAMED: Mark = ("blamed", True)

write_time = attrgetter("write_time")
commit_order = attrgetter("write_time", "read_time")


@indexed("write-skew")
def write_skew(h: History) -> list[Finding]:
    suspects = _suspects(index(h))
    found: Found = {}
    # So few partners are sooner tried than searched. It starts at 0, so that small histories go both ways.
    few = (len(suspects) - 1).bit_length() // 2
    for ops, partners, theirs, ours in _crossings(suspects):
        settled = _try(found, ops, partners, theirs, ours, few)
        if not (settled and _try(found, partners, ops, ours, theirs, few)):
            _search(found, ops, partners, theirs, ours)
            _search(found, partners, ops, ours, theirs)
    return list(found.values())


def _crossings(suspects: Ops) -> Iterator[tuple[Ops, Ops, str, str]]:
    """For two cells, those that only read the lesser and wrote the greater, and those that did the reverse.

    They are grouped by one cell and then by the other, as one table of all pairs would not fit the cache.
    """
    written = {cell for op in suspects for cell in op.write_values}
    only_read = {cell for op in suspects for cell in op.read_values if cell not in op.write_values}
    crossed = written & only_read
    readers: dict[str, Tagged] = defaultdict(lambda: ([], []))
    writers: dict[str, Tagged] = defaultdict(lambda: ([], []))
    for op in suspects:
        writes = op.write_values
        wrote = crossed.intersection(writes) if len(writes) > 1 else writes
        for theirs in op.read_values:
            if theirs in crossed and theirs not in writes:
                for ours in wrote:
                    cells, ops = readers[theirs] if theirs < ours else writers[ours]
                    cells.append(ours if theirs < ours else theirs)
                    ops.append(op)
    for lesser in sorted(readers.keys() & writers.keys()):
        reading, writing = _by_cell(readers.pop(lesser)), _by_cell(writers.pop(lesser))
        for greater in sorted(reading.keys() & writing.keys()):
            yield reading[greater], writing[greater], lesser, greater


def _by_cell(tagged: Tagged) -> dict[str, Ops]:
    groups = defaultdict(list)
    for cell, op in zip(*tagged, strict=True):
        groups[cell].append(op)
    return groups


def _try(found: Found, ops: Ops, partners: Ops, theirs: str, ours: str, few: int) -> bool:
    """Blame those in skew with one of a few partners. False once the untried partners might matter."""
    near, partly = partners, len(partners) > few
    for i in ops:
        if partly:
            start = max(0, bisect_right(partners, i.write_time, key=write_time) - 1)
            near = partners[start : start + few // 2]
        for j in near:
            if (
                j.write_time > i.read_time
                and i.write_time > j.read_time
                and j.write_values.get(theirs) != i.read_values.get(theirs)
                and j.read_values.get(ours) != i.write_values.get(ours)
                and i.write_values.keys().isdisjoint(j.write_values)
            ):
                found.setdefault(i.id, (i, j, theirs, ours))
                break
        else:
            if partly:
                return False
    return True


def _search(found: Found, ops: Ops, partners: Ops, theirs: str, ours: str) -> None:
    """Blame both sides of each skew with an earlier partner, stepping over those ruled out or blamed."""
    lane = Lane(partners, partial(_marks, found, ours, theirs))
    for i in ops:
        end = bisect_right(partners, commit_order(i), key=commit_order)
        if not end or partners[end - 1].write_time <= i.read_time:
            continue
        avoid = [("wrote", i.read_values.get(theirs)), ("read", i.write_values.get(ours))]
        avoid += [("cell", cell) for cell in i.write_values]
        j = lane.latest(end, i.read_time, avoid)
        avoid.append(BLAMED)
        while j:
            found.setdefault(i.id, (i, j, theirs, ours))
            found.setdefault(j.id, (j, i, ours, theirs))
            j = lane.latest(end, i.read_time, avoid)


def _marks(found: Found, read: str, wrote: str, op: Operation) -> Iterator[Mark]:
    yield "blamed", op.id in found
    yield "wrote", op.write_values.get(wrote)
    yield "read", op.read_values.get(read)
    for cell in op.write_values:
        yield "cell", cell


def _suspects(h: Index) -> Ops:
    """The survivors that may be in skew, by `commit_order`."""
    races = [race for race in h.sweep.raced_reads if race[2] not in race[0].write_values]
    ops = h if 2 * len(races) > len(h) else _racing(h.sweep, races)  # no use in sifting if most would stay
    # In this order, an earlier one that committed after a later one read has also read before that committed.
    survivors = sorted([op for op in ops if not op.aborted], key=attrgetter("read_time"))
    return sorted(survivors, key=write_time)


def _racing(sweep: Sweep, races: list[Race]) -> Iterable[Operation]:
    """The operations on either side of the races."""
    racing: dict[OpId, Operation] = {}
    passed: dict[str, int] = {}  # the races are taken last first, so that no writer is visited twice
    for i, _, cell, _, _ in reversed(races):
        if i.write_values:
            racing[i.id], writes = i, sweep.writes[cell]
            end = bisect_right(writes.times, i.write_time, 0, passed.get(cell, len(writes.times)))
            passed[cell] = start = bisect_right(writes.times, i.read_time, 0, end)
            for j in writes.ops[start:end]:
                racing[j.id] = j
    return sorted(racing.values(), key=lambda op: str(op.id))  # or a tie would go by the order of the cells
