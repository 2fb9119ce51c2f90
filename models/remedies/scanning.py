"""The point of no return keeps its promise to an operation that has listed all the cells under a prefix.

This is the model `irrevocable`, with scans. A scan reads every cell that its prefix covers, there or not. So
an operation that makes a call that cannot be undone takes the whole prefix, and nobody can add a cell under
it.

Assumed: The promise lasts as long as the operation's lease, and every writer goes through the runtime.
"""

from latticework.models.machine import Action
from latticework.models.protocols.unguarded import could_be_a_prefix
from latticework.models.remedies.irrevocable import (
    IRREVOCABLE,
    Irrevocable,
    are_free,
    is_fresh,
    is_not_evicted,
    is_running,
)
from latticework.spec.immutable import replace
from latticework.spec.sorts import Cell, OpId


def scan(s: Irrevocable, op: OpId, cells: frozenset[Cell]) -> Irrevocable:
    """Operation {op} scans the prefix that covers {cells}."""
    return replace(s, reads=s.reads | {op: s.reads[op] | cells})


def takes_them(s: Irrevocable, op: OpId, cells: frozenset[Cell]) -> Irrevocable:
    return replace(s, held=s.held | {op: s.held[op] | cells}) if op in s.held else s


def covers_more(s: Irrevocable, op: OpId, cells: frozenset[Cell]) -> bool:
    """The prefix covers a cell that the operation has not read."""
    return bool(cells - s.reads[op])


def can_take_them(s: Irrevocable, op: OpId, cells: frozenset[Cell]) -> bool:
    """If the operation has made a call, no other holds a cell under the prefix."""
    return op not in s.held or are_free(s, op, cells)


SCAN = Action(
    scan,
    (is_running, covers_more, is_not_evicted, can_take_them, is_fresh),
    limits=(could_be_a_prefix,),
    then=(takes_them,),
)
SCANNING = IRREVOCABLE.extended("scanning", actions=[SCAN])
