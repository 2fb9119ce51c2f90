"""`Recorder`: the runs of LangGraph apps as a trace that `latticework check` reads."""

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

from latticework.runtimes.export import write_records
from latticework.runtimes.langgraph import transcript
from latticework.runtimes.langgraph.callbacks import WATCHED, Callbacks
from latticework.runtimes.langgraph.store import WatchedStore
from latticework.runtimes.langgraph.transcript import Tools
from latticework.runtimes.tokens import new_token
from latticework.spec.errors import UsageError

Graph = TypeVar("Graph", bound=Pregel[Any, Any, Any, Any])


class Recorder:
    """Watches any number of graphs, on any number of threads, and keeps what it sees in memory.

    With a `url` it keeps it there, in one history with all recorders that have that URL, in any process.
    A history in which no store was used is inconclusive, unless `needs_store` is false.
    """

    def __init__(self, url: str | None = None, *, needs_store: bool = True) -> None:
        self._callbacks = Callbacks(url, needs_store)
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
        writer, nodes = _Writer(self._callbacks), {}
        for name, node in graph.nodes.items():
            bound = self._with_writers(node.bound) if isinstance(node.bound, Pregel) else node.bound
            nodes[name] = (
                node if name == START else node.copy({"bound": bound, "writers": [*node.writers, writer]})
            )
        return graph.copy({"nodes": nodes})


class _Writer(Runnable[Any, Any]):
    """Runs last in each node. Unlike a `RunnableLambda`, it does not show in the app's own callbacks."""

    def __init__(self, callbacks: Callbacks) -> None:
        self._callbacks = callbacks

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        self._callbacks.updated(config)
        return input

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return self.invoke(input, config)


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
