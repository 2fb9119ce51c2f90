"""Write skew. Each operation looks for partners among those that committed before it, and blames both."""

from collections.abc import Iterator
from functools import partial
from operator import attrgetter

from latticework.runtimes.detectors.index import Sweep, index, indexed, write_time
from latticework.runtimes.detectors.lane import Lane, Mark
from latticework.spec.anomaly import Finding
from latticework.spec.operation import History, Operation
from latticework.spec.sorts import OpId

BLAMED: Mark = ("blamed", True)
FEW = 2  # partners. A lane of so few is made anew for each search, as there may be a million such lanes


@indexed("write-skew")
def write_skew(h: History) -> list[Finding]:
    suspects = _suspects(index(h).sweep)
    written = {cell for op in suspects for cell in op.write_values}
    only_read = {cell for op in suspects for cell in op.read_values if cell not in op.write_values}
    crossed = written & only_read
    # By a cell that they only read, and then by one that they wrote.
    members: dict[str, dict[str, list[Operation]]] = {cell: {} for cell in crossed}
    lanes: dict[tuple[str, str], Lane] = {}
    found: dict[OpId, Finding] = {}
    for i in suspects:
        writes = sorted(crossed.intersection(i.write_values))
        for theirs in sorted(i.read_values):
            if theirs in i.write_values or theirs not in crossed:
                continue
            for ours in writes:
                members[theirs].setdefault(ours, []).append(i)
                partners = members[ours].get(theirs)
                if partners and partners[-1].write_time > i.read_time:
                    lane = lanes.get((ours, theirs)) or Lane(partners, partial(_marks, found, ours, theirs))
                    if len(partners) > FEW:
                        lanes[ours, theirs] = lane
                    _blame(found, lane, i, theirs, ours)
    return list(found.values())


def _blame(found: dict[OpId, Finding], lane: Lane, i: Operation, theirs: str, ours: str) -> None:
    """The operation, if it is in skew with any of the lane, and each of those that is not yet blamed."""
    avoid = [("wrote", i.read_values.get(theirs)), ("read", i.write_values.get(ours))]
    avoid += [("cell", cell) for cell in i.write_values]
    j = lane.latest(len(lane.ops), i.read_time, avoid)
    avoid.append(BLAMED)
    while j:
        found.setdefault(i.id, (i, j, theirs, ours))
        found.setdefault(j.id, (j, i, ours, theirs))
        j = lane.latest(len(lane.ops), i.read_time, avoid) if len(lane.ops) > 1 else None


def _marks(found: dict[OpId, Finding], read: str, wrote: str, op: Operation) -> Iterator[Mark]:
    yield "blamed", op.id in found
    yield "wrote", op.write_values.get(wrote)
    yield "read", op.read_values.get(read)
    for cell in op.write_values:
        yield "cell", cell


def _suspects(sweep: Sweep) -> list[Operation]:
    """The survivors on either side of a race for a cell that the reader does not write."""
    suspects: dict[OpId, Operation] = {}
    passed: dict[str, int] = {}  # the races are taken last first, so that no writer is visited twice
    for i, cell, end, _ in reversed(sweep.raced_reads):
        if cell not in i.write_values and i.write_values:
            suspects[i.id] = i
            writers, place = sweep.writers[cell], passed.get(cell, end)
            place = end if end < place else place
            while place and writers[place - 1].write_time > i.read_time:
                place -= 1
                suspects[writers[place].id] = writers[place]
            passed[cell] = place
    # In this order, an earlier one that committed after a later one read has also read before that committed.
    survivors = [op for op in suspects.values() if not op.aborted]
    return sorted(sorted(survivors, key=attrgetter("read_time")), key=write_time)
