"""`GuardedStore`: each item is a cell, a get or a search reads the items that it gives, and a put writes."""

import asyncio
import copy
from collections.abc import Iterable
from contextvars import Context, ContextVar, copy_context
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from langgraph.prebuilt import ToolRuntime
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore, GetOp, Item, Op, PutOp, Result, TTLConfig

from latticework.runtimes.adapters.afar import put_from_afar, reading_tool, starter_on
from latticework.runtimes.adapters.foreign import Items
from latticework.runtimes.adapters.guard import RUNNING, GuardedTransaction, running
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.adapters.premises import PREMISES
from latticework.runtimes.adapters.transaction import get_now, put_now
from latticework.runtimes.adapters.validating import Validator
from latticework.runtimes.langgraph.internals import Task, current_config
from latticework.runtimes.langgraph.items import cell_of, prefix_searched
from latticework.runtimes.langgraph.links import Link, link_to
from latticework.runtimes.langgraph.pending import Pending
from latticework.runtimes.langgraph.runs import run_of, standpoint_of
from latticework.runtimes.recording.timeline import OUTSIDE
from latticework.runtimes.recording.values import copied
from latticework.runtimes.waiting.modes import Awaiting, Blocking, Mode, complete
from latticework.spec.errors import UsageError

T = TypeVar("T")

NOT_GUARDED = "a guarded node needs the graph to be compiled with `store=GuardedStore(store)`"
GUARDED_AT: ContextVar[Task | None] = ContextVar("guarded at", default=None)  # where puts are being kept
_UNOPENED = Mirror()  # keeps the time until a store's own mirror is there


