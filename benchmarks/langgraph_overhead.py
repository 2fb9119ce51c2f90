"""What recording and guarding add to a LangGraph run, in CPU time, with no model and no I/O."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any

from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langsmith import configure

from latticework.langgraph import GuardedStore, Recorder, ToolGuard, guarded

ROUNDS, RUNS = 50, 10  # short turns, so that a change in the machine's load hits all columns alike
CALLS = [{"name": "step", "args": {"n": n}, "id": str(n)} for n in range(3)]


def count(state: MessagesState, store: BaseStore) -> None:
    item = store.get(("bench",), "n")
    store.put(("bench",), "n", {"n": item.value["n"] + 1 if item else 1})


def step(n: int) -> int:
    """Does nothing."""
    return n


def graph(node: Any, **options: Any) -> Any:
    return StateGraph(MessagesState).add_node("node", node).add_edge(START, "node").compile(**options)


CASES: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
    "A node that gets and puts": (
        lambda: graph(count, store=InMemoryStore()),
        lambda: graph(guarded(count), store=GuardedStore(InMemoryStore())),
    ),
    "A batch of 3 tool calls, checkpointed": (
        lambda: graph(ToolNode([step]), checkpointer=InMemorySaver()),
        lambda: graph(ToolGuard().tool_node([step]), checkpointer=InMemorySaver()),
    ),
}


def milliseconds(app: Any) -> float:
    start = time.process_time()
    for run in range(RUNS):
        app.invoke({"messages": [AIMessage("", tool_calls=CALLS)]}, {"configurable": {"thread_id": str(run)}})
    return (time.process_time() - start) / RUNS * 1000


def main() -> None:
    configure(enabled=False)
    print("| CPU time of one invocation | Plain | Guarded | Recorded |\n|---|--:|--:|--:|")
    for name, (plain, safe) in CASES.items():
        rounds = [
            [milliseconds(app) for app in (plain(), safe(), Recorder().watch(plain()))] for _ in range(ROUNDS)
        ]
        print(f"| {name} | {' | '.join(f'{median(times):.2f} ms' for times in zip(*rounds, strict=True))} |")


if __name__ == "__main__":
    main()
