"""LangGraph's `InMemoryStore`, used as a node uses it: get, think, put."""

from collections.abc import Mapping
from typing import Any

from langgraph.store.memory import InMemoryStore

NAMESPACE = ("conform",)


class MemoryAdapter:
    """The store has no transactions, so there is nothing to begin or abort, and a put shows at once."""

    def __init__(self) -> None:
        self.store = InMemoryStore()

    def begin(self, agent: str) -> None:
        return None

    def read(self, tx: None, cell: str) -> Any:
        item = self.store.get(NAMESPACE, cell)
        return None if item is None else item.value["value"]

    def write(self, tx: None, cell: str, value: str) -> None:
        self.store.put(NAMESPACE, cell, {"value": value})

    def commit(self, tx: None, writes: Mapping[str, str]) -> None:
        for cell, value in writes.items():
            self.write(tx, cell, value)
