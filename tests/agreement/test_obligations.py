"""The obligations of agreement go red when what they are about is broken."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from latticework.extensions import load
from latticework.models.agreement.free_form import free_form
from latticework.models.agreement.king import phase_king
from latticework.proofs.claims.progress import Terminates
from latticework.proofs.lockstep.exhaust import exhaust
from latticework.proofs.lockstep.pair import Divergence
from latticework.proofs.model import Edit, Model
from latticework.proofs.obligations.models import obligations
from latticework.proofs.plan import Plan
from latticework.proofs.scope import listed
from latticework.proofs.subjects import agreement
from latticework.proofs.subjects.agreement import COORDINATOR, HONEST, KING, SMALL, SPOILED, size
from latticework.proofs.tlc import questions
from latticework.proofs.tlc.twins import edited
from latticework.runtimes.agreement import king, terms
from latticework.spec.discovery import declared_in


def outcomes(models, *only, **more):
    plan = Plan(load(), only=only, **more)
    return [each.discharge() for each in obligations(models, plan) if plan.selects(each.id)]


def test_every_subject_begins_with_agreement():
    found = obligations(declared_in([agreement], Model), Plan(load()))
    assert {each.subject.partition("-")[0] for each in found} == {"agreement"}


def test_tlc_finds_a_lasso_in_which_nobody_is_faulty():
    (outcome,) = outcomes([HONEST], "admits/agreement-free-form/never-deciding/tlc")
    frames = outcome.witness.frames
    assert (outcome.verdict, outcome.witness.loop, len(frames)) == ("witnessed", 1, 6)
    assert frames[-1].state == frames[1].state
    assert all(len(frame.state.value) == 4 and not frame.state.stopped for frame in frames[1:])


def test_a_lasso_that_python_cannot_follow_is_no_witness():
    silent = HONEST.machine.extended(HONEST.name, without=["revise"])
    (outcome,) = outcomes([replace(HONEST, machine=silent)], "*/never-deciding/tlc")
    assert outcome.verdict == "refuted"


def test_tlc_refutes_a_module_with_too_few_phases():
    machine = phase_king(4, 1, phases=1)
    tla = edited(KING.tla, Edit("PhaseKing", "king < F + 1", "king < F"))
    (outcome,) = outcomes([replace(KING, machine=machine, tla=tla)], "lemma/*/agreement-n4-f1/tlc")
    assert (outcome.verdict, set(outcome.witness.frames[-1].state.value.values())) == ("refuted", {"x", "y"})


def test_counts_differ_if_the_machines_do():
    (outcome,) = outcomes([replace(SPOILED, machine=free_form(3, 0), bounds=size(3, 1, 2))], "agrees/*")
    assert outcome.verdict == "refuted"


def test_tlc_on_free_form_agreement_is_given_the_time_that_was_asked_for(monkeypatch):
    watched = Mock(wraps=questions.check)
    monkeypatch.setattr(questions, "check", watched)
    assert [outcome.ok for outcome in outcomes([HONEST, SPOILED], "*/tlc", timeout=200)] == [True, True]
    assert [call.args[-1].seconds for call in watched.call_args_list] == [180, 180]


def test_without_tlc_nothing_passes(monkeypatch):
    monkeypatch.setenv("TLA2TOOLS_JAR", "no-such.jar")
    assert [outcome.verdict for outcome in outcomes([KING, HONEST], "*/tlc")] == ["unknown"] * 5


def test_termination_needs_a_rank_that_rises():
    (ends,) = (claim for claim in COORDINATOR.claims if isinstance(claim, Terminates))
    assert ends.by_bmc(COORDINATOR, SMALL.bounds).verdict == "exhausted"
    assert replace(ends, rank=only_decisions).by_bmc(COORDINATOR, SMALL.bounds).verdict == "unknown"


def only_decisions(s):
    return (len(s.decided),)


@pytest.mark.parametrize(
    ("model", "module", "name", "bug"),
    [
        (KING, king, "rounds", lambda f: 3 * f),
        (KING, king, "hears", lambda *given, hears=king.hears: hears(*given[:3], 3, 1)),
        (COORDINATOR, terms, "median_low", min),
        (COORDINATOR, terms, "plurality", lambda ranks, f: max(ranks)),
    ],
)
def test_lock_step_catches_a_bug_in_the_real_thing(model, module, name, bug, monkeypatch):
    monkeypatch.setattr(module, name, bug)
    scope = listed(model.code.explored)[0]
    with pytest.raises(Divergence):
        exhaust(replace(model, machine=scope.part_of(model.machine)), scope.bounds)
