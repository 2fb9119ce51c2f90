"""The state that the base machine and every machine built on it share, and what can be read off it."""

from latticework.spec.immutable import EMPTY, Map, Record, replace
from latticework.spec.operation import History, Operation
from latticework.spec.sorts import Cell, OpId, Replica, Time, Tool, Value

Writes = Map[Cell, Value | None]  # None deletes the cell


class State(Record, frozen=True):
    clock: Time = 0  # the number of commits
    ops: Map[OpId, Operation] = EMPTY  # every operation begun; write_time is 0 until it is in the log
    open: frozenset[OpId] = frozenset()  # begun, and neither committed nor given up
    log: frozenset[OpId] = frozenset()  # the operations that are in the history
    memory: Map[Cell, Value | None] = EMPTY  # a deleted cell holds None, and still has a writer
    writer: Map[Cell, OpId] = EMPTY  # whose value each cell holds
    registry: frozenset[Tool] = frozenset()  # the tools on offer
    applied: Map[Replica, Time] = EMPTY  # how far each replica has caught up; absent is 0


def history(s: State) -> History:
    return sorted((s.ops[op] for op in s.log), key=lambda op: op.write_time)


def with_op(s: State, record: Operation) -> State:
    return replace(s, ops=s.ops | {record.id: record})


def watched(record: Operation) -> frozenset[Cell]:
    """The cells that it has read, and those that it searched for in vain, and so saw as None."""
    return record.read_set | record.searched


def is_current(s: State, record: Operation) -> bool:
    """Everything that the operation has seen is what the memory holds now."""
    return all(s.memory[cell] == record.read_values[cell] for cell in watched(record))


def stands(s: State, op: OpId, cell: Cell, time: Time) -> bool:
    """The logged operation wrote the cell by that time, and has not been retracted."""
    record = s.ops[op]
    return not record.aborted and record.write_time <= time and cell in record.write_set


def as_of(s: State, time: Time) -> State:
    """The state with each cell at its latest surviving write up to that time."""
    writer = Map(
        {
            cell: max((op for op in s.log if stands(s, op, cell, time)), key=lambda op: s.ops[op].write_time)
            for cell in s.writer
            if any(stands(s, op, cell, time) for op in s.log)
        }
    )
    memory = Map({cell: s.ops[writer[cell]].write_values[cell] for cell in writer})
    return replace(s, writer=writer, memory=memory)


def memory_is_the_latest(s: State) -> bool:
    """Each cell holds its latest surviving write."""
    return all(
        stands(s, s.writer[cell], cell, s.clock)
        and s.writer[cell] in s.log
        and s.memory[cell] == s.ops[s.writer[cell]].write_values[cell]
        for cell in s.writer
    ) and all(
        cell in s.writer and op.write_time <= s.ops[s.writer[cell]].write_time
        for op in history(s)
        if not op.aborted
        for cell in op.write_set
    )
