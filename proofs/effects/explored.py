"""The explorer on the outbox machine: its promises, that it refines `gated`, and that it works."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from latticework.models.machine import Invariant, Machine, Refused, Step, step
from latticework.models.outbox.state import UNDOABLE, Outboxes
from latticework.models.protocols.gated import GATED, Gating
from latticework.models.state import State
from latticework.proofs.effects.scopes import Scope, told
from latticework.proofs.explore import reachable, search
from latticework.proofs.goals import exhibits
from latticework.proofs.lockstep import pair as lockstep
from latticework.proofs.obligation import Obligation, Outcome
from latticework.proofs.witness import of_run
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import EMPTY, Map
from latticework.spec.sentence import summary

BATCH = "outbox"
ASSUMING = (
    "This assumes that tools are as declared, that compensations can be repeated, and that a person's "
    "findings are true."
)


@lru_cache(maxsize=8)
def visited(machine: Machine, scope: Scope) -> list[tuple[Any, tuple[Step, ...]]]:
    return list(reachable(machine, scope))


def count(machine: Machine, scopes: Sequence[Scope]) -> int:
    return sum(len(visited(machine, scope)) for scope in scopes)


def keeps(machine: Machine, promise: Invariant, scopes: Sequence[Scope]) -> Obligation:
    def discharge() -> Outcome:
        broken = f"This does not hold at the end of the run: {summary(promise)}"
        return _never(machine, scopes, lambda s: not promise(s), broken)

    name, claim = promise.__name__.replace("_", "-"), f"{summary(promise)} {ASSUMING}"
    return Obligation("lemma", machine.name, name, "explore", claim, discharge, BATCH, 0.3)


def prevents(machine: Machine, anomaly: Anomaly, scopes: Sequence[Scope]) -> Obligation:
    def discharge() -> Outcome:
        return _never(machine, scopes, exhibits(machine, anomaly), anomaly)

    claim = f"No failure or crash gives {machine.name} a history with {anomaly.name}. {ASSUMING}"
    return Obligation("prevents", machine.name, anomaly.name, "explore", claim, discharge, BATCH, 0.3)


def _never(machine: Machine, scopes: Sequence[Scope], goal: Invariant, shows: Anomaly | str) -> Outcome:
    for scope in scopes:
        for state, steps in visited(machine, scope):
            if goal(state):
                return Outcome("refuted", scope, witness=of_run(machine, steps, shows))
    return Outcome(
        "exhausted", scopes[0], f"It holds in all {count(machine, scopes):,} states: {told(scopes)}."
    )


def does(
    machine: Machine, work: Callable[[Outboxes], bool], scope: Scope, without: Sequence[str]
) -> Obligation:
    """`without` names actions that the run is to do without."""

    def discharge() -> Outcome:
        steps = search(machine.extended(machine.name, without=without), scope, work)
        if steps is None:
            return Outcome("refuted", scope, "No run within the bounds does it.")
        found = of_run(machine, steps, summary(work))
        try:
            lockstep.perform(lockstep.refinements()[machine.name], steps)
        except lockstep.Divergence as divergence:
            return Outcome("refuted", scope, str(divergence), found)
        return Outcome("witnessed", scope, "The real runtime took the same steps.", found)

    name = work.__name__.replace("_", "-")
    return Obligation("progress", machine.name, name, "explore", summary(work), discharge, BATCH, 0.1)


def refines_gated(machine: Machine, scopes: Sequence[Scope]) -> Obligation:
    def discharge() -> Outcome:
        checked = 0
        for scope in scopes:
            for state, steps in visited(machine, scope):
                before = as_gated(state)
                for last, after in machine.successors(state, scope):
                    checked += 1
                    if _after(before, in_gated(state, last)) != as_gated(after):
                        sentence = f"{machine.name} takes a last step that gated cannot match."
                        return Outcome("refuted", scope, witness=of_run(machine, (*steps, last), sentence))
        return Outcome("exhausted", scopes[0], f"All {checked:,} steps are matched: {told(scopes)}.")

    claim = f"Whatever {machine.name} does amid failures and crashes, gated can do without them. {ASSUMING}"
    return Obligation("refines", machine.name, "gated", "explore", claim, discharge, BATCH, 1)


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
            return [step("begin", op=op, agent=f"a{op + 1}", cells=frozenset(), tool=None, replica=None)]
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


def _after(state: Gating, steps: list[Step]) -> Gating | None:
    try:
        for each in steps:
            state = GATED.machine.take(state, each)
    except Refused:
        return None
    return state
