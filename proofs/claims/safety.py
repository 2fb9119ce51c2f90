"""What is true of every reachable state, or of none."""

from collections.abc import Sequence
from dataclasses import dataclass

from latticework.models.machine import Invariant, Machine
from latticework.proofs import explore
from latticework.proofs.goals import free_of, negated
from latticework.proofs.model import Claim, Model, name_of
from latticework.proofs.obligation import Outcome
from latticework.proofs.scope import listed, of_any_length
from latticework.proofs.solver import bounded, unbounded
from latticework.proofs.tlc.batch import Inquiry, holds
from latticework.proofs.tlc.twins import twin_of
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import Map
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds


class _Safety(Claim):
    def invariant(self, machine: Machine) -> Invariant:
        raise NotImplementedError

    def shows(self) -> Anomaly | str:
        """What tells the story of a run that breaks it."""
        raise NotImplementedError

    def by_explorer(self, model: Model, bounds: Bounds) -> Outcome:
        return explore.always(model.machine, bounds, self.invariant(model.machine), self.shows())

    def by_bmc(self, model: Model, bounds: Bounds) -> Outcome:
        return bounded.never(model.machine, bounds, negated(self.invariant(model.machine)), self.shows())

    def by_induction(self, model: Model) -> Outcome:
        if model.origin and isinstance(self, Always):
            from latticework.proofs.inference import proof  # NumPy is slow to load

            return proof.always(
                model.machine, self.condition, self.shows(), listed(model.bounds or unbounded.SMALL)[0].bounds
            )
        small = [
            of_any_length(each.bounds) for each in listed(model.small or model.bounds or unbounded.SMALL)
        ]
        return unbounded.always(model.machine, self.invariant(model.machine), small)

    def by_tlc(self, model: Model, scopes: Sequence[Map[str, int]]) -> Inquiry:
        return holds(twin_of(model), scopes, self.shows(), always=self.tla)


@dataclass(frozen=True, eq=False)
class Always(_Safety):
    """The function, whose docstring is the claim, is true of every reachable state."""

    condition: Invariant

    def __post_init__(self) -> None:
        self.by_default(kind="lemma", name=name_of(self.condition), sentence=summary(self.condition))

    def invariant(self, machine: Machine) -> Invariant:
        return self.condition

    def shows(self) -> str:
        return (
            f"This does not hold at the end of the run: {summary(self.condition) or self.condition.__name__}"
        )


@dataclass(frozen=True, eq=False)
class Never(_Safety):
    """No history has the anomaly, or the function is true of no reachable state."""

    what: Anomaly | Invariant

    def __post_init__(self) -> None:
        if isinstance(self.what, Anomaly):
            name, sentence = self.what.name, f"{{machine}} prevents {self.what.name}."
        else:
            name, sentence = name_of(self.what), f"This never happens: {summary(self.what)}"
        self.by_default(kind="prevents", name=name, sentence=sentence)

    def invariant(self, machine: Machine) -> Invariant:
        return free_of(machine, self.what) if isinstance(self.what, Anomaly) else negated(self.what)

    def shows(self) -> Anomaly | str:
        return self.what if isinstance(self.what, Anomaly) else summary(self.what)
