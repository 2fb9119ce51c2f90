"""Runs a scenario under schedule after schedule, until one fails or none is left."""

import _thread
import asyncio
import inspect
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, TypeVar

from latticework.proofs.schedules import callers, search
from latticework.proofs.schedules.execution import SPLIT, Execution, Strategy
from latticework.proofs.schedules.hooks import history, locks, loops, runtimes, threads
from latticework.proofs.schedules.order import needs_splitting, overlaps, sharing
from latticework.proofs.schedules.patches import Patches
from latticework.proofs.schedules.steps import Run, ScenarioError
from latticework.proofs.schedules.supervisor import supervise
from latticework.spec.errors import UsageError

T = TypeVar("T")
Scenario = Callable[[], object]
Anomalies = dict[str, str]  # each name with its sentence, the gravest first
Judge = Callable[[Sequence[Any]], Anomalies]

SYSTEMATIC = 0.75  # of the budget; the rest is for random schedules
MOST_SHRINKING = 300  # schedules that are tried in search of one with fewer preemptions
PATIENCE = 10.0  # seconds without a sign of life; it can only ever lead to an error

_EXPLORING = _thread.allocate_lock()


@dataclass(frozen=True)
class Failure:
    run: Run
    anomalies: Anomalies
    fewest: bool = False  # no schedule with fewer preemptions fails in this way

    @property
    def kinds(self) -> list[str]:
        raised = [type(self.run.error).__name__] if self.run.error else []
        return ["deadlock"] * bool(self.run.deadlock) + [*self.anomalies, *raised]

    @property
    def schedule(self) -> str:
        """Where it departs from the usual choice, and to whom; then the hints that it was found with."""
        steps = enumerate(self.run.steps)
        choices = ".".join(f"{index}a{step.actor}" for index, step in steps if step.actor != step.usual)
        return "-".join(["s1", choices or "0", "".join(sorted(self.run.hints))]).rstrip("-")


@dataclass(frozen=True)
class Exploration:
    verdict: Literal["refuted", "exhausted", "sampled"]
    schedules: int
    failure: Failure | None = None


class _Hinted(Exception):
    """There are choices that the runs so far have not had."""


