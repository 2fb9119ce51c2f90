"""Lets claims share one run of TLC."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from latticework.models.machine import Refused
from latticework.proofs.obligation import Outcome
from latticework.proofs.plan import Plan
from latticework.proofs.tlc.harness import Question, Search
from latticework.proofs.tlc.questions import Answer, ask
from latticework.proofs.tlc.replay import unrolled, witness_of
from latticework.proofs.tlc.scopes import counted
from latticework.proofs.tlc.states import steps_of
from latticework.proofs.tlc.twins import Twin
from latticework.spec.anomaly import Anomaly
from latticework.spec.errors import UsageError
from latticework.spec.immutable import Map


@dataclass(frozen=True)
class Inquiry:
    """What to ask TLC, and what to make of the answers if it gives them all."""

    questions: Sequence[Question]
    conclude: Callable[[Sequence[Answer]], Outcome]


class Batch:
    """The first claim to be discharged asks the questions of all those that the run selects."""

    def __init__(self, plan: Plan) -> None:
        self.seconds = seconds(plan)
        self.selected: list[Callable[[], Inquiry]] = []
        self.answers: dict[Question, Answer] = {}

    def add(self, inquire: Callable[[], Inquiry], is_selected: bool) -> Callable[[], Outcome]:
        inquire = cache(inquire)
        if is_selected:
            self.selected.append(inquire)
        return partial(self._discharge, inquire)

    def _discharge(self, inquire: Callable[[], Inquiry]) -> Outcome:
        deadline = time.monotonic() + self.seconds  # working out the questions can take long too
        own = inquire()
        if any(question not in self.answers for question in own.questions):
            asked = [question for each in (*self.selected, inquire) for question in each().questions]
            left = max(1, round(deadline - time.monotonic()))
            self.answers |= ask([each for each in asked if each not in self.answers], left)
        got = [self.answers[question] for question in own.questions]
        return next((answer.unknown for answer in got if answer.unknown), None) or own.conclude(got)


def seconds(plan: Plan) -> float:
    """TLC gives up a little before the runner would, so that a batch times out once, and not once each."""
    return 0.9 * plan.timeout


def holds(twin: Twin, scopes: Sequence[Map[str, int]], shows: Anomaly | str, **claim: str) -> Inquiry:
    """The claim, a part of a `Question`, holds in each scope. `shows` tells of a run that breaks it."""

    def conclude(answers: Sequence[Answer]) -> Outcome:
        for scope, answer in zip(scopes, answers, strict=True):
            if answer.trace:
                found = witness_of(twin.machine, answer.trace, scope, shows, answer.loop)
                return Outcome("refuted", scope, witness=found)
        states = counted(scopes, (answer.states for answer in answers))
        return Outcome("exhausted", scopes[0], f"It holds over {states}.")

    return Inquiry([_question(Search(twin, scope), claim) for scope in scopes], conclude)


def fails(search: Search, shows: Anomaly | str, **claim: str) -> Inquiry:
    """The claim is false on purpose. It is `witnessed` if TLC's run is one of the Python machine too."""
    machine, scope = search.twin.machine, search.bounds

    def conclude(answers: Sequence[Answer]) -> Outcome:
        (answer,) = answers
        if not answer.trace:
            return Outcome("refuted", scope, f"TLC finds no such run among {answer.states:,} states.")
        try:
            steps = steps_of(machine, unrolled(answer.trace, answer.loop), scope)
        except Refused as error:
            found = witness_of(machine, answer.trace, scope, f"{error}.", answer.loop)
            return Outcome("refuted", scope, f"TLC's run does not replay in Python: {error}.", found)
        found = witness_of(machine, answer.trace, scope, shows, answer.loop)
        if isinstance(shows, Anomaly) and found.anomaly is None:
            return Outcome("refuted", scope, found.sentence, found)
        led = f" It was given the first {len(search.path)}, from Z3." if search.path else ""
        detail = f"TLC finds it in {len(steps)} steps, which Python replays state for state.{led}"
        return Outcome("witnessed", scope, detail, found)

    return Inquiry([_question(search, claim)], conclude)


def _question(search: Search, claim: dict[str, str]) -> Question:
    if not any(claim.values()):  # or TLC would be asked nothing, and find nothing wrong
        raise UsageError(f"{search.twin.machine.name}: a claim that is put to TLC needs its `tla`")
    return Question(search, **claim)
