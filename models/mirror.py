"""How `GuardedStore` commits to a LangGraph store, which guards nothing, and never stores on a stale read.

A commit is three steps: take the cells and validate, write to the store, and let go. An operation with an
effect takes its cells before that, and from then on each that it gets. A get may be a search that finds the
item or nothing. The store can be written past the guard.

Assumed: Every write changes its item.
"""

from latticework.models.machine import Action, Machine
from latticework.spec.immutable import EMPTY, Map, Record, replace
from latticework.spec.sorts import Cell, OpId


class Mirrored(Record, frozen=True):
    reads: Map[OpId, frozenset[Cell]] = EMPTY  # of every operation that has begun
    writes: Map[OpId, frozenset[Cell]] = EMPTY  # the cells that each will put
    running: frozenset[OpId] = frozenset()  # begun, and not yet ended
    stale: frozenset[OpId] = frozenset()  # running, and an item that it read has changed in the store
    held: Map[OpId, frozenset[Cell]] = EMPTY  # the cells that each has taken, which no other may put
    acting: frozenset[OpId] = frozenset()  # they hold cells for an effect, and have not begun to commit
    stored: frozenset[OpId] = frozenset()  # the store has taken their puts
    committed: frozenset[OpId] = frozenset()  # they have ended well, and let go


def begin(s: Mirrored, op: OpId) -> Mirrored:
    """Operation {op} begins."""
    nothing: frozenset[Cell] = frozenset()
    return replace(
        s, reads=s.reads | {op: nothing}, writes=s.writes | {op: nothing}, running=s.running | {op}
    )


def get(s: Mirrored, op: OpId, cell: Cell) -> Mirrored:
    """Operation {op} gets {cell} from the store."""
    return replace(s, reads=s.reads | {op: s.reads[op] | {cell}})


def put(s: Mirrored, op: OpId, cell: Cell) -> Mirrored:
    """Operation {op} will put {cell}."""
    return replace(s, writes=s.writes | {op: s.writes[op] | {cell}})


def take(s: Mirrored, op: OpId) -> Mirrored:
    """Operation {op} takes its cells, and validates."""
    return replace(s, held=s.held | {op: s.reads[op] | s.writes[op]}, acting=s.acting - {op})


def act(s: Mirrored, op: OpId) -> Mirrored:
    """Operation {op} takes its cells, validates, and makes an effect."""
    return replace(take(s, op), acting=s.acting | {op})


def hold(s: Mirrored, op: OpId, cell: Cell) -> Mirrored:
    """Operation {op} takes {cell}, and gets it from the store."""
    return replace(get(s, op, cell), held=s.held | {op: s.held[op] | {cell}})


def store(s: Mirrored, op: OpId) -> Mirrored:
    """The puts of operation {op} reach the store."""
    others = frozenset(each for each in s.running if each != op and s.reads[each] & s.writes[op])
    return replace(s, stale=s.stale | others, stored=s.stored | {op})


def commit(s: Mirrored, op: OpId) -> Mirrored:
    """Operation {op} commits."""
    return replace(abandon(s, op), committed=s.committed | {op})


def lose(s: Mirrored, op: OpId) -> Mirrored:
    """Operation {op} tries to commit, and finds that it is stale."""
    return abandon(s, op)


def abandon(s: Mirrored, op: OpId) -> Mirrored:
    """Operation {op} fails, or is cancelled."""
    held = Map({other: s.held[other] for other in s.held if other != op})
    return replace(s, running=s.running - {op}, stale=s.stale - {op}, held=held, acting=s.acting - {op})


def bypass(s: Mirrored, cell: Cell) -> Mirrored:
    """Someone writes {cell} past the guard."""
    return replace(s, stale=s.stale | frozenset(op for op in s.running if cell in s.reads[op]))


def is_new(s: Mirrored, op: OpId) -> bool:
    """An id is used once."""
    return op not in s.reads


def is_next(s: Mirrored, op: OpId) -> bool:
    """Ids are interchangeable, so a search hands them out in order."""
    return op == len(s.reads)


def is_running(s: Mirrored, op: OpId) -> bool:
    """The operation has begun and has not finished."""
    return op in s.running


def holds_nothing(s: Mirrored, op: OpId) -> bool:
    """The operation has made no effect, and has not begun to commit."""
    return op not in s.held


def is_acting(s: Mirrored, op: OpId) -> bool:
    """The operation has made an effect, and has not begun to commit."""
    return op in s.acting


def is_working(s: Mirrored, op: OpId) -> bool:
    """The operation has not begun to commit."""
    return op not in s.held or op in s.acting


