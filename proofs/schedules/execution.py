"""One run of a scenario under a scheduler.

Each actor goes on until it comes to an access, or has to wait. When none can go on, the strategy chooses who
makes the next access. So no timer ever decides anything.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from latticework.proofs.schedules import callers, deadlocks
from latticework.proofs.schedules.actors import PATIENT_POLLS, Actor, Intent, Strand, eligible, never
from latticework.proofs.schedules.baton import Abandoned, Baton
from latticework.proofs.schedules.steps import (
    ENDS,
    EVERYTHING,
    LOOP,
    TIMERS,
    Access,
    Note,
    Option,
    Run,
    ScenarioError,
    Step,
    add,
    conflict,
    is_state,
    located,
    read,
    write,
)

T = TypeVar("T")

MOST_STEPS = 5000
GRACE = 2000  # accesses that an abandoned run may still make, to clean up
SPLIT = "mix"  # a hint: a thread may come between two accesses that a task makes without an `await`


# Chooses among the options of the step, which is not yet part of the run.
Strategy = Callable[[Run, Step], int]


class Execution(Baton):
    def __init__(self, strategy: Strategy, hints: Iterable[str], fine: bool, linger: bool) -> None:
        super().__init__()
        self.run = Run(hints=set(hints))
        self.hints = frozenset(hints)
        self.fine = fine  # the inner workings of our runtimes are choices too
        self.stopped: dict[Actor, None] = {}  # those that have an intent
        self.waiters: dict[Actor, None] = {}
        self.cleanups: list[Callable[[], object]] = []
        self.naming: Callable[[], str | None] = lambda: None  # a framework's name for who is running
        self._strategy, self._linger = strategy, linger
        self._step: Step | None = None  # under way
        self._last: Actor | None = None
        self._lock: Hashable = None  # that the step under way uses
        self._ran: dict[Strand, None] = {}  # in the step under way
        self._now = 0.0
        self._numbered: list[Actor] = []
        self._times: list[float] = []  # of each step
        self._written: dict[Hashable, float] = {}  # when each place last was
        self._things: dict[int, tuple[object, int]] = {}
        self._titles: dict[object, str] = {}
        self._namesakes: Counter[str] = Counter()
        self._parts: dict[object, Any] = {}
        self._grace = GRACE

    # What the hooks use

    def part(self, kind: Callable[["Execution"], T]) -> T:
        """The state that some hooks keep for this run."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        return self._parts[kind]  # type: ignore[no-any-return]

    def thing(self, target: object) -> int:
        """A number for the object, which is kept alive so that no other gets its id."""
        return self._things.setdefault(id(target), (target, len(self._things)))[1]

    def knows(self, target: object) -> bool:
        return id(target) in self._things

    def title(self, key: object, kind: str) -> str:
        if key not in self._titles:
            self._namesakes[kind] += 1
            self._titles[key] = f"{kind}#{self._namesakes[kind]}" if self._namesakes[kind] > 1 else kind
        return self._titles[key]

    def name(self, actor: Actor) -> str:
        return actor.alias or self.title(actor, actor.title)

    def who(self, strand: Strand) -> str:
        self.identify(strand.actor)
        return self.name(strand.actor)

    def identify(self, actor: Actor) -> None:
        """Of the running actor. If a library started it, it is named after what it runs of the user's."""
        actor.alias = self.naming()
        if actor.path and not (actor.alias or actor.by_user or actor in self._titles):
            for frame in callers.user_frames():
                actor.title = frame.f_code.co_name.strip("<>")

    def hinted(self, hint: str) -> bool:
        """Some choices show only when they have been passed by. Then the search starts again with a hint."""
        self.run.hints.add(hint)
        return hint in self.hints

    def note(self, strand: Strand, what: str, who: str | None = None) -> None:
        if self._step and not self.ending:
            line = callers.user_line() or strand.actor.line or strand.actor.origin
            note = Note(who or self.who(strand), what, line)
            self._step.notes += [note] * (note not in self._step.notes[-1:])

    def touch(self, *accesses: Access) -> None:
        """Adds to what the current step has touched."""
        if self._step and not self.ending:
            for access in accesses:
                self.run.places.setdefault(access.place, len(self.run.places))
                self._step.accesses[access] = None
                if (
                    self._last and self._written.get(access.place, 0) > self._now
                ):  # no effect precedes its cause
                    self._last.time = self._now = self._times[-1] = self._written[access.place]

    def fail(self, error: BaseException) -> None:
        if isinstance(error, ScenarioError | KeyboardInterrupt):
            self.refuse(error)
        elif self.run.error is None and not self.ending:
            self.run.error = error

    def deadline(self, strand: Strand, timeout: float | None) -> float:
        if timeout is None:
            return math.inf
        self.touch(*[add(TIMERS)] * (timeout > 0))
        return strand.actor.time + max(timeout, 0)

    def choose(self, strand: Strand, intent: Intent) -> bool:
        """Returns when it is this thread's turn: True, or False if its time ran out."""
        if strand.actor is strand.owner and (loop := asyncio._get_running_loop()):
            self.refuse(
                ScenarioError(f"the tasks of {type(loop)} cannot be scheduled; use asyncio's own loop")
            )
        if self.ending and intent.possible() and intent.wakes is None:
            self._spend_grace(intent)
            return True
        if (strand.sections and intent.possible()) or self._within_task(strand, intent):
            self.touch(*intent.accesses)
            return True
        actor = strand.actor
        self.identify(actor)
        self.intend(actor, intent)
        try:
            self.pause(strand, lambda: actor.intent is None or (self.ending and _can_unwind(intent)))
        finally:
            self.withdraw(actor)
        return not intent.expired

    def wait(self, strand: Strand, until: Callable[[], bool], timeout: float | None = None) -> bool:
        """Waits without making a choice of it. False if its time ran out."""
        actor, intent = strand.actor, Intent("times out", (), never, self.deadline(strand, timeout))
        if until() or timeout == 0:
            return until()
        actor.line = callers.user_line()
        self.identify(actor)
        if timeout is not None:
            self.intend(actor, intent)
        try:
            self.pause(strand, lambda: intent.expired or until())
        finally:
            self.withdraw(actor)
        return not intent.expired

    def intend(self, actor: Actor, intent: Intent) -> None:
        actor.line = intent.line = intent.line or callers.user_line() or actor.line
        intent.since, actor.intent, self.stopped[actor] = len(self.run.steps), intent, None
        if intent.possible is not never and (intent.begin is tuple or intent.accesses):
            point = (intent.line, intent.verb, *intent.accesses)
            intent.polling = actor.polls.repeats(point, sleeps=intent.wakes is not None)

    def withdraw(self, actor: Actor) -> None:
        actor.intent = None
        self.stopped.pop(actor, None)

    def resume(self, actor: Actor) -> None:
        actor.time = max(actor.time, self._now)
        self._ran[actor.strand] = None

    def end(self, strand: Strand) -> None:
        """A thread or a task is about to give its result."""
        if ENDS in self.hints:
            if strand.actor.by_user:
                self.choose(strand, Intent("ends", [write(ENDS)]))
            self.touch(write(ENDS))

    def _within_task(self, strand: Strand, intent: Intent) -> bool:
        """No other task can come between two `await`s of a task, so its choice comes before them."""
        if strand.actor is strand.owner or not intent.possible() or intent.wakes is not None:
            return False
        if strand.hint:
            return not self.hinted(strand.hint)
        if not strand.chosen or self._step is None:
            return False
        if not any(map(is_state, self._step.accesses)):  # it may have learnt only now whom it had waited for
            self._step.after |= strand.actor.after & ~(1 << len(self.run.steps) - 1)
        self._step.joined, self._grace = True, self._grace - 1
        return SPLIT not in self.hints and self._grace > 0

    def _spend_grace(self, intent: Intent) -> None:
        self._grace -= 1
        if self._grace < -GRACE and intent.lock is None:
            raise Abandoned

    # Steps

    def take_step(self) -> None:
        steps, stopped = self.run.steps, sorted(self.stopped, key=lambda actor: actor.path)
        for actor in stopped:
            if actor.number is None:
                actor.number = len(self._numbered)
                self._numbered.append(actor)
                self.run.paths.append(actor.path)
            for access in _intent(actor).accesses:
                self.run.places.setdefault(access.place, len(self.run.places))
        self._close_step()
        able, expiring = eligible(stopped)
        if all(strand.daemon for strand in self.strands):  # nobody waits for those that sleep or poll
            able = [each for each in able if each not in expiring and not _rests(_intent(each))]
        options = tuple(sorted(Option(_number(a), _intent(a).verb, _intent(a).line) for a in able))
        if steps:
            steps[-1].disabled = {*steps[-1].enabled} - {steps[-1].actor, *(each.actor for each in options)}
        if not able:
            self._come_to_an_end(stopped)
            return
        if len(steps) == MOST_STEPS:
            raise ScenarioError(
                f"the scenario does not end: after {MOST_STEPS:,} steps, {self.name(able[0])} is still "
                f"at work{located(_intent(able[0]).line)}. Give its loop a bound"
            )
        last = self._last
        free = last not in able or last in expiring or _intent(last).wakes is not None
        start = _number(last) + free if last else 0
        usual = next((each for each in options if each.actor >= start), options[0]).actor
        step = Step(usual, options, free, usual, len(self.run.places), 0, 0)
        step.actor = self._strategy(self.run, step)
        actor = self._numbered[step.actor]
        self._begin(step, actor, actor in expiring)

    def _begin(self, step: Step, actor: Actor, expires: bool) -> None:
        intent, bit = _intent(actor), 1 << len(self.run.steps)
        self._describe(step, actor)
        self._step, self._last, self._lock, self._ran = step, actor, intent.lock, {}
        self.run.steps.append(step)
        times = [actor.time, intent.wakes or 0]
        if expires:
            intent.expired, step.takes = True, None
            times.append(intent.deadline)
            step.after |= sum(1 << i for i, when in enumerate(self._times) if when < intent.deadline)
            self.touch(write(EVERYTHING))
            step.notes.append(Note(self.name(actor), "runs out of time", intent.line))
        elif intent.polling:
            step.after, actor.polls.in_vain = bit - 1, actor.polls.in_vain + 1
            times.append(actor.time + 0.01 * 2 ** max(actor.polls.in_vain - PATIENT_POLLS, 0))
        actor.time = self._now = max(times)
        actor.after |= bit
        self._times.append(self._now)
        self.touch(read(EVERYTHING), *intent.accesses)
        if actor is not actor.strand.owner:
            self.touch(read(LOOP, f"{actor.strand.owner.path}"))
        self.withdraw(actor)
        intent.begin()

    def _describe(self, step: Step, actor: Actor) -> Step:
        intent = _intent(actor)
        step.after, step.since, step.thread = actor.after, intent.since, hash(actor.strand.owner.path)
        step.takes, step.releases = intent.takes, intent.releases
        step.lineage = tuple(zip(actor.path, actor.born, strict=True))
        return step

    def _close_step(self) -> None:
        if self._step is None or self._last is None:
            return
        for strand in self._ran:
            if strand.actor is not strand.owner:  # it has stopped in a task, and holds up all the others
                self.touch(write(LOOP, f"{strand.owner.path}"))
        accesses = self._step.accesses
        changes = [each for each in accesses if each.mode == "write"]
        self._written.update((each.place, self._now) for each in filter(is_state, changes))
        self._last.polls.reads += [each for each in accesses if each.mode == "read"]
        for actor in self._numbered:
            if actor is self._last:
                if any(each.place.thing not in (self._lock, LOOP, ENDS, EVERYTHING) for each in changes):
                    actor.forget_polls()
            elif actor.polls.reads and conflict(changes, actor.polls.reads):
                actor.forget_polls()

    def _come_to_an_end(self, stopped: list[Actor]) -> None:
        for actor in stopped:
            step = Step(_number(actor), (), True, 0, 0, 0, 0, dict.fromkeys(_intent(actor).accesses))
            self.run.unfinished.append(self._describe(step, actor))
        if not all(strand.daemon for strand in self.strands):
            self.run.deadlock = deadlocks.who_waits(self.strands, [*stopped, *self.waiters], self.name)
            if self._linger:
                deadlocks.require_no_outside_help(self.strands, stopped)
        self.ending = True


def _intent(actor: Actor | None) -> Intent:
    assert actor is not None and actor.intent is not None
    return actor.intent


def _number(actor: Actor) -> int:
    assert actor.number is not None
    return actor.number


def _rests(intent: Intent) -> bool:
    return intent.polling or intent.wakes is not None


def _can_unwind(intent: Intent) -> bool:
    return intent.possible() and not _rests(intent)