class WatchedStore(BaseStore):
    """Shows a recorder what is read and put. It guards nothing."""

    _context: Context | None = None  # of the guarded work that was lent this handle

    def __init__(self, inner: BaseStore) -> None:
        if not isinstance(inner, BaseStore) or isinstance(inner, WatchedStore):
            raise UsageError(f"GuardedStore wraps a LangGraph store, once; this is {type(inner).__name__}")
        self.inner = inner
        self.link = link_to(inner, self)

    @property
    def mirror(self) -> Mirror:
        return complete(opened(Blocking(_UNOPENED), self.link))

    @property
    def supports_ttl(self) -> bool:  # type: ignore[override]
        return self.inner.supports_ttl

    @property
    def ttl_config(self) -> TTLConfig | None:  # type: ignore[override]
        return self.inner.ttl_config

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        if (context := self._borrowed_for(ops)) is not None:
            return context.run(self.link.wrapper.batch, ops)
        mirror = self.link.mirror or self.mirror
        return complete(self._perform(Blocking(mirror), mirror, ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        if (context := self._borrowed_for(ops)) is not None:
            return await asyncio.create_task(self.link.wrapper.abatch(ops), context=context)
        mirror = await opened(Awaiting(_UNOPENED), self.link)
        return await self._perform(Awaiting(mirror), mirror, ops)

    def _borrowed_for(self, ops: list[Op]) -> Context | None:
        """In a bare thread: the context of the work that it is known to be part of."""
        context = self._context
        if context is None and (tool := reading_tool()) and not any(isinstance(op, PutOp) for op in ops):
            context = tool
        return context.copy() if context is not None and _is_in_a_bare_thread() else None

    async def _perform(self, mode: Mode, mirror: Mirror, ops: list[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads of a batch come before its puts."""
        tx = running()
        if tx and not tx.keeps_puts and not tx.mirror.is_same(mirror):
            tx = None  # a tool may use other stores too, as it may anything else in the world
        if tx and not (tx.standpoint and tx.mirror.is_same(mirror)):
            if not self.link.is_guarded:
                raise UsageError(NOT_GUARDED)
            await join(mode, tx, mirror)
        reads: list[Op] = [op for op in ops if not isinstance(op, PutOp)]
        answers = iter(await self._read(mode, mirror, reads, tx) if reads else ())
        if len(reads) < len(ops):
            puts = {cell_of(op.namespace, op.key): _own_put(op) for op in ops if isinstance(op, PutOp)}
            if tx and tx.keeps_puts and (guarded_at := GUARDED_AT.get()) and guarded_at.checkpointer:
                _require_repeatable(guarded_at)
            if not (tx and await tx.accept(mode, puts)):
                await self._put_now(mode, mirror, puts)
        return [None if isinstance(op, PutOp) else _own(next(answers)) for op in ops]

    async def _put_now(self, mode: Mode, mirror: Mirror, puts: Items) -> None:
        task = Task.of(current_config())
        if starter := await self._starter(mode, mirror, task):
            await put_from_afar(mode, mirror, OUTSIDE, starter, puts)
        else:
            await put_now(mirror, mode, agent_of(task), await standpoint_of(mode, mirror, task), puts)

    async def _starter(self, mode: Mode, mirror: Mirror, task: Task | None) -> GuardedTransaction | None:
        """A graph that is invoked in a bare thread is a run of its own."""
        starter = starter_on(mirror) if task is None and self.link.is_guarded else None
        if starter and starter.standpoint is None:
            await join(mode, starter, mirror)
        return starter

    async def _read(
        self, mode: Mode, mirror: Mirror, ops: list[Op], tx: GuardedTransaction | None
    ) -> list[Any]:
        prefixes = tuple([prefix_searched(op) for op in ops if not isinstance(op, GetOp | PutOp)])
        if tx is None:
            task, query = Task.of(current_config()), partial(self.link.foreign.query, mode, ops)
            starter = await self._starter(mode, mirror, task)
            standpoint = starter.bare_threads() if starter else await standpoint_of(mode, mirror, task)
            return (await get_now(mirror, mode, agent_of(task), standpoint, query, prefixes)).reply  # type: ignore[no-any-return]
        cells = [cell_of(op.namespace, op.key) for op in ops if isinstance(op, GetOp)] if tx.holds else ()
        pending = Pending(self.inner, tx.items, tx.puts)
        query = partial(self.link.foreign.query, mode, list(map(pending.widened, ops)))
        reply: list[Any] = (await tx.get(mode, query, cells, prefixes)).reply
        if not tx.keeps_puts:
            return reply
        return [await pending.answer(mode, self, op, each) for op, each in zip(ops, reply, strict=True)]


class GuardedStore(WatchedStore):
    """Wraps a store. Every process does so, and from then on its calls of `inner` go through this too.

    `url` is where those processes coordinate. LangGraph's own stores need none. `lease` is for how many
    seconds a process that has died keeps the items that it held.

    It passes on the store's TTL and index settings, and copies values on the way in and out. Where processes
    coordinate, it keeps a digest of each item, who holds which, the keys and results of effects, and what
    each checkpointed thread has read. In PostgreSQL it opens connections of its own, and a `Runtime` needs
    another schema.
    """

    def __init__(self, inner: BaseStore, *, url: str | None = None, lease: float | None = None) -> None:
        super().__init__(inner)
        if lease is not None and not 0 < lease <= 86_400:
            raise UsageError(f"`lease` is above 0 and at most 86400 seconds, not {lease}")
        self.link.guard(url, lease)


def link_of(store: BaseStore) -> Link:
    return (store if isinstance(store, WatchedStore) else WatchedStore(store)).link


async def opened(mode: Mode, link: Link) -> Mirror:
    return link.mirror or await link.open(mode)


async def guarding(mode: Mode, store: BaseStore) -> Mirror:
    """For tools and effects, which bring their guard with them."""
    link = link_of(store)
    link.guard()
    return await opened(mode, link)


async def join(mode: Mode, tx: GuardedTransaction, mirror: Mirror) -> None:
    """The attempt uses this store, from the place where its function runs."""
    tx.use(mirror)
    tx.standpoint = await standpoint_of(mode, mirror, tx.place)


async def look_again(kind: type[Mode], task: Task | None) -> None:
    """At all that the run has read. Nothing else would show a change after its last get or put."""
    mirror = link_of(task.store).mirror if task and task.store is not None else None
    if task and mirror and (run := run_of(mirror, task)) and (cells := run.cells_read()):
        mode = kind(mirror)
        await (await mode.step(partial(Validator, mirror, OUTSIDE))).notice(mode, cells)


def lent(given: T, store: BaseStore | None) -> T:
    """An argument that is the store, or a runtime that has it, for use in threads that inherit no context."""
    if given is store and isinstance(given, WatchedStore):
        handle = object.__new__(type(given))
        vars(handle).update(vars(given), _context=copy_context())
        return handle
    if isinstance(given, Runtime | ToolRuntime) and given.store is store is not None:
        return replace(given, store=lent(store, store))
    return given


def agent_of(task: Task | None) -> str:
    return str(task.metadata.get("langgraph_node", OUTSIDE)) if task else OUTSIDE


def _is_in_a_bare_thread() -> bool:
    return RUNNING.get() is None and PREMISES.get() is None and current_config() is None


def _require_repeatable(guarded_at: Task) -> None:
    task = Task.of(current_config())
    if task and task.checkpointer and not task.is_same(guarded_at):
        raise UsageError(
            "a guarded function has started a checkpointed subgraph or task that writes to the store. "
            "A resume would skip that work, and its puts would be lost; guard the inner node instead"
        )


def _own_put(put: PutOp) -> PutOp:
    return put if put.value is None else PutOp(put.namespace, put.key, copied(dict(put.value)), *put[3:])


def _own(answer: Any) -> Any:
    """`InMemoryStore` hands out the objects that it holds, so a change to one would be a hidden write."""
    if isinstance(answer, list):
        return list(map(_own, answer))
    if not isinstance(answer, Item):
        return answer
    if type(answer) is Item:  # far quicker than `copy`
        times = {"created_at": answer.created_at, "updated_at": answer.updated_at}
        return Item(value=copied(answer.value), key=answer.key, namespace=answer.namespace, **times)
    answer = copy.copy(answer)
    answer.value = copied(answer.value)
    return answer
