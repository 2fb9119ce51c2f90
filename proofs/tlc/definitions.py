"""Holds the written TLA+ of each anomaly and guard to the TLA+ that is generated from its Python."""

from collections.abc import Sequence
from dataclasses import dataclass

from latticework.models.base import BASE
from latticework.proofs.model import Claim, Model
from latticework.proofs.obligation import Outcome
from latticework.proofs.plan import Plan
from latticework.proofs.tlc import reach, scopes
from latticework.proofs.tlc.batch import Inquiry
from latticework.proofs.tlc.harness import Question, Search
from latticework.proofs.tlc.layout import beside
from latticework.proofs.tlc.questions import Answer
from latticework.proofs.tlc.replay import witness_of
from latticework.proofs.tlc.source import applied, camel, generated, generated_guard, operator
from latticework.proofs.tlc.twins import Twin, twin_of
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import Map
from latticework.spec.levels import Guard

MOST_NEARBY = 16_000  # states around a shortest run, of which the nearest are taken

# For each action: every way in which it may be asked for, and what its guards are then given.
_ASKED = {
    "commit": (r"asker \in open, writes \in Writes(b)", ("History", "Committed(asker, writes)")),
    "retract": (r"asked \in SUBSET log", ("History", "asked")),
    "land": (r"asker \in DOMAIN ops, asked \in Effects(b)", ("ops[asker]", "asked")),
}


@dataclass(frozen=True, eq=False)
class SameAnomaly(Claim):
    plan: Plan
    anomaly: Anomaly
    text: str  # its written TLA+

    def __post_init__(self) -> None:
        name = self.anomaly.name
        sentence = f"The written and the generated TLA+ of {name} agree on every reachable state."
        self.by_default(kind="agrees", subject=name, name="generated", sentence=sentence, engines=["tlc"])

    def by_tlc(self, model: Model, whole: Sequence[Map[str, int]]) -> Inquiry:
        anomaly, written = self.anomaly, f"{operator(self.text)}(History)"
        same = beside(written, " <=> ", applied(generated(anomaly), "History"))
        return _inquiry(self.plan, twin_of(model), whole, anomaly, self.subject, same, written, "fire")


@dataclass(frozen=True, eq=False)
class SameGuard(Claim):
    plan: Plan
    guard: Guard
    against: Anomaly

    def __post_init__(self) -> None:
        name = self.guard.allows.__name__
        sentence = f"The written and the generated TLA+ of the guard {name} agree on every reachable state."
        self.by_default(kind="agrees", subject=name, name="generated", sentence=sentence, engines=["tlc"])

    def by_tlc(self, model: Model, whole: Sequence[Map[str, int]]) -> Inquiry:
        choices, arguments = _ASKED[self.guard.action]
        written = f"{camel(self.guard.allows)}({', '.join(arguments)})"
        same = beside(rf"\A {choices} : {written} <=> ", applied(generated_guard(self.guard), *arguments))
        refuses, twin = rf"\E {choices} : ~{written}", twin_of(model)
        return _inquiry(self.plan, twin, whole, self.against, self.subject, same, refuses, "refuse a step")


def _inquiry(
    plan: Plan,
    twin: Twin,
    whole: Sequence[Map[str, int]],
    near: Anomaly,
    name: str,
    same: str,
    telling: str,
    verb: str,
) -> Inquiry:
    """Two formulas that are never true agree for nothing, so `telling` must hold somewhere."""
    nearby = Search(twin, reach.least_bounds(plan, near), reach.lead_up(plan, near, BASE), most=MOST_NEARBY)
    searches = [*(Search(twin, scope) for scope in whole), nearby]

    def conclude(answers: Sequence[Answer]) -> Outcome:
        for search, answer in zip(searches, answers, strict=True):
            if answer.trace:
                sentence = f"The written and the generated {name} differ in the last state of this run."
                return Outcome(
                    "refuted",
                    search.bounds,
                    sentence,
                    witness_of(BASE, answer.trace, search.bounds, sentence),
                )
        told = sum(answer.tally[True] for answer in answers)
        counted = scopes.counted(whole, (answer.states for answer in answers[:-1]))
        around = f"{answers[-1].states:,} around a shortest run with {near.name}"
        return Outcome(
            "exhausted" if told else "unknown",
            whole[0],
            f"On {counted}; and on {around}. Both {verb} in {told:,}.",
        )

    return Inquiry([Question(search, always=same, tally=telling) for search in searches], conclude)
