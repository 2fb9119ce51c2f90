"""Proofs whose lemmas are inferred."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from latticework.models.machine import Invariant, Machine
from latticework.proofs.inference.atoms import Cube
from latticework.proofs.inference.samples import visits
from latticework.proofs.inference.search import GaveUp, Goal, Search
from latticework.proofs.obligation import Outcome
from latticework.proofs.scope import Scope, of_any_length
from latticework.proofs.solver import unbounded
from latticework.proofs.symbolic.steps import constants, sorts
from latticework.proofs.witness import of_run
from latticework.spec.immutable import Map
from latticework.spec.sorts import Bounds, Sized

NEAREST = 3_000  # states of each larger instance that are searched, besides random runs


def prove(machine: Machine, goal: Goal, bounds: Bounds) -> Outcome:
    """`proved`, or `unknown` with the reason. `bounds` has a size for each of the user's own sorts."""
    instances = _instances(machine, bounds)
    search = Search(machine, goal, instances[-1])
    if proof := _checked(search, []):
        return proof
    try:
        for count, sizes in enumerate(instances, start=1):
            search.strengthen(sizes)
            tries = (search.fewest(instances[:count]), search.cubes) if search.cubes else ()
            for cubes in dict.fromkeys(map(tuple, tries)):
                if proof := _checked(search, cubes):
                    return proof
    except GaveUp as reason:
        return Outcome("unknown", detail=str(reason))
    failed = Outcome("unknown", detail="It is inductive in small instances, but Z3 cannot show that of all.")
    return _checked(search, search.cubes, patient=True) or failed


def or_inferred(found: Outcome, machine: Machine, goal: Goal, bounds: Bounds) -> Outcome:
    """What the ordinary engines found, unless inferred lemmas prove more."""
    if found.verdict == "proved":
        return found
    proof = prove(machine, goal, bounds)
    return proof if proof.ok else replace(found, detail=f"{found.detail} {proof.detail}".strip())


def _instances(machine: Machine, bounds: Bounds) -> list[Map[str, int]]:
    """Where the search looks for a step that breaks a lemma, the smallest first."""
    own = [sort for sort in sorts(machine) if isinstance(sort, Sized)]
    counters = {sort.name: max(bounds[sort.name], 3) for sort in own if sort.numeric}
    base = unbounded.SMALL[1:] if machine.history else ({}, {}, {})
    return [
        Map(usual) | counters | {sort.name: size for sort in own if not sort.numeric}
        for usual, size in zip(base, (1, 2, 3), strict=True)
    ]


def _checked(search: Search, cubes: Sequence[Cube], patient: bool = False) -> Outcome | None:
    """The ordinary induction, over the very text of the lemmas."""
    machine, goal = search.machine, search.goal
    subject = goal.invariants[0].__name__ if goal.invariants else "refinement"
    stem = re.sub(r"\W", "_", subject)
    found = [search.defined(f"{stem}_lemma_{number}", cube) for number, cube in enumerate(cubes, start=1)]
    lemmas = [lemma for lemma, _ in found]
    whole = replace(machine, lemmas=(*search.claims, *lemmas))
    if not unbounded.is_inductive(whole, goal.abstract, patient):
        return None
    names = [lemma.__name__ for lemma in lemmas]
    detail = f"By induction over {len(machine.actions)} actions."
    for label, each in (("Lemmas", [lemma.__name__ for lemma in machine.lemmas]), ("Inferred", names)):
        detail += f" {label}: {', '.join(each)}." if each else ""
    listed = f"# To spare the search, list {'these' if len(found) > 1 else 'this'} in `lemmas=[...]`.\n"
    return Outcome("proved", detail=detail, paste=listed + "\n\n".join(t for _, t in found) if found else "")


def always(machine: Machine, claim: Invariant, shows: str, bounds: Bounds) -> Outcome:
    """For a user's model. Short of a proof, larger instances are searched, as the bounds may hide a bug."""
    proof = prove(machine, Goal((claim,)), bounds)
    if proof.ok:
        return proof
    searched = list(_wider(machine, claim, of_any_length(bounds)))
    for sizes in searched:
        for state, run in visits(machine, sizes, NEAREST):
            for broken in (each for each in (claim, *machine.lemmas) if not each(state)):
                told = shows if broken is claim else f"The lemma `{broken.__name__}` is false after this run."
                larger = "" if sizes == searched[0] else "The model's own bounds are too small to show it."
                return Outcome("refuted", sizes, larger, of_run(machine, run, told))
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
