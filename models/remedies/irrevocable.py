"""The point of no return: an operation that has made a call that cannot be undone does not lose a race.

Before the call it takes the cells that it has touched for itself, and checks that none that it read has
changed. An operation for which one has changed is stale, and must start again. From there on it takes each
cell that it touches. It holds them under a lease, which runs out if it goes silent.

Assumed: The promise lasts as long as the lease. A witness shows an operation going stale after that.

Assumed: Every write changes its cell, which is the worst case, and every writer goes through the runtime.
"""

from latticework.models.machine import Action, Machine
from latticework.spec.immutable import EMPTY, Map, Record, replace
from latticework.spec.sorts import Cell, OpId


class Irrevocable(Record, frozen=True):
    reads: Map[OpId, frozenset[Cell]] = EMPTY  # of every operation that has begun
    writes: Map[OpId, frozenset[Cell]] = EMPTY
    running: frozenset[OpId] = frozenset()
    stale: frozenset[OpId] = frozenset()  # running, and a cell that it read has changed
    called: frozenset[OpId] = frozenset()  # an effect of theirs has gone out
    held: Map[OpId, frozenset[Cell]] = EMPTY  # by those of them that are running and have their leases
    awaited: frozenset[Cell] = frozenset()  # someone who has not begun stands in their lines
    committed: frozenset[OpId] = frozenset()
    logged: frozenset[OpId] = frozenset()  # the history has their effects
    retractable: frozenset[Cell] = frozenset()  # what the last commit wrote; the proof lets it be any cells


def begin(s: Irrevocable, op: OpId) -> Irrevocable:
    """Operation {op} begins."""
    nothing: frozenset[Cell] = frozenset()
    return replace(
        s, reads=s.reads | {op: nothing}, writes=s.writes | {op: nothing}, running=s.running | {op}
    )


def read(s: Irrevocable, op: OpId, cell: Cell) -> Irrevocable:
    """Operation {op} reads {cell}."""
    return replace(s, reads=s.reads | {op: s.reads[op] | {cell}})


def takes_it(s: Irrevocable, op: OpId, cell: Cell) -> Irrevocable:
    return replace(s, held=s.held | {op: s.held[op] | {cell}}) if op in s.held else s


def write(s: Irrevocable, op: OpId, cell: Cell) -> Irrevocable:
    """Operation {op} will write {cell}."""
    return replace(s, writes=s.writes | {op: s.writes[op] | {cell}})


def takes_it_if_free(s: Irrevocable, op: OpId, cell: Cell) -> Irrevocable:
    """A write cannot wait. If the cell is held, the next call or the commit does."""
    return takes_it(s, op, cell) if can_take_it(s, op, cell) else s


def call(s: Irrevocable, op: OpId) -> Irrevocable:
    """Operation {op} takes its cells, and makes a call that cannot be undone."""
    return replace(s, called=s.called | {op}, held=s.held | {op: s.reads[op] | s.writes[op]})


def commit(s: Irrevocable, op: OpId) -> Irrevocable:
    """Operation {op} commits."""
    after = changed(abandon(s, op), s.writes[op])
    return replace(after, committed=s.committed | {op}, retractable=s.writes[op])


def abandon(s: Irrevocable, op: OpId) -> Irrevocable:
    """Operation {op} gives up."""
    return replace(expire(s, op), running=s.running - {op}, stale=s.stale - {op})


def expire(s: Irrevocable, op: OpId) -> Irrevocable:
    """The lease of operation {op} runs out, and it is evicted."""
    held = Map({other: s.held[other] for other in s.held if other != op})
    return replace(s, held=held, logged=s.logged | {op} if op in s.called else s.logged)


def retract(s: Irrevocable) -> Irrevocable:
    """The last commit is retracted, and its cells go back."""
    return replace(changed(s, s.retractable), retractable=frozenset())


def enqueue(s: Irrevocable, cell: Cell) -> Irrevocable:
    """Someone joins the line for {cell}, and waits."""
    return replace(s, awaited=s.awaited | {cell})


def changed(s: Irrevocable, cells: frozenset[Cell]) -> Irrevocable:
    return replace(s, stale=s.stale | frozenset(op for op in s.running if s.reads[op] & cells))


def is_new(s: Irrevocable, op: OpId) -> bool:
    """An id is used once."""
    return op not in s.reads


def is_next(s: Irrevocable, op: OpId) -> bool:
    """Ids are interchangeable, so a search hands them out in order."""
    return op == len(s.reads)


def is_running(s: Irrevocable, op: OpId) -> bool:
    """The operation has begun and has not finished."""
    return op in s.running


