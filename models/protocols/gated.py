"""`pinned`, and effects that follow their operation's outcome.

Here an effect lands or is undone in one step. models/outbox has the calls, crashes and frontiers that it
takes to get there, and refines this machine.
"""

from latticework.models.base.operations import are_surviving, is_open
from latticework.models.base.world import can_be_undone, compensate, is_next_effect, land, was_issued
from latticework.models.guards import effects_are_numbered, landings_follow_issue
from latticework.models.machine import Action
from latticework.models.protocol import Protocol
from latticework.models.protocols.causal import (
    CAUSAL,
    preds_stand,
    takes_all_dependents,
    takes_only_dependents,
)
from latticework.models.protocols.pinned import pin_holds
from latticework.models.protocols.validation import Validating
from latticework.spec.immutable import EMPTY, Map, replace
from latticework.spec.sorts import OpId, Position


class Gating(Validating, frozen=True):
    undoable: Map[OpId, frozenset[Position]] = EMPTY  # the effects that have a compensation
    recalled: frozenset[OpId] = frozenset()  # operations whose retraction has begun


def undoable(s: Gating, op: OpId) -> frozenset[Position]:
    return s.undoable.get(op, frozenset())


def declare(s: Gating, op: OpId, effect: Position) -> Gating:
    """Operation {op} chooses a reversible tool for its effect {effect}."""
    return replace(s, undoable=s.undoable | {op: undoable(s, op) | {effect}})


def recall(s: Gating, ids: frozenset[OpId]) -> Gating:
    """The retraction of operation {ids} begins, with the undoing of effects."""
    return replace(s, recalled=s.recalled | ids)


def end_recall(s: Gating, ids: frozenset[OpId]) -> Gating:
    return replace(s, recalled=s.recalled - ids)


def goes_forward(s: Gating, op: OpId) -> bool:
    """The operation is not aborted, and has not begun to be."""
    return not s.ops[op].aborted and not s.ops[op].compensated and op not in s.recalled


def is_let_through(s: Gating, op: OpId, effect: Position) -> bool:
    """Before the commit, an effect goes only if it can be undone, and so can all that were issued earlier."""
    return op in s.log or all(each in undoable(s, op) for each in s.ops[op].io if each <= effect)  # type: ignore[operator]


def is_unsent(s: Gating, op: OpId, effect: Position) -> bool:
    """The outbox has passed neither this effect nor a later one."""
    return all(landed < effect for landed in s.ops[op].co)  # type: ignore[operator]


def may_go_back(s: Gating, op: OpId) -> bool:
    """An effect is undone only for an operation that has not committed, or is being retracted."""
    return op in s.open or op in s.recalled


def is_last_standing(s: Gating, op: OpId, effect: Position) -> bool:
    """The effect has a compensation, and all that landed after it are undone."""
    record = s.ops[op]
    later = [each for each in record.co if each > effect]  # type: ignore[operator]
    return effect in undoable(s, op) and all(each in record.compensated for each in later)


def is_undone(s: Gating, op: OpId) -> bool:
    """An abort goes on record only once every effect has been undone."""
    return all(effect in s.ops[op].compensated for effect in s.ops[op].co)


def are_undone(s: Gating, ids: frozenset[OpId]) -> bool:
    """A retraction goes on record only once every effect has been undone."""
    return all(is_undone(s, op) for op in ids)


def can_be_taken_back(s: Gating, ids: frozenset[OpId]) -> bool:
    """None of the operations has released an irreversible effect."""
    return all(effect in undoable(s, op) for op in ids for effect in s.ops[op].co)


def preds_are_staying(s: Gating, op: OpId) -> bool:
    """No predecessor is being retracted."""
    return not s.ops[op].preds & s.recalled


def effects_land_once(s: Gating) -> bool:
    """No effect of any operation has landed twice."""
    return all(op.co.count(effect) == 1 for op in s.ops.values() for effect in op.co)


def nothing_irreversible_is_at_stake(s: Gating) -> bool:
    """All that has landed for an operation that is open or being retracted has a compensation."""
    return all(op in s.ops and can_be_taken_back(s, frozenset({op})) for op in s.open | s.recalled)


def is_undone_or_supported(s: Gating) -> bool:
    """An operation in the history is aborted with every effect undone, or else its predecessors stand."""
    return all(is_undone(s, op) if s.ops[op].aborted else preds_stand(s, op) for op in s.log)


GATED = Protocol(
    CAUSAL.machine.extended(
        "gated",
        initial=Gating(),
        without=["land"],
        guards=[
            ("commit", pin_holds),
            ("commit", goes_forward),
            ("commit", preds_are_staying),
            ("issue", goes_forward),
            ("abandon", is_undone),
            ("retract", are_undone),
        ],
        then=[("retract", end_recall)],
        actions=[
            Action(land, (was_issued, goes_forward, is_unsent, is_let_through)),
            Action(declare, (is_open, is_next_effect, goes_forward)),
            Action(compensate, (can_be_undone, may_go_back, is_last_standing)),
            Action(recall, (are_surviving, takes_all_dependents, takes_only_dependents, can_be_taken_back)),
        ],
        lemmas=[
            effects_are_numbered,
            landings_follow_issue,
            effects_land_once,
            is_undone_or_supported,
            nothing_irreversible_is_at_stake,
        ],
    ),
    "L4",
    "also holds effects until the commit, or undoes them",
    also_prevents=("leaked-effect", "duplicate-effect", "released-cascade"),
    order=1,
)
