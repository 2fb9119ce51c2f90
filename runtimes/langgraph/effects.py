"""What reaches the world from inside a node: a function marked `@effect`, or a tool that is not read-only."""

import base64
import functools
import inspect
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.errors import GraphInterrupt
from langgraph.store.base import BaseStore

from latticework.runtimes.adapters.effects import make_once
from latticework.runtimes.adapters.guard import GuardedTransaction, running
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.engine.keying import Key, Keying, Refusals
from latticework.runtimes.engine.nesting import Deed, admit_deed
from latticework.runtimes.engine.threads import inherited
from latticework.runtimes.langgraph.internals import Task, current_config, starting_tool
from latticework.runtimes.langgraph.jobs import run_id_of
from latticework.runtimes.langgraph.runs import run_of
from latticework.runtimes.langgraph.store import GuardedStore, agent_of, guarding, join
from latticework.runtimes.langgraph.transcript import READ_ONLY, is_read_only
from latticework.runtimes.waiting.modes import Awaiting, Blocking, Mode, complete
from latticework.spec.errors import UsageError

F = TypeVar("F", bound=Callable[..., Any])

PACKED = "latticework:serde"  # the one key of a result that JSON would not give back as it was
ON_A_KEY: ContextVar[Callable[[Mode], Awaitable[None]] | None] = ContextVar("on a key", default=None)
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
                await join_the_graphs_store(mode, tx)
            await _tell_of_a_key(mode)

            async def action() -> Any:
                return await mode.awaited(function(*args, **kwargs), _ASYNC_EFFECT)

            keeping = {"dump": functools.partial(_dump, serde), "load": functools.partial(_load, serde)}
            outcome = await make_once(mirror, mode, tx, agent_of(task), call, action, **keeping)
            for recording in list(mirror.recordings):
                recording.made(call.name, call.key, outcome.is_new)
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


async def join_the_graphs_store(mode: Mode, tx: GuardedTransaction) -> None:
    """An effect may come before the function's first get, and still rest on what its run has read."""
    task: Task | None = tx.place
    if task and isinstance(task.store, GuardedStore) and tx.mirror.foreign is None:
        mirror = await guarding(mode, task.store)
        if task.checkpointer or run_of(mirror, task):
            await join(mode, tx, mirror)


async def _tell_of_a_key(mode: Mode) -> None:
    """A tool that makes its effect under a key is safe to call again."""
    tool = run_id_of(current_config())
    if calls := _LISTENING.get():
        calls.unkeyed.pop(tool, None)
    if (afar := _FROM_AFAR.get()) and tool in afar.deeds:
        afar.deeds[tool].may_repeat = True
    if tell := ON_A_KEY.get():
        await tell(mode)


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


class _OfTools(BaseCallbackHandler):
    raise_error = True
    ignore_chain = ignore_llm = ignore_chat_model = ignore_retriever = ignore_custom_event = True


class _Marking(_OfTools):
    """Under `@tool`, the mark of `read_only` is on the function, which `ToolCalls` cannot see."""

    run_inline = True

    def on_tool_start(self, serialized: Any, input_str: str, **details: Any) -> None:
        if is_read_only(starting_tool()):
            details["metadata"][READ_ONLY] = True


class ToolCalls(_OfTools):
    """Hears of the tools that a guarded function calls. It may wait, so under asyncio it has a thread."""

    def __init__(self, task: Task | None) -> None:
        self._namespace = task.info.checkpoint_ns if task and task.checkpointer else None
        self.unkeyed: dict[UUID | None, str] = {}  # the calls that a resume of the task would repeat

    def __enter__(self) -> None:
        self._tokens = _MARKING.set(_MARKS), _LISTENING.set(self)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        _MARKING.reset(self._tokens[0])
        _LISTENING.reset(self._tokens[1])
        if isinstance(error, GraphInterrupt) and self.unkeyed:
            raise UsageError(
                f"this guarded function pauses after it has called {', '.join(self.unkeyed.values())}, "
                "which a resume would call again. Ask first, or give the tool `@read_only` or an `@effect`"
            )

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **details: Any) -> None:
        """The first that is not read-only is the point of no return."""
        tx, metadata = running(), details["metadata"]
        if tx and not metadata.get(READ_ONLY):
            if not tx.holds:
                complete(join_the_graphs_store(Blocking(tx.mirror), tx))
                complete(tx.before_an_effect(Blocking(tx.mirror)))
            tx.called(serialized["name"])
            if self._namespace and metadata.get("langgraph_checkpoint_ns") == self._namespace:
                self.unkeyed[run_id] = serialized["name"]

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        self.unkeyed.pop(run_id, None)  # it has failed, or is itself the one that asks


class _FromAfar(_OfTools):
    """Hears of the tools called in a bare thread that a guarded function has started.

    The thread may be a rival, which must not find the items held. So only a repeat is refused.
    """

    run_inline = True

    def __init__(self) -> None:
        self.deeds: dict[UUID | None, Deed] = {}

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **details: Any) -> None:
        if not is_read_only(starting_tool()):
            self.deeds[run_id] = admit_deed(serialized["name"])

    def on_tool_end(self, output: Any, *, run_id: UUID, **details: Any) -> None:
        self.deeds.pop(run_id, None)


_MARKS = _Marking()
_MARKING: ContextVar[_Marking | None] = ContextVar("marking", default=None)
_LISTENING: ContextVar[ToolCalls | None] = ContextVar("listening", default=None)
_FROM_AFAR: ContextVar[_FromAfar | None] = inherited(
    "from afar", lambda: _FromAfar() if _LISTENING.get() else _FROM_AFAR.get()
)
register_configure_hook(_FROM_AFAR, inheritable=False)
register_configure_hook(_MARKING, inheritable=False)
register_configure_hook(_LISTENING, inheritable=False)
