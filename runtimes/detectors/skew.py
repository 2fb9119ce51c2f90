"""Write skew. Each operation looks for partners among those that committed before it, and blames both."""

from bisect import bisect_right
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

BLAMED: Mark = ("blamed", True)


@indexed("write-skew")
def write_skew(h: History) -> list[Finding]:
    suspects = _suspects(index(h))
    written = {cell for op in suspects for cell in op.write_values}
    only_read = {cell for op in suspects for cell in op.read_values if cell not in op.write_values}
    # By a cell that they only read, and then by one that they wrote.
    members: dict[str, dict[str, list[Operation]]] = {cell: {} for cell in written & only_read}
    lanes: dict[tuple[str, str], Lane] = {}
    found: Found = {}
    # So few partners are sooner tried than searched. It starts at 0, so that small histories go both ways.
    few = (len(suspects) - 1).bit_length() // 2
    for i in suspects:
        reads, writes = i.read_values, i.write_values
        crossed = sorted(members.keys() & writes) if len(writes) > 1 else writes
        for theirs in sorted(reads):
            if theirs in writes or theirs not in members:
                continue
            for ours in crossed:
                if ours not in members:
                    continue
                members[theirs].setdefault(ours, []).append(i)
                partners = members[ours].get(theirs)
                if partners is None or partners[-1].write_time <= i.read_time:
                    continue
                if len(partners) <= few:
                    _blame_among(found, partners, i, theirs, ours)
                    continue
                if (ours, theirs) not in lanes:
                    lanes[ours, theirs] = Lane(partners, partial(_marks, found, ours, theirs))
                _blame_along(found, lanes[ours, theirs], i, theirs, ours)
    return list(found.values())


def _blame_among(found: Found, partners: list[Operation], i: Operation, theirs: str, ours: str) -> None:
    """The operation, if it is in skew with any of the partners, and each of those."""
    for j in partners:
        if (
            j.write_time > i.read_time
            and j.write_values.get(theirs) != i.read_values.get(theirs)
            and j.read_values.get(ours) != i.write_values.get(ours)
            and i.write_values.keys().isdisjoint(j.write_values)
        ):
            _blame_both(found, i, j, theirs, ours)


def _blame_along(found: Found, lane: Lane, i: Operation, theirs: str, ours: str) -> None:
    """The same, stepping over the partners that are ruled out or already blamed."""
    avoid = [("wrote", i.read_values.get(theirs)), ("read", i.write_values.get(ours))]
    avoid += [("cell", cell) for cell in i.write_values]
    j = lane.latest(len(lane.ops), i.read_time, avoid)
    avoid.append(BLAMED)
    while j:
        _blame_both(found, i, j, theirs, ours)
        j = lane.latest(len(lane.ops), i.read_time, avoid)


def _blame_both(found: Found, i: Operation, j: Operation, theirs: str, ours: str) -> None:
    found.setdefault(i.id, (i, j, theirs, ours))
    found.setdefault(j.id, (j, i, ours, theirs))


def _marks(found: Found, read: str, wrote: str, op: Operation) -> Iterator[Mark]:
    yield "blamed", op.id in found
    yield "wrote", op.write_values.get(wrote)
    yield "read", op.read_values.get(read)
    for cell in op.write_values:
        yield "cell", cell


def _suspects(h: Index) -> list[Operation]:
    """The survivors that may be in skew."""
    races = [race for race in h.sweep.raced_reads if race[2] not in race[0].write_values]
    ops = h if 2 * len(races) > len(h) else _racing(h.sweep, races)  # no use in sifting if most would stay
    # In this order, an earlier one that committed after a later one read has also read before that committed.
    survivors = sorted([op for op in ops if not op.aborted], key=attrgetter("read_time"))
    return sorted(survivors, key=attrgetter("write_time"))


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
