"""What an operation says of its own work: what it lists and merges, what its effects rest on, their keys."""

from latticework.models.base.operations import after_seeing, is_open, viewed
from latticework.models.base.weak_reads import is_on_the_store
from latticework.models.machine import Action
from latticework.models.state import State, watched, with_op
from latticework.spec.immutable import replace
from latticework.spec.operation import Key
from latticework.spec.sorts import Bounds, Cell, OpId


def search(s: State, op: OpId, cells: frozenset[Cell]) -> State:
    """Operation {op} lists what there is among {cells}."""
    view, record = viewed(s, s.ops[op])
    unread = cells - watched(record)
    seen = after_seeing(view, record, unread)  # so whoever deleted one of them is a predecessor too
    found = {cell: view.memory[cell] for cell in unread if view.memory[cell] is not None}
    return with_op(s, replace(seen, read_values=record.read_values | found, searched=record.searched | cells))


def inherit(s: State, op: OpId, source: OpId, cell: Cell) -> State:
    """Operation {op} merges a sandbox that saw {cell} as operation {source} had left it."""
    return with_op(s, replace(s.ops[op], preds=s.ops[op].preds | {source}))


def rest(s: State, op: OpId, cells: frozenset[Cell]) -> State:
    """The effects of operation {op} rest on {cells}."""
    return with_op(s, replace(s.ops[op], basis=cells))


def happen(s: State, op: OpId, key: Key) -> State:
    """Operation {op} makes the effect with the key {key} happen."""
    return with_op(s, replace(s.ops[op], effect_keys=s.ops[op].effect_keys | {key}))


def are_some(cells: frozenset[Cell]) -> bool:
    """A search covers something."""
    return bool(cells)


def were_read(s: State, op: OpId, cells: frozenset[Cell]) -> bool:
    """Effects rest only on cells that their operation has read."""
    return cells <= s.ops[op].read_set and cells != s.ops[op].basis


def came_before(s: State, op: OpId, source: OpId, cell: Cell) -> bool:
    """The operation has seen the cell, and another had written it before that."""
    record = s.ops[op]
    return (
        source in s.log - record.preds
        and s.ops[source].write_time <= record.read_time
        and cell in s.ops[source].write_set & watched(record)
    )


def merges_are_on(bounds: Bounds) -> bool:
    """With `merges=0`, no operation merges a sandbox."""
    return bounds["merges"] > 0


def searches_are_on(bounds: Bounds) -> bool:
    """With `searches=0`, no operation lists cells."""
    return bounds["searches"] > 0


def bases_are_on(bounds: Bounds) -> bool:
    """With `bases=0`, no operation has a basis."""
    return bounds["bases"] > 0


ACTIONS = (
    Action(search, (is_open, are_some), limits=(is_on_the_store, searches_are_on)),
    Action(rest, (is_open, were_read), limits=(bases_are_on,)),
    Action(happen, (is_open,)),
    Action(inherit, (is_open, came_before), limits=(merges_are_on,)),
)
