"""Executes schedules on the real store, and writes down what each step returned.

A step that does not return soon is taken to be waiting for another agent, and the others go on. It has hung
only if it does not return when there is nobody left to wait for.
"""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from latticework.conformance.adapter import Effect, Happening, methods_of, refusals_of
from latticework.conformance.schedule import BEGINS, ENDS, Schedule, Step, owner, writes_in
from latticework.conformance.threads import Return, Threads
from latticework.spec.errors import UsageError

OBSERVER = -1  # the operation that reads every cell once all the others have ended
CAREFUL, BRISK = 0.25, 0.004  # seconds before a step is taken to be waiting, on a fast store


@dataclass(frozen=True)
class Event:
    step: Step
    result: Literal["done", "refused", "raised", "hung"]
    value: Any = None  # what it returned or raised
    waited: bool = False


@dataclass(frozen=True)
class Run:
    schedule: Schedule
    events: tuple[Event, ...]  # in the order in which they took effect
    world: tuple[Happening, ...]

    @property
    def waited(self) -> bool:
        return any(event.waited and len(event.step) > 1 for event in self.events)


class Executor:
    def __init__(self, factory: Callable[[], Any], timeout: float) -> None:
        self.factory, self.timeout = factory, timeout
        self.threads = Threads()
        self.methods: frozenset[str] = frozenset()  # known once a store has been opened
        self.slowest = 0.0  # how long a step takes when it has nobody to wait for
        self.blocking: set[str] = set()  # the actions that have been seen to wait

    def calibrate(self, alone: Schedule) -> Run:
        """Executes a schedule in which nothing overlaps, to learn the store's pace."""
        execution = _Execution(self, careful=True)
        run = execution.execute(alone, alone=True)
        self.blocking.clear()
        self.slowest = execution.slowest
        return run

    def execute(self, schedule: Schedule, *, careful: bool = False) -> Run:
        """Unless `careful`, a slow step may be mistaken for one that waits, and so be recorded too late."""
        return _Execution(self, careful).execute(schedule)

    def patience(self, action: str, careful: bool) -> float:
        if action in self.blocking and not careful:
            return min(self.timeout, max(BRISK, 2 * self.slowest))
        return min(self.timeout, max(CAREFUL, 10 * self.slowest))

    def close(self) -> None:
        self.threads.close()


