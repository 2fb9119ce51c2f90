"""Two parallel nodes each return the whole to-do list, and a reducer keeps only the last.

This is the model that Khan (arXiv:2606.17182) gives of deer-flow issue 3123, not a reproduction of that
issue. With no reducer, LangGraph would refuse the two updates. The reducer here was meant only to stop `None`
from erasing the list, and it silences that refusal too.
"""

from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from showcase import show

Todos = dict[str, str]


def keep_unless_none(old: Todos, new: Todos | None) -> Todos:
    return old if new is None else new


def merge(old: Todos, changes: Todos | None) -> Todos:
    return old | (changes or {})


def scenario(fixed: bool) -> str:
    class State(TypedDict):
        todos: Annotated[Todos, merge if fixed else keep_unless_none]  # half of the fix

    def finishing(task: str):
        def node(state: State) -> State:
            change = {task: "done"}
            return {"todos": change if fixed else state["todos"] | change}  # the other half

        return node

    graph = StateGraph(State)
    graph.add_node("researcher", finishing("research")).add_edge(START, "researcher")
    graph.add_node("writer", finishing("write")).add_edge(START, "writer")

    state = graph.compile().invoke({"todos": {"research": "open", "write": "open"}})
    return f"the list is {state['todos']}."


if __name__ == "__main__":
    show(__doc__, scenario)
