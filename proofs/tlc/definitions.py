"""Holds the written TLA+ of each anomaly and guard to the TLA+ that is generated from its Python."""

from collections.abc import Sequence

from latticework.models.base import BASE
from latticework.proofs.obligation import Outcome
from latticework.proofs.plan import Plan, Row
from latticework.proofs.tlc import reach, scopes
from latticework.proofs.tlc.batch import Claim, Inquiry
from latticework.proofs.tlc.harness import Question, Search
from latticework.proofs.tlc.layout import beside
from latticework.proofs.tlc.questions import Answer
from latticework.proofs.tlc.replay import witness_of
from latticework.proofs.tlc.source import applied, camel, generated, generated_guard, operator
from latticework.proofs.tlc.twins import Twin
from latticework.spec.anomaly import Anomaly
from latticework.spec.levels import Guard

# For each action: every way in which it may be asked for, and what its guards are then given.
_ASKED = {
    "commit": (r"asker \in open, writes \in Writes(b)", ("History", "Committed(asker, writes)")),
    "retract": (r"asked \in SUBSET log", ("History", "asked")),
    "land": (r"asker \in DOMAIN ops, asked \in Effects(b)", ("ops[asker]", "asked")),
}


def same_anomaly(plan: Plan, row: Row, anomaly: Anomaly, text: str) -> Claim:
    def inquire(twin: Twin) -> Inquiry:
        written = f"{operator(text)}(History)"
        same = beside(written, " <=> ", applied(generated(anomaly), "History"))
        return _inquiry(plan, twin, anomaly, anomaly.name, same, telling=written, verb="fire")

    sentence = f"The written and the generated TLA+ of {anomaly.name} agree on every reachable state."
    return Claim("agrees", row, anomaly.name, "generated", sentence, inquire, cost=0.5)


def same_guard(plan: Plan, row: Row, guard: Guard, against: Anomaly) -> Claim:
    name = guard.allows.__name__

    def inquire(twin: Twin) -> Inquiry:
        choices, arguments = _ASKED[guard.action]
        written = f"{camel(guard.allows)}({', '.join(arguments)})"
        same = beside(rf"\A {choices} : {written} <=> ", applied(generated_guard(guard), *arguments))
        return _inquiry(
            plan, twin, against, name, same, telling=rf"\E {choices} : ~{written}", verb="refuse a step"
        )

    sentence = f"The written and the generated TLA+ of the guard {name} agree on every reachable state."
    return Claim("agrees", row, name, "generated", sentence, inquire, cost=0.5)


def _inquiry(plan: Plan, twin: Twin, near: Anomaly, name: str, same: str, telling: str, verb: str) -> Inquiry:
    """Two formulas that are never true agree for nothing, so `telling` must hold somewhere."""
    whole = scopes.for_agreement(plan, plan.rows["L0"])
    nearby = Search(twin, reach.least_bounds(plan, near), reach.lead_up(plan, near, BASE))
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
