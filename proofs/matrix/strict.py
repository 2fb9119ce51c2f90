"""That a stronger machine refuses some history which a weaker one admits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from latticework.models.ledger import flag
from latticework.models.machine import Machine, Step
from latticework.proofs import witness
from latticework.proofs.claims.reachability import reproduced
from latticework.proofs.goals import exhibits
from latticework.proofs.matrix.cells import admits
from latticework.proofs.model import Claim, Model
from latticework.proofs.obligation import Outcome
from latticework.proofs.plan import Plan
from latticework.proofs.solver import bounded
from latticework.spec.anomaly import Anomaly
from latticework.spec.levels import GENERATORS
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds


@dataclass(frozen=True, eq=False)
class _Strict(Claim):
    lower: Machine
    upper: Machine

    cost = 1

    def __post_init__(self) -> None:
        sentence = f"{self.lower.name} admits a history that {self.upper.name} does not."
        self.by_default(kind="strict", subject=self.lower.name, name=self.upper.name, sentence=sentence)

    def _refused(self, found: Outcome) -> Outcome:
        """The outcome, once the lower machine has taken the witness's steps and the upper refused them."""
        if not (found.ok and found.witness):
            return found
        if stop := witness.refusal(self.lower, found.witness.steps):
            detail = f"{self.lower.name} itself refuses this run: {stop.reason}"
            return replace(found, verdict="refuted", detail=detail)
        steps = found.witness.steps
        if stop := witness.refusal(self.upper, steps) or self._flagging(steps, found.witness):
            return replace(found, witness=replace(found.witness, refusal=stop))
        return replace(found, verdict="refuted", detail=f"No guard of {self.upper.name} refuses this run.")

    def _flagging(self, steps: Sequence[Step], found: witness.Witness) -> witness.Refusal | None:
        """The ledger takes the same steps, but flags the operation to blame, and so has another history."""
        assert self.upper.history is not None
        for frame, state in enumerate(self.upper.replay(steps)):
            if any(op.flagged and op.id == found.finding[0].id for op in self.upper.history(state)):
                return witness.Refusal(self.upper.name, frame, flag.__name__, summary(flag), "flags at")
        return None


@dataclass(frozen=True, eq=False)
class StrictBy(_Strict):
    """The history is one with the anomaly, of a model that refines the lower machine."""

    anomaly: Anomaly

    def by_bmc(self, model: Model, bounds: Bounds) -> Outcome:
        return self._refused(admits(self.anomaly).by_bmc(model, bounds))


@dataclass(frozen=True, eq=False)
class StrictLevel(_Strict):
    """Said of the lower level. The history has an anomaly that the upper adds, and no other generator."""

    plan: Plan
    runtime: Model | None  # of the lower level

    def by_bmc(self, model: Model, bounds: Bounds) -> Outcome:
        anomalies = self.plan.catalogue.anomalies
        for name in self.plan.catalogue.levels[self.upper.name].adds:
            anomaly, others = anomalies[name], [anomalies[other] for other in GENERATORS if other != name]
            if (run := bounded.shortest(anomaly, bounds)) is None:
                continue
            attempts = [(self.runtime, others)] if self.runtime else []
            if not self.plan.rows[self.upper.name].is_built_in:
                # A user's anomaly may be one that no runtime has, or that never comes alone.
                attempts += [(model, others), (model, [])]
            for source, without in attempts:
                goal = exhibits(source.machine, anomaly, without=without)
                found = bounded.sometimes(source.machine, self.plan.near(len(run)), goal, anomaly, run)
                if found.witness:
                    return self._refused(reproduced(source, found))
        detail = f"Within the bounds {self.lower.name} has nothing that {self.upper.name} excludes."
        return Outcome("refuted", bounds, detail)
