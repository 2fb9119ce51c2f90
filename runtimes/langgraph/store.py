"""`GuardedStore`: each item is a cell, a get or a search reads the items that it gives, and a put writes."""

import copy
from collections.abc import Awaitable, Callable, Collection, Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from langgraph.store.base import BaseStore, GetOp, Item, Op, PutOp, Result, SearchItem, SearchOp, TTLConfig

from latticework.runtimes.adapters.guard import GuardedTransaction, running_on
from latticework.runtimes.adapters.mirror import Items, Mirror
from latticework.runtimes.adapters.transaction import get_now, put_now
from latticework.runtimes.langgraph.internals import Task, current_config
from latticework.runtimes.langgraph.items import cell_of, lookup, prefix_of
from latticework.runtimes.recording.timeline import OUTSIDE
from latticework.runtimes.recording.values import copied
from latticework.runtimes.waiting.modes import Awaiting, Blocking, Mode, complete
from latticework.spec.errors import UsageError

T = TypeVar("T")


class GuardedStore(BaseStore):
    """Wraps any store. Give this, and not `inner`, to every graph and writer in the process."""

    def __init__(self, inner: BaseStore) -> None:
        if not isinstance(inner, BaseStore) or isinstance(inner, GuardedStore):
            raise UsageError(f"GuardedStore wraps a LangGraph store, once; this is {type(inner).__name__}")
        self.inner = inner
        self._foreign = _Foreign(inner)
        self.mirror = Mirror(self._foreign)

    @property
    def supports_ttl(self) -> bool:  # type: ignore[override]
        return self.inner.supports_ttl

    @property
    def ttl_config(self) -> TTLConfig | None:  # type: ignore[override]
        return self.inner.ttl_config

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return complete(self._perform(Blocking(self.mirror), list(ops)))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._perform(Awaiting(self.mirror), list(ops))

    async def _perform(self, mode: Mode, ops: list[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads of a batch come before its puts."""
        tx = running_on(self.mirror)
        reads: list[Op] = [op for op in ops if not isinstance(op, PutOp)]
        answers = iter(await self._read(mode, reads, tx) if reads else ())
        if puts := {cell_of(op.namespace, op.key): _own_put(op) for op in ops if isinstance(op, PutOp)}:
            if tx:
                _require_repeatable(tx)
            if not (tx and tx.put(puts)):
                await put_now(self.mirror, mode, agent_here(), puts)
        return [None if isinstance(op, PutOp) else _own(next(answers)) for op in ops]

    async def _read(self, mode: Mode, ops: list[Op], tx: GuardedTransaction | None) -> list[Any]:
        query = partial(self._foreign.query, mode, ops)
        prefixes = tuple(prefix_of(op.namespace_prefix) for op in ops if isinstance(op, SearchOp))
        if tx is None:
            return await get_now(self.mirror, mode, agent_here(), query, prefixes)
        answers = await tx.get(mode, query, prefixes)
        return [_as_seen_by(tx, op, answer) for op, answer in zip(ops, answers, strict=True)]


class _Foreign:
    def __init__(self, inner: BaseStore) -> None:
        self._inner = inner

    async def query(self, mode: Mode, ops: list[Op]) -> tuple[list[Any], Items]:
        answers, items = await self._batch(mode, ops), {}
        for op, answer in zip(ops, answers, strict=True):
            if isinstance(op, GetOp):
                items[cell_of(op.namespace, op.key)] = answer
            elif isinstance(op, SearchOp):
                items.update({cell_of(hit.namespace, hit.key): hit for hit in answer})
        return answers, items

    async def fetch(self, mode: Mode, cells: Collection[str]) -> Items:
        return (await self.query(mode, [lookup(cell) for cell in sorted(cells)]))[1]

    async def write(self, mode: Mode, puts: Items) -> None:
        await self._batch(mode, list(puts.values()))

    async def _batch(self, mode: Mode, ops: list[Op], tries: int = 100) -> list[Any]:
        try:
            return await either(mode, self._inner.batch, self._inner.abatch, ops)
        except RuntimeError as error:
            # A search of `InMemoryStore` fails if another thread adds or deletes an item meanwhile.
            if tries == 1 or isinstance(ops[0], PutOp) or "during iteration" not in str(error):
                raise
        return await self._batch(mode, ops, tries - 1)


async def either(
    mode: Mode, sync: Callable[..., T], asynchronous: Callable[..., Awaitable[T]], *args: Any
) -> T:
    """LangGraph has each method twice."""
    return await asynchronous(*args) if isinstance(mode, Awaiting) else sync(*args)


def agent_here() -> str:
    return str((current_config() or {}).get("metadata", {}).get("langgraph_node", OUTSIDE))


def _require_repeatable(tx: GuardedTransaction) -> None:
    task = Task.of(current_config())
    if task and task.info.task_id != tx.place and task.checkpointer:
        raise UsageError(
            "a guarded function has started a checkpointed subgraph or task that writes to the store. "
            "A resume would skip that work, and its puts would be lost; guard the inner node instead"
        )


def _as_seen_by(tx: GuardedTransaction, op: Op, answer: Any) -> Any:
    if isinstance(op, GetOp):
        return _item(tx, cell_of(op.namespace, op.key))
    if not isinstance(op, SearchOp):
        return answer
    hits = [(_item(tx, cell_of(hit.namespace, hit.key)), hit.score) for hit in answer]
    return [
        SearchItem(item.namespace, item.key, item.value, item.created_at, item.updated_at, score)
        for item, score in hits
        if item
    ]


def _item(tx: GuardedTransaction, cell: str) -> Item | None:
    """As the attempt first read it, or with its own put."""
    put, old = tx.puts.get(cell), tx.items.get(cell)
    if put is None or put.value is None:
        return None if put else old
    now = datetime.now(UTC)
    born = old.created_at if old else now
    return Item(value=put.value, key=put.key, namespace=put.namespace, created_at=born, updated_at=now)


def _own_put(put: PutOp) -> PutOp:
    return put if put.value is None else put._replace(value=copied(dict(put.value)))


def _own(answer: Any) -> Any:
    """`InMemoryStore` hands out the objects that it holds, so a change to one would be a hidden write."""
    if isinstance(answer, list):
        return list(map(_own, answer))
    if isinstance(answer, Item):
        answer = copy.copy(answer)
        answer.value = copied(answer.value)
    return answer
