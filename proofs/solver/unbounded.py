"""Outcomes of the `z3-induction` engine."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain

from latticework.models.machine import Condition, Invariant, Machine
from latticework.proofs.obligation import Outcome
from latticework.proofs.plan import Z3_BOUNDS
from latticework.proofs.scope import of_any_length
from latticework.proofs.solver import bmc
from latticework.proofs.solver.induction import PATIENT, QUICK, Query, induction, readily_keeps
from latticework.proofs.witness import Frame, Witness, tell
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds

# Where Z3 does not close a query, these instances are searched for a counterexample, the smallest first.
SMALL = tuple(
    of_any_length(Z3_BOUNDS) | {"agents": 2, "cells": cells, "ops": ops}
    for ops, cells in ((1, 1), (2, 1), (2, 2), (3, 2))
)


def always(machine: Machine, claim: Invariant, small: Sequence[Bounds] = SMALL) -> Outcome:
    """The claim holds in every reachable state, at any size."""
    return _lemmas_fail(machine, tuple(small)) or _fails(machine, claim, small) or _proved(machine)


def attempt(machine: Machine, claim: Invariant) -> Outcome | None:
    """A proof of the claim if one comes readily, with no search for the reason if not."""
    kept = claim(machine.initial) and all(readily_keeps(machine, claim, each) for each in machine.actions)
    return _proved(machine) if kept and not _lemmas_fail(machine, SMALL) else None


def is_inductive(machine: Machine, abstract: Machine | None, patient: bool) -> bool:
    """The lemmas are inductive together, and given them the abstract machine, if any, matches each step."""
    if not all(lemma(machine.initial) for lemma in machine.lemmas):
        return False
    prover, efforts = induction(machine), (*QUICK, *PATIENT) if patient else QUICK
    kept = (
        readily_keeps(machine, lemma, action)
        or (patient and prover.closes(prover.keeping(lemma, action), efforts))
        for lemma in reversed(machine.lemmas)
        for action in machine.actions
    )
    if abstract is None:
        return all(kept)
    matched = (prover.closes(query, efforts) for query in prover.matching(abstract))
    return starts_alike(machine, abstract) and all(matched) and all(kept)


def counterexample(machine: Machine, claim: Invariant, small: Sequence[Bounds]) -> Outcome | None:
    """A step that shows that the claim is not inductive."""
    found = (
        _counterexamples(machine, claim, each.name, [sizes]) for sizes in small for each in machine.actions
    )
    return next(chain.from_iterable(found), None)


def refines(concrete: Machine, abstract: Machine, small: Sequence[Bounds] = SMALL) -> Outcome:
    """Every step of the concrete machine is one of the abstract machine, or none, at any size."""
    if not starts_alike(concrete, abstract):
        return Outcome("refuted", detail=f"{concrete.name} does not start where {abstract.name} does.")
    queries = induction(concrete).matching(abstract)
    return _lemmas_fail(concrete, tuple(small)) or _undecided(concrete, queries) or _proved(concrete)


def enabled(machine: Machine, action: str, when: Condition) -> Outcome:
    """The action is enabled whenever the condition holds, at any size."""
    queries = [induction(machine).enabling(each, when) for each in machine.actions if each.name == action]
    if not queries:
        return Outcome("refuted", detail=f"{machine.name} has no action `{action}`.")
    return _lemmas_fail(machine, SMALL) or _undecided(machine, queries) or _proved(machine)


def starts_alike(concrete: Machine, abstract: Machine) -> bool:
    names = abstract.initial.__struct_fields__
    return all(getattr(concrete.initial, name) == getattr(abstract.initial, name) for name in names)


def _proved(machine: Machine) -> Outcome:
    names = ", ".join(lemma.__name__ for lemma in machine.lemmas)
    return Outcome(
        "proved", detail=f"By induction over {len(machine.actions)} actions. Lemmas: {names or 'none'}."
    )


@lru_cache(maxsize=8)
def _lemmas_fail(machine: Machine, small: tuple[Bounds, ...]) -> Outcome | None:
    return next(filter(None, (_fails(machine, lemma, small) for lemma in machine.lemmas)), None)


def _fails(machine: Machine, claim: Invariant, small: Sequence[Bounds]) -> Outcome | None:
    if not claim(machine.initial):
        sentence = f"`{claim.__name__}` is false in the initial state."
        first = Frame(None, "Nothing has happened yet.", machine.initial)
        return Outcome("refuted", detail=sentence, witness=Witness(sentence, frames=(first,)))
    for action in machine.actions:
        if not readily_keeps(machine, claim, action):
            found = next(_counterexamples(machine, claim, action.name, small), None)
            query = induction(machine).keeping(claim, action)
            if failure := found or _undecided(machine, [query], f" keeps `{claim.__name__}`"):
                return failure
    return None


def _undecided(machine: Machine, queries: Iterable[Query], what: str = " does") -> Outcome | None:
    for query in queries:
        if not induction(machine).closes(query, (*QUICK, *PATIENT)):
            return Outcome(
                "unknown", detail=f"Z3 could not show that `{query.action.name}`{what}. A lemma may help."
            )
    return None


def _counterexamples(
    machine: Machine, claim: Invariant, action: str, small: Sequence[Bounds]
) -> Iterator[Outcome]:
    """A state where the claim and every lemma hold, and a step that breaks the claim. CPython confirms it."""
    for sizes in small:
        window = bmc.window(machine, sizes)
        assumed = [window.t.holds(each) for each in (*machine.lemmas, claim)]
        if found := window.breaking(assumed, action, assumed[-1]):
            before, step = found
            after = machine.take(before, step)
            if not claim(before) or claim(after):
                raise AssertionError(f"CPython does not confirm Z3's counterexample to `{claim.__name__}`")
            sentence = f"`{claim.__name__}` is not inductive: `{action}` breaks it. {summary(claim)}".strip()
            frames = (Frame(None, "Every lemma holds here.", before), Frame(step, tell(machine, step), after))
            history = tuple(machine.history(after)) if machine.history else ()
            detail = "If the first state cannot really be reached, add a lemma that rules it out."
            yield Outcome("refuted", sizes, detail, Witness(sentence, history, frames=frames))
