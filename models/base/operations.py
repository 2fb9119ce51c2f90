"""The life of an operation: begin, read, and then commit or be abandoned; perhaps be retracted later."""

from latticework.models.machine import Action
from latticework.models.state import State, Writes, as_of, is_current, with_op
from latticework.spec.immutable import replace
from latticework.spec.operation import Operation
from latticework.spec.sorts import Agent, Bounds, Cell, OpId, Replica, Tool


def begin(
    s: State, op: OpId, agent: Agent, cells: frozenset[Cell], tool: Tool | None, replica: Replica | None
) -> State:
    """{agent} begins operation {op}[, reads {cells}][ on {replica}][, and plans to use {tool}]."""
    record = Operation(op, agent, s.clock, 0, planned_tool=tool, read_registry=s.registry, replica=replica)
    return with_op(replace(s, open=s.open | {op}), _after_reading(s, record, cells))


def read(s: State, op: OpId, cells: frozenset[Cell]) -> State:
    """Operation {op} also reads {cells}."""
    return with_op(s, _after_reading(s, s.ops[op], cells))


def _after_reading(s: State, record: Operation, cells: frozenset[Cell]) -> Operation:
    view, timed = viewed(s, record)
    return after_seeing(view, timed, cells)


def viewed(s: State, record: Operation) -> tuple[State, Operation]:
    """All reads of an operation are as of one time. That time moves up to now if nothing seen has changed."""
    if record.replica is None and is_current(s, record):
        return s, replace(record, read_time=s.clock)
    applied = s.clock if record.replica is None else s.applied.get(record.replica, 0)
    return as_of(s, applied if applied < record.read_time else record.read_time), record


def after_seeing(view: State, record: Operation, cells: frozenset[Cell]) -> Operation:
    return replace(
        record,
        read_values=record.read_values | {cell: view.memory[cell] for cell in cells},
        preds=record.preds | {view.writer[cell] for cell in cells if cell in view.writer},
    )


def committed(s: State, op: OpId, writes: Writes) -> Operation:
    """The record that a commit would add to the history."""
    record = s.ops[op]
    return replace(
        record, write_time=s.clock + 1, write_values=record.write_values | writes, write_registry=s.registry
    )


def commit(s: State, op: OpId, writes: Writes) -> State:
    """Operation {op} commits[, writing {writes}]."""
    record = committed(s, op, writes)
    return replace(
        _logged(s, record),
        memory=s.memory | record.write_values,
        writer=s.writer | {cell: op for cell in record.write_set},  # noqa: C420
    )


def abandon(s: State, op: OpId) -> State:
    """Operation {op} is refused or gives up."""
    old = s.ops[op]
    blank = Operation(op, old.agent, old.read_time, 0, effect_keys=old.effect_keys)
    record = replace(blank, io=old.io, co=old.co, compensated=old.compensated)
    if old.co or old.effect_keys:  # only an attempt that left an effect behind is in the history
        return _logged(s, replace(record, aborted=True, write_time=s.clock + 1))
    return with_op(replace(s, open=s.open - {op}), replace(record, aborted=True))


def _logged(s: State, record: Operation) -> State:
    return with_op(replace(s, clock=s.clock + 1, open=s.open - {record.id}, log=s.log | {record.id}), record)


def retract(s: State, ids: frozenset[OpId]) -> State:
    """Retracted: operation {ids}. Cells go back to their latest surviving values."""
    return as_of(replace(s, ops=s.ops | {op: replace(s.ops[op], aborted=True) for op in ids}), s.clock)


def is_new(s: State, op: OpId) -> bool:
    """An id is used once."""
    return op not in s.ops


def is_next(s: State, op: OpId) -> bool:
    """Ids are interchangeable, so a search hands them out in order."""
    return op == len(s.ops)


def is_open(s: State, op: OpId) -> bool:
    """The operation has begun and has not finished."""
    return op in s.open


def are_unread(s: State, op: OpId, cells: frozenset[Cell]) -> bool:
    """A cell is read once."""
    return bool(cells) and not cells & s.ops[op].read_set


def are_surviving(s: State, ids: frozenset[OpId]) -> bool:
    """Only committed operations that still stand can be retracted."""
    return bool(ids) and all(op in s.log and not s.ops[op].aborted for op in ids)


def deletes_are_on(writes: Writes, bounds: Bounds) -> bool:
    """A search with `deletes=0` leaves writes of None out."""
    return bounds["deletes"] > 0 or all(value is not None for value in writes.values())


ACTIONS = (
    Action(begin, (is_new,), limits=(is_next,)),
    Action(commit, (is_open,), limits=(deletes_are_on,)),
    Action(read, (is_open, are_unread)),
    Action(abandon, (is_open,)),
    Action(retract, (are_surviving,)),
)
