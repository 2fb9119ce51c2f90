"""A wrapper that sees every get and put of a LangGraph store, and commits guarded work to it.

Each piece of work is written once, as a generator of requests: a latch to hold, or a batch for the inner
store. `run` and `arun` serve the requests.
"""

import copy
import threading
import uuid
from collections.abc import Collection, Generator, Iterable, Mapping
from contextlib import AsyncExitStack, ExitStack
from typing import Any, TypeVar
from weakref import WeakSet

from langgraph.store.base import BaseStore, GetOp, Item, Op, PutOp, Result, SearchOp, TTLConfig

from latticework.runtimes.core import cells, validation
from latticework.runtimes.errors import StaleRead
from latticework.runtimes.langgraph.attempt import Attempt, attempt_on
from latticework.runtimes.langgraph.internals import current_config
from latticework.runtimes.langgraph.items import cell_of, lookup, prefix_of
from latticework.runtimes.langgraph.latches import Latch, Latches
from latticework.runtimes.langgraph.premises import premises_on
from latticework.runtimes.recording.recording import Recording
from latticework.runtimes.recording.timeline import OUTSIDE, UNSEEN
from latticework.runtimes.recording.values import as_json, copied, digest
from latticework.runtimes.records import UNWRITTEN, Version
from latticework.runtimes.values import NULL, encode
from latticework.spec.errors import UsageError

T = TypeVar("T")
Steps = Generator[Latch | list[Op], Any, T]
Items = dict[str, Item | None]


class GuardedStore(BaseStore):
    """Wraps any store. Give this, and not `inner`, to every graph and writer in the process."""

    def __init__(self, inner: BaseStore) -> None:
        if not isinstance(inner, BaseStore) or isinstance(inner, GuardedStore):
            raise UsageError(f"GuardedStore wraps a LangGraph store, once; this is {type(inner).__name__}")
        self.inner = inner
        self.epoch = uuid.uuid4().hex  # counts of changes mean nothing to another wrapper
        self.observers: WeakSet[Recording] = WeakSet()
        self._latches = Latches()
        self._lock = threading.Lock()
        self._versions: dict[str, Version] = {}  # each holds a digest in place of the value

    @property
    def supports_ttl(self) -> bool:  # type: ignore[override]
        return self.inner.supports_ttl

    @property
    def ttl_config(self) -> TTLConfig | None:  # type: ignore[override]
        return self.inner.ttl_config

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self.run(self._perform(list(ops)))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self.arun(self._perform(list(ops)))

    def run(self, steps: Steps[T]) -> T:
        with ExitStack() as held:
            answer = None
            while True:
                try:
                    request = steps.send(answer)
                except StopIteration as end:
                    return end.value  # type: ignore[no-any-return]
                if isinstance(request, Latch):
                    held.close()
                    held.enter_context(self._latches.hold(request))
                else:
                    answer = self.inner.batch(request)

    async def arun(self, steps: Steps[T]) -> T:
        async with AsyncExitStack() as held:
            answer = None
            while True:
                try:
                    request = steps.send(answer)
                except StopIteration as end:
                    return end.value  # type: ignore[no-any-return]
                if isinstance(request, Latch):
                    await held.aclose()
                    await held.enter_async_context(self._latches.ahold(request))
                else:
                    answer = await self.inner.abatch(request)

    def versions(self, names: Collection[str]) -> Steps[dict[str, Version]]:
        yield Latch(reads=names)
        return self._note((yield from _fetch(names)))

    def commit(self, puts: Mapping[str, PutOp], attempt: Attempt | None = None) -> Steps[None]:
        """Makes the puts, in one batch, unless something that they were based on has changed."""
        reads = attempt.reads if attempt else {}
        premises = premises_on(self) if puts else None
        relied = premises.relied_on(puts, reads) if premises else {}
        yield Latch(reads={*reads, *relied}, writes=puts)
        # Asking the store again, rather than trusting the versions, shows writers that bypass the wrapper.
        items = yield from _fetch({*reads, *relied})
        current = self._note(items)
        if premises:
            premises.require_fresh(relied, puts, current)
        if attempt and (stale := validation.refuse_commit(attempt.mechanisms, reads, puts, current)):
            raise _with_values(stale, attempt, items)
        if puts:
            yield list(puts.values())
        written = self._assign({cell: put.value for cell, put in puts.items()}, _writer())
        if call := premises_on(self):
            call.reads.update(reads)
            call.writes.update(written)
        for observer in list(self.observers):
            observer.wrote(self, {cell: put.value for cell, put in puts.items()})

    def abandon(self, attempt: Attempt) -> None:
        for observer in list(self.observers):
            observer.abandoned(self, attempt.reads)

    def _perform(self, ops: list[Op]) -> Steps[list[Result]]:
        """As in LangGraph's own stores, the reads of a batch come before its puts."""
        attempt = attempt_on(self)
        answers = iter((yield from self._read([op for op in ops if not isinstance(op, PutOp)], attempt)))
        puts = {cell_of(op.namespace, op.key): _own_copy(op) for op in ops if isinstance(op, PutOp)}
        if attempt:
            attempt.hold(puts)
        elif puts:
            yield from self.commit(puts)
        return [None if isinstance(op, PutOp) else next(answers) for op in ops]

    def _read(self, ops: list[Op], attempt: Attempt | None) -> Steps[list[Result]]:
        if not ops:
            return []
        yield Latch(
            reads={cell_of(op.namespace, op.key) for op in ops if isinstance(op, GetOp)},
            prefixes=tuple(prefix_of(op.namespace_prefix) for op in ops if isinstance(op, SearchOp)),
        )
        answers = yield ops
        items = _items_in(ops, answers)
        versions = self._note(items)
        if attempt:
            items = {cell: item for cell, item in items.items() if not attempt.knows(cell)}
            attempt.items.update({cell: _own_item(item) for cell, item in items.items()})
            attempt.reads.update({cell: versions[cell] for cell in items})
            answers = [_as_seen_by(attempt, op, answer) for op, answer in zip(ops, answers, strict=True)]
        elif premises := premises_on(self):
            premises.reads.update(versions)
        for observer in list(self.observers):
            observer.saw(self, _values(items))
        if attempt and (stale := validation.refuse_read(attempt.mechanisms, attempt.reads, self._versions)):
            yield Latch(reads={stale.cell})
            raise _with_values(stale, attempt, (yield from _fetch([stale.cell])))
        return [_own_answer(answer) for answer in answers]

    def _note(self, items: Items) -> dict[str, Version]:
        return self._assign(_values(items), UNSEEN)

    def _assign(self, values: Mapping[str, Any], agent: str) -> dict[str, Version]:
        digests = {cell: NULL if value is None else encode(digest(value)) for cell, value in values.items()}
        with self._lock:
            for cell, text in digests.items():
                self._versions[cell] = cells.assigned(
                    self._versions.get(cell, UNWRITTEN), text, 0, agent, False
                )
            return {cell: self._versions[cell] for cell in values}


