"""Each kind of obligation about the outbox goes red when what it is about is broken."""

from dataclasses import replace

import pytest
from postgres import unavailable

from latticework.extensions import load
from latticework.models.base.world import can_be_undone
from latticework.models.outbox import calls, promises, transactions
from latticework.proofs import explore
from latticework.proofs.claims.safety import Always
from latticework.proofs.model import Edit
from latticework.proofs.obligations.models import obligations
from latticework.proofs.plan import Plan
from latticework.proofs.subjects.outbox import BOOKING, EVERY_KIND, OUTBOX, size
from latticework.proofs.tlc.twins import edited


def outcomes(*only, **changes):
    plan = Plan(load(), only=only)
    found = obligations([replace(OUTBOX, mutants=(), **changes)], plan)
    return [each.discharge() for each in found if plan.selects(each.id)]


def test_an_early_release_is_no_step_of_gated():
    hasty = OUTBOX.machine.replacing(calls.is_let_through, of="call")
    (outcome,) = outcomes("refines/outbox/gated/*", machine=hasty)
    assert outcome.verdict == "refuted"
    assert [step.action for step in outcome.witness.steps] == ["begin", "issue", "call", "land"]


@pytest.mark.parametrize(
    ("action", "guard", "weaker", "promise"),
    [
        ("resolve", calls.is_true, None, promises.records_are_true),
        ("resolve", calls.is_true, None, promises.exactly_once),
        ("recall", transactions.can_be_taken_back, None, promises.held_until_commit),
        ("compensate", calls.is_being_undone, can_be_undone, promises.undone_last_first),
    ],
)
def test_a_promise_needs_its_guard(action, guard, weaker, promise):
    weakened = replace(OUTBOX, machine=OUTBOX.machine.replacing(guard, weaker, of=action))
    assert Always(promise).by_explorer(weakened, BOOKING).verdict == "refuted"


def by_tlc(old, new, *only, **changes):
    found = outcomes(*only, tla=edited(OUTBOX.tla, Edit("Outbox", old, new)), **changes)
    if found[0].verdict == "unknown":
        unavailable(f"TLC did not run: {found[0].detail}")
    return [outcome.verdict for outcome in found]


def test_tlc_sees_a_missing_frontier_and_blames_the_right_invariant():
    edit = (r'phase[op] = "sealed" /\ IsAtTheFrontier(op)', 'phase[op] = "sealed"')
    both = [replace(each, within=size(ops=2)) for each in OUTBOX.invariants if getattr(each, "tla", "")]
    assert by_tlc(*edit, "*/leaked-effect/tlc", "*/epoch-order/tlc", invariants=both) == [
        "exhausted",
        "refuted",
    ]


def test_tlc_blames_the_right_temporal_property():
    edit = (r"Recover(op) \/ (~HasACall(op) /\ Resolve(op))", "Recover(op)")
    verdicts = by_tlc(*edit, "progress/*/tlc", "agrees/*", bounds=(size(), size(effects=1, kinds=2)))
    assert verdicts == ["refuted", "exhausted", "exhausted"]


def test_tla_that_differs_from_the_python_is_found_out():
    edit = ('Deduplicated == {"booking", "payment"}', "Deduplicated == {}")
    assert by_tlc(*edit, "agrees/*", bounds=EVERY_KIND) == ["refuted"]
    assert explore.count(OUTBOX.machine, EVERY_KIND) == 489
