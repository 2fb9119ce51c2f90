"""What can happen. A witness is replayed on the machine and, if the model has any, on its real code."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from latticework.models.machine import Invariant, Machine
from latticework.proofs import explore
from latticework.proofs.goals import exhibits
from latticework.proofs.lockstep.pair import Divergence, perform
from latticework.proofs.model import Claim, Model, name_of
from latticework.proofs.obligation import Outcome
from latticework.proofs.scope import of_any_length
from latticework.proofs.solver import bounded
from latticework.proofs.solver.unrolling import Run
from latticework.proofs.witness import of_run
from latticework.spec.anomaly import Anomaly
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds


@dataclass(frozen=True, eq=False)
class Sometimes(Claim):
    """Some history has the anomaly, or the function is true of some reachable state."""

    what: Anomaly | Invariant
    shows: Anomaly | str = ""  # tells the story of the witness
    hint: Callable[[Bounds], Run | None] | None = None  # gives a shortest such run of a weaker machine

    cost = 0.2
    needs_a_witness = True

    def __post_init__(self) -> None:
        if isinstance(self.what, Anomaly):
            sentence = f"{{machine}} admits {self.what.name}."
            self.by_default(kind="admits", name=self.what.name, sentence=sentence, shows=self.what)
        else:
            said = summary(self.what) or self.what.__name__
            self.by_default(kind="progress", name=name_of(self.what), shows=said)
            self.by_default(sentence=f"On {{machine}}, this can happen: {said}")

    def _goal(self, machine: Machine) -> Invariant:
        return exhibits(machine, self.what) if isinstance(self.what, Anomaly) else self.what

    def by_explorer(self, model: Model, bounds: Bounds) -> Outcome:
        machine, bounds = model.machine, of_any_length(bounds)
        run = explore.search(machine, bounds, self._goal(machine))
        if run is None:
            return Outcome("refuted", bounds, bounded.NOTHING)
        return reproduced(model, Outcome("witnessed", bounds, witness=of_run(machine, run, self.shows)))

    def by_bmc(self, model: Model, bounds: Bounds) -> Outcome:
        machine, hint = model.machine, self.hint(bounds) if self.hint else None
        return reproduced(model, bounded.sometimes(machine, bounds, self._goal(machine), self.shows, hint))


def reproduced(model: Model, found: Outcome) -> Outcome:
    """The outcome, once the model's real code, if it has any, has taken the witness's steps."""
    if model.code is None or found.witness is None:
        return found
    try:
        perform(model, found.witness.steps)
    except Divergence as divergence:
        return replace(found, verdict="refuted", detail=str(divergence))
    return replace(found, detail=f"The real {model.name} took the same steps, through the same states.")
