"""A runtime that lets one operation run at a time.

A protocol keeps state of its own, as a runtime does. It extends `STORE`, the base machine with one copy of
the memory, whose actions are `begin`, `read`, `commit`, `abandon` and the others in models/base.
"""

from latticework import replace
from latticework.base import STORE, OpId, Protocol, State


class Exclusive(State):
    turn: OpId | None = None  # the operation that is open


def nobody_has_the_turn(s: Exclusive) -> bool:
    """No operation is open."""
    return s.turn is None


def take_the_turn(s: Exclusive, op: OpId) -> Exclusive:
    return replace(s, turn=op)


def end_the_turn(s: Exclusive) -> Exclusive:
    return replace(s, turn=None)


MACHINE = STORE.extended(
    "exclusive",
    initial=Exclusive(),
    guards=[("begin", nobody_has_the_turn)],
    # Each of these runs after the action that it names.
    then=[("begin", take_the_turn), ("commit", end_the_turn), ("abandon", end_the_turn)],
)
# It is claimed to refine L1, and so to prevent what L1 does; `also_prevents=["A3"]` would claim more. The run
# decides the rest of its row of the matrix, with Z3 alone.
EXCLUSIVE = Protocol(MACHINE, "L1", "runs one operation at a time")
