"""The theory's further results. Each proof stands beside a witness that its assumption is needed."""

from dataclasses import replace

from latticework.models import results
from latticework.models.levels import of_history
from latticework.proofs.claims.reachability import Sometimes
from latticework.proofs.claims.safety import Always
from latticework.proofs.model import Model
from latticework.proofs.plan import Z3_BOUNDS
from latticework.spec.anomalies.a1_stale_generation import stale_generation
from latticework.spec.anomalies.a3_causal_cascade import causal_cascade
from latticework.spec.anomalies.lost_update import lost_update
from latticework.spec.anomaly import Anomaly
from latticework.spec.levels import Lemma
from latticework.spec.sentence import summary


def _shown(name: str, goal: Lemma, shows: Anomaly) -> Sometimes:
    return Sometimes(of_history(goal), shows, kind="lemma", name=name, sentence=summary(goal))


def _proved(name: str, claim: Lemma) -> Always:
    return Always(of_history(claim), name=name, engines=["z3-induction"])


ONE_AT_A_TIME = Model(
    results.ONE_AT_A_TIME,
    about="""
    L0, where no agent runs two operations at once. It shows the least that any guard against A1 must do.

    An operation's window is the time from its read to its commit.
    """,
    invariants=[_proved("A1-lower-bound", results.lower_bound)],
    engines=["z3-bmc"],
    assumes=summary(results.is_idle),
)
CASCADING = Model(
    results.CASCADING,
    invariants=[_proved("unique-values-leave-a-residue", results.unique_values_leave_a_residue)],
    engines=["z3-bmc"],
)

OF_L0 = [_shown("A1-lower-bound-needs-one-open-operation", results.misses_itself, lost_update)]
OF_UNGUARDED = [
    _shown("snapshot-insufficiency", results.stale_despite_snapshots, stale_generation),
    _shown("cascade-without-residue", results.cascade_without_residue, causal_cascade),
    replace(
        _shown(
            "cascade-without-residue-once-erased", results.cascade_without_residue_once_erased, causal_cascade
        ),
        within=Z3_BOUNDS | {"merges": 0},  # so that the cause is two writes of one value
    ),
    _shown("a-delete-leaves-no-residue", results.delete_without_residue, causal_cascade),
    _shown("a-merge-leaves-no-residue", results.merge_without_residue, causal_cascade),
]
OF_SNAPSHOT = [
    _proved("A1-only-if-read-only", results.only_readers_are_stale),
    _shown("read-only-gap", results.stale_reader, stale_generation),
]
