"""`guarded`: a function's gets, thinking and puts as one operation, run again if it went stale."""

import asyncio
import functools
import inspect
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast, overload

from langgraph.errors import ParentCommand

from latticework.runtimes.core.protocols import GATED, LOCKING, Mechanisms, mechanisms_of
from latticework.runtimes.errors import StaleRead
from latticework.runtimes.langgraph.attempt import ATTEMPT, Attempt
from latticework.runtimes.langgraph.internals import INTERRUPTS, Task, current_config
from latticework.runtimes.langgraph.store import GuardedStore
from latticework.runtimes.waiting import backoff_pause
from latticework.spec.errors import UsageError

F = TypeVar("F", bound=Callable[..., Any])


@overload
def guarded(node: F, /, *, level: str = "L1", attempts: int = 5, backoff: float = 0.02) -> F: ...
@overload
def guarded(*, level: str = "L1", attempts: int = 5, backoff: float = 0.02) -> Callable[[F], F]: ...
def guarded(node: Any = None, /, *, level: str = "L1", attempts: int = 5, backoff: float = 0.02) -> Any:
    """Holds the function's puts to a `GuardedStore` until it returns, and commits them if the level allows.

    If not, the function is run again, up to `attempts` times in all; then `StaleRead` is raised.
    """
    mechanisms = mechanisms_of(level)
    if mechanisms in (LOCKING, GATED):
        raise UsageError(f"`{level}` needs a store of its own: use `latticework.Runtime`, or choose `L1`")
    if type(attempts) is not int or attempts < 1 or not backoff >= 0:
        raise UsageError(
            f"`attempts` is a whole number from 1 and `backoff` at least 0, not {attempts, backoff}"
        )
    if node is None:
        return functools.partial(guarded, level=level, attempts=attempts, backoff=backoff)
    if not callable(node) or inspect.isgeneratorfunction(node) or inspect.isasyncgenfunction(node):
        raise UsageError(
            f"`guarded` takes a function that returns, not {node!r:.60}; "
            'write @guarded or @guarded(level="L1"), and put it below @tool'
        )

    def pause_after(stale: StaleRead, number: int) -> float:
        if stale.attempts or number == attempts:
            stale.attempts = stale.attempts or attempts
            stale.add_note(f"Gave up after {stale.attempts} attempt(s). Allow more `attempts`.")
            raise stale
        return backoff_pause(backoff, number)

    def run(*args: Any, **kwargs: Any) -> Any:
        for number in range(1, attempts + 1):
            try:
                return _once(mechanisms, functools.partial(node, *args, **kwargs))
            except* StaleRead as refusals:
                stale = _first(refusals)
            time.sleep(pause_after(stale, number))
        raise AssertionError("the last attempt returns or raises")

    async def arun(*args: Any, **kwargs: Any) -> Any:
        for number in range(1, attempts + 1):
            try:
                return await _aonce(mechanisms, functools.partial(node, *args, **kwargs))
            except* StaleRead as refusals:
                stale = _first(refusals)
            await asyncio.sleep(pause_after(stale, number))
        raise AssertionError("the last attempt returns or raises")

    is_async = inspect.iscoroutinefunction(node) or inspect.iscoroutinefunction(type(node).__call__)
    # LangGraph reads the signature to know what to pass, and which state and destinations the node has.
    return functools.wraps(node)(arun if is_async else run)


def _once(mechanisms: Mechanisms, work: Callable[[], Any]) -> Any:
    with _attempt(mechanisms) as attempt:
        try:
            result = work()
        except ParentCommand as handover:  # a way of returning, not a failure
            result = handover
        if inspect.iscoroutine(result):
            result.close()
            raise UsageError("a guarded function returned a coroutine; declare it with `async def`")
        if attempt.store:
            attempt.store.run(attempt.store.commit(attempt.puts, attempt))
    return _returned(result)


async def _aonce(mechanisms: Mechanisms, work: Callable[[], Any]) -> Any:
    with _attempt(mechanisms) as attempt:
        try:
            result = await work()
        except ParentCommand as handover:
            result = handover
        if attempt.store:
            await attempt.store.arun(attempt.store.commit(attempt.puts, attempt))
    return _returned(result)


def _returned(result: Any) -> Any:
    if isinstance(result, ParentCommand):
        raise result
    return result


@contextmanager
def _attempt(mechanisms: Mechanisms) -> Iterator[Attempt]:
    task, outer = Task.of(current_config()), ATTEMPT.get()
    if task and task.store is not None and not isinstance(task.store, GuardedStore):
        raise UsageError("a guarded node needs the graph to be compiled with `store=GuardedStore(store)`")
    if outer and outer.status != "committed":
        raise UsageError("one guarded function has called another; guard only the outer or only the inner")
    asked = task.counter(INTERRUPTS).count if task else 0
    attempt = Attempt(mechanisms, task.info.task_id if task else None)
    token = ATTEMPT.set(attempt)
    try:
        yield attempt
        attempt.status = "committed"
    except BaseException as error:
        attempt.status = "abandoned"
        if attempt.store:
            attempt.store.abandon(attempt)
        if task and isinstance(error, StaleRead | ExceptionGroup):
            task.counter(INTERRUPTS).count = asked  # answers already given stand
        raise
    finally:
        ATTEMPT.reset(token)


def _first(error: BaseException) -> StaleRead:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else cast(StaleRead, error)
