"""What recording and guarding add to a LangGraph run with no model: CPU time in memory, real time in SQL."""

import argparse
import time
from collections.abc import Callable
from contextlib import ExitStack
from statistics import median
from typing import Any

from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.store.postgres import PostgresStore
from langgraph.store.sqlite import SqliteStore
from langsmith import configure
from places import durable_places

from latticework.langgraph import GuardedStore, Recorder, ToolGuard, guarded

RUNS = 10  # in a round: short turns, so that a change in the machine's load hits all columns alike
CALLS = [{"name": "step", "args": {"n": n}, "id": str(n)} for n in range(3)]


def count(state: MessagesState, store: BaseStore) -> None:
    item = store.get(("bench",), "n")
    store.put(("bench",), "n", {"n": item.value["n"] + 1 if item else 1})


def step(n: int) -> int:
    """Does nothing."""
    return n


def graph(node: Any, **options: Any) -> Any:
    return StateGraph(MessagesState).add_node("node", node).add_edge(START, "node").compile(**options)


def nodes(new_store: Callable[[], BaseStore]) -> list[Any]:
    plain, safe = graph(count, store=new_store()), graph(guarded(count), store=GuardedStore(new_store()))
    return [plain, safe, Recorder().watch(graph(count, store=new_store()))]


def batches() -> list[Any]:
    tools = (ToolNode([step]), ToolGuard().tool_node([step]), ToolNode([step]))
    plain, safe, watched = (graph(each, checkpointer=InMemorySaver()) for each in tools)
    return [plain, safe, Recorder().watch(watched)]


def milliseconds(app: Any, clock: Callable[[], float] = time.process_time) -> float:
    start = clock()
    for run in range(RUNS):
        app.invoke({"messages": [AIMessage("", tool_calls=CALLS)]}, {"configurable": {"thread_id": str(run)}})
    return (clock() - start) / RUNS * 1000


def row(name: str, apps: Callable[[], list[Any]], clock: Callable[[], float], count: int) -> None:
    rounds = [[milliseconds(app, clock) for app in apps()] for _ in range(count)]
    plain, *others = map(median, zip(*rounds, strict=True))
    print(f"| {name} | {plain:.2f} ms | {' | '.join(f'{ms:.2f} ms ({ms / plain:.2f}x)' for ms in others)} |")


def sql_row(name: str, url: str, rounds: int) -> None:
    kind: Any = SqliteStore if url.startswith("sqlite:") else PostgresStore
    place = url.removeprefix("sqlite:///")
    with ExitStack() as stack:

        def new_store() -> Any:
            store = stack.enter_context(kind.from_conn_string(place))
            store.setup()
            return store

        apps = nodes(new_store)
        row(f"The same on {name}, in real time", lambda: apps, time.perf_counter, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL", help="a database (default: a server of its own)")
    parser.add_argument("--rounds", type=int, default=50, help="half as many in SQL (default: 50)")
    options = parser.parse_args()
    configure(enabled=False)
    rounds, cpu = options.rounds, time.process_time
    with durable_places(options.postgres) as places:
        print("| One invocation | Plain | Guarded | Recorded |\n|---|--:|--:|--:|")
        row("A batch of 3 tool calls, checkpointed", batches, cpu, rounds)
        row("A node that gets and puts, in memory", lambda: nodes(InMemoryStore), cpu, rounds)
        for name, place in places.items():
            with place() as url:
                sql_row(name, str(url), max(1, rounds // 2))


if __name__ == "__main__":
    main()
