"""L4 pins every tool that an operation plans, and not just the one that its record names."""

from latticework.models import plans
from latticework.proofs.claims.code import shallow
from latticework.proofs.lockstep import mutants as bugs
from latticework.proofs.lockstep.drivers.plans import PlansDriver
from latticework.proofs.model import Code, Model, Mutant
from latticework.proofs.scope import Scope

TWO = Scope({"tools": 2}, deep={"tools": 3})

PLANS = Model(
    plans.PLANS,
    bounds=TWO,
    invariants=[plans.no_phantom_tool],
    goals=[plans.commits_with_two_tools],
    engines=("explore", "z3-induction"),
    code=Code(PlansDriver, sampled={"tools": 4}, explored=shallow(TWO)),
    mutants=[
        Mutant(
            "pins-nothing",
            "a commit does not look at the planned tools",
            plans.PLANS.replacing(plans.all_pins_hold),
            caught_by="lemma/plans/no-phantom-tool/explore",
        ),
        bugs.pins_only_the_first,
    ],
)
