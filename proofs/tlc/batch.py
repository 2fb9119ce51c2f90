"""Makes obligations that share one run of TLC."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from latticework.proofs.obligation import Kind, Obligation, Outcome
from latticework.proofs.plan import Plan, Row
from latticework.proofs.tlc.harness import Question
from latticework.proofs.tlc.machines import Twin, twin_of
from latticework.proofs.tlc.questions import Answer, ask


@dataclass(frozen=True)
class Inquiry:
    """What to ask TLC, and what to make of the answers if it gives them all."""

    questions: Sequence[Question]
    conclude: Callable[[Sequence[Answer]], Outcome]


@dataclass(frozen=True, eq=False)
class Claim:
    kind: Kind
    row: Row  # whose TLA+ is searched
    subject: str
    object: str
    sentence: str
    inquire: Callable[[Twin], Inquiry]
    cost: float


def seconds(plan: Plan) -> float:
    """TLC gives up a little before the runner would, so that a batch times out once, and not once each."""
    return 0.9 * plan.timeout


def batch(
    plan: Plan, name: str, claims: Sequence[Claim], twin: Callable[[Plan, Row], Twin] = twin_of
) -> Iterator[Obligation]:
    """The first to be discharged asks the questions of all those that are selected."""
    answers: dict[Question, Answer] = {}

    @cache
    def inquiry(claim: Claim) -> Inquiry:
        return claim.inquire(twin(plan, claim.row))

    def obligation(claim: Claim) -> Obligation:
        def discharge() -> Outcome:
            deadline = time.monotonic() + seconds(plan)  # working out the questions can take long too
            own = inquiry(claim)
            if any(question not in answers for question in own.questions):
                wanted = [each for each in claims if each is claim or plan.selects(obligation(each).id)]
                asked = [question for each in wanted for question in inquiry(each).questions]
                left = max(1, round(deadline - time.monotonic()))
                answers.update(ask([each for each in asked if each not in answers], left))
            got = [answers[question] for question in own.questions]
            return next((answer.unknown for answer in got if answer.unknown), None) or own.conclude(got)

        return Obligation(
            claim.kind, claim.subject, claim.object, "tlc", claim.sentence, discharge, name, claim.cost
        )

    return map(obligation, claims)
