"""The code that ships does what its machines do, and bugs planted in it are caught."""

from collections.abc import Iterator
from dataclasses import replace

from latticework.proofs.lockstep.driver import Refinement
from latticework.proofs.lockstep.mutants import MUTANTS, Mutant
from latticework.proofs.lockstep.obligations import explored, sampled
from latticework.proofs.lockstep.pair import refinements
from latticework.proofs.obligation import Obligation, Outcome, caught
from latticework.proofs.plan import Plan


def derive(plan: Plan) -> Iterator[Obligation]:
    known = refinements()
    for refinement in known.values():
        yield sampled(plan, refinement)
        yield explored(plan, refinement)
    for mutant in MUTANTS:
        # A user's smaller bounds could hide a bug, which would say nothing about the obligations.
        ordinary = explored(Plan(plan.catalogue), _starting_at(known[mutant.subject], mutant.first))
        yield caught(mutant.name, mutant.bug, _with_bug(ordinary, mutant))


def _starting_at(refinement: Refinement, first: int) -> Refinement:
    return replace(refinement, explored=refinement.explored[first:] + refinement.explored[:first])


def _with_bug(ordinary: Obligation, mutant: Mutant) -> Obligation:
    def discharge() -> Outcome:
        from unittest.mock import patch

        with patch.object(mutant.owner, mutant.function, mutant.replacement):
            return ordinary.discharge()

    return replace(ordinary, discharge=discharge, cost=0.3)
