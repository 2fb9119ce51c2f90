"""A sandbox forks the lists, appends to its own copy, and merges back while others commit as they please."""

from latticework.models.machine import Action
from latticework.models.remedies.reducer import REDUCER, Lists, Reducing, is_a_contribution
from latticework.spec.immutable import EMPTY, Map, replace
from latticework.spec.sorts import Cell, OpId


class Sandboxing(Reducing, frozen=True):
    base: Map[OpId, Lists] = EMPTY  # the memory as each unmerged sandbox forked it


def fork(s: Sandboxing, op: OpId, cells: frozenset[Cell]) -> Sandboxing:
    """Sandbox {op} forks the memory, and appends to its copy of {cells}."""
    return replace(s, cells=s.cells | {op: cells}, base=s.base | {op: s.memory})


def merge(s: Sandboxing, op: OpId, reduced: frozenset[Cell]) -> Sandboxing:
    """Sandbox {op} merges[, with a reducer for {reduced}]."""
    ours = {cell: (*s.base[op].get(cell, ()), op) for cell in s.cells[op]}
    joined = {cell: (*s.memory.get(cell, ()), op) for cell in s.cells[op] & reduced}
    base = Map({other: lists for other, lists in s.base.items() if other != op})
    return replace(s, memory=s.memory | ours | joined, committed=s.committed | {op}, base=base)


def is_unmerged(s: Sandboxing, op: OpId) -> bool:
    """The sandbox has been forked and not yet merged."""
    return op in s.base


def has_no_conflict(s: Sandboxing, op: OpId, reduced: frozenset[Cell]) -> bool:
    """Each cell that the sandbox touched has a reducer, or is as it was at the fork."""
    return all(s.memory[cell] == s.base[op][cell] for cell in s.cells[op] - reduced)


SANDBOX = REDUCER.extended(
    "sandbox",
    initial=Sandboxing(),
    actions=[Action(fork, (is_a_contribution,)), Action(merge, (is_unmerged, has_no_conflict))],
)
