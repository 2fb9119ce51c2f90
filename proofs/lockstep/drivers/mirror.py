"""The commit that every adapter runs, against its machine. The foreign store is a dict."""

import itertools
from collections.abc import Collection, Coroutine, Generator, Sequence
from concurrent.futures import Future
from functools import partial
from types import SimpleNamespace, coroutine
from typing import Any

from latticework.models.machine import Step
from latticework.models.mirror import Mirrored
from latticework.proofs.driver import Driver
from latticework.runtimes.adapters.foreign import Answer, Items, Search
from latticework.runtimes.adapters.guard import Guard, GuardedTransaction
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.errors import StaleRead
from latticework.runtimes.values import EVERYTHING
from latticework.runtimes.waiting.modes import Blocking, Mode, complete
from latticework.spec.immutable import Map
from latticework.spec.sorts import Cell, OpId

_GUARD = Guard("L1", attempts=1, backoff=0)


class WouldWait(Exception):
    """The step cannot be taken yet."""


class Impatient(Blocking):
    async def listen(self, signal: Future[None], seconds: float) -> None:
        raise WouldWait


@coroutine
def _until_the_next_step() -> Generator[None, None, None]:
    yield


def _seen(tx: GuardedTransaction) -> dict[str, Any]:
    return dict.fromkeys(search.prefix for search in tx.searched) | tx.items


class MirrorDriver(Driver):
    """It runs the real `finish`, which its store suspends before a write lands, and again after."""

    refusals = (WouldWait,)
    is_instant = False

    def __init__(self, url: str | None) -> None:
        self.mirror = Mirror(self)
        self.mode = Impatient(self.mirror)
        self.items: dict[str, Any] = {}
        self.values = itertools.count()
        self.txs: dict[OpId, GuardedTransaction] = {}
        self.finishing: dict[OpId, Coroutine[None, None, int]] = {}
        self.stored: set[OpId] = set()

    async def ask(self, mode: Mode, cells: Collection[str], questions: Sequence[Any] = ()) -> Answer:
        """A question is a cell's name, as a prefix."""
        hits = {cell: self.items[cell] for cell in questions if cell in self.items}
        searches = [Search(cell, cell, frozenset({cell} & hits.keys())) for cell in questions]
        return Answer({cell: self.items.get(cell) for cell in cells} | hits, searches)

    async def write(self, mode: Mode, puts: Items) -> Items:
        await _until_the_next_step()
        self.items.update(puts)
        self.stored.update(put.op for put in puts.values())
        await _until_the_next_step()
        return puts

    def close(self) -> None:
        for finishing in self.finishing.values():
            finishing.close()

    def can_try(self, step: Step, guard: str) -> bool:
        """A stale operation is tried by `lose`, as being refused ends it."""
        return (
            guard in ("is_settled", "is_unopposed", "can_take", "is_free")
            and step.args["op"] not in self._stale()
        )

    def begin(self, op: OpId) -> None:
        tx = self.txs[op] = GuardedTransaction(_GUARD, None, self.mirror, str(op), None)
        tx.by_hand = False

    def get(self, op: OpId, cell: Cell) -> None:
        """Every other operation searches for the item instead."""
        cells, prefixes = ((), (cell,)) if op % 2 else ((cell,), ())
        complete(self.txs[op].get(self.mode, partial(self.ask, self.mode, cells, prefixes), cells, prefixes))

    def hold(self, op: OpId, cell: Cell) -> None:
        self.get(op, cell)

    def act(self, op: OpId) -> None:
        complete(self.txs[op].before_an_effect(self.mode))

    def put(self, op: OpId, cell: Cell) -> None:
        self.txs[op].put({cell: SimpleNamespace(value=next(self.values), op=op)})

    def take(self, op: OpId) -> None:
        self._go_on(op)

    def store(self, op: OpId) -> None:
        self._go_on(op)

    def commit(self, op: OpId) -> None:
        self._go_on(op)

    def lose(self, op: OpId) -> None:
        try:
            self._go_on(op)
        except StaleRead:
            self.abandon(op)

    def abandon(self, op: OpId) -> None:
        if op in self.finishing:
            self.finishing.pop(op).close()
        self.txs[op].abandon()

    def bypass(self, cell: Cell) -> None:
        self.items[cell] = SimpleNamespace(value=next(self.values))

    def abstract(self) -> Mirrored:
        txs, store = self.txs, self.mirror.store
        firsts = [
            (name.removesuffix(EVERYTHING), each.line[0])
            for name, each in store.under("")[1].items()
            if each.line
        ]
        held = {op: frozenset(cell for cell, first in firsts if first == tx.token) for op, tx in txs.items()}
        return Mirrored(
            reads=Map({op: frozenset(_seen(tx)) for op, tx in txs.items()}),
            writes=Map({op: frozenset(tx.puts) for op, tx in txs.items()}),
            running=frozenset(op for op, tx in txs.items() if tx.status == "open"),
            stale=self._stale(),
            held=Map({op: cells for op, cells in held.items() if cells}),
            acting=frozenset(
                op for op, tx in txs.items() if tx.holds and held[op] and op not in self.finishing
            ),
            stored=frozenset(self.stored),
            committed=frozenset(op for op, tx in txs.items() if tx.status == "committed"),
        )

    def _go_on(self, op: OpId) -> None:
        finishing = self.finishing.pop(op, None) or self.txs[op].finish(self.mode)
        try:
            finishing.send(None)
        except StopIteration:
            return
        self.finishing[op] = finishing

    def _stale(self) -> frozenset[OpId]:
        """By what the store holds, whatever the mirror believes."""
        return frozenset(
            op
            for op, tx in self.txs.items()
            for cell, seen in _seen(tx).items()
            if tx.status == "open" and self.items.get(cell) not in (seen, tx.puts.get(cell, seen))
        )
