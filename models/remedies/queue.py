"""A fair queue, in which operations that want the same cells take turns, and none has to retry.

Each cell has a line. An operation joins the lines of all its cells in one step, and runs once nobody is ahead
of it in any of them. It keeps its place under a lease, which runs out if it goes silent.

Assumed: Every writer goes through the runtime, and so respects the lines.
"""

from latticework.models.machine import Action, Machine
from latticework.spec.immutable import EMPTY, Map, Record, replace
from latticework.spec.sorts import Cell, OpId, Time


class Queue(Record, frozen=True):
    arrivals: Time = 0
    ticket: Map[OpId, Time] = EMPTY  # how many had arrived before each operation
    cells: Map[OpId, frozenset[Cell]] = EMPTY  # the lines that each operation with a lease stands in
    ahead: Map[OpId, frozenset[OpId]] = EMPTY  # and who is ahead of it there
    waiting: frozenset[OpId] = frozenset()
    running: frozenset[OpId] = frozenset()
    committed: frozenset[OpId] = frozenset()


def enqueue(s: Queue, op: OpId, cells: frozenset[Cell]) -> Queue:
    """Operation {op} joins the queue for {cells}."""
    return replace(
        s,
        arrivals=s.arrivals + 1,
        ticket=s.ticket | {op: s.arrivals},
        cells=s.cells | {op: cells},
        ahead=s.ahead | {op: frozenset(other for other in s.cells if s.cells[other] & cells)},
        waiting=s.waiting | {op},
    )


def start(s: Queue, op: OpId) -> Queue:
    """Operation {op} has its turn, and begins."""
    return replace(s, waiting=s.waiting - {op}, running=s.running | {op})


def lock(s: Queue, op: OpId, cell: Cell) -> Queue:
    """Operation {op} also locks {cell}, which it had not queued for."""
    return replace(s, cells=s.cells | {op: s.cells[op] | {cell}})


def commit(s: Queue, op: OpId, cell: Cell) -> Queue:
    """Operation {op} commits, writing {cell}."""
    return replace(leave(s, op), committed=s.committed | {op})


def leave(s: Queue, op: OpId) -> Queue:
    """Operation {op} gives up."""
    return replace(expire(s, op), waiting=s.waiting - {op}, running=s.running - {op})


def expire(s: Queue, op: OpId) -> Queue:
    """The lease of operation {op} runs out."""
    cells = Map({other: s.cells[other] for other in s.cells if other != op})
    return replace(s, cells=cells, ahead=Map({other: s.ahead[other] - {op} for other in cells}))


def is_a_request(s: Queue, op: OpId, cells: frozenset[Cell]) -> bool:
    """An id is used once, and asks for some cell."""
    return op not in s.ticket and bool(cells)


def is_next(s: Queue, op: OpId) -> bool:
    """Ids are interchangeable, so a search hands them out in order."""
    return op == len(s.ticket)


def is_waiting(s: Queue, op: OpId) -> bool:
    """The operation is in the queue."""
    return op in s.waiting


def is_running(s: Queue, op: OpId) -> bool:
    """The operation has begun and has not finished."""
    return op in s.running


def is_present(s: Queue, op: OpId) -> bool:
    """The operation is waiting or running."""
    return op in s.waiting | s.running


def has_its_lease(s: Queue, op: OpId) -> bool:
    """The operation's lease has not run out."""
    return op in s.cells


def is_first(s: Queue, op: OpId) -> bool:
    """Nobody is ahead of the operation in any line."""
    return not s.ahead[op]


def is_another_cell(s: Queue, op: OpId, cell: Cell) -> bool:
    """The operation does not hold the cell yet."""
    return cell not in s.cells[op]


def is_free(s: Queue, op: OpId, cell: Cell) -> bool:
    """The operation holds the cell, or its line is empty."""
    return cell in s.cells[op] or not any(cell in s.cells[other] for other in s.cells)


def tickets_are_past(s: Queue) -> bool:
    """Whoever is present has a ticket, lower than the next; whoever is in line is present."""
    present = s.waiting | s.running
    ticketed = all(op in s.ticket and s.ticket[op] < s.arrivals for op in present)
    return ticketed and all(op in present and op in s.ahead for op in s.cells)


def lines_are_ordered(s: Queue) -> bool:
    """Of two operations in one line, one is ahead of the other."""
    return all(
        i == j or i in s.ahead[j] or j in s.ahead[i]
        for i in s.cells
        for j in s.cells
        if s.cells[i] & s.cells[j]
    )


def runners_never_wait(s: Queue) -> bool:
    """Nobody is ahead of a running operation."""
    return all(is_first(s, op) for op in s.running if op in s.cells)


def waits_are_for_earlier_arrivals(s: Queue) -> bool:
    """An operation waits only for earlier arrivals that have leases, so none is ever overtaken."""
    return all(other in s.cells and s.ticket[other] < s.ticket[op] for op in s.cells for other in s.ahead[op])


def holders_are_alone(s: Queue) -> bool:
    """No two running operations hold one cell."""
    holders = [op for op in s.running if op in s.cells]
    return all(i == j or not s.cells[i] & s.cells[j] for i in holders for j in holders)


def no_deadlock(s: Queue) -> bool:
    """The earliest arrival that has a lease waits for nobody."""
    return all(is_first(s, op) for op in s.cells if all(s.ticket[op] <= s.ticket[other] for other in s.cells))


QUEUE = Machine(
    "queue",
    Queue(),
    (
        Action(enqueue, (is_a_request,), limits=(is_next,)),
        Action(start, (is_waiting, has_its_lease, is_first)),
        Action(lock, (is_running, has_its_lease, is_another_cell, is_free)),
        Action(commit, (is_running, has_its_lease, is_free)),
        Action(leave, (is_present,)),
        Action(expire, (has_its_lease,)),
    ),
    (tickets_are_past, lines_are_ordered, runners_never_wait, waits_are_for_earlier_arrivals),
)
