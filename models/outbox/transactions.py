"""A transaction's phases: execute, seal, wait, commit or abort, settle; and perhaps be retracted."""

from typing import Any

from latticework.models.base import operations, world
from latticework.models.base.operations import is_new, is_next
from latticework.models.base.world import is_next_effect
from latticework.models.machine import Action
from latticework.models.outbox.state import (
    UNDOABLE,
    Kind,
    Outboxes,
    Resource,
    goes_back,
    in_phase,
    in_turn,
    is_attended,
    is_idle,
    is_undecided,
    parked,
)
from latticework.spec.immutable import EMPTY, replace
from latticework.spec.sorts import Bounds, OpId, Position, agent_name


def begin(s: Outboxes, op: OpId, resource: Resource, rival: OpId | None) -> Outboxes:
    """Operation {op} takes the next epoch and reserves {resource}[, as a rival of operation {rival}]."""
    begun: Any = operations.begin(s, op, agent_name(op), frozenset(), None, None)  # type: ignore[arg-type]
    return replace(  # type: ignore[no-any-return]
        begun,
        phase=s.phase | {op: "executing"},
        kinds=s.kinds | {op: ()},
        status=s.status | {op: ()},
        resources=s.resources | {op: frozenset({resource})},
        lined=s.lined | {op},
        race=s.race | {op: op if rival is None else rival},
        worker=s.worker | {op: "idle"},
    )


def reserve(s: Outboxes, op: OpId, resource: Resource) -> Outboxes:
    """Operation {op} also reserves {resource}."""
    return replace(s, resources=s.resources | {op: s.resources[op] | {resource}})


def issue(s: Outboxes, op: OpId, effect: Position, kind: Kind) -> Outboxes:
    """Operation {op} issues effect {effect}, a {kind}."""
    issued: Any = world.issue(s, op, effect)
    kinds, status = (*s.kinds[op], kind), (*s.status[op], "held")
    return replace(issued, kinds=s.kinds | {op: kinds}, status=s.status | {op: status})  # type: ignore[no-any-return]


def seal(s: Outboxes, op: OpId) -> Outboxes:
    """Operation {op} is sealed."""
    return replace(in_phase(s, op, "sealed"), winners=s.winners | {op})


def intrude(s: Outboxes, op: OpId) -> Outboxes:
    """Operation {op} tries to add an effect after its seal, and so aborts."""
    return in_phase(s, op, "aborting")


def commit(s: Outboxes, op: OpId) -> Outboxes:
    """Operation {op} commits, and its held effects become its outbox."""
    committed: Any = operations.commit(s, op, EMPTY)
    frontier = s.frontier | dict.fromkeys(s.resources[op], op)
    return replace(in_phase(committed, op, "committed"), frontier=frontier)


def abort(s: Outboxes, op: OpId) -> Outboxes:
    """Operation {op} is refused or gives up."""
    return in_phase(s, op, "aborting")


def recall(s: Outboxes, op: OpId) -> Outboxes:
    """The retraction of operation {op} begins."""
    return parked(in_phase(s, op, "retracting"), op)


def settle(s: Outboxes, op: OpId) -> Outboxes:
    """Operation {op} has nothing left to release or undo, and settles."""
    told: Any = s
    if goes_back(s, op):  # only now does the history say so
        told = operations.abandon(s, op) if op in s.open else operations.retract(s, frozenset({op}))
    status = tuple("dropped" if status == "held" else status for status in s.status[op])
    return replace(parked(in_phase(told, op, "settled"), op), status=s.status | {op: status})


def leads_a_race(s: Outboxes, rival: OpId | None) -> bool:
    """A race is named by its first branch."""
    return rival is None or s.race[rival] == rival


def branches_are_on(rival: OpId | None, bounds: Bounds) -> bool:
    """A search with `branches=0` leaves speculation out."""
    return rival is None or bounds["branches"] > 0


def is_executing(s: Outboxes, op: OpId) -> bool:
    """The transaction has not been sealed or stopped."""
    return s.phase[op] == "executing"


def is_sealed(s: Outboxes, op: OpId) -> bool:
    """The transaction's effects and resources are fixed."""
    return s.phase[op] == "sealed"


def is_sure(s: Outboxes, op: OpId) -> bool:
    """None of its effects is in doubt."""
    return "unsure" not in s.status[op]


def is_another(s: Outboxes, op: OpId, resource: Resource) -> bool:
    """A resource is reserved once."""
    return resource not in s.resources[op]


def is_not_overtaken(s: Outboxes, op: OpId, resource: Resource) -> bool:
    """No later epoch has committed on the resource."""
    return s.frontier.get(resource, -1) < op  # type: ignore[operator]


def has_not_lost(s: Outboxes, op: OpId) -> bool:
    """No rival was sealed first."""
    return all(s.race[other] != s.race[op] for other in s.winners)


def is_at_the_frontier(s: Outboxes, op: OpId) -> bool:
    """No earlier epoch can still touch any of its resources."""
    return not any(other < op and s.resources[other] & s.resources[op] for other in s.lined)  # type: ignore[operator]


def stands(s: Outboxes, op: OpId) -> bool:
    """The operation has committed, and its retraction has not begun."""
    return op in s.log and not s.ops[op].aborted and s.phase[op] != "retracting"


def can_be_taken_back(s: Outboxes, op: OpId) -> bool:
    """Every effect that it has released has a compensation."""
    return all(
        kind in UNDOABLE for kind, status in zip(s.kinds[op], s.status[op], strict=True) if status == "done"
    )


def has_a_ledger(s: Outboxes, op: OpId) -> bool:
    """Retracting a settled operation with nothing to undo takes no worker, so `gated` says all about it."""
    return s.phase[op] == "committed" or any(kind in UNDOABLE for kind in s.kinds[op])


def is_finished(s: Outboxes, op: OpId) -> bool:
    """Its outcome is decided, and no effect is left to release or undo."""
    return not is_undecided(s, op) and in_turn(s, op) is None


ACTIONS = (
    Action(begin, (is_new, leads_a_race), limits=(is_next, branches_are_on)),
    Action(reserve, (is_idle, is_executing, is_sure, is_another, is_not_overtaken)),
    Action(issue, (is_idle, is_executing, is_sure, is_next_effect)),
    Action(seal, (is_idle, is_executing, is_sure, has_not_lost)),
    Action(intrude, (is_idle, is_sealed)),
    Action(commit, (is_idle, is_sealed, is_at_the_frontier)),
    Action(abort, (is_attended, is_undecided)),
    Action(recall, (stands, is_sure, can_be_taken_back, has_a_ledger)),
    Action(settle, (is_idle, is_finished)),
)
