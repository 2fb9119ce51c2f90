"""A fair queue: each cell has a line, and an operation runs once it is first in all of its own."""

from latticework.models.machine import Action, Machine
from latticework.spec.immutable import EMPTY, Map, Record, replace
from latticework.spec.sorts import Cell, OpId


class Queue(Record, frozen=True):
    arrivals: tuple[OpId, ...] = ()
    lines: Map[Cell, tuple[OpId, ...]] = EMPTY  # only those that are not empty
    waiting: frozenset[OpId] = frozenset()
    running: frozenset[OpId] = frozenset()
    expired: frozenset[OpId] = frozenset()  # of the waiting and the running
    committed: frozenset[OpId] = frozenset()


def enqueue(s: Queue, op: OpId, cells: frozenset[Cell]) -> Queue:
    """Operation {op} joins the queue for {cells}."""
    return replace(joined(s, op, cells), arrivals=(*s.arrivals, op), waiting=s.waiting | {op})


def start(s: Queue, op: OpId) -> Queue:
    """Operation {op} has its turn, and begins."""
    return replace(s, waiting=s.waiting - {op}, running=s.running | {op})


def lock(s: Queue, op: OpId, cell: Cell) -> Queue:
    """Operation {op} also locks {cell}, which it had not queued for."""
    return joined(s, op, frozenset({cell}))


def commit(s: Queue, op: OpId, cell: Cell) -> Queue:
    """Operation {op} commits, writing {cell}."""
    return replace(leave(s, op), committed=s.committed | {op})


def leave(s: Queue, op: OpId) -> Queue:
    """Operation {op} gives up."""
    return replace(_left(s, op), waiting=s.waiting - {op}, running=s.running - {op}, expired=s.expired - {op})


def expire(s: Queue, op: OpId) -> Queue:
    """The lease of operation {op} runs out."""
    return replace(_left(s, op), expired=s.expired | {op})


def joined(s: Queue, op: OpId, cells: frozenset[Cell]) -> Queue:
    return replace(s, lines=s.lines | {cell: (*s.lines.get(cell, ()), op) for cell in cells})


def _left(s: Queue, op: OpId) -> Queue:
    lines = {cell: tuple(other for other in line if other != op) for cell, line in s.lines.items()}
    return replace(s, lines=Map({cell: line for cell, line in lines.items() if line}))


def is_a_request(s: Queue, op: OpId, cells: frozenset[Cell]) -> bool:
    """Operations are numbered as they arrive, and each asks for some cell."""
    return op == len(s.arrivals) and bool(cells)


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
    return op not in s.expired


def is_first(s: Queue, op: OpId) -> bool:
    """Nobody is ahead of the operation in any line."""
    return all(line[0] == op for line in s.lines.values() if op in line)


def is_another_cell(s: Queue, op: OpId, cell: Cell) -> bool:
    """The operation does not hold the cell yet."""
    return op not in s.lines.get(cell, ())


def is_free(s: Queue, op: OpId, cell: Cell) -> bool:
    """No other operation holds the cell."""
    return s.lines.get(cell, (op,))[0] == op


def holders_are_alone(s: Queue) -> bool:
    """No two running operations hold one cell."""
    return all(is_first(s, op) for op in s.running)


def no_deadlock(s: Queue) -> bool:
    """If any operation waits, then one is running or can start, without any lease having to run out."""
    return not s.waiting - s.expired or any(is_first(s, op) for op in (s.waiting | s.running) - s.expired)


def nobody_is_overtaken(s: Queue) -> bool:
    """Only an earlier arrival is ever ahead of a waiting operation, so its wait is for finitely many."""
    return all(
        s.arrivals.index(other) < s.arrivals.index(op)
        for line in s.lines.values()
        for op in s.waiting.intersection(line)
        for other in line[: line.index(op)]
    )


QUEUE = Machine(
    "queue",
    Queue(),
    (
        Action(enqueue, (is_a_request,)),
        Action(start, (is_waiting, has_its_lease, is_first)),
        Action(lock, (is_running, is_another_cell, has_its_lease, is_free)),
        Action(commit, (is_running, has_its_lease, is_free)),
        Action(leave, (is_present,)),
        Action(expire, (is_present, has_its_lease)),
    ),
)
