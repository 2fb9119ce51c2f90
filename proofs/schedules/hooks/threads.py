"""Threads, pools and their futures, and the time."""

import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from functools import partial
from typing import Any

from latticework.proofs.schedules import callers
from latticework.proofs.schedules.actors import Actor, Intent, Strand
from latticework.proofs.schedules.baton import Abandoned
from latticework.proofs.schedules.execution import Execution
from latticework.proofs.schedules.hooks.locks import waiting
from latticework.proofs.schedules.patches import Patches, hooked
from latticework.proofs.schedules.steps import ENDS, EVERYTHING, TIMERS, Run, read, write

# Their threads outlive the scenario, and run none of its code.
TELEMETRY = ("langsmith", "agents.tracing", "opentelemetry")


class Work:
    """The threads, the items of pools and the futures of one run."""

    def __init__(self, execution: Execution) -> None:
        self.actors: dict[Any, Actor] = {}  # by thread, future or task
        self.results: dict[object, tuple[int, float]] = {}  # the past and the time of whoever set each future
        self.pools: dict[object, list[Actor]] = {}
        self.asked: set[object] = set()  # the futures of pools whose outcome somebody has asked for
        execution.cleanups.append(partial(self._raise_unheard, execution.run))

    def _raise_unheard(self, run: Run) -> None:
        """A pool item or a task that crashes with nobody asking has not done what the scenario is to try."""
        for future, actor in self.actors.items():
            error = getattr(future, "_exception", None)
            if actor.by_user and isinstance(error, Exception) and not self._is_heard(future):
                future.exception()  # which keeps asyncio from logging it
                run.error = run.error or (None if run.deadlock else error)

    def _is_heard(self, future: Any) -> bool:
        return future in self.asked if isinstance(future, Future) else not future._log_traceback


class _Numbered(Future[Any]):
    """Sets of futures, as `wait` and `as_completed` make them, then have the same order in every run."""

    number = 0

    def __hash__(self) -> int:
        return self.number


def install(patches: Patches) -> None:
    patches.method(threading.Thread, "start", _start)
    patches.method(threading.Thread, "join", _join)
    patches.method(threading.Thread, "is_alive", _is_alive)
    patches.method(ThreadPoolExecutor, "submit", _submit)
    patches.method(ThreadPoolExecutor, "shutdown", _shut_down)
    patches.method(Future, "set_result", partial(settle, False))
    patches.method(Future, "set_exception", partial(settle, True))
    patches.method(Future, "result exception", _result)
    patches.method(Future, "done running cancelled cancel add_done_callback", poll)
    patches.function(futures.wait, _wait)
    patches.function(futures.as_completed, as_completed)
    patches.function(time.sleep, _sleep)
    starts = {clock: float(round(clock())) for clock in (time.time, time.monotonic, time.perf_counter)}
    for clock, start in starts.items():
        patches.function(clock, partial(_clock, start))
        patches.function(getattr(time, f"{clock.__name__}_ns"), partial(_clock_ns, start))
    now = hooked(vars(datetime)["now"], partial(_now, starts[time.time]))
    patches.attribute(datetime, "now", classmethod(now))


def title_of(work: Any) -> str:
    while isinstance(work, partial):
        work = work.func
    return str(getattr(work, "__name__", type(work).__name__)).strip("<>")


def _clock(start: float, strand: Strand, real: Any) -> float:
    return start + strand.actor.time


def _clock_ns(start: float, strand: Strand, real: Any) -> int:
    """Libraries make ids and versions of this one and of `datetime.now`, so for them both stay real."""
    return round((start + strand.actor.time) * 1e9) if callers.is_users(callers.caller()) else int(real())


def _now(start: float, strand: Strand, real: Any, kind: Any, tz: Any = None) -> Any:
    virtual = callers.is_users(callers.caller())
    return kind.fromtimestamp(start + strand.actor.time, tz) if virtual else real(kind, tz)


