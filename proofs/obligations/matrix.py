"""Every anomaly can happen, and every level and runtime either prevents it or admits it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from latticework.models.base import BASE
from latticework.models.machine import Machine
from latticework.proofs import everyday as claims
from latticework.proofs.goals import exhibits, free_of
from latticework.proofs.obligation import Obligation, Outcome
from latticework.proofs.plan import Plan, Row
from latticework.proofs.solver import bmc, bounded
from latticework.proofs.solver.unrolling import Run
from latticework.spec.anomaly import Anomaly
from latticework.spec.levels import GENERATORS
from latticework.spec.sorts import Bounds


def derive(plan: Plan) -> Iterator[Obligation]:
    bounds = plan.z3_bounds
    for anomaly in plan.catalogue.anomalies.values():
        claim = f"The base machine can exhibit {anomaly.name}."
        yield replace(claims.admits(BASE, anomaly, bounds), kind="inhabited", claim=claim, cost=1)
    for row in plan.rows.values():
        for anomaly in plan.catalogue.anomalies.values():
            yield from _cell(plan, row, anomaly)
        if row.is_provable:
            yield _invariant_is_inhabited(plan, row)


def _cell(plan: Plan, row: Row, anomaly: Anomaly) -> Iterator[Obligation]:
    admits = claims.admits(row.machine, anomaly, plan.z3_bounds, for_real=row.is_runtime)
    if anomaly.name in (*row.prevents, *row.incidental):
        yield claims.prevents(row.machine, anomaly, plan.z3_bounds)
        if row.is_provable:
            yield claims.prevents(row.machine, anomaly, None)
    elif row.machine is BASE or (anomaly.name in GENERATORS and row.is_built_in):
        yield admits
    else:
        claim = f"{row.name} prevents {anomaly.name}, or a witness shows that it does not."
        decide = partial(_decide, plan, row, anomaly)
        yield replace(admits, claim=claim, discharge=decide, batch=f"column {anomaly.name}", undecided=True)


def _decide(plan: Plan, row: Row, anomaly: Anomaly) -> Outcome:
    run = bounded.shortest(anomaly, plan.z3_bounds)
    if run is None:
        return bounded.vacuous(anomaly, plan.z3_bounds)
    level = plan.rows[row.level].machine if row.is_runtime else None
    found = _search(row.machine, level, anomaly, run, plan.near(len(run)))
    return claims.reproduced(row.name, anomaly, found) if row.is_runtime else found


@cache
def _search(machine: Machine, level: Machine | None, anomaly: Anomaly, run: Run, bounds: Bounds) -> Outcome:
    """The cheapest way first. Unrolling is dear, so a weaker machine's answer is used if it can be."""
    goal = exhibits(machine, anomaly)
    if bounded.meets(machine, run, goal):
        return bounded.sometimes(machine, bounds, goal, anomaly, run)
    if not bmc.excluded(machine, bounds, goal):
        for weaker in filter(None, (machine.parent, level)):
            above = _search(weaker, None, anomaly, run, bounds)
            if above.witness and bounded.meets(machine, above.witness.steps, goal):
                return bounded.sometimes(machine, bounds, goal, anomaly, above.witness.steps)
            if above.verdict == "exhausted" and bounded.is_stepwise_refinement(machine, weaker, bounds):
                return replace(above, detail="Z3 searched a weaker machine, which this one refines.")
    return bounded.either_way(machine, bounds, goal, anomaly)


def _invariant_is_inhabited(plan: Plan, row: Row) -> Obligation:
    """An induction over lemmas that contradict each other, or rule an action out, proves nothing."""
    prevented = (
        free_of(row.machine, plan.catalogue.anomalies[name]) for name in (*row.prevents, *row.incidental)
    )
    invariants = (*row.machine.lemmas, *prevented)
    claim = f"The invariant of {row.name} can hold, and each of its actions is enabled somewhere under it."
    discharge = partial(bounded.every_action_happens, row.machine, plan.z3_bounds, invariants)
    return Obligation("inhabited", row.name, "invariant", "z3-bmc", claim, discharge, row.name, 2)
