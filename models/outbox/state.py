"""The machine's state. An operation's `co` and `compensated` are the truth, which no worker can see."""

from typing import Annotated

from latticework.models.state import State
from latticework.spec.immutable import EMPTY, Map, replace
from latticework.spec.sorts import OpId, Position, Sort

# A tool of each kind, in the order in which the bound `kinds` lets them in.
KINDS = ("mail", "booking", "payment", "lock", "file")
REVERSIBLE = ("booking", "lock")
UNDOABLE = (*REVERSIBLE, "file")  # a file is bufferable: held, but with a compensation
DEDUPLICATED = ("booking", "payment")

PHASES = ("executing", "sealed", "committed", "aborting", "retracting", "settled")
STATUSES = ("held", "unsure", "done", "undone", "dropped")
ACTIVITIES = ("idle", "calling", "repeating", "dead")  # `repeating`: an earlier call may have arrived
FINDINGS = ("happened", "did-not-happen", "undone", "dropped")

Kind = Annotated[str, Sort("Kind", lambda bounds: KINDS[: bounds["kinds"]])]
Resource = Annotated[str, Sort("Resource", lambda bounds: [f"r{n + 1}" for n in range(bounds["resources"])])]
Phase = Annotated[str, Sort("Phase", lambda _: PHASES)]
Status = Annotated[str, Sort("Status", lambda _: STATUSES)]
Activity = Annotated[str, Sort("Activity", lambda _: ACTIVITIES)]
Finding = Annotated[str, Sort("Finding", lambda _: FINDINGS)]


class Outboxes(State, frozen=True):
    """Ids are handed out in order, so an operation's id is its epoch."""

    phase: Map[OpId, Phase] = EMPTY  # how far each transaction has come
    kinds: Map[OpId, tuple[Kind, ...]] = EMPTY  # the kind of tool behind each effect
    status: Map[OpId, tuple[Status, ...]] = EMPTY  # what is on record of each effect
    resources: Map[OpId, frozenset[Resource]] = EMPTY  # what each transaction has reserved
    lined: frozenset[OpId] = frozenset()  # later epochs on their resources wait for these
    frontier: Map[Resource, OpId] = EMPTY  # the last epoch to have committed on each resource
    race: Map[OpId, OpId] = EMPTY  # the first branch of each operation's race; itself, if it has no rival
    winners: frozenset[OpId] = frozenset()  # those that have been sealed
    worker: Map[OpId, Activity] = EMPTY  # what its worker is doing; none while it is set aside, or settled
    flying: frozenset[OpId] = frozenset()  # a request is on its way to a receiver that allows repeats


def is_undecided(s: Outboxes, op: OpId) -> bool:
    return s.phase[op] in ("executing", "sealed")


def goes_back(s: Outboxes, op: OpId) -> bool:
    return s.phase[op] in ("aborting", "retracting")


def in_turn(s: Outboxes, op: OpId) -> Position | None:
    """Forwards, the first effect still to happen. Backwards, the last that may stand."""
    statuses = list(enumerate(s.status[op]))
    if goes_back(s, op):
        return max((effect for effect, status in statuses if status in ("unsure", "done")), default=None)
    return min((effect for effect, status in statuses if status in ("held", "unsure")), default=None)


def status_in_turn(s: Outboxes, op: OpId) -> Status | None:
    effect = in_turn(s, op)
    return None if effect is None else s.status[op][effect]


def with_status(s: Outboxes, op: OpId, status: Status) -> Outboxes:
    """Changes what is on record of the effect in turn."""
    turn = in_turn(s, op)
    statuses = tuple(status if effect == turn else old for effect, old in enumerate(s.status[op]))
    return replace(s, status=s.status | {op: statuses})


def in_phase(s: Outboxes, op: OpId, phase: Phase) -> Outboxes:
    return replace(s, phase=s.phase | {op: phase})


def with_worker(s: Outboxes, op: OpId, activity: Activity) -> Outboxes:
    return replace(s, worker=s.worker | {op: activity})


def stopped(s: Outboxes, op: OpId) -> Outboxes:
    """Without its agent, a transaction that has not committed can only abort."""
    return in_phase(s, op, "aborting") if is_undecided(s, op) else s


def parked(s: Outboxes, op: OpId) -> Outboxes:
    worker = Map({other: activity for other, activity in s.worker.items() if other != op})
    return replace(stopped(s, op), worker=worker, lined=s.lined - {op})


def is_idle(s: Outboxes, op: OpId) -> bool:
    """The operation has a worker, who is between calls."""
    return s.worker[op] == "idle"


def is_attended(s: Outboxes, op: OpId) -> bool:
    """The operation has a live worker."""
    return s.worker[op] not in (None, "dead")
