"""`guarded`: a function's gets, thinking and puts as one operation, run again if it went stale."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, overload

from langgraph.errors import ParentCommand

from latticework.runtimes.adapters.guard import Guard
from latticework.runtimes.errors import Conflict
from latticework.runtimes.langgraph.internals import INTERRUPTS, Counter, Task, current_config
from latticework.runtimes.langgraph.store import GuardedStore, agent_here
from latticework.runtimes.waiting.modes import Awaiting, Blocking, Mode, complete
from latticework.spec.errors import UsageError

F = TypeVar("F", bound=Callable[..., Any])

_ASYNC_WORK = "a guarded function returned a coroutine; declare it with `async def`"


@overload
def guarded(node: F, /, *, level: str = "L1", attempts: int = 5, backoff: float = 0.02) -> F: ...
@overload
def guarded(*, level: str = "L1", attempts: int = 5, backoff: float = 0.02) -> Callable[[F], F]: ...
def guarded(node: Any = None, /, *, level: str = "L1", attempts: int = 5, backoff: float = 0.02) -> Any:
    """Holds the function's puts to a `GuardedStore` until it returns, and commits them if the level allows.

    If not, the function is run again, up to `attempts` times in all; then `StaleRead` is raised.
    """
    guard = Guard(level, attempts, backoff)
    if node is None:
        return functools.partial(guarded, level=level, attempts=attempts, backoff=backoff)
    if not callable(node) or inspect.isgeneratorfunction(node) or inspect.isasyncgenfunction(node):
        raise UsageError(
            f"`guarded` takes a function that returns, not {node!r:.60}; "
            'write @guarded or @guarded(level="L1"), and put it below @tool'
        )

    def run(*args: Any, **kwargs: Any) -> Any:
        return complete(_run(guard, Blocking(guard.stand_in), functools.partial(node, *args, **kwargs)))

    async def arun(*args: Any, **kwargs: Any) -> Any:
        return await _run(guard, Awaiting(guard.stand_in), functools.partial(node, *args, **kwargs))

    is_async = inspect.iscoroutinefunction(node) or inspect.iscoroutinefunction(type(node).__call__)
    # LangGraph reads the signature to know what to pass, and which state and destinations the node has.
    return functools.wraps(node)(arun if is_async else run)


async def _run(guard: Guard, mode: Mode, node: Callable[[], Any]) -> Any:
    task = Task.of(current_config())
    if task and task.store is not None and not isinstance(task.store, GuardedStore):
        raise UsageError("a guarded node needs the graph to be compiled with `store=GuardedStore(store)`")
    interrupts = task.counter(INTERRUPTS) if task else Counter(0)
    asked = interrupts.count

    async def work() -> Any:
        interrupts.count = asked  # as on LangGraph's own retries, answers already given stand
        try:
            return await mode.awaited(node(), _ASYNC_WORK)
        except ParentCommand as handover:  # a way of returning, not a failure
            return handover

    try:
        result = await guard.run(mode, agent_here(), task.info.task_id if task else None, work)
    except Conflict:
        interrupts.count = asked
        raise
    if isinstance(result, ParentCommand):
        raise result
    return result
