"""What TLC is asked about a row of the matrix: what it prevents, what it refines, and what L0 reaches."""

from collections.abc import Sequence
from functools import cache

from latticework.models.base import BASE
from latticework.models.machine import Refused
from latticework.proofs import explore
from latticework.proofs.goals import exhibits
from latticework.proofs.obligation import Outcome
from latticework.proofs.plan import Plan, Row
from latticework.proofs.tlc import reach, scopes
from latticework.proofs.tlc.batch import Claim, Inquiry
from latticework.proofs.tlc.harness import Question, Search
from latticework.proofs.tlc.layout import beside
from latticework.proofs.tlc.machines import Twin
from latticework.proofs.tlc.questions import Answer
from latticework.proofs.tlc.replay import witness_of
from latticework.proofs.tlc.source import applied, generated, operator, written
from latticework.proofs.tlc.states import steps_of
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import Map

# An anomaly without tuned bounds may need more states than there is time for.
MOST_STATES, MOST_STATES_DEEP = 25_000, 2_000_000


def prevents(plan: Plan, row: Row, anomaly: Anomaly) -> Claim:
    tuned = scopes.for_claim(plan, row, anomaly.name)

    def inquire(twin: Twin) -> Inquiry:
        searches = [Search(twin, tuned)] if tuned else _untuned(plan, twin, anomaly)
        scope = searches[0].bounds

        def conclude(answers: Sequence[Answer]) -> Outcome:
            if trace := next((answer.trace for answer in answers if answer.trace), None):
                detail = f"TLC finds a run of {row.name} with {anomaly.name}."
                return Outcome("refuted", scope, detail, witness_of(row.machine, trace, scope, anomaly))
            if not (
                _l0_has(anomaly, scopes.for_witness(anomaly.name, scope))
                if tuned
                else reach.shortest(plan, anomaly)
            ):
                detail = f"No run of L0 with {anomaly.name} is known at these bounds, so they test no guard."
                return Outcome("unknown", scope, detail)
            return _none_found(anomaly, searches, answers)

        text = written(anomaly.name)
        never = _negated(f"{operator(text)}(History)" if text else applied(generated(anomaly), "History"))
        return Inquiry([Question(search, always=never) for search in searches], conclude)

    sentence = f"In TLA+, no run of {row.name} has {anomaly.name}."
    return Claim("prevents", row, row.name, anomaly.name, sentence, inquire, cost=1)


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


def refines(plan: Plan, row: Row) -> Claim:
    searched = scopes.for_agreement(plan, row)

    def inquire(twin: Twin) -> Inquiry:
        return Inquiry([Question(Search(twin, scope), refines=row.level) for scope in searched], conclude)

    def conclude(answers: Sequence[Answer]) -> Outcome:
        for scope, answer in zip(searched, answers, strict=True):
            if answer.trace:
                detail = f"The last step of this run of {row.name} is no step of {row.level}."
                return Outcome("refuted", scope, detail, witness_of(row.machine, answer.trace, scope, detail))
        counted = scopes.counted(searched, (answer.states for answer in answers))
        return Outcome("exhausted", searched[0], f"Every step from {counted}.")

    sentence = f"In TLA+, each step of {row.name} is a step of {row.level}, or leaves its state alone."
    return Claim("refines", row, row.name, row.level, sentence, inquire, cost=1)


def inhabited(plan: Plan, row: Row, anomaly: Anomaly) -> Claim:
    def inquire(twin: Twin) -> Inquiry:
        scope, path = reach.least_bounds(plan, anomaly), reach.lead_up(plan, anomaly, row.machine)

        def conclude(answers: Sequence[Answer]) -> Outcome:
            (answer,) = answers
            if not answer.trace:
                return Outcome("refuted", scope, f"None of {answer.states:,} states has {anomaly.name}.")
            witness = witness_of(row.machine, answer.trace, scope, anomaly)
            try:
                steps = steps_of(row.machine, answer.trace, scope)
            except Refused as error:
                return Outcome("refuted", scope, f"TLC's run does not replay in Python: {error}.", witness)
            if witness.anomaly is None:
                return Outcome("refuted", scope, witness.sentence, witness)
            led = f" It was given the first {len(path)}, from Z3." if path else ""
            detail = f"TLC finds it in {len(steps)} steps, which Python replays state for state.{led}"
            return Outcome("witnessed", scope, detail, witness)

        never = _negated(applied(generated(anomaly), "History"))
        return Inquiry([Question(Search(twin, scope, path, label=anomaly.name), always=never)], conclude)

    sentence = f"The TLA+ of {row.name} reaches {anomaly.name}, as generated from its Python definition."
    return Claim("inhabited", row, row.name, anomaly.name, sentence, inquire, cost=0.2)
