"""What a state and a step of the outbox machine are in the machine of `gated`, which it refines."""

from latticework.models.machine import Step, step
from latticework.models.outbox.state import UNDOABLE, Outboxes
from latticework.models.protocols.gated import Gating
from latticework.models.state import State
from latticework.spec.immutable import EMPTY, Map
from latticework.spec.sorts import agent_name


def as_gated(s: Outboxes) -> Gating:
    undoable = {
        op: frozenset(effect for effect, kind in enumerate(kinds) if kind in UNDOABLE)
        for op, kinds in s.kinds.items()
    }
    return Gating(
        **{name: getattr(s, name) for name in State.__struct_fields__},
        undoable=Map({op: effects for op, effects in undoable.items() if effects}),
        recalled=frozenset(op for op in s.phase if s.phase[op] == "retracting"),
    )


def in_gated(s: Outboxes, taken: Step) -> list[Step]:
    """The steps of `gated` that a step from this state amounts to. Most amount to none."""
    op, effect = taken.args["op"], taken.args["effect"]
    match taken.action:
        case "begin":
            return [step("begin", op=op, agent=agent_name(op), cells=frozenset(), tool=None, replica=None)]
        case "issue":
            actions = ("declare", "issue") if taken.args["kind"] in UNDOABLE else ("issue",)
            return [step(action, op=op, effect=effect) for action in actions]
        case "land" | "compensate":
            return [taken]
        case "commit":
            return [step("commit", op=op, writes=EMPTY)]
        case "recall":
            return [step("recall", ids=frozenset({op}))]
        case "settle" if s.phase[op] == "aborting":
            return [step("abandon", op=op)]
        case "settle" if s.phase[op] == "retracting":
            return [step("retract", ids=frozenset({op}))]
    return []
