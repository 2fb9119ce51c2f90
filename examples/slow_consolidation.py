"""A background agent tidies the user's memories. What the chat agent learns meanwhile is overwritten."""

from typing import TypedDict

from langchain_core.messages import BaseMessage
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from showcase import ScriptedModel, show, together

from latticework.langgraph import GuardedStore, guarded

USER = ("user",)


class State(TypedDict, total=False):
    fact: str


def scenario(fixed: bool) -> str:
    store = GuardedStore(InMemoryStore())

    def chat(state: State, store: BaseStore) -> None:
        facts = store.get(USER, "memory").value["facts"]
        store.put(USER, "memory", {"facts": [*facts, state["fact"]]})

    def tidy(messages: list[BaseMessage]) -> str:
        return "\n".join(sorted(set(messages[-1].text.splitlines())))

    def consolidate(state: State, store: BaseStore) -> None:
        facts = store.get(USER, "memory").value["facts"]
        tidied = ScriptedModel(reply=tidy).invoke("\n".join(facts)).text
        store.put(USER, "memory", {"facts": tidied.splitlines()})

    def app(node):
        graph = StateGraph(State).add_node(guarded(node) if fixed else node)  # the fix
        return graph.add_edge(START, node.__name__).compile(store=store)

    chatting, consolidating = app(chat), app(consolidate)
    store.put(USER, "memory", {"facts": ["likes tea", "likes tea"]})
    together(lambda: consolidating.invoke({}), lambda: chatting.invoke({"fact": "allergic to nuts"}))
    return f"the memory holds {sorted(store.get(USER, 'memory').value['facts'])}."


if __name__ == "__main__":
    show(__doc__, scenario)
