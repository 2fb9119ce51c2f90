"""`Recorder`: the runs of LangGraph apps as a trace that `latticework check` reads."""

import asyncio
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.constants import START
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from latticework.runtimes.adapters.guard import RUNNING
from latticework.runtimes.export import write_records
from latticework.runtimes.langgraph import transcript
from latticework.runtimes.langgraph.callbacks import WATCHED, Callbacks
from latticework.runtimes.langgraph.internals import Task
from latticework.runtimes.langgraph.store import WatchedStore, look_again
from latticework.runtimes.langgraph.transcript import Tools
from latticework.runtimes.tokens import new_token
from latticework.runtimes.waiting.modes import Awaiting, Blocking, complete
from latticework.spec.errors import UsageError

Graph = TypeVar("Graph", bound=Pregel[Any, Any, Any, Any])


class Recorder:
    """Watches any number of graphs, on any number of threads, and keeps what it sees in memory.

    With a `url` it keeps it there, in one history with all recorders that have that URL, in any process.
    A history in which no store was used is inconclusive, unless `needs_store` is false.

    | What happens | In the trace |
    |---|---|
    | A get, or an item in a search result | A read of the cell `namespace/key` |
    | A search that lists a whole namespace | Its prefix, in `searched` |
    | Any other search, or `list_namespaces` | A read of null for each item that enters its result |
    | A put or a delete | An operation of that node, `@task` or tool call, with the reads that it rests on |
    | An `@effect` that is made | An operation with its key in `effect_keys` |
    | A dropped attempt, or a refused call | An aborted operation with no reads and no writes |
    | Parallel updates of the state | Operations on the cells `state:key`, in the order of application |
    | A batch of tool calls | One operation, with `io` as issued and `co` as returned, less read-only calls |

    Reads that were never current together are split into several operations. What an agent reads with a
    read-only tool counts against its later calls, until the user next speaks; what it reads with another
    tool counts only against a later write of that item. Tools that a node calls by itself are a batch too.

    An agent is named after its node, or `agent` for tool calls, with `@thread` if there is one. Further runs
    under one name get `#2`, `#3` and so on. A put from outside any watched graph is by `outside`, a value
    that was there before the first look by `an unseen writer`, and a later change by `an unseen rival`.
    A put in a bare thread is by `outside` too. What such a thread gets and does not put, its starter's puts
    rest on.
    """

    def __init__(self, url: str | None = None, *, needs_store: bool = True) -> None:
        self._callbacks = Callbacks(url, needs_store)
        self._writer = _Writer(self._callbacks, needs_store)
        self._wrappers: dict[int, WatchedStore] = {}

    def watch(self, graph: Graph, *, tools: Tools | None = None) -> Graph:
        """A copy of the compiled graph whose runs are recorded. It guards no more than the original.

        `tools` returns all tools on offer now. By default they are those of the graph's `ToolNode`s.
        """
        if not isinstance(graph, Pregel):
            raise UsageError(f"`watch` takes a compiled graph or an agent, not {type(graph).__name__}")
        if WATCHED in (graph.config or {}).get("metadata", {}):
            raise UsageError("this graph is being watched already; give `watch` the original")
        transcript.require_tools(tools)
        name = new_token()
        self._callbacks.registries[name] = functools.partial(_offered, tools, list(_tool_nodes(graph)))
        watched = self._with_writers(graph).copy({"store": self._wrapped(graph.store)})
        return watched.with_config(callbacks=[self._callbacks], metadata={WATCHED: name})

    def history(self) -> list[dict[str, Any]]:
        """The operations so far, for `latticework.check` and `assert_clean`."""
        return self._callbacks.history()

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes the history as a trace file. It replaces an earlier export, and no other file."""
        write_records(self.history(), Path(path))

    def _wrapped(self, store: BaseStore | None) -> WatchedStore | None:
        if store is None:
            return None
        self._callbacks.follow(store)
        if isinstance(store, WatchedStore):
            return store
        return self._wrappers.setdefault(id(store), WatchedStore(store))

    def _with_writers(self, graph: Graph) -> Graph:
        writer, nodes = self._writer, {}
        for name, node in graph.nodes.items():
            bound = self._with_writers(node.bound) if isinstance(node.bound, Pregel) else node.bound
            nodes[name] = (
                node if name == START else node.copy({"bound": bound, "writers": [*node.writers, writer]})
            )
        return graph.copy({"nodes": nodes})


class _Writer(Runnable[Any, Any]):
    """Runs last in each node. Unlike a `RunnableLambda`, it does not show in the app's own callbacks."""

    def __init__(self, callbacks: Callbacks, looks_again: bool) -> None:
        self._callbacks, self._looks_again = callbacks, looks_again

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        complete(look_again(Blocking, self._ended(config)))
        return input

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        task = self._ended(config)
        try:
            await look_again(Awaiting, task)
        except NotImplementedError:  # a sync store, which only sync nodes have used
            await asyncio.to_thread(lambda: complete(look_again(Blocking, task)))
        return input

    def _ended(self, config: RunnableConfig | None) -> Task | None:
        """The task, if its store is to be looked at. Inside guarded work, the commit does that."""
        self._callbacks.updated(config)
        return Task.of(config) if self._looks_again and RUNNING.get() is None else None


def _tool_nodes(graph: Pregel[Any, Any, Any, Any]) -> Iterator[ToolNode]:
    for node in graph.nodes.values():
        if isinstance(node.bound, ToolNode):
            yield node.bound
        for subgraph in node.subgraphs:
            if isinstance(subgraph, Pregel):
                yield from _tool_nodes(subgraph)


def _offered(tools: Tools | None, nodes: list[ToolNode]) -> list[BaseTool] | None:
    if tools:
        return list(transcript.by_name(tools()).values())
    return [tool for node in nodes for tool in list(node.tools_by_name.values())] if nodes else None
