"""The translation to Z3 means what CPython means."""

from collections.abc import Iterator
from functools import partial

from latticework.proofs.crosscheck import runs
from latticework.proofs.obligation import Obligation, Outcome
from latticework.proofs.plan import Plan
from latticework.spec.sorts import Bounds


def derive(plan: Plan) -> Iterator[Obligation]:
    for logic, definitions, histories in (("circuit", 120, 8), ("quantifiers", 60, 3)):
        scope = plan.scope(
            {"definitions": definitions, "histories": histories}, {"definitions": 20 * definitions}
        )
        claim = (
            f"On random definitions and histories, CPython agrees with Z3 on their translation to {logic}."
        )
        yield Obligation(
            "agrees", "cpython", f"z3-{logic}", "hypothesis", claim, partial(_agree, logic, scope), cost=3
        )
    claim = "CPython raises on no definition that the translator accepts, whatever is done to whatever value."
    yield Obligation("agrees", "cpython", "subset", "explore", claim, _never_raises, cost=3)
    for row in plan.rows.values():
        claim = (
            f"On random runs of {row.name}, the circuit that Z3 is given takes every step as CPython does."
        )
        discharge = partial(runs.agree, row.machine, plan.z3_bounds, 50 if plan.deep else 4)
        yield Obligation("agrees", row.name, "circuit", "z3-bmc", claim, discharge, row.name, 0.3)


def _agree(logic: str, scope: Bounds) -> Outcome:
    from latticework.proofs.crosscheck import definitions

    return definitions.agree(
        definitions.by_circuit if logic == "circuit" else definitions.by_quantifiers, scope
    )


def _never_raises() -> Outcome:
    from latticework.proofs.crosscheck import raising

    return raising.never_raises()
