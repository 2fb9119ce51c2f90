"""Calls, and all that can become of them. What is assumed of tools and people is in the guards marked so."""

from latticework.models.base import world
from latticework.models.machine import Action
from latticework.models.outbox.state import (
    DEDUPLICATED,
    REVERSIBLE,
    Finding,
    Outboxes,
    goes_back,
    in_turn,
    is_attended,
    is_idle,
    parked,
    status_in_turn,
    stopped,
    with_status,
    with_worker,
)
from latticework.models.outbox.transactions import is_executing
from latticework.spec.immutable import replace
from latticework.spec.sorts import OpId, Position

# By finding: the status that it applies to, and the one that it leads to.
RESOLVES = {
    "happened": ("unsure", "done"),
    "did-not-happen": ("unsure", "held"),
    "undone": ("done", "undone"),
    "dropped": ("held", "dropped"),
}


def _kind_in_turn(s: Outboxes, op: OpId) -> str | None:
    effect = in_turn(s, op)
    return None if effect is None else s.kinds[op][effect]


def _grounded(s: Outboxes, op: OpId) -> Outboxes:
    return replace(s, flying=s.flying - {op})


def call(s: Outboxes, op: OpId) -> Outboxes:
    """The worker of operation {op} puts its next call on record, and makes it."""
    if status_in_turn(s, op) == "done":
        return with_worker(s, op, "repeating")
    calling = with_worker(s, op, "calling" if status_in_turn(s, op) == "held" else "repeating")
    flying = s.flying if _kind_in_turn(s, op) in DEDUPLICATED else s.flying | {op}
    return replace(with_status(calling, op, "unsure"), flying=flying)


def land(s: Outboxes, op: OpId, effect: Position) -> Outboxes:
    """Effect {effect} of operation {op} reaches the world."""
    return _grounded(world.land(s, op, effect), op)  # type: ignore[arg-type]


def confirm(s: Outboxes, op: OpId) -> Outboxes:
    """The call of operation {op} returns, and that goes on record."""
    return with_worker(
        with_status(s, op, "undone" if status_in_turn(s, op) == "done" else "done"), op, "idle"
    )


def refuse(s: Outboxes, op: OpId) -> Outboxes:
    """The call of operation {op} is refused, and has done nothing."""
    told = _grounded(with_status(s, op, "held"), op) if s.worker[op] == "calling" else s
    return with_worker(told, op, "idle")


def lose(s: Outboxes, op: OpId) -> Outboxes:
    """The call of operation {op} fails, and may or may not have arrived."""
    return with_worker(s, op, "idle")


def drop(s: Outboxes, op: OpId) -> Outboxes:
    """Operation {op} goes on without a reversible effect that was refused."""
    return with_status(s, op, "dropped")


def park(s: Outboxes, op: OpId) -> Outboxes:
    """The worker of operation {op} gives up or is cancelled, and lets go of its frontiers."""
    return parked(s, op)


def crash(s: Outboxes, op: OpId) -> Outboxes:
    """The worker of operation {op} dies, and its lease runs out."""
    return with_worker(s, op, "dead")


def recover(s: Outboxes, op: OpId) -> Outboxes:
    """A new worker takes over operation {op}."""
    return with_worker(stopped(s, op), op, "idle")


def resolve(s: Outboxes, op: OpId, finding: Finding) -> Outboxes:
    """A person looks into operation {op}, and records the effect in turn as {finding}."""
    return _grounded(with_status(parked(s, op), op, RESOLVES[finding][1]), op)


def has_a_call(s: Outboxes, op: OpId) -> bool:
    """The effect in turn is to be undone, has never been sent, or can safely be sent again."""
    status = status_in_turn(s, op)
    return status in ("held", "done") or (status == "unsure" and _kind_in_turn(s, op) in DEDUPLICATED)


def is_let_through(s: Outboxes, op: OpId) -> bool:
    """Before the commit only a reversible effect goes, and nothing goes after the seal."""
    return s.phase[op] != "sealed" and (s.phase[op] != "executing" or _kind_in_turn(s, op) in REVERSIBLE)


def is_unsent(s: Outboxes, op: OpId) -> bool:
    """The effect in turn has certainly not happened."""
    return status_in_turn(s, op) == "held"


def is_in_a_call(s: Outboxes, op: OpId) -> bool:
    """The worker is waiting for an answer."""
    return s.worker[op] in ("calling", "repeating")


def can_arrive(s: Outboxes, op: OpId, effect: Position) -> bool:
    """Assumed: a request arrives once at most, however late; or its receiver applies a key once, for good."""
    if effect not in range(len(s.status.get(op, ()))):
        return False
    if s.kinds[op][effect] in DEDUPLICATED:
        return s.status[op][effect] not in ("held", "dropped") and effect not in s.ops[op].co
    return op in s.flying and s.status[op][effect] == "unsure"


def is_being_undone(s: Outboxes, op: OpId, effect: Position) -> bool:
    """Assumed: a compensation undoes its effect once, however often it is called, or by whom."""
    due = goes_back(s, op) and effect == in_turn(s, op) and status_in_turn(s, op) == "done"
    return due and not is_idle(s, op) and effect not in s.ops[op].compensated


def has_worked(s: Outboxes, op: OpId) -> bool:
    """Assumed: a call returns only if what it asked for has happened."""
    record = s.ops[op]
    return in_turn(s, op) in (record.compensated if status_in_turn(s, op) == "done" else record.co)


def did_nothing(s: Outboxes, op: OpId) -> bool:
    """Assumed: a call that is refused has done nothing, though an earlier one may have."""
    return s.worker[op] == "repeating" or in_turn(s, op) not in s.ops[op].co


def is_unattended(s: Outboxes, op: OpId) -> bool:
    """The operation has not settled, and has no live worker."""
    return s.phase[op] not in (None, "settled") and not is_attended(s, op)


def needs_recovery(s: Outboxes, op: OpId) -> bool:
    """Its worker has died, or it is parked for another reason than a doubt that only a person can end."""
    return s.worker[op] == "dead" or in_turn(s, op) is None or has_a_call(s, op)


def fits(s: Outboxes, op: OpId, finding: Finding) -> bool:
    """The finding is about an effect with that status."""
    return status_in_turn(stopped(s, op), op) == RESOLVES[finding][0]


def is_true(s: Outboxes, op: OpId, finding: Finding) -> bool:
    """Assumed: a finding is true, and no request arrives after it."""
    effect, record = in_turn(stopped(s, op), op), s.ops[op]
    if finding == "undone":
        return effect in record.compensated
    return (effect in record.co) == (finding == "happened")


ACTIONS = (
    Action(call, (is_idle, is_let_through, has_a_call)),
    Action(land, (can_arrive,), limits=(world.has_room,)),
    Action(world.compensate, (is_being_undone,)),
    Action(confirm, (is_in_a_call, has_worked)),
    Action(refuse, (is_in_a_call, did_nothing)),
    Action(lose, (is_in_a_call,)),
    Action(drop, (is_idle, is_executing, is_let_through, is_unsent)),
    Action(park, (is_attended,)),
    Action(crash, (is_attended,)),
    Action(recover, (is_unattended, needs_recovery)),
    Action(resolve, (is_unattended, fits, is_true)),
)
