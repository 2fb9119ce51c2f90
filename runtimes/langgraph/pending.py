"""What a guarded function gets and finds: the store's answer, with the puts that it has not yet made."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, SearchItem, SearchOp
from langgraph.store.memory import InMemoryStore

from latticework.runtimes.langgraph import places
from latticework.runtimes.langgraph.foreign import either
from latticework.runtimes.langgraph.items import cell_of, prefix_of, prefix_searched
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.errors import UsageError

Namespace = tuple[str, ...]
_RANGES = {"$gt", "$gte", "$lt", "$lte"}


class Pending:
    def __init__(self, inner: BaseStore, items: Mapping[str, Any], puts: Mapping[str, PutOp]) -> None:
        self._inner, self._items, self._puts = inner, items, dict(puts)

    def widened(self, op: Op) -> Op:
        """Each put may push one result out of the store's answer, so that many more are asked for."""
        if isinstance(op, SearchOp | ListNamespacesOp) and (own := self._under(op)):
            return op._replace(offset=0, limit=op.offset + op.limit + len(own))
        return op

    async def answer(self, mode: Mode, store: BaseStore, op: Op, reply: Any) -> Any:
        """`reply` is to the widened op, and `store` is the one that the function uses."""
        if isinstance(op, GetOp):
            return self._item(cell_of(op.namespace, op.key))
        assert not isinstance(op, PutOp)
        if not (own := self._under(op)):
            return reply
        if isinstance(op, SearchOp):
            return (await self._hits(mode, op, reply, own))[op.offset : op.offset + op.limit]
        return (await self._namespaces(mode, store, op, reply, own))[op.offset : op.offset + op.limit]

    def _under(self, op: SearchOp | ListNamespacesOp) -> dict[str, PutOp]:
        prefix = prefix_searched(op)
        return {cell: put for cell, put in self._puts.items() if cell.startswith(prefix)}

    def _item(self, cell: str) -> Item | None:
        """As the attempt first read it, or with its own put."""
        put, old = self._puts.get(cell), self._items.get(cell)
        if put is None or put.value is None:
            return None if put else old
        now = datetime.now(UTC)
        born = old.created_at if old else now
        value = dict(put.value)
        return Item(value=value, key=put.key, namespace=put.namespace, created_at=born, updated_at=now)

    async def _hits(
        self, mode: Mode, op: SearchOp, reply: list[SearchItem], own: dict[str, PutOp]
    ) -> list[SearchItem]:
        """In the store's order: by score, or else oldest first in memory and newest first in SQL."""
        matching = {
            cell: put for cell, put in own.items() if put.value is not None and self._matches(put, op)
        }
        is_ranked = bool(op.query and getattr(self._inner, "index_config", None))
        scores = {
            cell: await self._score(mode, put, op) if is_ranked else None for cell, put in matching.items()
        }
        ours = {cell: _hit(self._item(cell), score) for cell, score in scores.items()}
        theirs = {cell_of(hit.namespace, hit.key): hit for hit in reply}
        theirs = {cell: hit for cell, hit in theirs.items() if cell in ours or cell not in own}
        if isinstance(self._inner, InMemoryStore):
            hits = list((theirs | ours).values())
        else:
            hits = [hit for hit in reversed(ours.values()) if hit.score is not None or not is_ranked]
            hits += [hit for cell, hit in theirs.items() if cell not in ours]
        return sorted(hits, key=lambda hit: (hit.score is None, -(hit.score or 0))) if is_ranked else hits

    def _matches(self, put: PutOp, op: SearchOp) -> bool:
        """Each kind of store compares in its own way, so an empty one of that kind is asked."""
        if not op.filter:
            return True
        ops: list[Op] = [put._replace(ttl=None), SearchOp((), op.filter)]
        if places.is_sqlite(self._inner):
            from langgraph.store.sqlite import SqliteStore

            with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
                return _finds(SqliteStore(connection), ops)
        has_range = any(isinstance(each, dict) and _RANGES & each.keys() for each in op.filter.values())
        if has_range and not isinstance(self._inner, InMemoryStore):
            raise _cannot("how this store orders values for $gt and $lt")
        return _finds(InMemoryStore(), ops)

    async def _score(self, mode: Mode, put: PutOp, op: SearchOp) -> float | None:
        index = self._inner.index_config  # type: ignore[attr-defined]
        if index.get("distance_type", "cosine") != "cosine" or not places.is_known(self._inner):
            raise _cannot("how this store scores them")
        fields = index.get("fields") or index.get("text_fields")
        embed = self._inner.embeddings  # type: ignore[attr-defined]
        scratch = InMemoryStore(index={"dims": index["dims"], "embed": embed, "fields": fields})
        await either(mode, scratch.batch, scratch.abatch, [put._replace(ttl=None)])
        [[hit]] = await either(mode, scratch.batch, scratch.abatch, [SearchOp((), query=op.query)])  # type: ignore[misc]
        return hit.score  # type: ignore[union-attr, no-any-return]

    async def _namespaces(
        self,
        mode: Mode,
        store: BaseStore,
        op: ListNamespacesOp,
        reply: list[Namespace],
        own: dict[str, PutOp],
    ) -> list[Namespace]:
        scratch = InMemoryStore()
        scratch.batch([put._replace(value={}, ttl=None) for put in own.values() if put.value is not None])
        added: Any = scratch.batch([op._replace(offset=0, limit=len(own))])[0]
        if isinstance(self._inner, InMemoryStore):  # it goes on listing a namespace that has been emptied
            return sorted({*reply, *added})
        deleted = {put.namespace[: op.max_depth] for put in own.values() if put.value is None}
        kept = [each for each in reply if each not in deleted or await _is_in_use(mode, store, each, op)]
        return sorted({*kept, *added}, key=".".join)


async def _is_in_use(mode: Mode, store: BaseStore, namespace: Namespace, op: ListNamespacesOp) -> bool:
    hits: Any = (await either(mode, store.batch, store.abatch, [SearchOp(namespace, limit=2**31 - 1)]))[0]
    return any(prefix_of(hit.namespace[: op.max_depth]) == prefix_of(namespace) for hit in hits)


def _finds(scratch: BaseStore, ops: list[Op]) -> bool:
    return bool([scratch.batch([op])[0] for op in ops][-1])


def _hit(item: Item | None, score: float | None) -> SearchItem:
    assert item
    return SearchItem(item.namespace, item.key, item.value, item.created_at, item.updated_at, score)


def _cannot(unknown: str) -> UsageError:
    return UsageError(
        f"this search should also find the guarded function's own puts, but it is unknown {unknown}; "
        "search before putting under that namespace"
    )
