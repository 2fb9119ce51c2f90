"""What is derived from a model, shown on one that is no part of the package."""

from dataclasses import replace

import pytest

from latticework.extensions import load
from latticework.models.machine import Action, Machine
from latticework.proofs.claims.progress import CanFinish
from latticework.proofs.claims.safety import Always
from latticework.proofs.driver import Driver
from latticework.proofs.model import Code, Model, Mutant, Tla, in_code
from latticework.proofs.obligations.models import obligations
from latticework.proofs.plan import Plan
from latticework.proofs.scope import Scope
from latticework.spec.errors import UsageError
from latticework.spec.immutable import Map, Record
from latticework.spec.sorts import OpId


class Held(Record, frozen=True):
    holders: frozenset[OpId] = frozenset()


def acquire(s: Held, op: OpId) -> Held:
    """{op} takes the lock."""
    return Held(s.holders | {op})


def release(s: Held, op: OpId) -> Held:
    """{op} lets go."""
    return Held(s.holders - {op})


def is_free(s: Held) -> bool:
    return not s.holders


def is_the_holder(s: Held, op: OpId) -> bool:
    return op in s.holders


def one_holder(s: Held) -> bool:
    """No two hold the lock."""
    return all(one == other for one in s.holders for other in s.holders)


def is_taken(s: Held) -> bool:
    """Somebody holds the lock."""
    return bool(s.holders)


def comes_free(before: Held, s: Held) -> bool:
    """The lock can always come free."""
    return not s.holders


class Lock(Driver):
    refusals = (LookupError,)

    def __init__(self, url):
        self.holders = set()

    def acquire(self, op):
        if self.holders:
            raise LookupError
        self.holders.add(op)

    def release(self, op):
        self.holders.remove(op)

    def abstract(self):
        return Held(frozenset(self.holders))

    def can_try(self, step, guard):
        return True

    def close(self):
        pass


@in_code(Lock, "release")
def frees_any_holder(lock, op):
    """anybody can release the lock"""
    lock.holders.clear()


MACHINE = Machine("lock", Held(), (Action(acquire, (is_free,)), Action(release, (is_the_holder,))))
BARGES = Mutant("barges", "the lock need not be free", MACHINE.replacing(is_free), "lemma/*")
LOCK = Model(
    MACHINE,
    Scope({"ops": 2}, deep={"ops": 3}),
    invariants=[one_holder],
    goals=[is_taken],
    claims=[CanFinish(comes_free, using=("release",))],
    code=Code(Lock, sampled={"ops": 3}, explored={"ops": 2}),
    mutants=[BARGES, frees_any_holder],
)


def outcomes(model, **more):
    plan = Plan(load(), **more)
    return {each.id: each.discharge() for each in obligations([model], plan) if plan.selects(each.id)}


def test_a_model_gets_an_obligation_for_each_claim_and_engine_and_each_mutant():
    assert {name: outcome.verdict for name, outcome in outcomes(LOCK).items()} == {
        "progress/lock/every-action/explore": "witnessed",
        "lemma/lock/one-holder/explore": "exhausted",
        "lemma/lock/one-holder/z3-bmc": "exhausted",
        "lemma/lock/one-holder/z3-induction": "proved",
        "progress/lock/is-taken/explore": "witnessed",
        "progress/lock/is-taken/z3-bmc": "witnessed",
        "progress/lock/comes-free/explore": "exhausted",
        "refines/lock/machine/hypothesis": "sampled",
        "refines/lock/machine/explore": "exhausted",
        "mutant/barges/lemma-lock-one-holder/explore": "witnessed",
        "mutant/barges/lemma-lock-one-holder/z3-bmc": "witnessed",
        "mutant/barges/lemma-lock-one-holder/z3-induction": "witnessed",
        "mutant/frees-any-holder/refines-lock-machine/explore": "witnessed",
    }


def test_a_claim_must_hold_in_every_scope_and_a_goal_in_one():
    broken = replace(
        LOCK, machine=BARGES.change, bounds=[{"ops": 0}, {"ops": 1}, {"ops": 2}], code=None, mutants=()
    )
    found = outcomes(broken, only=("*/one-holder/explore", "*/is-taken/explore")).values()
    assert [(each.verdict, each.bounds) for each in found] == [
        ("refuted", {"ops": 2}),
        ("witnessed", {"ops": 1}),
    ]


def test_a_goal_that_the_real_code_does_not_reach_is_refuted(monkeypatch):
    monkeypatch.setattr(Lock, "acquire", lambda lock, op: None)
    assert [each.verdict for each in outcomes(LOCK, only=("*/is-taken/*",)).values()] == ["refuted"] * 2


def test_the_bounds_of_a_run_reach_a_claim_but_cannot_hide_a_mutant():
    found = outcomes(LOCK, overrides=Map(ops=1), only=("*one-holder/explore",)).values()
    assert [(each.verdict, each.bounds) for each in found] == [
        ("exhausted", {"ops": 1}),
        ("witnessed", {"ops": 2}),
    ]
    (deep,) = outcomes(LOCK, deep=True, only=("lemma/*/explore",)).values()
    assert deep.bounds == {"ops": 3}


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"mutants": [replace(BARGES, caught_by="lemma/lock/typo/*")]}, "no obligation lemma/lock/typo"),
        ({"code": None}, "to catch the mutant frees-any-holder"),
        ({"engines": ["z3-induction"]}, "`is-taken` is not put to engines that can decide it"),
        ({"invariants": [Always(one_holder, tla="OneHolder")]}, "`one-holder` is not put to engines"),
    ],
)
def test_nothing_that_a_model_declares_is_passed_over(change, problem):
    with pytest.raises(UsageError, match=problem):
        outcomes(replace(LOCK, **change), only=("nothing",))


def test_tlc_passes_no_claim_that_says_nothing_in_tla():
    silent = Model(MACHINE, {"ops": 2}, [one_holder], tla=Tla("Lock"), engines=["tlc"])
    with pytest.raises(UsageError, match="needs its `tla`"):
        outcomes(silent, only=("lemma/*",))
