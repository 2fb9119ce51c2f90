"""One attempt of a guarded function: what it has read, and the puts that wait for its commit."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

from langgraph.store.base import Item, PutOp, SearchItem

from latticework.runtimes.core.protocols import Mechanisms
from latticework.runtimes.errors import Finished
from latticework.runtimes.langgraph.internals import Task, current_config
from latticework.runtimes.langgraph.items import cell_of
from latticework.runtimes.records import Version
from latticework.spec.errors import UsageError

if TYPE_CHECKING:
    from latticework.runtimes.langgraph.store import GuardedStore


@dataclass
class Attempt:
    mechanisms: Mechanisms
    task: str | None  # the id of the task that it began in
    status: Literal["open", "committed", "abandoned"] = "open"
    store: "GuardedStore | None" = None  # the one that it has used
    reads: dict[str, Version] = field(default_factory=dict)
    items: dict[str, Item | None] = field(default_factory=dict)  # as first read
    puts: dict[str, PutOp] = field(default_factory=dict)

    def hold(self, puts: Mapping[str, PutOp]) -> None:
        task = Task.of(current_config()) if puts else None
        if task and task.checkpointer and task.info.task_id != self.task:
            raise UsageError(
                "a guarded function has started a checkpointed subgraph or task that writes to the store. "
                "A resume would skip that work, and its puts would be lost; guard the inner node instead"
            )
        self.puts.update(puts)

    def knows(self, cell: str) -> bool:
        return cell in self.puts or cell in self.items

    def item(self, cell: str) -> Item | None:
        """The item with the attempt's own put."""
        put, old, now = self.puts.get(cell), self.items.get(cell), datetime.now(UTC)
        if put is None:
            return old
        if put.value is None:
            return None
        born = old.created_at if old else now
        return Item(
            value=dict(put.value), key=put.key, namespace=put.namespace, created_at=born, updated_at=now
        )

    def overlaid(self, found: list[SearchItem]) -> list[SearchItem]:
        """Search results as `get` would give each of them."""
        pairs = [(self.item(cell_of(hit.namespace, hit.key)), hit.score) for hit in found]
        return [
            SearchItem(item.namespace, item.key, item.value, item.created_at, item.updated_at, score)
            for item, score in pairs
            if item
        ]


ATTEMPT: ContextVar[Attempt | None] = ContextVar("attempt", default=None)


def attempt_on(store: "GuardedStore") -> Attempt | None:
    """The open attempt that the caller is part of. Work that outlives a commit is on its own."""
    attempt = ATTEMPT.get()
    if attempt is None or attempt.status == "committed":
        return None
    if attempt.status == "abandoned":
        raise Finished("the guarded attempt that started this work was abandoned; it may not use the store")
    if attempt.store not in (None, store):
        raise UsageError("a guarded function can use one GuardedStore only: two cannot commit as one")
    attempt.store = store
    return attempt