def sleep_of(strand: Strand, seconds: float) -> Intent:
    return Intent("sleeps", [read(TIMERS)], wakes=strand.actor.time + max(seconds, 0))


def _sleep(strand: Strand, real: Any, seconds: float) -> None:
    if seconds < 0:
        real(seconds)  # which raises
    if seconds or callers.is_users(callers.caller()):
        strand.execution.choose(strand, sleep_of(strand, seconds))


def _start(strand: Strand, real: Any, thread: Any) -> None:
    execution, frame = strand.execution, callers.caller()
    if thread.ident is not None or (frame and callers.module_of(frame).startswith(TELEMETRY)):
        with strand:
            return real(thread)  # type: ignore[no-any-return]
    actor = strand.actor.start(title_of(getattr(thread, "_target", None) or thread))
    actor.by_user, execution.part(Work).actors[thread] = callers.is_users(frame), actor
    run = thread.run

    def work() -> None:
        run()
        execution.end(actor.strand)

    with strand:
        execution.spawn(actor, work, thread.daemon, thread)
    return None


def _join(strand: Strand, real: Any, thread: Any, timeout: float | None = None) -> None:
    execution = strand.execution
    actor = execution.part(Work).actors.get(thread)
    if timeout == 0:
        observe_ends(strand)
    if actor is None or actor is strand.actor or _outlast(strand, [actor], timeout):
        with strand:
            real(thread, timeout if actor is None else None)


def _outlast(strand: Strand, actors: list[Actor], timeout: float | None = None) -> bool:
    with waiting(strand, partial(names, strand.execution, actors)):
        if not strand.execution.wait(strand, lambda: all(each.done for each in actors), timeout):
            return False
    for actor in actors:
        strand.actor.follow(actor.after, actor.time)
    return True


def names(execution: Execution, actors: Iterable[Actor | None], otherwise: str = "a future") -> str:
    alive = [execution.name(each) for each in actors if each and not each.done]
    return f"{' and '.join(alive)} to end" if alive else otherwise


def _is_alive(strand: Strand, real: Any, thread: Any) -> bool:
    actor = strand.execution.part(Work).actors.get(thread)
    if actor is None:
        with strand:
            return bool(real(thread))
    return bool(poll(strand, lambda: not actor.done))


def observe_ends(strand: Strand) -> None:
    """The caller can tell who has ended by now, so from now on the order of ends is explored too."""
    if strand.execution.hinted(ENDS):
        strand.execution.choose(strand, Intent("looks who has ended", [read(ENDS)]))


def _cares(strand: Strand) -> bool:
    frame = callers.caller()
    by = callers.author(frame) if frame else "user"
    return by == "user" or (by == "runtime" and strand.execution.fine)


def poll(strand: Strand, real: Any, *args: Any, **options: Any) -> Any:
    if _cares(strand):
        observe_ends(strand)
    return real(*args, **options)


