"""Each kind of obligation about the outbox goes red when what it is about is broken."""

import pytest
from postgres import unavailable

from latticework.models.base.world import can_be_undone
from latticework.models.outbox import OUTBOX, calls, promises, transactions
from latticework.proofs.effects import explored, tlc
from latticework.proofs.effects.mutants import with_guard
from latticework.proofs.effects.scopes import EVERY_KIND, scope


def always():
    return True


def test_an_early_release_is_no_step_of_gated():
    outcome = explored.refines_gated(
        with_guard("call", calls.is_let_through, always), [EVERY_KIND]
    ).discharge()
    assert outcome.verdict == "refuted"
    assert [step.action for step in outcome.witness.steps] == ["begin", "issue", "call", "land"]


@pytest.mark.parametrize(
    ("action", "guard", "weaker", "promise"),
    [
        ("resolve", calls.is_true, always, promises.records_are_true),
        ("resolve", calls.is_true, always, promises.exactly_once),
        ("recall", transactions.can_be_taken_back, always, promises.held_until_commit),
        ("compensate", calls.is_being_undone, can_be_undone, promises.undone_last_first),
    ],
)
def test_a_promise_needs_its_guard(action, guard, weaker, promise):
    outcome = explored.keeps(
        with_guard(action, guard, weaker), promise, [scope(effects=1, kinds=2)]
    ).discharge()
    assert outcome.verdict == "refuted"


def by_tlc(obligation):
    outcome = obligation.discharge()
    if outcome.verdict == "unknown":
        unavailable(f"TLC did not run: {outcome.detail}")
    return outcome.verdict


def test_tlc_sees_a_missing_frontier_and_blames_the_right_invariant():
    edit = (r'phase[op] = "sealed" /\ IsAtTheFrontier(op)', 'phase[op] = "sealed"')
    model = tlc.Model((scope(ops=2),), 150, invariants=("NoLeakedEffect", "EpochOrder"), edit=edit)
    verdicts = [by_tlc(tlc.holds(model, name, "lemma", name, "")) for name in model.invariants]
    assert verdicts == ["exhausted", "refuted"]


def test_tla_that_differs_from_the_python_is_found_out():
    model = tlc.Model(
        (EVERY_KIND,), 150, edit=('Deduplicated == {"booking", "payment"}', "Deduplicated == {}")
    )
    assert by_tlc(tlc.same_count(model)) == "refuted"
    assert explored.count(OUTBOX, [EVERY_KIND]) == 489