def has_reads(s: Mirrored, op: OpId) -> bool:
    """The effect of one that has read nothing rests on nothing."""
    return bool(s.reads[op])


def is_untouched(s: Mirrored, op: OpId, cell: Cell) -> bool:
    """The operation has neither read nor written the cell."""
    return cell not in s.reads[op] and cell not in s.writes[op]


def is_unwritten(s: Mirrored, op: OpId, cell: Cell) -> bool:
    """The operation has not written the cell."""
    return cell not in s.writes[op]


def is_fresh(s: Mirrored, op: OpId) -> bool:
    """No item that the operation read has changed."""
    return op not in s.stale


def is_stale(s: Mirrored, op: OpId) -> bool:
    """An item that the operation read has changed."""
    return op in s.stale


def has_puts(s: Mirrored, op: OpId) -> bool:
    """One that only reads takes nothing."""
    return bool(s.writes[op])


def is_settled(s: Mirrored, cell: Cell) -> bool:
    """No write of the item is on its way."""
    return not any(cell in s.writes[other] for other in s.held if other not in s.acting)


def is_unopposed(s: Mirrored, op: OpId) -> bool:
    """No other holds a cell that it has touched; or it only reads, and none is writing those items."""
    return can_take(s, op) if s.writes[op] else all(is_settled(s, cell) for cell in s.reads[op])


def can_take(s: Mirrored, op: OpId) -> bool:
    """No other holds a cell that it has touched."""
    return not any((s.reads[op] | s.writes[op]) & s.held[other] for other in s.held if other != op)


def is_free(s: Mirrored, cell: Cell) -> bool:
    """Nobody holds the cell."""
    return not any(cell in s.held[op] for op in s.held)


def is_about_to_store(s: Mirrored, op: OpId) -> bool:
    """The operation holds its cells, and the store has not yet taken its puts."""
    return op in s.held and op not in s.acting and op not in s.stored


def has_nothing_left_to_store(s: Mirrored, op: OpId) -> bool:
    """The store has its puts, if it has any."""
    return op in s.stored or not s.writes[op]


def is_not_held(s: Mirrored, cell: Cell) -> bool:
    """An assumption: a write past the guard between validation and the put cannot be noticed."""
    return is_free(s, cell)


def holders_have_their_cells(s: Mirrored) -> bool:
    """A holder is running, and holds each cell that it has read, and to commit, each that it will write."""
    return all(op in s.held for op in s.acting) and all(
        op in s.running
        and s.reads[op] <= s.held[op] <= s.reads[op] | s.writes[op]
        and (op in s.acting or s.writes[op] <= s.held[op])
        for op in s.held
    )


def runners_have_begun(s: Mirrored) -> bool:
    """Whoever is running has begun."""
    return all(op in s.reads and op in s.writes for op in s.running)


def holders_are_alone(s: Mirrored) -> bool:
    """No two operations hold one cell."""
    return all(i == j or not s.held[i] & s.held[j] for i in s.held for j in s.held)


def never_stores_on_a_stale_read(s: Mirrored) -> bool:
    """From an operation's effect or validation until the store has its puts, no item that it read changes."""
    return all(is_fresh(s, op) for op in s.held)


def rivals_both_commit(s: Mirrored) -> bool:
    """Two operations get and put one item, and both commit."""
    done = s.committed
    return any(i != j and s.reads[i] & s.writes[i] & s.reads[j] & s.writes[j] for i in done for j in done)


def strangers_commit_side_by_side(s: Mirrored) -> bool:
    """Two operations on different items have their writes on the way at once."""
    return any(i != j for i in s.held for j in s.held)


MIRROR = Machine(
    "mirror",
    Mirrored(),
    (
        Action(begin, (is_new,), limits=(is_next,)),
        Action(get, (is_running, holds_nothing, is_untouched, is_fresh, is_settled)),
        Action(put, (is_running, is_working, is_unwritten)),
        Action(act, (is_running, holds_nothing, has_reads, can_take, is_fresh)),
        Action(hold, (is_running, is_acting, is_untouched, is_free)),
        Action(take, (is_running, is_working, has_puts, is_unopposed, is_fresh)),
        Action(store, (is_about_to_store,)),
        Action(commit, (is_running, has_nothing_left_to_store, is_unopposed, is_fresh)),
        Action(lose, (is_running, is_stale, is_unopposed)),
        Action(abandon, (is_running,)),
        Action(bypass, (is_not_held,)),
    ),
    (runners_have_begun, holders_have_their_cells, holders_are_alone),
)
