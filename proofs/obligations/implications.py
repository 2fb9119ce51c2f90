"""For each two anomalies: every history with the first has the second, or a witness separates them."""

from collections.abc import Iterator
from functools import partial
from itertools import permutations

from latticework.models.base import BASE
from latticework.proofs.goals import exhibits
from latticework.proofs.obligation import Obligation, Outcome
from latticework.proofs.plan import Plan
from latticework.proofs.solver import bounded
from latticework.spec.anomaly import Anomaly


def derive(plan: Plan) -> Iterator[Obligation]:
    for one, other in permutations(plan.catalogue.anomalies.values(), 2):
        claim = f"On L0, {one.name} implies {other.name}, or a witness has the first without the second."
        yield Obligation(
            "implies", one.name, other.name, "z3-bmc", claim, partial(_decide, plan, one, other), "L0", 0.05
        )


def _decide(plan: Plan, one: Anomaly, other: Anomaly) -> Outcome:
    run = bounded.shortest(one, plan.z3_bounds)
    if run is None:
        return bounded.vacuous(one, plan.z3_bounds)
    goal = exhibits(BASE, one, without=[other])
    if bounded.meets(BASE, run, goal):
        return bounded.sometimes(BASE, plan.z3_bounds, goal, one, run)
    return bounded.either_way(BASE, plan.near(len(run)), goal, one)