def is_untouched(s: Irrevocable, op: OpId, cell: Cell) -> bool:
    """The operation has neither read nor written the cell."""
    return cell not in s.reads[op] and cell not in s.writes[op]


def is_unwritten(s: Irrevocable, op: OpId, cell: Cell) -> bool:
    """The operation has not written the cell."""
    return cell not in s.writes[op]


def is_fresh(s: Irrevocable, op: OpId) -> bool:
    """No cell that the operation read has changed."""
    return op not in s.stale


def is_not_evicted(s: Irrevocable, op: OpId) -> bool:
    """If the operation has made a call, it still has its lease."""
    return op not in s.called or op in s.held


def are_free(s: Irrevocable, op: OpId, cells: frozenset[Cell]) -> bool:
    """Those who only wait are in the way of an operation until its first call, and not after."""
    is_first = op in s.held or not cells & s.awaited
    return is_first and not any(cells & s.held[other] for other in s.held if other != op)


def can_take_it(s: Irrevocable, op: OpId, cell: Cell) -> bool:
    """If the operation has made a call, no other holds the cell."""
    return op not in s.held or are_free(s, op, frozenset({cell}))


def can_take_its_cells(s: Irrevocable, op: OpId) -> bool:
    """No other operation is ahead at a cell that this one has touched."""
    return are_free(s, op, s.reads[op] | s.writes[op])


def can_write(s: Irrevocable, op: OpId) -> bool:
    """No other operation is ahead at a cell that this one writes."""
    return are_free(s, op, s.writes[op])


def holds_a_cell(s: Irrevocable, op: OpId) -> bool:
    """Only an operation that stands in some line can be evicted."""
    return op in s.held and bool(s.held[op])


def has_something_to_retract(s: Irrevocable) -> bool:
    """The last commit wrote, and stands."""
    return bool(s.retractable)


def spares_holders(s: Irrevocable) -> bool:
    """The retraction changes no cell that is held."""
    return not any(s.retractable & s.held[op] for op in s.held)


def is_not_awaited(s: Irrevocable, cell: Cell) -> bool:
    """One waiter a cell is enough."""
    return cell not in s.awaited


def holders_have_their_reads(s: Irrevocable) -> bool:
    """A holder is running, has made a call, and holds each cell that it has read."""
    return all(op in s.running and op in s.called and s.reads[op] <= s.held[op] for op in s.held)


def runners_have_begun(s: Irrevocable) -> bool:
    """Whoever is running has begun."""
    return all(op in s.reads and op in s.writes for op in s.running)


def never_stale_after_a_call(s: Irrevocable) -> bool:
    """After an operation's call, no stale read refuses its commit while its lease holds."""
    return all(is_fresh(s, op) for op in s.held)


def holders_are_alone(s: Irrevocable) -> bool:
    """No two operations that have made calls hold one cell."""
    return all(i == j or not s.held[i] & s.held[j] for i in s.held for j in s.held)


def calls_are_on_record(s: Irrevocable) -> bool:
    """Each call that has gone out is in the store: with its operation's lease, or in the history."""
    return all(op in s.held or op in s.logged for op in s.called)


def rivals_both_commit(s: Irrevocable) -> bool:
    """Two operations read and write one cell, each makes its call, and both commit."""
    done = s.called & s.committed
    return any(i != j and s.reads[i] & s.writes[i] & s.reads[j] & s.writes[j] for i in done for j in done)


def loser_has_called_nothing(s: Irrevocable) -> bool:
    """One operation makes its call and commits, and its rival loses the race with nothing gone out."""
    return bool(s.called & s.committed) and bool(s.stale - s.called)


def stale_after_its_lease(s: Irrevocable) -> bool:
    """The lease matters: once it has run out, an operation that has made its call can go stale."""
    return bool(s.stale & s.called)


IRREVOCABLE = Machine(
    "irrevocable",
    Irrevocable(),
    (
        Action(begin, (is_new,), limits=(is_next,)),
        Action(
            read,
            (is_running, is_untouched, is_not_evicted, can_take_it, is_fresh),
            then=(takes_it,),
        ),
        Action(write, (is_running, is_unwritten), then=(takes_it_if_free,)),
        Action(call, (is_running, is_not_evicted, can_take_its_cells, is_fresh)),
        Action(commit, (is_running, is_not_evicted, can_write, is_fresh)),
        Action(abandon, (is_running,)),
        Action(expire, (holds_a_cell,)),
        Action(retract, (has_something_to_retract, spares_holders)),
        Action(enqueue, (is_not_awaited,)),
    ),
    (runners_have_begun, holders_have_their_reads, holders_are_alone),
)
