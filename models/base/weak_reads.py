"""Two more ways to read the wrong thing: from a replica that lags, and from an uncommitted draft."""

from latticework.models.base.operations import is_open
from latticework.models.machine import Action
from latticework.models.state import State, with_op
from latticework.spec.immutable import replace
from latticework.spec.sorts import Bounds, Cell, OpId, Replica, Value


def sync(s: State, replica: Replica) -> State:
    """Replica {replica} catches up."""
    return replace(s, applied=s.applied | {replica: s.clock})


def draft(s: State, op: OpId, cell: Cell, value: Value) -> State:
    """Operation {op} writes {value} to {cell} early, where others can see it."""
    return with_op(s, replace(s.ops[op], write_values=s.ops[op].write_values | {cell: value}))


def peek(s: State, op: OpId, source: OpId, cell: Cell) -> State:
    """Operation {op} reads {cell} from operation {source}, which has not committed."""
    record = s.ops[op]
    read_values = record.read_values | {cell: s.ops[source].write_values[cell]}
    return with_op(s, replace(record, read_values=read_values, preds=record.preds | {source}))


def lags(s: State, replica: Replica) -> bool:
    """The replica is behind."""
    return s.applied.get(replica, 0) < s.clock


def is_undrafted(s: State, op: OpId, cell: Cell) -> bool:
    """A cell is drafted once, though the commit may write something else."""
    return cell not in s.ops[op].write_set


def is_drafted(s: State, op: OpId, source: OpId, cell: Cell) -> bool:
    """Another open operation has drafted the cell, and this one has not read it yet."""
    return source != op and source in s.open and cell in s.ops[source].write_set - s.ops[op].read_set


def is_on_the_store(s: State, op: OpId) -> bool:
    """The operation is not on a replica, which no draft reaches."""
    return s.ops[op].replica is None


def drafts_are_on(bounds: Bounds) -> bool:
    """A search with `drafts=0` leaves early reads out."""
    return bounds["drafts"] > 0


ACTIONS = (
    Action(sync, (lags,)),
    Action(draft, (is_open, is_undrafted), limits=(drafts_are_on,)),
    Action(peek, (is_open, is_on_the_store, is_drafted), limits=(drafts_are_on,)),
)
