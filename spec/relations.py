"""What several anomalies say of operations."""

from latticework.spec.operation import Operation
from latticework.spec.sorts import Cell


def inside(j: Operation, i: Operation) -> bool:
    """`j` committed after `i` read and before `i` committed."""
    return i.read_time < j.write_time < i.write_time


def missed(i: Operation, j: Operation, cell: Cell) -> bool:
    """`i` read the cell, `j` wrote it, and the two values differ."""
    return cell in i.read_set and cell in j.write_set and i.read_values[cell] != j.write_values[cell]


def is_out(op: Operation) -> bool:
    """One of its effects has reached the world, and has not been undone."""
    return any(effect not in op.compensated for effect in op.co)
