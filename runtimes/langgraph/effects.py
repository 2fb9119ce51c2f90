"""What reaches the world from inside a node: a function marked `@effect`, or a tool that is not read-only."""

import base64
import functools
import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import BaseStore

from latticework.runtimes.adapters.effects import make_once
from latticework.runtimes.adapters.guard import GuardedTransaction, running
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.engine.keying import Key, Keying, Refusals
from latticework.runtimes.langgraph.internals import Task, current_config
from latticework.runtimes.langgraph.store import GuardedStore, agent_of, guarding, join
from latticework.runtimes.langgraph.transcript import READ_ONLY
from latticework.runtimes.waiting.modes import Awaiting, Blocking, Mode, complete
from latticework.spec.errors import UsageError

F = TypeVar("F", bound=Callable[..., Any])

PACKED = "latticework:serde"  # the one key of a result that JSON would not give back as it was
_ASYNC_EFFECT = "an effect returned a coroutine; declare it with `async def`"


def effect(*, key: Key, refusals: Refusals = (), store: GuardedStore | None = None) -> Callable[[F], F]:
    """The function is called once for each key, in any process. Later calls are given its result.

    If it raises one of `refusals`, nothing has happened and the key is free again. Keys are kept with the
    graph's store, or with `store`.
    """

    def mark(function: Any) -> Any:
        if not inspect.isroutine(function) and not isinstance(function, functools.partial):
            raise UsageError(f"`effect` takes a function, not {function!r:.60}; put it below @tool or @task")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise UsageError("`effect` takes a function that returns, not a generator")
        keying = Keying(getattr(function, "__name__", "effect"), function, key, refusals)

        async def make(kind: type[Mode], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            call, task, tx = keying.call(args, kwargs), Task.of(current_config()), running()
            mirror = await _keeper(kind(_TIME), store or (task.store if task else None), tx)
            mode, serde = kind(mirror), task.checkpointer.serde if task and task.checkpointer else _SERDE
            if tx:
                await _join_the_graphs_store(mode, tx)

            async def action() -> Any:
                return await mode.awaited(function(*args, **kwargs), _ASYNC_EFFECT)

            keeping = {"dump": functools.partial(_dump, serde), "load": functools.partial(_load, serde)}
            outcome = await make_once(mirror, mode, tx, agent_of(task), call, action, **keeping)
            for recording in list(mirror.recordings) if outcome.is_new else ():
                recording.made(call.name, call.key)
            return outcome.result

        def run(*args: Any, **kwargs: Any) -> Any:
            return complete(make(Blocking, args, kwargs))

        async def arun(*args: Any, **kwargs: Any) -> Any:
            return await make(Awaiting, args, kwargs)

        return functools.wraps(function)(arun if inspect.iscoroutinefunction(function) else run)

    return mark


_TIME, _SERDE = Mirror(), JsonPlusSerializer()


async def _keeper(mode: Mode, store: BaseStore | None, tx: GuardedTransaction | None) -> Mirror:
    if store is not None:
        return await guarding(mode, store)
    if tx and tx.mirror.foreign:
        return tx.mirror
    raise UsageError(
        "an effect's key is kept with a store; compile the graph with `store=GuardedStore(store)`, "
        "or write @effect(key=..., store=...)"
    )


async def _join_the_graphs_store(mode: Mode, tx: GuardedTransaction) -> None:
    """An effect may come before the function's first get, and still rest on a replayed result."""
    task: Task | None = tx.place
    if task and task.checkpointer and isinstance(task.store, GuardedStore) and tx.mirror.foreign is None:
        await join(mode, tx, await guarding(mode, task.store))


def _dump(serde: SerializerProtocol, result: Any) -> Any:
    with suppress(TypeError, ValueError):
        if repr(json.loads(json.dumps(result, allow_nan=False))) == repr(result):
            return result
    kind, packed = serde.dumps_typed(result)
    return {PACKED: [kind, base64.b64encode(packed).decode()]}


def _load(serde: SerializerProtocol, kept: Any) -> Any:
    if isinstance(kept, dict) and kept.keys() == {PACKED}:
        kind, packed = kept[PACKED]
        return serde.loads_typed((kind, base64.b64decode(packed)))
    return kept


class _ToolStarts(BaseCallbackHandler):
    """A tool that a guarded function calls is its point of no return. Under asyncio this runs in a thread."""

    raise_error = True
    ignore_chain = ignore_llm = ignore_chat_model = ignore_retriever = ignore_custom_event = True

    def on_tool_start(self, serialized: Any, input_str: str, **details: Any) -> None:
        tx = running()
        if tx and not (details.get("metadata") or {}).get(READ_ONLY):
            if not tx.holds:
                complete(_join_the_graphs_store(Blocking(tx.mirror), tx))
                complete(tx.before_an_effect(Blocking(tx.mirror)))
            tx.called(serialized["name"])


TOOL_STARTS = _ToolStarts()
LISTENING: ContextVar[_ToolStarts | None] = ContextVar("listening", default=None)
register_configure_hook(LISTENING, inheritable=False)
