"""`causal`, and a turn that passes from each effect to the next, whatever order they become ready in."""

from latticework.models.base.operations import is_open
from latticework.models.base.world import was_issued
from latticework.models.guards import effects_are_numbered, landings_follow_issue
from latticework.models.machine import Action
from latticework.models.protocol import Protocol
from latticework.models.protocols.causal import CAUSAL
from latticework.models.protocols.validation import Validating
from latticework.spec.immutable import EMPTY, Map, replace
from latticework.spec.sorts import OpId, Position


class Sequencing(Validating, frozen=True):
    tried: Map[OpId, Position] = EMPTY  # the last effect of each open operation to have had its turn


def take_turn(s: Sequencing, op: OpId, effect: Position) -> Sequencing:
    return replace(s, tried=s.tried | {op: effect})


def forget_turn(s: Sequencing, op: OpId) -> Sequencing:
    return replace(s, tried=Map({other: s.tried[other] for other in s.tried if other != op}))


def fail(s: Sequencing, op: OpId, effect: Position) -> Sequencing:
    """Effect {effect} of operation {op} fails without reaching the world."""
    return take_turn(s, op, effect)


def has_its_turn(s: Sequencing, op: OpId, effect: Position) -> bool:
    """The effect is the next in issue order, or a retry of the last one tried."""
    last = s.tried.get(op, -1)
    return last <= effect <= last + 1


def nothing_lands_ahead(s: Sequencing) -> bool:
    """No effect of an open operation has landed ahead of its turn."""
    return all(
        effect <= s.tried.get(op, -1)  # type: ignore[operator]
        for op in s.open
        for effect in s.ops[op].co
    )


SEQUENCED = Protocol(
    CAUSAL.machine.extended(
        "sequenced",
        initial=Sequencing(),
        guards=[("land", has_its_turn)],
        then=[("land", take_turn), ("commit", forget_turn), ("abandon", forget_turn)],
        actions=[Action(fail, (is_open, was_issued, has_its_turn))],
        lemmas=[nothing_lands_ahead, effects_are_numbered, landings_follow_issue],
    ),
    "L3",
    "also releases effects in issue order",
)
