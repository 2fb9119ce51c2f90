"""One pass over a history that sets aside the few reads and writes that any detector needs to look at."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from latticework.spec.operation import History, Operation
from latticework.spec.sorts import Cell, Time

# An operation, the cell's last writer before it, the cell, the operation's value and that writer's. Nearly
# always this is a finding as it stands, so a trace that is all races needs no second million of tuples.
Race = tuple[Operation, Operation, Cell, Hashable, Hashable]


@dataclass(slots=True)
class Writes:
    """Those to one cell, in commit order."""

    ops: list[Operation]
    times: list[Time]
    value: Hashable  # the last
    since: Time  # when the cell came to hold that value


class Sweep(NamedTuple):
    """A read is left out if the cell held the value that it saw all through the operation's window."""

    writes: dict[Cell, Writes]
    raced_reads: list[Race]  # the cell was written after the operation read
    raced_blind_writes: list[Race]  # the same, for a cell that it wrote without reading
    odd_reads: list[tuple[Operation, None, Cell, Hashable, None]]  # not raced, yet not of the last value


def swept(h: History) -> Sweep:
    writes, raced_reads, raced_blind_writes, odd_reads = sweep = Sweep({}, [], [], [])
    for op in h:
        reads, began = op.read_values, op.read_time
        for cell, seen in reads.items():
            earlier = writes.get(cell)
            if earlier is None:
                if seen is not None:
                    odd_reads.append((op, None, cell, seen, None))
            elif earlier.since > began or earlier.value != seen:
                if earlier.times[-1] > began:
                    raced_reads.append((op, earlier.ops[-1], cell, seen, earlier.value))
                else:
                    odd_reads.append((op, None, cell, seen, None))
        for cell, written in op.write_values.items():
            earlier, ended = writes.get(cell), op.write_time
            if earlier is None:
                writes[cell] = Writes([op], [ended], written, ended)
                continue
            if cell not in reads and earlier.times[-1] > began:
                raced_blind_writes.append((op, earlier.ops[-1], cell, written, earlier.value))
            if earlier.value != written:
                earlier.value, earlier.since = written, ended
            earlier.ops.append(op)
            earlier.times.append(ended)
    return sweep
