"""The theory's further results. Each proof stands beside a witness that its assumption is needed."""

from collections.abc import Iterator
from dataclasses import replace

from latticework.models import results
from latticework.models.base import BASE
from latticework.models.levels import of_history
from latticework.models.machine import Machine
from latticework.models.protocols.unguarded import UNGUARDED
from latticework.models.protocols.validation import SNAPSHOT
from latticework.proofs import everyday as claims
from latticework.proofs.obligation import Obligation, Outcome
from latticework.proofs.plan import Plan
from latticework.proofs.solver import bounded, unbounded
from latticework.spec.levels import Lemma
from latticework.spec.sentence import summary


def derive(plan: Plan) -> Iterator[Obligation]:
    unguarded, snapshot = UNGUARDED.machine, SNAPSHOT.machine

    def shown(machine: Machine, name: str, goal: Lemma, anomaly: str) -> Obligation:
        shows = plan.catalogue.anomalies[anomaly]

        def discharge() -> Outcome:
            found = bounded.sometimes(machine, plan.z3_bounds, of_history(goal), shows)
            return found if machine is BASE else claims.reproduced(machine.name, shows, found)

        return Obligation("lemma", machine.name, name, "z3-bmc", summary(goal), discharge, machine.name)

    def proved(machine: Machine, name: str, claim: Lemma) -> Obligation:
        def discharge() -> Outcome:
            return unbounded.always(machine, of_history(claim))

        return Obligation("lemma", machine.name, name, "z3-induction", summary(claim), discharge)

    lower_bound = proved(results.ONE_AT_A_TIME, "A1-lower-bound", results.lower_bound)
    yield replace(lower_bound, claim=f"{summary(results.is_idle)} {lower_bound.claim}")
    yield shown(BASE, "A1-lower-bound-needs-one-open-operation", results.misses_itself, "lost-update")
    yield shown(unguarded, "snapshot-insufficiency", results.stale_despite_snapshots, "A1")
    yield proved(snapshot, "A1-only-if-read-only", results.only_readers_are_stale)
    yield shown(snapshot, "read-only-gap", results.stale_reader, "A1")
    yield shown(unguarded, "cascade-without-residue", results.cascade_without_residue, "A3")
    yield shown(
        unguarded, "cascade-without-residue-once-erased", results.cascade_without_residue_once_erased, "A3"
    )
    yield proved(results.CASCADING, "unique-values-leave-a-residue", results.unique_values_leave_a_residue)
