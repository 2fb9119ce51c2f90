"""Each kind of obligation goes red when what it is about is broken."""

import pytest

from latticework.extensions import load
from latticework.models import guards, results
from latticework.models.base import BASE, intents, weak_reads, world
from latticework.models.levels import attach, of_history
from latticework.models.machine import Action, Machine
from latticework.proofs.claims.refinement import Refines
from latticework.proofs.claims.safety import Never
from latticework.proofs.crosscheck import definitions, runs
from latticework.proofs.goals import free_of
from latticework.proofs.matrix.cells import admits
from latticework.proofs.matrix.strict import StrictLevel
from latticework.proofs.matrix.work import NO_CONFLICT
from latticework.proofs.model import Model
from latticework.proofs.obligation import Obligation, Outcome, caught
from latticework.proofs.plan import Plan, bounds
from latticework.proofs.solver import bounded, unbounded
from latticework.proofs.subjects import levels, protocols
from latticework.proofs.symbolic.circuit import Circuit
from latticework.proofs.symbolic.first_order import FirstOrder, walk
from latticework.spec.immutable import Record, replace
from latticework.spec.sorts import OP, Time

SMALL = bounds(agents=2, values=2, ops=2, steps=6)
PLAN = Plan(load(), SMALL)
ANOMALIES, L1 = PLAN.catalogue.anomalies, PLAN.rows["L1"].machine


def test_prevents_fails_without_the_guard_and_admits_fails_with_it():
    failed = Never(ANOMALIES["A1"]).by_bmc(Model(BASE), SMALL)
    assert (failed.verdict, len(failed.witness.history)) == ("refuted", 2)
    assert admits(ANOMALIES["A1"]).by_bmc(Model(L1), SMALL).verdict == "refuted"


def test_includes_fails_the_wrong_way_round():
    assert Refines(L1).by_bmc(Model(BASE), SMALL).witness.refusal.guard == "validate_reads"
    assert not Refines(L1).by_induction(Model(BASE)).ok


def test_strict_fails_if_the_upper_level_adds_no_guard():
    toothless = StrictLevel(BASE, BASE.extended("L1"), PLAN, protocols.UNGUARDED)
    outcome = toothless.by_bmc(Model(BASE), SMALL)
    assert (outcome.verdict, outcome.detail) == ("refuted", "No guard of L1 refuses this run.")


def test_progress_fails_if_a_guard_refuses_too_much():
    idle = L1.replacing(attach(guards.validate_reads)[1], attach(levels.refuses_every_write)[1])
    assert not NO_CONFLICT.by_induction(Model(idle)).ok


def test_a_lemma_that_is_not_inductive_is_reported_with_a_least_state():
    def only_one_commit(s):
        """At most one operation commits."""
        return s.clock <= 1

    outcome = unbounded.always(BASE.extended("m", lemmas=[only_one_commit]), only_one_commit)
    before, after = outcome.witness.frames
    assert outcome.verdict == "refuted"
    assert "`only_one_commit` is not inductive: `commit` breaks it" in outcome.witness.sentence
    assert (before.state.clock, len(before.state.ops), after.state.clock) == (1, 1, 2)


class Counter(Record, frozen=True):
    count: Time = 0


def test_a_field_named_count_may_be_negative():
    def down(s):
        return Counter(s.count - 1)

    def above_minus_two(s):
        return s.count >= -1

    assert not unbounded.always(Machine("m", Counter(), (Action(down),)), above_minus_two).ok


def test_contradictory_lemmas_prove_nothing():
    def absurd(s):
        return s.clock < 0

    assert unbounded.always(BASE.extended("m", lemmas=[absurd]), absurd).verdict == "refuted"


def test_an_action_that_is_never_enabled_is_noticed():
    def never(s):
        return s.clock < 0

    def idle(s):
        return s

    extras = (*world.ACTIONS, *weak_reads.ACTIONS, *intents.ACTIONS)
    machine = BASE.extended("m", without=[action.name for action in extras])
    assert bounded.every_action_happens(machine, SMALL, ()).ok
    stuck = machine.extended("m", actions=[Action(idle, (never,))])
    assert bounded.every_action_happens(stuck, SMALL, ()).detail.startswith("`idle` is never enabled.")


@pytest.mark.parametrize("claim", [results.lower_bound, results.only_readers_are_stale])
def test_the_further_results_fail_without_their_assumptions(claim):
    assert unbounded.always(BASE, of_history(claim)).verdict == "refuted"


@pytest.mark.parametrize(
    ("logic", "oracle"), [(Circuit, definitions.by_circuit), (FirstOrder, definitions.by_quantifiers)]
)
def test_a_wrong_translation_disagrees_with_cpython(monkeypatch, logic, oracle):
    less = logic.less
    monkeypatch.setattr(logic, "less", lambda g, a, b: g.negate(less(g, b, a)))
    assert definitions.agree(oracle, {"definitions": 40, "histories": 3}).verdict == "refuted"


def test_a_node_that_is_used_twice_is_walked_once():
    g = FirstOrder()
    x = g.variable(OP)
    assert list(walk(g.add(x, x))) == [g.add(x, x), x]


def test_a_circuit_that_loses_a_step_disagrees_with_cpython(monkeypatch):
    monkeypatch.setattr(Circuit, "at_most_one", lambda g, formulas: g.all(*[-each for each in formulas]))
    assert runs.agree(BASE.extended("m"), SMALL, 1).verdict == "refuted"


@pytest.mark.parametrize(
    ("ordinary", "mutant"), [("refuted", "witnessed"), ("exhausted", "refuted"), ("unknown", "unknown")]
)
def test_a_mutant_passes_only_if_it_is_caught(ordinary, mutant):
    obligation = Obligation("prevents", "L1", "A1", "explore", "", lambda: Outcome(ordinary))
    assert caught("bug", "a bug", obligation).discharge().verdict == mutant


def test_a_proof_is_not_shared_with_a_machine_that_differs():
    def turns_back(s):
        return replace(s, clock=0)

    no_a1 = free_of(L1, ANOMALIES["A1"])
    assert unbounded.always(L1.extended("m"), no_a1).verdict == "proved"
    unguarded = L1.extended("m").replacing(attach(guards.validate_reads)[1])
    assert unbounded.always(unguarded, no_a1).verdict == "refuted"
    assert unbounded.always(L1.extended("m", then=[("offer", turns_back)]), no_a1).verdict == "refuted"
