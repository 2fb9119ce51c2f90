"""Many operations add to one cell at once, and none is refused or lost.

A reducer is a function that joins a contribution to a cell as that cell is at the commit, so the operation
need not read it. Here each operation appends its own id.

Assumed: The reducer only adds, and the order of the items does not matter.
"""

from latticework.models.machine import Action, Machine
from latticework.spec.immutable import EMPTY, Map, Record, replace
from latticework.spec.sorts import Cell, OpId

Contents = Map[Cell, frozenset[OpId]]  # whose items each written cell holds, in whatever order


class Reducing(Record, frozen=True):
    memory: Contents = EMPTY
    cells: Map[OpId, frozenset[Cell]] = EMPTY  # what each operation ever begun appends to
    open: frozenset[OpId] = frozenset()
    committed: frozenset[OpId] = frozenset()


def contribute(s: Reducing, op: OpId, cells: frozenset[Cell]) -> Reducing:
    """Operation {op} begins, and appends to {cells}."""
    return replace(s, cells=s.cells | {op: cells}, open=s.open | {op})


def commit(s: Reducing, op: OpId) -> Reducing:
    """Operation {op} commits."""
    memory = s.memory | appended(s.memory, op, s.cells[op])
    return replace(s, memory=memory, open=s.open - {op}, committed=s.committed | {op})


def abandon(s: Reducing, op: OpId) -> Reducing:
    """Operation {op} gives up."""
    return replace(s, open=s.open - {op})


def items(contents: Contents, cell: Cell) -> frozenset[OpId]:
    return contents.get(cell, frozenset())


def appended(contents: Contents, op: OpId, cells: frozenset[Cell]) -> Contents:
    return Map({cell: items(contents, cell) | {op} for cell in cells})


def is_a_contribution(s: Reducing, op: OpId, cells: frozenset[Cell]) -> bool:
    """An id is used once, and appends to some cell."""
    return op not in s.cells and bool(cells)


def is_next(s: Reducing, op: OpId) -> bool:
    """Ids are interchangeable, so a search hands them out in order."""
    return op == len(s.cells)


def is_open(s: Reducing, op: OpId) -> bool:
    """The operation has begun and has not finished. Nothing else can refuse its commit."""
    return op in s.open


def ids_are_tracked(s: Reducing) -> bool:
    """An operation is open or committed only once begun."""
    return all(op in s.cells for op in s.open | s.committed)


def nothing_is_lost(s: Reducing) -> bool:
    """Every committed contribution is in its cell."""
    return all(op in items(s.memory, cell) for op in s.committed for cell in s.cells[op])


def nothing_shows_early(s: Reducing) -> bool:
    """The memory holds committed contributions only."""
    return all(s.memory[cell] <= s.committed for cell in s.memory)


REDUCER = Machine(
    "reducer",
    Reducing(),
    (
        Action(contribute, (is_a_contribution,), limits=(is_next,)),
        Action(commit, (is_open,)),
        Action(abandon, (is_open,)),
    ),
    (ids_are_tracked,),
)