def _fetch(names: Collection[str]) -> Steps[Items]:
    ordered = sorted(names)
    found = (yield list(map(lookup, ordered))) if ordered else []
    return dict(zip(ordered, found, strict=True))


def _items_in(ops: list[Op], answers: list[Any]) -> Items:
    items: Items = {}
    for op, answer in zip(ops, answers, strict=True):
        if isinstance(op, GetOp):
            items[cell_of(op.namespace, op.key)] = answer
        elif isinstance(op, SearchOp):
            items.update({cell_of(hit.namespace, hit.key): hit for hit in answer})
    return items


def _values(items: Items) -> dict[str, Any]:
    return {cell: item.value if item else None for cell, item in items.items()}


def _as_seen_by(attempt: Attempt, op: Op, answer: Any) -> Any:
    if isinstance(op, GetOp):
        return attempt.item(cell_of(op.namespace, op.key))
    return attempt.overlaid(answer) if isinstance(op, SearchOp) else answer


def _own_copy(put: PutOp) -> PutOp:
    return put if put.value is None else put._replace(value=copied(dict(put.value)))


def _own_item(item: Item | None) -> Item | None:
    """`InMemoryStore` hands out the objects that it holds, so a change to one would be a hidden write."""
    twin = copy.copy(item)
    if twin:
        twin.value = copied(twin.value)
    return twin


def _own_answer(answer: Any) -> Any:
    if isinstance(answer, list):
        return list(map(_own_answer, answer))
    return _own_item(answer) if isinstance(answer, Item) else answer


def _with_values(stale: StaleRead, attempt: Attempt, now: Items) -> StaleRead:
    """The core compared digests. People want to see values."""
    seen, current = _values(attempt.items)[stale.cell], _values(now)[stale.cell]
    return StaleRead(stale.cell, as_json(seen), as_json(current), stale.writer)


def _writer() -> str:
    return str((current_config() or {}).get("metadata", {}).get("langgraph_node", OUTSIDE))
