"""The user moves a trip while the booking agent is thinking, and the flight is booked for the old date."""

from typing import TypedDict

from langchain_core.messages import BaseMessage
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from showcase import ScriptedModel, show, together

from latticework.langgraph import GuardedStore, guarded

TRIP = ("trip",)


class State(TypedDict, total=False):
    flight: str


def scenario(fixed: bool) -> str:
    store = GuardedStore(InMemoryStore())

    def think(messages: list[BaseMessage]) -> str:
        return messages[-1].text.removeprefix("Find a flight on ")

    def booker(state: State, store: BaseStore) -> State:
        day = store.get(TRIP, "date").value["day"]
        flight = ScriptedModel(reply=think).invoke(f"Find a flight on {day}").text
        store.put(TRIP, "flight", {"day": flight})
        return {"flight": flight}

    def move() -> None:
        store.put(TRIP, "date", {"day": "June 21"})
        if store.get(TRIP, "flight"):  # one that is booked already must be changed
            app.invoke({})

    graph = StateGraph(State)
    graph.add_node("booker", guarded(booker) if fixed else booker)  # the fix
    graph.add_edge(START, "booker")
    app = graph.compile(store=store)

    store.put(TRIP, "date", {"day": "June 14"})
    together(lambda: app.invoke({}), move)
    flight = store.get(TRIP, "flight").value["day"]
    return f"the trip is on {store.get(TRIP, 'date').value['day']}, and the flight on {flight}."


if __name__ == "__main__":
    show(__doc__, scenario)
