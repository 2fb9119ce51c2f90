"""One pass over a history that sets aside the few reads and writes that any detector needs to look at.

The busiest loops of this package call `get` on a `Map`, which is faster than a subscript.
"""

from collections.abc import Callable, Hashable
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from latticework.runtimes.contracts import ensure, require
from latticework.spec.anomaly import Detector, Finding, detector
from latticework.spec.operation import History, Operation

write_time = attrgetter("write_time")

# An operation, a cell, how many writers of it stand before that operation, and the value read or written.
Access = tuple[Operation, str, int, Hashable]


class Sweep(NamedTuple):
    """A read is left out if the cell held the value that it saw all through the operation's window."""

    writers: dict[str, list[Operation]]  # of each cell, in commit order
    raced_reads: list[Access]  # the cell was written after the operation read
    raced_blind_writes: list[Access]  # the same, for a cell that it wrote without reading
    odd_reads: list[Access]  # not raced, and yet not of the value that was written last


class Index(tuple[Operation, ...]):
    """A history that remembers what has been worked out about it, so that detectors can share the work."""

    @cached_property
    def sweep(self) -> Sweep:
        writers, raced_reads, raced_blind_writes, odd_reads = sweep = Sweep({}, [], [], [])
        held: dict[str, tuple[Hashable, float]] = {}  # the value of each cell, and since when it has had it
        for op in sorted(self, key=write_time):
            reads, began = op.read_values, op.read_time
            for cell, seen in reads.items():
                if cell not in held:
                    if seen is not None:
                        odd_reads.append((op, cell, 0, seen))
                    continue
                value, since = held[cell]
                if since > began or value != seen:
                    earlier = writers[cell]
                    aside = raced_reads if earlier[-1].write_time > began else odd_reads
                    aside.append((op, cell, len(earlier), seen))
            for cell, written in op.write_values.items():
                if cell not in held:
                    writers[cell], held[cell] = [op], (written, op.write_time)
                    continue
                earlier = writers[cell]
                if cell not in reads and earlier[-1].write_time > began:
                    raced_blind_writes.append((op, cell, len(earlier), written))
                if held[cell][0] != written:
                    held[cell] = written, op.write_time
                earlier.append(op)
        return sweep

    @cached_property
    def aborted(self) -> list[Operation]:
        return [op for op in self if op.aborted]

    @cached_property
    def not_as_issued(self) -> list[Operation]:
        return [op for op in self if op.co != op.io]


def index(h: History) -> Index:
    return h if isinstance(h, Index) else Index(h)


def _is_history(h: History) -> bool:
    return len({op.id for op in h}) == len(h) and all(op.read_time <= op.write_time for op in h)


def _blames_members(h: History, result: list[Finding]) -> bool:
    ids = {op.id for op in h} if result else ()
    return all(finding[0].id in ids for finding in result)


def indexed(anomaly: str) -> Callable[[Callable[[History], list[Finding]]], Detector]:
    """Declare a detector under the contract that all of these share."""
    given = require(_is_history, "ids are distinct, and no operation commits before it reads")
    gives = ensure(_blames_members, "each finding blames an operation of the history")
    return lambda find: detector(anomaly)(given(gives(find)))
