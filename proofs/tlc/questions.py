"""Puts many questions to a single run of TLC, since a JVM takes seconds to start and to warm up."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from latticework.proofs.obligation import Outcome
from latticework.proofs.tlc import harness
from latticework.proofs.tlc.harness import Question
from latticework.proofs.tlc.launch import Options, check, inconclusive
from latticework.proofs.tlc.output import Run, TraceState, Violation
from latticework.proofs.tlc.tools import Unavailable
from latticework.proofs.tlc.values import parse

_NO_STATE = "No state satisfies the initial predicate, so nothing was checked."


@dataclass(frozen=True)
class Answer:
    states: int = 0
    tally: Counter[Any] = field(default_factory=Counter)
    trace: tuple[TraceState, ...] = ()  # a shortest counterexample; there are then no counts
    loop: int | None = None  # as in `Violation`
    unknown: Outcome | None = None


def ask(questions: Iterable[Question], seconds: float) -> dict[Question, Answer]:
    """A counterexample cuts short the other questions of its search, which another run then takes up."""
    answers: dict[Question, Answer] = {}
    waiting = list(dict.fromkeys(questions))
    while waiting:
        setting = waiting[0].search.setting
        answers |= _round([each for each in waiting if each.search.setting == setting], seconds)
        waiting = [question for question in waiting if question not in answers]
    return answers


def _round(questions: Sequence[Question], seconds: float) -> dict[Question, Answer]:
    options = Options(seconds, keep_going=True)
    try:
        run = check(harness.MODULE, harness.config(questions), harness.modules(questions), options)
    except Unavailable as error:
        return {each: Answer(unknown=inconclusive(error, each.search.bounds)) for each in questions}
    traced = [each for each in run.violations if each.trace]
    found = {
        harness.broken(questions, each.name): Answer(trace=each.trace)
        for each in traced
        if each.kind != "temporal"
    }
    if endless := [each for each in traced if each.kind == "temporal"]:
        return found or _blamed(endless[0], questions, seconds)
    if run.error or not run.finished or len(found) < len(run.violations):
        return {each: Answer(unknown=inconclusive(run, each.search.bounds)) for each in questions} | found
    assert found or len(run.printed) == run.states, "the lines that TLC printed do not count its states"
    stopped = {question.search for question in found}
    return found | {
        each: answer
        for each, answer in _counts(run, questions)
        if each.search not in stopped and not (found and each.temporal)
    }


def _blamed(violation: Violation, questions: Sequence[Question], seconds: float) -> dict[Question, Answer]:
    """TLC does not say which temporal property a run breaks, so several suspects are asked one by one."""
    search = list(harness.by_search(questions))[violation.trace[0].variables["search"] - 1]
    suspects = [each for each in questions if each.temporal and each.search == search]
    if len(suspects) == 1:
        return {suspects[0]: Answer(trace=violation.trace, loop=violation.loop)}
    return {each: _round([each], seconds)[each] for each in suspects}


def _counts(run: Run, questions: Sequence[Question]) -> Iterator[tuple[Question, Answer]]:
    """Each state has a line: the number of its search or, in quotes, a tuple of that and the tallies."""
    lines = [(parse(line), times) for line, times in Counter(run.printed).items()]
    rows = [(parse(line) if isinstance(line, str) else (line,), times) for line, times in lines]
    for number, asked in enumerate(harness.by_search(questions).values(), start=1):
        own = [(row, times) for row, times in rows if row[0] == number]
        tallies: dict[Question, Counter[Any]] = {each: Counter() for each in asked if each.tally}
        for row, times in own:
            for tally, value in zip(tallies.values(), row[1:], strict=True):
                tally[value] += times
        states = sum(times for _, times in own)
        for each in asked:
            void = None if states else Outcome("unknown", each.search.bounds, _NO_STATE)
            yield each, Answer(states, tallies.get(each, Counter()), unknown=void)