class _Execution:
    """One schedule, on a store of its own."""

    def __init__(self, executor: Executor, careful: bool) -> None:
        self.executor, self.careful, self.threads = executor, careful, executor.threads
        self.adapter: Any = None
        self.refusals: tuple[type[BaseException], ...] = ()
        self.events: list[Event] = []
        self.world: list[Happening] = []
        self.pending: list[Step] = []
        self.running: dict[Hashable, Step] = {}  # by thread
        self.waiting: set[Hashable] = set()
        self.txs: dict[int, Any] = {}
        self.early: dict[int, dict[str, str]] = {}
        self.effects: dict[tuple[int, int], Effect] = {}
        self.releases: dict[tuple[int, int], Any] = {}
        self.offered: list[str] = []
        self.turned_down: set[int] = set()
        self.started = self.slowest = 0.0  # seconds; they mean something only if no steps overlap

    def execute(self, schedule: Schedule, *, alone: bool = False) -> Run:
        self._play([("open",)])
        if self.events[0].result == "done":
            self.adapter = self.events[0].value
            self.executor.methods = self.executor.methods or methods_of(self.adapter)
            self.refusals = refusals_of(self.adapter)
            if self._play(list(schedule), alone=alone) and self._play(self._observation(schedule)):
                self._play([("close",)] * ("close" in self.executor.methods))
        return Run(schedule, tuple(self.events), tuple(self.world))

    def _observation(self, schedule: Schedule) -> list[Step]:
        """Only at the end: a look in the middle would take locks and leave marks that change the run."""
        cells = sorted({cell for step in schedule for cell in writes_in(step)})
        end: Step = ("abort", OBSERVER) if "abort" in self.executor.methods else ("commit", OBSERVER, {})
        reads = [("read", OBSERVER, cell) for cell in cells]
        return [("begin", OBSERVER, "observer"), *reads, end] if cells else []

    def _play(self, steps: list[Step], *, alone: bool = False) -> bool:
        """Whether every step returned. Steps that are `alone` have nobody to wait for."""
        self.pending = steps
        while self.pending or self.running:
            while self.running and (returned := self.threads.next(0)):
                self._record(returned)
            if not (alone and self.running) and (step := self._take_next()):
                self._start(step)
            elif self.running and not self._await_any():
                self.events += [Event(step, "hung", self.executor.timeout) for step in self.running.values()]
                self.threads.renew()
                return False
        return True

    def _await_any(self) -> bool:
        if returned := self.threads.next(self.executor.timeout):
            self._record(returned)
            self._let_waiters_go()
        return returned is not None

    def _take_next(self) -> Step | None:
        """The first step whose agent is free. The steps of one that waits keep their order, behind it."""
        held = set()
        for index, step in enumerate(self.pending):
            op = owner(step)
            awaits_effects = step[0] in ENDS and op not in self.turned_down
            busy = map(owner, self.running.values()) if awaits_effects else self.running
            if op not in held and op not in busy:
                return self.pending.pop(index)
            held.add(op)
        return None

    def _start(self, step: Step) -> None:
        call = self._call(step)
        if call is None:
            return
        # Effects become ready side by side. All else of an operation happens on its one thread.
        thread = step if step[0] == "ready" else owner(step)
        while thread in self.running:
            thread = (thread, "again")
        self.running[thread], self.started = step, time.monotonic()
        self.threads.start(thread, call)
        # What a step sets free may return before the step itself does, but it took effect after.
        freed, patience = [], self.executor.patience(step[0], self.careful)
        while (returned := self.threads.next(patience)) and returned.thread != thread:
            freed.append(returned)
        if returned is None:
            self.waiting.add(thread)
            self.executor.blocking.add(step[0])
        for each in (returned, *freed) if returned else freed:
            self._record(each)
        if returned and (step[0] in (*ENDS, "ready") or owner(step) in self.turned_down):
            self._let_waiters_go()

    def _let_waiters_go(self) -> None:
        while self.running:
            patience = max(self.executor.patience(step[0], self.careful) for step in self.running.values())
            if not (returned := self.threads.next(patience)):
                return
            self._record(returned)

    def _call(self, step: Step) -> Callable[[], Any] | None:
        """None for a step that asks nothing of the store."""
        action, *args = step
        if action == "open":
            return self.executor.factory
        if owner(step) is None:
            return partial(
                getattr(self.adapter, action), *(list(a) if action == "offer" else a for a in args)
            )
        op, *args = args
        if action in BEGINS:
            return partial(getattr(self.adapter, action), *args)
        if action == "ready":
            release = self.releases[op, args[0]]
            return release if callable(release) else None
        if action == "outage":
            self.effects[op, args[0]].is_down = True
            return None
        if action == "plan" and args[0] not in self.offered:
            return None
        if action == "issue":
            args = [self.effects.setdefault((op, args[0]), Effect(op, args[0], self.world))]
        if action == "write":
            self.early.setdefault(op, {}).update(writes_in(step))
        if action == "commit":
            args = [self.early.get(op, {}) | args[0]]
        return partial(getattr(self.adapter, action), self.txs[op], *args)

    def _record(self, returned: Return) -> None:
        if isinstance(returned.error, MemoryError):  # which says nothing about the store
            raise returned.error
        if isinstance(returned.error, SystemExit):
            raise UsageError(f"the adapter called sys.exit in `{self.running[returned.thread][0]}`")
        step, waited = self.running.pop(returned.thread), returned.thread in self.waiting
        self.waiting.discard(returned.thread)
        action, op = step[0], owner(step)
        if op is not None:
            self.slowest = max(self.slowest, time.monotonic() - self.started)
        if op in self.turned_down:  # only tidying up, which a store that has rolled back by itself may mind
            return
        event = Event(step, self._result(step, returned), returned.error or returned.value, waited)
        self.events.append(event)
        if event.result != "done":
            if op is not None and action != "retract":
                self._turn_down(op, tidy=action not in (*BEGINS, "abort"))
        elif action in BEGINS:
            self.txs[step[1]] = returned.value
        elif action == "issue":
            self.releases[step[1], step[2]] = returned.value
        elif action == "offer":
            self.offered = step[1]

    def _result(self, step: Step, returned: Return) -> Literal["done", "refused", "raised"]:
        action = step[0]
        if returned.error is None:
            says_no = returned.value is False and action not in (*BEGINS, "read", "abort", "open", "close")
            return "refused" if says_no else "done"
        if action in ("ready", "commit") and any(each[:2] == ("failed", step[1]) for each in self.world):
            return "done" if action == "ready" else "refused"  # the agent carries on after a tool's error
        return "refused" if isinstance(returned.error, self.refusals) else "raised"

    def _turn_down(self, op: int, tidy: bool) -> None:
        self.turned_down.add(op)
        abort: list[Step] = [("abort", op)] * (tidy and "abort" in self.executor.methods)
        self.pending = [*abort, *(step for step in self.pending if owner(step) != op)]
