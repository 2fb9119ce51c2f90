"""No level or runtime is safe by doing nothing."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from latticework.models.base import BASE
from latticework.models.machine import Invariant, Machine
from latticework.models.protocols.unguarded import UNGUARDED
from latticework.models.state import State, history
from latticework.proofs.lockstep import pair as lockstep
from latticework.proofs.obligation import Obligation, Outcome
from latticework.proofs.plan import Plan
from latticework.proofs.solver import bmc, bounded, unbounded
from latticework.proofs.solver.unrolling import Run
from latticework.spec.operation import History, Operation
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds, OpId

Work = Callable[[History], bool]


def handoff(h: History) -> bool:
    """One operation writes, a second reads that and writes in turn, and both stand."""
    return any(i.id in j.preds and j.write_set and not i.aborted and not j.aborted for i in h for j in h)


def works_alone(op: Operation) -> bool:
    return not op.aborted and bool(op.write_set) and op.write_set == op.read_set


def side_by_side(h: History) -> bool:
    """Two agents overlap on different cells, one of them with a tool and an effect, and both commit."""
    return any(
        works_alone(i) and works_alone(j) and i.agent != j.agent and not i.read_set & j.read_set
        for i in h
        for j in h
        if i.read_time < j.write_time and j.read_time < i.write_time
        if i.planned_tool in i.read_registry and i.co and i.co == i.io
    )


def has_no_conflict(s: State, op: OpId) -> bool:
    """Nothing that the open operation read has been written since or retracted, and its tool is on offer."""
    record = s.ops[op]
    overtaken = any(
        other.write_time > record.read_time and other.write_set & record.read_set for other in history(s)
    )
    supported = all(pred in s.log and not s.ops[pred].aborted for pred in record.preds)
    return (
        op in s.open
        and not overtaken
        and supported
        and (record.planned_tool is None or record.planned_tool in s.registry)
    )


def derive(plan: Plan) -> Iterator[Obligation]:
    for row in plan.rows.values():
        # A user's level may forbid overlap, tools or effects on purpose.
        for work in (handoff, side_by_side) if row.is_built_in else (handoff,):
            yield does(row.machine, work, plan.z3_bounds, for_real=row.is_runtime)
        if row.is_built_in and not row.is_runtime:
            yield commits_without_conflict(row.machine)


def does(machine: Machine, work: Work, bounds: Bounds, *, for_real: bool = False) -> Obligation:
    def discharge() -> Outcome:
        hint = _shortest(UNGUARDED.machine if for_real else BASE, work, bounds)
        found = bounded.sometimes(machine, bounds, _done(machine, work), summary(work), hint)
        if (
            found.witness
            and for_real
            and not work(lockstep.perform(lockstep.refinements()[machine.name], found.witness.steps))
        ):
            return Outcome(
                "refuted", bounds, f"The real {machine.name} did not record that work.", found.witness
            )
        return found

    name = work.__name__.replace("_", "-")
    claim = f"{machine.name} does useful work. {summary(work)}"
    return Obligation("progress", machine.name, name, "z3-bmc", claim, discharge, machine.name, 0.2)


def commits_without_conflict(machine: Machine) -> Obligation:
    claim = f"{machine.name} lets every operation that has no conflict commit, at any size."
    discharge = partial(unbounded.enabled, machine, "commit", has_no_conflict)
    return Obligation(
        "progress",
        machine.name,
        "no-conflict",
        "z3-induction",
        claim,
        discharge,
        f"{machine.name} by induction",
        0.1,
    )


def _done(machine: Machine, work: Work) -> Invariant:
    history_of = machine.history
    assert history_of is not None

    def goal(s: Any) -> bool:
        return work(history_of(s))

    return goal


@cache
def _shortest(weakest: Machine, work: Work, bounds: Bounds) -> Run | None:
    return bmc.search(weakest, bounds, _done(weakest, work))
