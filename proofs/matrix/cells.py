"""The cells of the matrix, claimed in advance or left open, and the implications between anomalies."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from latticework.models.machine import Machine
from latticework.proofs.claims.reachability import Sometimes, reproduced
from latticework.proofs.claims.safety import Never
from latticework.proofs.goals import exhibits
from latticework.proofs.matrix.work import unless_stuck
from latticework.proofs.model import Claim, Model
from latticework.proofs.obligation import Outcome
from latticework.proofs.plan import Plan, Row
from latticework.proofs.solver import bmc, bounded, unbounded, widening
from latticework.proofs.solver.unrolling import Run
from latticework.spec.anomaly import Anomaly
from latticework.spec.sorts import Bounds


def admits(anomaly: Anomaly, **more: Any) -> Sometimes:
    """For a machine that refines the base machine, whose witness nearly always serves."""
    return Sometimes(anomaly, hint=partial(bounded.shortest, anomaly), **more)


@dataclass(frozen=True, eq=False)
class ClaimedCell(Never):
    what: Anomaly
    plan: Plan
    row: Row

    def __post_init__(self) -> None:
        if not self._ships:  # then both engines draw on one search
            self.by_default(batch=self.row.name)
        super().__post_init__()

    @property
    def _ships(self) -> bool:
        """Then the plain run both proves the cell and shows that the anomaly can happen."""
        return self.row.is_built_in and self.what.ships

    def by_bmc(self, model: Model, bounds: Bounds) -> Outcome:
        if self._ships:
            found = super().by_bmc(model, bounds)
            return self._unless_vacuous(found, bounds) if self.plan.overrides else found
        found = self._searched(model, bounds)
        # A proof is the other engine's to report.
        return super().by_bmc(model, bounds) if found.verdict == "proved" else found

    def by_induction(self, model: Model) -> Outcome:
        if self._ships:
            return super().by_induction(model)
        from latticework.proofs.inference.proof import or_inferred  # NumPy is slow to load

        bounds = self.plan.z3_bounds
        found = super().by_induction(model) if self.row.has_lemmas else self._searched(model, bounds)
        # Inference is slow, and no proof would count for a row that does nothing.
        if unless_stuck(self.plan, self.row, Outcome("proved")).ok:
            if found.verdict != "unknown" or self.row.has_lemmas:
                found = or_inferred(found, model.machine, self.what)
        return self._unless_vacuous(found, bounds)

    def _searched(self, model: Model, bounds: Bounds) -> Outcome:
        if bounded.shortest(self.what, bounds) is None:
            return bounded.vacuous(self.what, bounds)
        return unless_stuck(self.plan, self.row, widening.never(model.machine, bounds, self.what))

    def _unless_vacuous(self, found: Outcome, bounds: Bounds) -> Outcome:
        if found.ok and bounded.shortest(self.what, bounds) is None:
            return bounded.vacuous(self.what, bounds)
        return unless_stuck(self.plan, self.row, found)


@dataclass(frozen=True, eq=False)
class InheritedCell(Never):
    """Proved of a machine that the row refines."""

    what: Anomaly
    source: Machine

    def by_induction(self, model: Model) -> Outcome:
        found = super().by_induction(Model(self.source))
        if found.ok and not (step := unbounded.refines(model.machine, self.source)).ok:
            return step
        return replace(found, detail=f"{model.name} refines {self.source.name}. {found.detail}")


@dataclass(frozen=True, eq=False)
class OpenCell(Claim):
    plan: Plan
    row: Row
    anomaly: Anomaly

    cost = 0.2
    undecided = True

    def __post_init__(self) -> None:
        name = self.anomaly.name
        sentence = f"{{machine}} prevents {name}, or a witness shows that it does not."
        self.by_default(kind="admits", name=name, sentence=sentence, batch=f"column {name}")

    def by_bmc(self, model: Model, bounds: Bounds) -> Outcome:
        plan, row = self.plan, self.row
        run = bounded.shortest(self.anomaly, bounds)
        if run is None:
            return bounded.vacuous(self.anomaly, bounds)
        level = plan.rows[row.level].machine if row.is_runtime else None
        found = _search(model.machine, level, self.anomaly, run, plan.near(len(run)))
        return unless_stuck(plan, row, reproduced(model, found))


@cache
def _search(machine: Machine, level: Machine | None, anomaly: Anomaly, run: Run, bounds: Bounds) -> Outcome:
    """The cheapest way first. Unrolling is dear, so a weaker machine's answer is used if it can be."""
    goal = exhibits(machine, anomaly)
    if bounded.meets(machine, run, goal):
        return bounded.sometimes(machine, bounds, goal, anomaly, run)
    # Our own anomalies have a witness in every open cell, so there is no need to ask Z3 whether they can.
    if anomaly.ships or not bmc.excluded(machine, bounds, goal):
        for weaker in filter(None, (machine.parent, level)):
            above = _search(weaker, None, anomaly, run, bounds)
            if above.witness and bounded.meets(machine, above.witness.steps, goal):
                return bounded.sometimes(machine, above.bounds, goal, anomaly, above.witness.steps)
            # The ledger changes no step, but it does change what the history says.
            if not above.witness and machine.history is weaker.history and _refines(machine, weaker, bounds):
                return replace(above, detail=f"{machine.name} refines {weaker.name}. {above.detail}")
    found = widening.never(machine, bounds, anomaly)
    return replace(found, verdict="witnessed") if found.witness else found


def _refines(machine: Machine, weaker: Machine, bounds: Bounds) -> bool:
    """At any size. Z3 is slow to give up on that, so the bounds come first."""
    return bounded.is_stepwise_refinement(machine, weaker, bounds) and unbounded.refines(machine, weaker).ok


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
