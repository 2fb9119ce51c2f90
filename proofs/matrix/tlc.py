"""What TLC is asked about a row and an anomaly."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from latticework.models.base import BASE
from latticework.proofs import explore
from latticework.proofs.goals import exhibits
from latticework.proofs.matrix.work import unless_stuck
from latticework.proofs.model import Claim, Model
from latticework.proofs.obligation import Outcome
from latticework.proofs.plan import Plan, Row
from latticework.proofs.tlc import crowds, reach
from latticework.proofs.tlc.batch import Inquiry, fails
from latticework.proofs.tlc.harness import Question, Search
from latticework.proofs.tlc.layout import beside
from latticework.proofs.tlc.questions import Answer
from latticework.proofs.tlc.replay import witness_of
from latticework.proofs.tlc.scopes import for_witness
from latticework.proofs.tlc.source import applied, generated, operator, written
from latticework.proofs.tlc.twins import Twin, history_of, twin_of
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import Map

# An anomaly without tuned bounds may need more states than there is time for.
MOST_STATES, MOST_STATES_DEEP = 25_000, 2_000_000


@dataclass(frozen=True, eq=False)
class PreventsInTla(Claim):
    """`within` is the scope that is tuned for the anomaly, if it has one. L0 must have the anomaly there."""

    plan: Plan
    row: Row
    anomaly: Anomaly

    cost = 1

    def __post_init__(self) -> None:
        sentence = f"In TLA+, no run of {{machine}} has {self.anomaly.name}."
        self.by_default(kind="prevents", name=self.anomaly.name, sentence=sentence, engines=["tlc"])

    def by_tlc(self, model: Model, scopes: Sequence[Map[str, int]]) -> Inquiry:
        plan, anomaly, twin = self.plan, self.anomaly, twin_of(model)
        searches = [Search(twin, scopes[0])] if self.within else _untuned(plan, twin, anomaly)
        asked, scope = [*searches, *crowds.searches(twin)], searches[0].bounds

        def conclude(answers: Sequence[Answer]) -> Outcome:
            for search, answer in zip(asked, answers, strict=True):
                if answer.trace:
                    found = witness_of(model.machine, answer.trace, search.bounds, anomaly)
                    detail = f"TLC finds a run of {model.name} with {anomaly.name}."
                    return Outcome("refuted", search.bounds, detail, found)
            if not (
                _l0_has(anomaly, for_witness(anomaly.name, scope))
                if self.within
                else reach.shortest(plan, anomaly)
            ):
                detail = f"No run of L0 with {anomaly.name} is known at these bounds, so they test no guard."
                return Outcome("unknown", scope, detail)
            return unless_stuck(plan, self.row, _none_found(anomaly, searches, answers[: len(searches)]))

        text, h = written(anomaly.name), history_of(model.machine)
        never = _negated(f"{operator(text)}({h})" if text else applied(generated(anomaly), h))
        return Inquiry([Question(search, always=never) for search in asked], conclude)


@cache
def _l0_has(anomaly: Anomaly, scope: Map[str, int]) -> bool:
    return explore.search(BASE, scope, exhibits(BASE, anomaly)) is not None


def _untuned(plan: Plan, twin: Twin, anomaly: Anomaly) -> list[Search]:
    """All of the least bounds and, in case those are too large, the part nearest to the anomaly."""
    least = reach.least_bounds(plan, anomaly)
    scope = plan.scope(least, Map(ops=least["ops"] + 1))
    most = MOST_STATES_DEEP if plan.deep else MOST_STATES
    path = reach.lead_up(plan, anomaly, twin.machine)
    return [Search(twin, scope, most=most), Search(twin, least, path, most=most)]


def _none_found(anomaly: Anomaly, searches: Sequence[Search], answers: Sequence[Answer]) -> Outcome:
    whole, near = searches[0], searches[-1]
    if answers[0].states < whole.most:
        detail = f"None of {answers[0].states:,} states has {anomaly.name}, which L0 has at these bounds."
        return Outcome("exhausted", whole.bounds, detail)
    too_many = f"There are over {whole.most:,} states"
    if answers[-1].states >= near.most:
        return Outcome("unknown", whole.bounds, f"{too_many}, and TLC was stopped. A deep run allows more.")
    start = f"the first {len(near.path)} steps of L0's shortest run with {anomaly.name}"
    detail = f"{too_many}, so TLC searched only the runs that begin with {start}. None has it."
    return Outcome("sampled", near.bounds, detail)


def _negated(formula: str) -> str:
    return beside("~(", formula, ")")


@dataclass(frozen=True, eq=False)
class InhabitedInTla(Claim):
    plan: Plan
    anomaly: Anomaly

    def __post_init__(self) -> None:
        name = self.anomaly.name
        sentence = f"The TLA+ of {{machine}} reaches {name}, as generated from its Python definition."
        self.by_default(kind="inhabited", name=name, sentence=sentence, engines=["tlc"])

    def by_tlc(self, model: Model, scopes: Sequence[Map[str, int]]) -> Inquiry:
        plan, anomaly = self.plan, self.anomaly
        scope, path = reach.least_bounds(plan, anomaly), reach.lead_up(plan, anomaly, model.machine)
        never = _negated(applied(generated(anomaly), "History"))
        return fails(Search(twin_of(model), scope, path, label=anomaly.name), anomaly, always=never)
