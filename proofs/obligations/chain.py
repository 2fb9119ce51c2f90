"""Each level includes the next, strictly, and each protocol machine refines its level."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from latticework.proofs import everyday as claims
from latticework.proofs import witness
from latticework.proofs.goals import exhibits
from latticework.proofs.obligation import Obligation, Outcome
from latticework.proofs.plan import Plan, Row
from latticework.proofs.solver import bounded
from latticework.runtimes.core.protocols import LEVELS
from latticework.spec.anomaly import Anomaly
from latticework.spec.levels import GENERATORS


def derive(plan: Plan) -> Iterator[Obligation]:
    for row in plan.rows.values():
        below = row.level if row.is_runtime else plan.catalogue.levels[row.name].above
        if below is None:
            continue
        for bounds in (plan.z3_bounds, None) if row.is_provable else (plan.z3_bounds,):
            kind = "refines" if row.is_runtime else "includes"
            yield claims.refines(kind, row.machine, plan.rows[below].machine, bounds)  # type: ignore[arg-type]
        if not row.is_runtime:
            yield strict(plan, plan.rows[below], row)


def strict(plan: Plan, lower: Row, upper: Row) -> Obligation:
    claim = f"{lower.name} admits a history that {upper.name} refuses."
    return Obligation(
        "strict", lower.name, upper.name, "z3-bmc", claim, partial(_strict, plan, lower, upper), lower.name
    )


def _strict(plan: Plan, lower: Row, upper: Row) -> Outcome:
    anomalies = plan.catalogue.anomalies
    runtime = plan.rows[LEVELS[lower.name].name] if lower.name in LEVELS else None
    for name in plan.catalogue.levels[upper.name].adds:
        others = [anomalies[other] for other in GENERATORS if other != name]
        attempts = [(runtime, others)] if runtime else []
        if not upper.is_built_in:
            # A user's anomaly may be one that no runtime has, or that never comes alone.
            attempts += [(lower, others), (lower, [])]
        for row, without in attempts:
            found = _witnessed(plan, row, anomalies[name], without)
            if found.witness:
                return _refused(
                    claims.reproduced(row.name, anomalies[name], found) if row.is_runtime else found,
                    lower,
                    upper,
                )
    return Outcome(
        "refuted", plan.z3_bounds, f"Within the bounds {lower.name} has nothing that {upper.name} excludes."
    )


def _witnessed(plan: Plan, row: Row, anomaly: Anomaly, without: list[Anomaly]) -> Outcome:
    run = bounded.shortest(anomaly, plan.z3_bounds)
    if run is None:
        return bounded.vacuous(anomaly, plan.z3_bounds)
    goal = exhibits(row.machine, anomaly, without=without)
    return bounded.sometimes(row.machine, plan.near(len(run)), goal, anomaly, run)


def _refused(found: Outcome, lower: Row, upper: Row) -> Outcome:
    """The outcome, once the lower level has taken the witness's steps and the upper one has refused them."""
    assert found.witness is not None
    if not found.ok:
        return found
    if stop := witness.refusal(lower.machine, found.witness.steps):
        return replace(
            found, verdict="refuted", detail=f"{lower.name} itself refuses this run: {stop.reason}"
        )
    stop = witness.refusal(upper.machine, found.witness.steps)
    if stop is None:
        return replace(found, verdict="refuted", detail=f"No guard of {upper.name} refuses this run.")
    return replace(found, witness=replace(found.witness, refusal=stop))
