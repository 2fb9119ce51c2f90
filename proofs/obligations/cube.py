"""All 16 points of the lattice: each mechanism prevents its own anomaly, and no other of the four."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from latticework.models.levels import guarding
from latticework.proofs import everyday as claims
from latticework.proofs.obligation import Obligation
from latticework.proofs.plan import Plan
from latticework.spec.levels import GENERATORS


def derive(plan: Plan) -> Iterator[Obligation]:
    for size in range(len(GENERATORS) + 1):
        for guarded in combinations(GENERATORS, size):
            machine = guarding(f"guards({'+'.join(guarded)})", guarded)
            for name in GENERATORS:
                anomaly = plan.catalogue.anomalies[name]
                if name in guarded:
                    yield claims.prevents(machine, anomaly, None)
                else:  # the base machine's witness nearly always serves, and its batch has that
                    yield replace(claims.admits(machine, anomaly, plan.z3_bounds), batch="L0", cost=0)
