"""Questions about anomalies that nobody has answered in advance: a cell, and an implication."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from latticework.models.machine import Machine
from latticework.proofs.claims.reachability import Sometimes, reproduced
from latticework.proofs.goals import exhibits
from latticework.proofs.model import Claim, Model
from latticework.proofs.obligation import Outcome
from latticework.proofs.plan import Plan
from latticework.proofs.solver import bmc, bounded
from latticework.proofs.solver.unrolling import Run
from latticework.spec.anomaly import Anomaly
from latticework.spec.sorts import Bounds


def admits(anomaly: Anomaly, **more: Any) -> Sometimes:
    """For a machine that refines the base machine, whose witness nearly always serves."""
    return Sometimes(anomaly, hint=partial(bounded.shortest, anomaly), **more)


@dataclass(frozen=True, eq=False)
class OpenCell(Claim):
    plan: Plan
    anomaly: Anomaly
    level: Machine | None  # that a runtime refines

    cost = 0.2
    undecided = True

    def __post_init__(self) -> None:
        name = self.anomaly.name
        sentence = f"{{machine}} prevents {name}, or a witness shows that it does not."
        self.by_default(kind="admits", name=name, sentence=sentence, batch=f"column {name}")

    def by_bmc(self, model: Model, bounds: Bounds) -> Outcome:
        run = bounded.shortest(self.anomaly, bounds)
        if run is None:
            return bounded.vacuous(self.anomaly, bounds)
        return reproduced(
            model, _search(model.machine, self.level, self.anomaly, run, self.plan.near(len(run)))
        )


@cache
def _search(machine: Machine, level: Machine | None, anomaly: Anomaly, run: Run, bounds: Bounds) -> Outcome:
    """The cheapest way first. Unrolling is dear, so a weaker machine's answer is used if it can be."""
    goal = exhibits(machine, anomaly)
    if bounded.meets(machine, run, goal):
        return bounded.sometimes(machine, bounds, goal, anomaly, run)
    if not bmc.excluded(machine, bounds, goal):
        for weaker in filter(None, (machine.parent, level)):
            above = _search(weaker, None, anomaly, run, bounds)
            if above.witness and bounded.meets(machine, above.witness.steps, goal):
                return bounded.sometimes(machine, bounds, goal, anomaly, above.witness.steps)
            if above.verdict == "exhausted" and bounded.is_stepwise_refinement(machine, weaker, bounds):
                return replace(above, detail="Z3 searched a weaker machine, which this one refines.")
    return bounded.either_way(machine, bounds, goal, anomaly)


@dataclass(frozen=True, eq=False)
class Implies(Claim):
    """On the base machine, every history with one anomaly has the other, or a witness separates them."""

    plan: Plan
    one: Anomaly
    other: Anomaly

    cost = 0.05

    def __post_init__(self) -> None:
        one, other = self.one.name, self.other.name
        sentence = f"On {{machine}}, {one} implies {other}, or a witness has the first without the second."
        self.by_default(kind="implies", subject=one, name=other, sentence=sentence)

    def by_bmc(self, model: Model, bounds: Bounds) -> Outcome:
        run = bounded.shortest(self.one, bounds)
        if run is None:
            return bounded.vacuous(self.one, bounds)
        goal = exhibits(model.machine, self.one, without=[self.other])
        if bounded.meets(model.machine, run, goal):
            return bounded.sometimes(model.machine, bounds, goal, self.one, run)
        return bounded.either_way(model.machine, self.plan.near(len(run)), goal, self.one)
