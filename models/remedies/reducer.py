"""An additive reducer: each operation appends its own id to a list, as that list is at the commit."""

from latticework.models.machine import Action, Machine
from latticework.spec.immutable import EMPTY, Map, Record, replace
from latticework.spec.sorts import Cell, OpId

Lists = Map[Cell, tuple[OpId, ...]]  # only those that are not empty


class Reducing(Record, frozen=True):
    memory: Lists = EMPTY
    cells: Map[OpId, frozenset[Cell]] = EMPTY  # what each operation ever begun appends to
    open: frozenset[OpId] = frozenset()
    committed: frozenset[OpId] = frozenset()


def contribute(s: Reducing, op: OpId, cells: frozenset[Cell]) -> Reducing:
    """Operation {op} begins, and appends to {cells}."""
    return replace(s, cells=s.cells | {op: cells}, open=s.open | {op})


def commit(s: Reducing, op: OpId) -> Reducing:
    """Operation {op} commits."""
    return replace(appended(s, op), open=s.open - {op})


def abandon(s: Reducing, op: OpId) -> Reducing:
    """Operation {op} gives up."""
    return replace(s, open=s.open - {op})


def appended(s: Reducing, op: OpId) -> Reducing:
    memory = s.memory | {cell: (*s.memory.get(cell, ()), op) for cell in s.cells[op]}
    return replace(s, memory=memory, committed=s.committed | {op})


def is_a_contribution(s: Reducing, op: OpId, cells: frozenset[Cell]) -> bool:
    """Operations are numbered as they begin, and each appends to some cell."""
    return op == len(s.cells) and bool(cells)


def is_open(s: Reducing, op: OpId) -> bool:
    """The operation has begun and has not finished. Nothing else can refuse its commit."""
    return op in s.open


def nothing_is_lost(s: Reducing) -> bool:
    """Every committed contribution is in its cell, exactly once."""
    return all(s.memory.get(cell, ()).count(op) == 1 for op in s.committed for cell in s.cells[op])


def nothing_shows_early(s: Reducing) -> bool:
    """The memory holds committed contributions only."""
    return all(s.committed.issuperset(items) for items in s.memory.values())


REDUCER = Machine(
    "reducer",
    Reducing(),
    (Action(contribute, (is_a_contribution,)), Action(commit, (is_open,)), Action(abandon, (is_open,))),
)
