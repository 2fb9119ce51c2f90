"""That whatever a machine can do, a more abstract one can do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from latticework.models.machine import Machine, Refused, Step
from latticework.proofs import explore
from latticework.proofs.model import Claim, Model
from latticework.proofs.obligation import Outcome
from latticework.proofs.solver import bounded, unbounded
from latticework.proofs.tlc.batch import Inquiry, holds
from latticework.proofs.tlc.twins import twin_of
from latticework.proofs.witness import of_run
from latticework.spec.immutable import Map
from latticework.spec.sorts import Bounds


@dataclass(frozen=True, eq=False)
class _Refinement(Claim):
    abstract: Machine

    cost = 0.5

    def __post_init__(self) -> None:
        sentence = f"Whatever {{machine}} can do, {self.abstract.name} can do."
        self.by_default(kind="refines", name=self.abstract.name, sentence=sentence)

    def _unmatched(self, model: Model) -> str:
        return f"{model.name} takes a last step that {self.abstract.name} cannot match."


class Refines(_Refinement):
    """Each step is the abstract machine's step of that name, or leaves its part of the state alone."""

    def by_bmc(self, model: Model, bounds: Bounds) -> Outcome:
        return bounded.refines(model.machine, self.abstract, bounds)

    def by_induction(self, model: Model) -> Outcome:
        if not model.origin:
            return unbounded.refines(model.machine, self.abstract)
        from latticework.proofs.inference.proof import prove  # NumPy is slow to load
        from latticework.proofs.inference.search import Goal

        return prove(model.machine, Goal(abstract=self.abstract), {})

    def by_tlc(self, model: Model, scopes: Sequence[Map[str, int]]) -> Inquiry:
        return holds(twin_of(model), scopes, self._unmatched(model), step=self.tla)


@dataclass(frozen=True, eq=False)
class RefinesByMapping(_Refinement):
    state: Callable[[Any], Any]  # the abstract state that a state stands for
    steps: Callable[[Any, Step], Sequence[Step]]  # the abstract steps that a step from a state amounts to

    def by_explorer(self, model: Model, bounds: Bounds) -> Outcome:
        machine, checked = model.machine, 0
        for state, run in explore.remembered(machine, bounds):
            before = self.state(state)
            for last, after in machine.successors(state, bounds):
                checked += 1
                if self._after(before, self.steps(state, last)) != self.state(after):
                    found = of_run(machine, (*run, last), self._unmatched(model))
                    return Outcome("refuted", bounds, witness=found)
        return Outcome("exhausted", bounds, f"All {checked:,} steps are matched.")

    def _after(self, state: Any, steps: Sequence[Step]) -> Any:
        try:
            for each in steps:
                state = self.abstract.take(state, each)
        except Refused:
            return None
        return state
