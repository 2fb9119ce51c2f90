"""The obligations of agreement go red when what they are about is broken."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from latticework.models.agreement.coordinator import coordinator
from latticework.models.agreement.free_form import free_form
from latticework.models.agreement.king import phase_king, thresholds
from latticework.proofs.consensus import checker, solver
from latticework.proofs.lockstep.exhaust import exhaust
from latticework.proofs.lockstep.pair import Divergence
from latticework.proofs.obligations.agreement import SMALL, derive, size
from latticework.proofs.plan import Plan
from latticework.proofs.scope import listed
from latticework.proofs.subjects.agreement import COORDINATOR, KING
from latticework.runtimes.agreement import king, terms
from latticework.spec.catalogue import Catalogue
from latticework.spec.sorts import VALUE

OBLIGATIONS = {each.id: each for each in derive(Plan(Catalogue({}, {}, {})))}


def test_every_subject_begins_with_agreement():
    assert {each.subject.partition("-")[0] for each in OBLIGATIONS.values()} == {"agreement"}


def test_tlc_finds_a_lasso_in_which_nobody_is_faulty():
    outcome = OBLIGATIONS["admits/agreement-free-form/never-deciding/tlc"].discharge()
    frames = outcome.witness.frames
    assert (outcome.verdict, outcome.witness.loop, len(frames)) == ("witnessed", 1, 6)
    assert frames[-1].state == frames[1].state
    assert all(len(frame.state.value) == 4 and not frame.state.stopped for frame in frames[1:])


def test_tlc_refutes_a_module_with_too_few_phases():
    machine = phase_king(4, 1, replace(thresholds(4, 1), phases=1)).machine
    model = checker.Model(
        "PhaseKing", machine, VALUE, SMALL, ("Agreement",), edit=("king < F + 1", "king < F")
    )
    outcome = checker.keeps(model, "Agreement", "They differ.")
    assert (outcome.verdict, set(outcome.witness.frames[-1].state.value.values())) == ("refuted", {"x", "y"})


def test_counts_differ_if_the_machines_do():
    assert (
        checker.same_count(checker.Model("FreeForm", free_form(3, 0), VALUE, size(3, 1, 2), ())).verdict
        == "refuted"
    )


def test_tlc_on_free_form_agreement_is_given_the_time_that_was_asked_for(monkeypatch):
    watched = Mock(wraps=checker.check)
    monkeypatch.setattr(checker, "check", watched)
    for each in derive(Plan(Catalogue({}, {}, {}), timeout=200)):
        if each.engine == "tlc" and "free-form" in each.subject:
            assert each.discharge().ok
    assert [call.args[-1].seconds for call in watched.call_args_list] == [180, 180]


def test_without_tlc_nothing_passes(monkeypatch):
    monkeypatch.setenv("TLA2TOOLS_JAR", "no-such.jar")
    model = checker.Model("PhaseKing", phase_king(4, 1).machine, VALUE, SMALL)
    assert checker.keeps(model, "Validity", "").verdict == checker.same_count(model).verdict == "unknown"


def test_termination_needs_a_rank_that_rises():
    group = coordinator(4, 1)
    assert solver.terminates(group, SMALL).verdict == "exhausted"
    assert solver.terminates(replace(group, rank=only_decisions), SMALL).verdict == "unknown"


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
