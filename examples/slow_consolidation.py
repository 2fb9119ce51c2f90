"""A background agent tidies the user's memories. What the chat agent learns meanwhile is overwritten."""

from typing import TypedDict

from langchain_core.messages import BaseMessage
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from showcase import ScriptedModel, meanwhile, show

from latticework.langgraph import GuardedStore, Recorder, guarded

USER = ("user",)


class State(TypedDict, total=False):
    fact: str


def run(recorder: Recorder, fixed: bool) -> str:
    store = GuardedStore(InMemoryStore())
    news = ["allergic to nuts"]

    def chat(state: State, store: BaseStore) -> None:
        facts = store.get(USER, "memory").value["facts"]
        store.put(USER, "memory", {"facts": [*facts, state["fact"]]})

    def tidy(messages: list[BaseMessage]) -> str:
        if news:
            meanwhile(lambda: chatting.invoke({"fact": news.pop()}))
        return "\n".join(sorted(set(messages[-1].text.splitlines())))

    def consolidate(state: State, store: BaseStore) -> None:
        facts = store.get(USER, "memory").value["facts"]
        tidied = ScriptedModel(reply=tidy).invoke("\n".join(facts)).text
        store.put(USER, "memory", {"facts": tidied.splitlines()})

    def app(node):
        graph = StateGraph(State).add_node(guarded(node) if fixed else node)  # the fix
        return recorder.watch(graph.add_edge(START, node.__name__).compile(store=store))

    chatting, consolidating = app(chat), app(consolidate)
    store.put(USER, "memory", {"facts": ["likes tea", "likes tea"]})
    consolidating.invoke({})
    return f"the memory holds {store.get(USER, 'memory').value['facts']}."


if __name__ == "__main__":
    show(__doc__, run)
