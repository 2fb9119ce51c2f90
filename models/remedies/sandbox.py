"""An agent works on a copy of the memory, and merges it back without losing what others did meanwhile.

A sandbox forks the memory and appends to its own copy. The merge is refused if a cell that it touched has
changed since, unless that cell has a reducer, a function that joins the two versions.

Assumed: A reducer only adds, and the order of the items does not matter.
"""

from latticework.models.machine import Action
from latticework.models.remedies.reducer import (
    REDUCER,
    Contents,
    Reducing,
    appended,
    is_a_contribution,
    is_next,
    items,
)
from latticework.spec.immutable import EMPTY, Map, replace
from latticework.spec.sorts import Cell, OpId


class Sandboxing(Reducing, frozen=True):
    base: Map[OpId, Contents] = EMPTY  # the memory as each unmerged sandbox forked it


def fork(s: Sandboxing, op: OpId, cells: frozenset[Cell]) -> Sandboxing:
    """Sandbox {op} forks the memory, and appends to its copy of {cells}."""
    return replace(s, cells=s.cells | {op: cells}, base=s.base | {op: s.memory})


def merge(s: Sandboxing, op: OpId, reduced: frozenset[Cell]) -> Sandboxing:
    """Sandbox {op} merges[, with a reducer for {reduced}]."""
    ours = appended(s.base[op], op, s.cells[op])
    joined = appended(s.memory, op, s.cells[op] & reduced)
    base = Map({other: s.base[other] for other in s.base if other != op})
    return replace(s, memory=s.memory | ours | joined, committed=s.committed | {op}, base=base)


def is_unmerged(s: Sandboxing, op: OpId) -> bool:
    """The sandbox has been forked and not yet merged."""
    return op in s.base


def has_no_conflict(s: Sandboxing, op: OpId, reduced: frozenset[Cell]) -> bool:
    """Each cell that the sandbox touched has a reducer, or is as it was at the fork."""
    return all(items(s.memory, cell) == items(s.base[op], cell) for cell in s.cells[op] - reduced)


def sandboxes_are_tracked(s: Sandboxing) -> bool:
    """A sandbox is unmerged only once forked."""
    return all(op in s.cells for op in s.base)


SANDBOX = REDUCER.extended(
    "sandbox",
    initial=Sandboxing(),
    actions=[
        Action(fork, (is_a_contribution,), limits=(is_next,)),
        Action(merge, (is_unmerged, has_no_conflict)),
    ],
    lemmas=[sandboxes_are_tracked],
)