class Explorer:
    def __init__(
        self,
        scenario: Scenario,
        judge: Judge,
        fine: bool = False,
        patience: float = PATIENCE,
        hints: Iterable[str] = (),
    ) -> None:
        self._scenario, self._judge, self._fine, self._patience = scenario, judge, fine, patience
        self._hints = set(hints)
        self._patches = Patches()
        self._fresh = False
        self._graphs: Any = None  # the hooks, once the scenario is known to use LangGraph

    def explore(self, seconds: float, most: int | None = None, reduce: bool = True) -> Exploration:
        with self._patched():
            began = time.monotonic()
            while True:
                with suppress(_Hinted):
                    self._require_fresh()
                    return self._search(began, seconds, most or sys.maxsize, reduce)

    def outcomes(self, outcome: Callable[[Run], T], reduce: bool = True) -> list[T]:
        """Of every schedule, failing or not. Each is asked for just after its run."""
        with self._patched():
            while True:
                with suppress(_Hinted):
                    return list(map(outcome, (search.distinct if reduce else search.every)(self._execute)))

    def replay(self, schedule: str) -> Exploration:
        match = re.fullmatch(r"s1-(0|\d+a\d+(?:\.\d+a\d+)*)(?:-((?:\w{3})+))?", str(schedule))
        if not match:
            raise UsageError(f"{schedule!r} is no schedule; give `replay` the string that a failure shows")
        choices = {int(index): int(actor) for index, actor in re.findall(r"(\d+)a(\d+)", match[1])}
        self._hints = set(re.findall("...", match[2] or ""))
        with self._patched():
            while True:
                with suppress(_Hinted):
                    run = self._execute(search.deviating(choices), learning=False)
                    break
        if len(run.steps) <= max(choices, default=-1):
            raise ScenarioError(
                f"the schedule does not fit this scenario, which ends after {len(run.steps)} steps"
            )
        failure = self._failure(run)
        return Exploration("refuted" if failure else "sampled", 1, failure)

    def _search(self, began: float, seconds: float, most: int, reduce: bool) -> Exploration:
        first, count, shares, concurrent = None, 0, False, False
        verdict: Literal["exhausted", "sampled"] = "exhausted"

        def spent(part: float) -> bool:
            return count >= most * part or time.monotonic() - began > seconds * part

        def runs() -> Iterator[Run]:
            nonlocal verdict
            for run in (search.distinct if reduce else search.every)(self._execute):
                over = count and spent(SYSTEMATIC)
                yield run
                if over:
                    verdict = "sampled"
                    random = search.at_random(self._execute, len(run.steps))
                    while not spent(1):
                        yield next(random)
                    return

        for run in runs():
            first, count = first or run, count + 1
            if failure := self._failure(run):
                self._require_repeats(run)
                return Exploration("refuted", count, self._shrunk(failure, began + 2 * seconds))
            shares, concurrent = shares or bool(sharing(run)), concurrent or overlaps(run)
        assert first is not None
        # Reduction knows nothing of state that is not seen. This one schedule shows many races on it.
        if concurrent and (failure := self._failure(self._execute(search.alternating))):
            self._require_repeats(failure.run)
            return Exploration("refuted", count + 1, self._shrunk(failure, began + 2 * seconds))
        self._require_repeats(first)
        if not concurrent and not first.merges:
            raise ScenarioError(_NO_CONCURRENCY if shares else _NO_SHARING)
        return Exploration(verdict, count)

    def _failure(self, run: Run) -> Failure | None:
        anomalies: Anomalies = {}
        for each in run.histories:
            anomalies = self._judge(each) | anomalies
        return Failure(run, anomalies) if anomalies or run.error or run.deadlock else None

    def _kinds(self, run: Run) -> list[str]:
        failure = self._failure(run)
        return failure.kinds if failure else []

    def _require_fresh(self) -> None:
        """If state outlives a run, the first may be the only one that differs from all others."""
        if not self._fresh:
            first = self._execute(search.following(()), learning=False)
            search.require_fresh(first, self._require_repeats(first, learning=False))
            self._fresh = True

    def _require_repeats(self, run: Run, learning: bool = True) -> Run:
        again = self._execute(search.following(run.steps), learning, linger=bool(run.deadlock))
        search.require_followed(again, len(run.steps))
        if (before := self._kinds(run)) != (now := self._kinds(again)):
            told = [f"failed with {kinds[0]}" if kinds else "passed" for kinds in (before, now)]
            error = search.unrepeatable(f"one schedule {told[0]} the first time, and {told[1]} the second")
            raise error from again.error or run.error
        return again

    def _shrunk(self, failure: Failure, deadline: float) -> Failure:
        """Tries each lower number of preemptions in turn, with no reduction, which could hide a schedule."""
        kind, tries = failure.kinds[0], 0
        with suppress(_Hinted):
            tidy = self._failure(self._execute(search.untangled(failure.run), learning=False))
            if tidy and kind in tidy.kinds and tidy.run.preemptions <= failure.run.preemptions:
                failure = tidy
            for bound in range(failure.run.preemptions):
                for run in search.every(lambda strategy: self._execute(strategy, learning=False), bound):
                    if (simpler := self._failure(run)) and kind in simpler.kinds:
                        return Failure(run, simpler.anomalies, True)
                    tries += 1
                    if tries == MOST_SHRINKING or time.monotonic() > deadline:
                        return failure
        return Failure(failure.run, failure.anomalies, True)

    @contextmanager
    def _patched(self) -> Iterator[None]:
        if not _EXPLORING.acquire(False):
            raise UsageError("`find_races` is running already, and one process can run one search at a time")
        try:
            with self._patches as patches:
                if "langgraph" in sys.modules:  # before anything is patched, so that nothing keeps a hook
                    import_module(_GRAPHS)
                asyncio.new_event_loop().close()  # the first one takes a lock, which no later run would
                for module in (locks, threads, loops, history):
                    module.install(patches)
                patches.rebind()
                runtimes.install(patches)
                self._notice_langgraph()
                yield
        finally:
            _EXPLORING.release()

    def _notice_langgraph(self) -> bool:
        if self._graphs or "langgraph" not in sys.modules:
            return False
        self._graphs = import_module(_GRAPHS)
        self._graphs.install(self._patches)
        return True

    def _execute(self, strategy: Strategy, learning: bool = True, linger: bool = False) -> Run:
        execution = Execution(strategy, self._hints, self._fine, linger)
        if self._graphs:
            execution.part(self._graphs.Graphs)
        supervise(execution, lambda: _play(self._scenario), self._patience)
        run = execution.run
        if self._notice_langgraph():
            raise _Hinted
        if needs_splitting(run):
            run.hints.add(SPLIT)
        if learning and run.hints != self._hints:
            self._hints |= run.hints
            raise _Hinted
        if execution.refusal:
            raise execution.refusal
        run.hints = set(self._hints)
        run.histories = [execution.part(history.History).records()]
        run.histories += execution.part(runtimes.Runtimes).histories()
        run.histories = [each for each in run.histories if each]
        return run


_GRAPHS = "latticework.proofs.schedules.hooks.graphs"
_NO_SHARING = (
    "the scenario uses no shared state that can be seen, so there is nothing to try. LangGraph stores and "
    "`Runtime`s are seen as they are; wrap a dict with `shared(...)`"
)
_NO_CONCURRENCY = (
    "the scenario has no concurrency: its uses of shared state come one after another. Start two runs at "
    "once, with `batch`, threads or `asyncio.gather`, and make sure that both use state that can be seen"
)


@callers.launcher
def _play(scenario: Scenario) -> None:
    result = scenario()
    if inspect.iscoroutine(result):
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(result)
    elif inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise ScenarioError("a scenario is a plain or async function, and this one is a generator")
