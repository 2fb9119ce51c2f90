"""Runs a scenario under schedule after schedule, until one fails or none is left."""

import _thread
import asyncio
import ctypes
import inspect
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, TypeVar

from latticework.proofs.schedules import callers, search
from latticework.proofs.schedules.execution import ACTIVE, SPLIT, Abandoned, Execution, Strategy, located
from latticework.proofs.schedules.hooks import history, locks, loops, runtimes, threads
from latticework.proofs.schedules.order import needs_splitting, overlaps, sharing
from latticework.proofs.schedules.patches import Patches
from latticework.proofs.schedules.steps import Run, ScenarioError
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
        self._graphs: Any = None  # the hooks, once the scenario is known to use LangGraph

    def explore(self, seconds: float, most: int | None = None, reduce: bool = True) -> Exploration:
        with self._patched():
            began = time.monotonic()
            while True:
                with suppress(_Hinted):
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

        verdict: Literal["exhausted", "sampled"] = "exhausted"
        for run in runs():
            first, count = first or run, count + 1
            if failure := self._failure(run):
                self._require_repeats(first)
                self._require_repeats(run)
                return Exploration("refuted", count, self._shrunk(failure, began + 2 * seconds))
            shares, concurrent = shares or bool(sharing(run)), concurrent or overlaps(run)
        assert first is not None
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

    def _require_repeats(self, run: Run) -> None:
        again = self._execute(search.following(run.steps), linger=bool(run.deadlock))
        search.require_followed(again, len(run.steps))
        if (before := self._kinds(run)) != (now := self._kinds(again)):
            told = [f"failed with {kinds[0]}" if kinds else "passed" for kinds in (before, now)]
            error = search.unrepeatable(f"one schedule {told[0]} the first time, and {told[1]} the second")
            raise error from again.error or run.error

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
        ACTIVE.append(execution)
        try:
            _supervise(execution, lambda: _play(self._scenario), self._patience)
        finally:
            ACTIVE.clear()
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
        found = [execution.part(history.History).records(), *execution.part(runtimes.Runtimes).histories()]
        run.histories = [each for each in found if each]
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


def _supervise(execution: Execution, play: Callable[[], None], patience: float) -> None:
    """Waits for the run to end, and ends it if it stops on something that the hooks do not cover."""
    try:
        execution.start(play)
        while not _ends(execution, patience):
            execution.refuse(_stuck(execution, patience))
            _give_up(execution)
            patience = min(patience, 1)
    except BaseException as interruption:  # such as Ctrl-C
        execution.refuse(interruption)
        while execution.strands and not _ends(execution, 0.2):
            _give_up(execution)
        raise
    finally:
        for cleanup in execution.cleanups:
            try:
                cleanup()
            except ScenarioError as error:
                execution.refusal = execution.refusal or error


def _ends(execution: Execution, patience: float) -> bool:
    """False if one step has lain idle for so long, or has computed for three times as long."""
    progress, idle, busy = execution.progress, 0.0, 0.0
    while idle < patience and busy < 3 * patience:
        began = time.process_time()
        if execution.finished.acquire(timeout=0.1):
            return True
        used = time.process_time() - began
        idle, busy = (idle + 0.1 if used < 0.002 else 0), busy + used
        if execution.progress != progress:
            progress, idle, busy = execution.progress, 0, 0
    return False


def _stuck(execution: Execution, patience: float) -> ScenarioError:
    strand = execution.running
    assert strand is not None
    frames = [frame for frame, _ in traceback.walk_stack(sys._current_frames()[strand.ident])]
    own = callers.line_of(next((each for each in frames if callers.author(each) == "user"), None))
    inner = next((each for each in frames if callers.author(each) != "relay"), frames[0])
    within = f", in {callers.module_of(inner)}.{inner.f_code.co_name}" * (callers.author(inner) != "user")
    return ScenarioError(
        f"{execution.name(strand.actor)} is stuck{located(own)}{within}, on something that cannot be "
        "scheduled: a socket, a pipe, another process, or a loop over state that is not `shared`. Use a "
        f"fake for it, or give more `patience` than {patience:g} s"
    )


def _give_up(execution: Execution) -> None:
    """Leaves the running thread behind, so that the others can unwind."""
    if (strand := execution.running) in execution.strands:
        execution.strands.remove(strand)
        strand.inside, strand.owner.done = sys.maxsize, True
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(strand.ident), ctypes.py_object(Abandoned))
        execution.hand_over(None)
