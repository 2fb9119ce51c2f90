"""`guarded`: a function's gets, thinking and puts as one operation, run again if it went stale."""

import dis
import functools
import inspect
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar, overload

from langchain_core.tools import BaseTool
from langgraph.errors import ParentCommand
from langgraph.store.base import BaseStore

from latticework.runtimes.adapters.effects import CallTransaction
from latticework.runtimes.adapters.guard import RUNNING, Guard, GuardedTransaction
from latticework.runtimes.adapters.premises import in_force
from latticework.runtimes.errors import Conflict
from latticework.runtimes.langgraph.effects import ToolCalls, join_the_graphs_store
from latticework.runtimes.langgraph.internals import INTERRUPTS, Counter, Task, calling_tool, current_config
from latticework.runtimes.langgraph.links import Link, linked
from latticework.runtimes.langgraph.store import (
    GUARDED_AT,
    NOT_GUARDED,
    GuardedStore,
    WatchedStore,
    agent_of,
    lent,
)
from latticework.runtimes.langgraph.transcript import is_read_only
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
    From its first effect on, it holds what it gets instead, and is never run again.

    An exception or an `interrupt()` drops the puts. A retry is given the same answers to `interrupt()`.
    One that has lost a race queues for what it touched, and other guarded functions wait to put those items.
    Unguarded puts do not wait. After losing to one, it pauses, at first for up to `backoff` seconds.

    `L0` runs nothing again, and `snapshot` only an attempt that puts. `L1` to `L4` run every stale attempt
    again: a LangGraph store has no retraction, and what L3 and L4 add is the work of `ToolGuard`.
    """
    guard = Guard(level, attempts, backoff)
    if node is None:
        return functools.partial(guarded, level=level, attempts=attempts, backoff=backoff)
    if not callable(node) or inspect.isgeneratorfunction(node) or inspect.isasyncgenfunction(node):
        raise UsageError(
            f"`guarded` takes a function that returns, not {node!r:.60}; "
            'write @guarded or @guarded(level="L1"), and put it below @tool'
        )
    names_a_store = functools.cache(functools.partial(_names_a_guarded_store, node))

    def call(kind: type[Mode], tool: BaseTool | None, args: Any, kwargs: Any) -> Coroutine[Any, Any, Any]:
        task = Task.of(current_config())
        store = task.store if task else None
        has_its_own = names_a_store() and store is None
        if task and not (isinstance(store, GuardedStore) or has_its_own):
            raise UsageError(NOT_GUARDED)

        def body() -> Any:
            return node(*args, **{name: lent(given, store) for name, given in kwargs.items()})

        return _run(guard, kind, task, tool, getattr(node, "__qualname__", type(node).__name__), body)

    def run(*args: Any, **kwargs: Any) -> Any:
        return complete(call(Blocking, calling_tool(), args, kwargs))

    async def arun(*args: Any, **kwargs: Any) -> Any:
        return await call(Awaiting, calling_tool(), args, kwargs)

    is_async = inspect.iscoroutinefunction(node) or inspect.iscoroutinefunction(type(node).__call__)
    # LangGraph reads the signature to know what to pass, and which state and destinations the node has.
    return functools.wraps(node)(arun if is_async else run)


async def _run(
    guard: Guard,
    kind: type[Mode],
    task: Task | None,
    tool: BaseTool | None,
    name: str,
    node: Callable[[], Any],
) -> Any:
    outer = RUNNING.get()
    if outer and outer.status != "committed" and not isinstance(outer, CallTransaction):
        raise UsageError("one guarded function has called another; guard only the outer or only the inner")
    mirror = guard.mirror()
    mode, interrupts = kind(mirror), task.counter(INTERRUPTS) if task else Counter(0)
    asked, is_an_effect = interrupts.count, tool is not None and not is_read_only(tool)

    async def work(tx: GuardedTransaction | None = None) -> Any:
        interrupts.count = asked  # as on LangGraph's own retries, answers already given stand
        if tx and tx.is_guarded and tool and is_an_effect:
            await join_the_graphs_store(mode, tx)
            await tx.before_an_effect(mode)
            tx.called(tool.name)
        if tx and tx.is_guarded and task and task.checkpointer:
            tx.resumed_as = name
        guarded_at = GUARDED_AT.set(task)
        try:
            with ToolCalls(task):
                result = await mode.awaited(node(), _ASYNC_WORK)
        except ParentCommand as handover:  # a way of returning, not a failure
            result = handover
        finally:
            GUARDED_AT.reset(guarded_at)
        if tx and tx.is_guarded and not (is_an_effect or tx.premises):  # a ToolGuard follows what models know
            tx.hands_on = bool(result) if isinstance(result, dict) else result is not None
        return result

    try:
        if isinstance(outer, CallTransaction) and outer.takes_in(task is None or task.is_same(outer.place)):
            result = await outer.as_one(kind(outer.mirror), work, keeps_puts=True)
        elif isinstance(outer, CallTransaction):
            with in_force(None):
                result = await guard.run(mirror, mode, agent_of(task), task, work)
        else:
            result = await guard.run(mirror, mode, agent_of(task), task, work)
    except Conflict:
        interrupts.count = asked
        raise
    if isinstance(result, ParentCommand):
        raise result
    return result


def _names_a_guarded_store(node: Callable[..., Any]) -> bool:
    """Calls of a store that has a wrapper go through that. One that has none can be seen only by its name."""
    links: dict[str, Link | None] = {}
    with suppress(TypeError, ValueError):  # it is no plain function
        function = inspect.unwrap(node)
        names = inspect.getclosurevars(function)  # before Python 3.12, attributes pass for globals
        loaded = {each.argval for each in dis.get_instructions(function) if each.opname == "LOAD_GLOBAL"}
        used = {k: v for k, v in names.globals.items() if k in loaded} | dict(names.nonlocals)
        stores = {k: v for k, v in used.items() if isinstance(v, BaseStore)}
        links = {k: v.link if isinstance(v, WatchedStore) else linked(v) for k, v in stores.items()}
    if bare := [name for name, link in links.items() if not (link and link.is_guarded)]:
        raise UsageError(f"this guarded function uses the store `{bare[0]}`, which no GuardedStore wraps")
    return bool(links)