def _submit(strand: Strand, real: Any, pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
    """Each item has a thread of its own, so that it does not matter which worker would have taken it."""
    execution, future = strand.execution, _Numbered()
    future.number = strand.actor.children
    if pool._shutdown:
        return real(pool, function)  # type: ignore[no-any-return]  # which raises
    named = args[0] if title_of(function) == "run" and args else function  # that of a `Context`
    actor, work = strand.actor.start(title_of(named)), execution.part(Work)
    actor.by_user, work.actors[future] = callers.is_users(callers.caller()), actor
    items = work.pools.setdefault(pool, [])
    if len(items) >= pool._max_workers:  # then who ends first decides who can run side by side
        observe_ends(strand)
        execution.touch(*[write(ENDS)] * (ENDS in execution.hints))
    ahead = [each for each in items if not each.done]
    items.append(actor)

    def item() -> None:
        with waiting(actor.strand, lambda: f"a worker of its pool, which has {pool._max_workers}"):
            execution.wait(actor.strand, lambda: sum(not each.done for each in ahead) < pool._max_workers)
        if future.set_running_or_notify_cancel():
            _run_item(actor.strand, pool, future, partial(function, *args, **kwargs))

    with strand:
        execution.spawn(actor, item, False, threading.Thread())
    return future


@callers.launcher
def _call(function: Callable[[], Any]) -> Any:
    return function()


def _run_item(strand: Strand, pool: Any, future: Future[Any], function: Callable[[], Any]) -> None:
    try:
        if sys.version_info >= (3, 14):
            pool._create_worker_context().initialize()
        elif pool._initializer:
            pool._initializer(*pool._initargs)
        finish = partial(future.set_result, _call(function))
    except BaseException as error:
        finish = partial(future.set_exception, error)
    try:
        strand.execution.end(strand)
    except Abandoned as error:
        finish = partial(future.set_exception, error)
    finish()


def _shut_down(
    strand: Strand, real: Any, pool: Any, wait: bool = True, *, cancel_futures: bool = False
) -> None:
    work = strand.execution.part(Work)
    items = work.pools.get(pool, [])
    real(pool, False, cancel_futures=cancel_futures)
    for future, actor in list(work.actors.items()) if cancel_futures else ():
        if actor in items:
            future.cancel()
    if wait:
        _outlast(strand, items)


def settle(failed: bool, strand: Strand, real: Any, future: Any, outcome: Any) -> None:
    execution, actor = strand.execution, strand.actor
    work = execution.part(Work)
    if future not in work.actors and _cares(strand):
        execution.choose(strand, Intent("completes a future", [write(ENDS)]))
    if ENDS in execution.hints:
        execution.touch(write(ENDS))
    if failed and future in work.actors:  # its siblings may be stopped, wherever they have got to
        execution.touch(write(EVERYTHING))
    work.results.setdefault(future, (actor.after, actor.time))
    real(future, outcome)


def _is_done(future: Any) -> bool:
    return future._state not in ("PENDING", "RUNNING")


def follow(strand: Strand, done: Iterable[Any], actor: Actor | None = None) -> None:
    """Only the future of a thread or a task is sure to be completed by the same actor in every schedule."""
    work = strand.execution.part(Work)
    for future in done:
        if future in work.results and future in work.actors:
            (actor or strand.actor).follow(*work.results[future])


def _result(strand: Strand, real: Any, future: Any, timeout: float | None = None) -> Any:
    execution = strand.execution
    if timeout == 0:
        poll(strand, tuple)
    with waiting(strand, lambda: names(execution, [execution.part(Work).actors.get(future)])):
        execution.wait(strand, partial(_is_done, future), timeout)
    follow(strand, [future])
    execution.part(Work).asked.update([future] * _is_done(future))
    return real(future, 0)


def waits_for_all() -> bool:
    """LangGraph waits for the first of its nodes, again and again. Only one who streams can tell."""
    for frame in callers.stack():
        module = callers.module_of(frame)
        if callers.author(frame) != "relay" and not module.startswith(("langgraph.pregel", "asyncio")):
            return False
        if module == "langgraph.pregel.main" and frame.f_code.co_name in ("invoke", "ainvoke"):
            return True
    return False


def _wait(strand: Strand, real: Any, fs: Any, timeout: Any = None, return_when: str = "ALL_COMPLETED") -> Any:
    execution, fs = strand.execution, list(fs)
    racing = return_when == futures.FIRST_COMPLETED and len(fs) > 1 and not waits_for_all()
    if racing or timeout == 0:
        observe_ends(strand)
    execution.deadline(strand, timeout)
    actors = execution.part(Work).actors
    with waiting(strand, lambda: names(execution, map(actors.get, fs))):
        result = real(fs, timeout, return_when)
    if not racing:
        follow(strand, result.done)
        return result
    observe_ends(strand)  # more may end before it gets to look
    return real(fs, 0, return_when)


def as_completed(strand: Strand, real: Any, *args: Any, **options: Any) -> Any:
    observe_ends(strand)
    return real(*args, **options)
