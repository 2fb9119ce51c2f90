"""Proofs whose lemmas are inferred."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from latticework.models.machine import Invariant, Machine
from latticework.proofs.goals import free_of
from latticework.proofs.inference.atoms import Cube
from latticework.proofs.inference.samples import visits
from latticework.proofs.inference.search import GaveUp, Goal, Search
from latticework.proofs.obligation import Outcome
from latticework.proofs.plan import Z3_BOUNDS
from latticework.proofs.scope import Scope, of_any_length
from latticework.proofs.solver import unbounded
from latticework.proofs.symbolic.steps import constants, sorts
from latticework.proofs.witness import of_run
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import Map
from latticework.spec.sorts import Bounds, Sized

NEAREST = 3_000  # states of each larger instance that are searched, besides random runs
# Every feature of the base machine is on, or the steps that use it would go unseen.
OF_THE_BASE = [
    of_any_length(Z3_BOUNDS) | {"agents": 2, "ops": ops, "cells": cells, "tools": 1, "replicas": 1}
    for ops, cells in ((1, 1), (2, 1), (3, 2))
]


def prove(machine: Machine, goal: Goal, bounds: Bounds) -> Outcome:
    """`proved`, or `unknown` with the reason. `bounds` has a size for each of the user's own sorts."""
    instances = _instances(machine, bounds)
    searches = [Search(machine, goal, instances[-1], thorough) for thorough in (False, True)]
    if proof := _checked(searches[0], []):
        return proof
    for search in searches[:1] if machine.history else searches:  # the base machine has too many literals
        try:
            return _found(search, instances)
        except GaveUp as reason:
            failure = Outcome("unknown", detail=str(reason))
    return failure


def _found(search: Search, instances: Sequence[Bounds]) -> Outcome:
    for tried, sizes in enumerate(instances, start=1):
        search.strengthen(sizes)
        for cubes in dict.fromkeys(map(tuple, (search.fewest(instances[:tried]), search.cubes))):
            floors = search.floors(cubes)
            if proof := _checked(search, cubes) or (_checked(search, [*cubes, *floors]) if floors else None):
                return proof
    if proof := _checked(search, [*cubes, *floors], patient=True):
        return proof
    raise GaveUp("It is inductive in small instances, but Z3 cannot show that of all.")


def or_inferred(found: Outcome, machine: Machine, anomaly: Anomaly) -> Outcome:
    """What the ordinary engines made of a user's claim to prevent it, unless inferred lemmas prove that."""
    if found.verdict == "proved" or (found.witness and found.witness.anomaly):
        return found
    name = anomaly.definition.__name__
    text = f"def never_{name}(s: State) -> bool:\n    return not any(True for _ in {name}(history(s)))\n"
    proof = prove(machine, Goal(free_of(machine, anomaly), as_lemma=text), {})
    return proof if proof.ok else replace(found, detail=f"{proof.detail} {found.detail}".strip())


def _instances(machine: Machine, bounds: Bounds) -> list[Map[str, int]]:
    """Where the search looks for a step that breaks a lemma, the smallest first."""
    own = [sort for sort in sorts(machine) if isinstance(sort, Sized)]
    counters = {sort.name: max(bounds[sort.name], 3) for sort in own if sort.numeric}
    base = OF_THE_BASE if machine.history else ({}, {}, {})
    return [
        Map(usual) | counters | {sort.name: size for sort in own if not sort.numeric}
        for usual, size in zip(base, (1, 2, 3), strict=True)
    ]


def _checked(search: Search, cubes: Sequence[Cube], patient: bool = False) -> Outcome | None:
    """The ordinary induction, over the very text of the lemmas."""
    machine, goal = search.machine, search.goal
    stem = re.sub(r"\W", "_", goal.invariant.__name__ if goal.invariant else "refinement")
    taken = {lemma.__name__ for lemma in machine.lemmas}
    names = (name for number in count(1) if (name := f"{stem}_lemma_{number}") not in taken)
    found = dict(search.defined(next(names), cube) for cube in cubes)
    if not unbounded.is_inductive(replace(machine, lemmas=(*search.claims, *found)), goal.abstract, patient):
        return None
    detail = f"By induction over {len(machine.actions)} actions."
    for label, lemmas in (("Lemmas", machine.lemmas), ("Inferred", found)):
        detail += f" {label}: {', '.join(each.__name__ for each in lemmas)}." if lemmas else ""
    return Outcome("proved", detail=detail, paste=_to_paste(machine, goal, found) if found else "")


def _to_paste(machine: Machine, goal: Goal, found: Mapping[Invariant, str]) -> str:
    """Written lemmas are inductive together, and these may be so only along with the claim."""
    texts, names = list(found.values()), [each.__name__ for each in found]
    alone = replace(machine, lemmas=(*machine.lemmas, *found))
    if goal.invariant and not unbounded.is_inductive(alone, None, patient=False):
        texts += [goal.as_lemma] if goal.as_lemma else []
        names += re.findall(r"def (\w+)", goal.as_lemma) or [goal.invariant.__name__]
    owner = "level or the machine" if machine.history else "machine"
    imported = ["from latticework.base import State, history\n"] if machine.history else []
    how = f"# To spare the search, paste these, and add to the {owner}:\n# lemmas=[{', '.join(names)}]\n"
    return how + "\n\n".join([*imported, *texts])


def always(machine: Machine, claim: Invariant, shows: str, bounds: Bounds) -> Outcome:
    """For a user's model. Short of a proof, larger instances are searched, as the bounds may hide a bug.

    One is searched after a proof too: Z3 cannot see a step that raises, as on an absent key, and CPython can.
    """
    proof = prove(machine, Goal(claim), bounds)
    searched = list(_wider(machine, claim, of_any_length(bounds)))
    for sizes in searched[1:2] if proof.ok else searched:
        for state, run in visits(machine, sizes, NEAREST // 10 if proof.ok else NEAREST):
            for broken in (each for each in (claim, *machine.lemmas) if not each(state)):
                told = shows if broken is claim else f"The lemma `{broken.__name__}` is false after this run."
                larger = "" if sizes == searched[0] else "The model's own bounds are too small to show it."
                return Outcome("refuted", sizes, larger, of_run(machine, run, told))
    if proof.ok:
        return proof
    tried = "; ".join(str(Scope(each)) for each in searched)
    detail = (
        f"Not proved at any size. {proof.detail}\n"
        f"It holds in the nearest {NEAREST:,} states, and on random runs, within each of: {tried}.\n"
        'Write a lemma, or settle for the bounded verdict with `engines=["explore", "z3-bmc", "tlc"]`.'
    )
    stuck = unbounded.counterexample(machine, claim, _instances(machine, bounds))
    return Outcome("unknown", searched[0], detail, stuck.witness if stuck else None)


def _wider(machine: Machine, claim: Invariant, bounds: Map[str, int]) -> Iterator[Map[str, int]]:
    own = [sort for sort in sorts(machine) if isinstance(sort, Sized)]
    largest = min(max(map(abs, constants(machine, [claim])), default=0), 25)
    yield bounds
    for more in (1, 3) if own else ():
        yield bounds | {sort.name: max(bounds[sort.name], largest * sort.numeric) + more for sort in own}
