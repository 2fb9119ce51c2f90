"""Write skew. Each operation looks for partners among those that committed before it, and blames both."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from operator import attrgetter

from latticework.runtimes.detectors.index import Sweep, index, indexed
from latticework.runtimes.detectors.lane import Lane, Mark
from latticework.spec.anomaly import Finding
from latticework.spec.operation import History, Operation
from latticework.spec.sorts import OpId

BLAMED: Mark = ("blamed", True)


@indexed("write-skew")
def write_skew(h: History) -> list[Finding]:
    suspects = _suspects(index(h).sweep)
    written = {cell for op in suspects for cell in op.write_values}
    only_read = {cell for op in suspects for cell in op.read_values if cell not in op.write_values}
    crossed = written & only_read
    found: dict[OpId, Finding] = {}
    # By a cell that they only read, and one that they wrote.
    members: dict[tuple[str, str], list[Operation]] = {}
    lanes: dict[tuple[str, str], Lane] = {}
    for i in suspects:
        reads = sorted(cell for cell in i.read_values if cell in crossed and cell not in i.write_values)
        for theirs, ours in product(reads, sorted(crossed.intersection(i.write_values))):
            members.setdefault((theirs, ours), []).append(i)
            partners = members.get((ours, theirs))
            if not partners or partners[-1].write_time <= i.read_time:
                continue
            lane = lanes.setdefault((ours, theirs), Lane(partners, partial(_marks, found, ours, theirs)))
            avoid = [("wrote", i.read_values[theirs]), ("read", i.write_values[ours])]
            avoid += [("cell", cell) for cell in i.write_values]
            if j := lane.latest(len(partners), i.read_time, avoid):
                found.setdefault(i.id, (i, j, theirs, ours))
                while j := lane.latest(len(partners), i.read_time, [*avoid, BLAMED]):
                    found[j.id] = j, i, ours, theirs
    return list(found.values())


def _marks(found: dict[OpId, Finding], read: str, wrote: str, op: Operation) -> Iterator[Mark]:
    yield "blamed", op.id in found
    yield "wrote", op.write_values[wrote]
    yield "read", op.read_values[read]
    yield from (("cell", cell) for cell in op.write_values)


def _suspects(sweep: Sweep) -> list[Operation]:
    """The survivors on either side of a race for a cell that the reader does not write."""
    suspects: dict[OpId, Operation] = {}
    passed: dict[str, int] = {}  # the races are taken last first, so that no writer is visited twice
    for i, cell, end, _ in reversed(sweep.raced_reads):
        if i.write_values and cell not in i.write_values:
            suspects[i.id] = i
            writers, place = sweep.writers[cell], min(end, passed.get(cell, end))
            while place and writers[place - 1].write_time > i.read_time:
                place -= 1
                suspects[writers[place].id] = writers[place]
            passed[cell] = place
    # In this order, an earlier one that committed after a later one read has also read before that committed.
    survivors = (op for op in suspects.values() if not op.aborted)
    return sorted(survivors, key=attrgetter("write_time", "read_time"))
