"""A LangGraph store, as the mirror needs it."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from langgraph.store.base import BaseStore, GetOp, ListNamespacesOp, MatchCondition, Op, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from latticework.runtimes.adapters.foreign import Answer, Items, Search
from latticework.runtimes.langgraph.items import cell_of, lookup, prefix_of, prefix_searched
from latticework.runtimes.waiting.modes import Awaiting, Mode

T = TypeVar("T")

AT_THE_STORE: ContextVar[bool] = ContextVar("at the store", default=False)  # this call of it is our own


class Foreign:
    def __init__(self, inner: BaseStore) -> None:
        self._inner = inner
        self.is_instant = type(inner) is InMemoryStore and not inner.index_config

    async def query(self, mode: Mode, ops: list[Op]) -> Answer:
        reply, items, searches = await self._batch(mode, ops), {}, []
        for op, result in zip(ops, reply, strict=True):
            if isinstance(op, GetOp):
                items[cell_of(op.namespace, op.key)] = result
            elif isinstance(op, SearchOp):
                hits = {cell_of(hit.namespace, hit.key): hit for hit in result}
                is_whole = len(hits) < op.limit and not op.offset
                is_listing = is_whole and not (op.filter or op.query)
                question = op._replace(refresh_ttl=False)  # asking again must not prolong an item's life
                searches.append(Search(question, prefix_searched(op), frozenset(hits), is_whole, is_listing))
                items.update(hits)
            elif isinstance(op, ListNamespacesOp):
                found, is_whole = frozenset(map(prefix_of, result)), len(result) < op.limit and not op.offset
                searches.append(Search(op, prefix_searched(op), found, is_whole, of_cells=False))
        return Answer(items, searches, reply)

    async def ask(self, mode: Mode, cells: Collection[str], questions: Sequence[Any] = ()) -> Answer:
        """The searches come first, as a get makes `InMemoryStore` list its namespace."""
        return await self.query(mode, [*map(_as_op, questions), *map(lookup, sorted(cells))])

    async def write(self, mode: Mode, puts: Items) -> Items:
        ops = list(puts.values())
        if not isinstance(self._inner, InMemoryStore):
            await self._batch(mode, ops)
            return (await self.ask(mode, puts)).items  # a UUID, say, comes back as a string
        try:
            await self._batch(mode, ops)
        except ValueError as error:
            # With an index, it refuses a batch in which a text occurs twice, before it stores any of it.
            if len(ops) == 1 or "Number of embeddings" not in str(error):
                raise
            for op in ops:
                await self._batch(mode, [op])
        return puts

    async def _batch(self, mode: Mode, ops: list[Op], tries: int = 100) -> list[Any]:
        token, inner = AT_THE_STORE.set(True), self._inner
        try:
            return await inner.abatch(ops) if isinstance(mode, Awaiting) else inner.batch(ops)
        except RuntimeError as error:
            # A search of `InMemoryStore` fails if another thread adds or deletes an item meanwhile.
            if tries == 1 or isinstance(ops[0], PutOp) or "during iteration" not in str(error):
                raise
        finally:
            AT_THE_STORE.reset(token)
        return await self._batch(mode, ops, tries - 1)


async def either(
    mode: Mode, sync: Callable[..., T], asynchronous: Callable[..., Awaitable[T]], *args: Any
) -> T:
    """LangGraph has each method twice."""
    return await asynchronous(*args) if isinstance(mode, Awaiting) else sync(*args)


def _as_op(question: Any) -> Op:
    """A search that was kept over a pause comes back as a list."""
    if not isinstance(question, list):
        return question  # type: ignore[no-any-return]
    first, *rest = question
    if len(question) == len(SearchOp._fields):
        return SearchOp(tuple(first), *rest)
    return ListNamespacesOp(tuple(MatchCondition(kind, tuple(path)) for kind, path in first or ()), *rest)
