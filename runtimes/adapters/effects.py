"""Work that reaches the world. It holds what it gets, and is never stopped midway or run again."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import ContextVar
from functools import partial
from threading import Lock
from typing import Any, TypeVar

from latticework.runtimes.adapters.foreign import Answer, Items
from latticework.runtimes.adapters.guard import Guard, GuardedTransaction
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.adapters.premises import StalePremise, premises_on
from latticework.runtimes.adapters.reading import Query
from latticework.runtimes.engine.keying import KeyedCall
from latticework.runtimes.engine.keys import Outcome, once
from latticework.runtimes.engine.leases import Lease
from latticework.runtimes.errors import StaleRead
from latticework.runtimes.waiting import NotYet, owners, wait_until
from latticework.runtimes.waiting.modes import Mode, new_signal
from latticework.spec.errors import UsageError
from latticework.spec.immutable import EMPTY, replace

T = TypeVar("T")


class Turn:
    """For parts of one operation that run side by side, and so cannot be kept apart by cells."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._over: Future[None] | None = None
        self._owner: owners.Owner = (0, None)

    @asynccontextmanager
    async def taken(self, mode: Mode, patience: float) -> AsyncIterator[None]:
        async def look() -> NotYet | None:
            with self._lock:
                if self._over and owners.is_held_up(self._owner, mode.waiter):
                    raise UsageError(
                        "a sync call of the store would block the event loop; use its async methods"
                    )
                if self._over:
                    return NotYet(patience, self._over)
                self._over, self._owner = over, mode.waiter
                return None

        over = new_signal()
        await wait_until(mode, look)
        try:
            yield
        finally:
            self._over = None
            over.set_result(None)


# By the token of each call: the turn among the parts of the part that this code is in.
_TURNS: ContextVar[Mapping[str, Turn]] = ContextVar("turns", default=EMPTY)


class CallTransaction(GuardedTransaction):
    """A tool call. Its puts are made at once, as they may tell of something that it has done or will do."""

    keeps_puts = False

    def __init__(self, guard: Guard, place: Any, mirror: Mirror, agent: str, lease: Lease | None) -> None:
        super().__init__(guard, place, mirror, agent, lease)
        self._at_the_store, self._among_parts = Turn(), Turn()

    def takes_in(self, is_own_code: bool) -> bool:
        """Other work inside it, such as a subagent's, is on its own, unless it might wait for this call."""
        return self.status == "open" and (is_own_code or self._irrevocable)

    async def get(
        self, mode: Mode, query: Query, cells: Collection[str] = (), prefixes: tuple[str, ...] = ()
    ) -> Answer:
        async with self._at_the_store.taken(mode, self.mirror.lease):
            return await super().get(mode, query, cells, prefixes)

    async def accept(self, mode: Mode, puts: Items) -> bool:
        """A put that would overwrite what the model has not seen is withheld, and the call goes on."""
        async with self._own_turn(mode), self._at_the_store.taken(mode, self.mirror.lease):
            if not self.put(puts):
                return False
            if not self.keeps_puts:
                await self._flush(mode)
        return True

    async def as_one(self, mode: Mode, work: Callable[[], Awaitable[T]], keeps_puts: bool) -> T:
        """A guarded function or another call inside this one. With the same cells, it cannot go stale."""
        async with self._own_turn(mode):
            token = _TURNS.set({**_TURNS.get(), self.token: Turn()})
            before, puts = self.keeps_puts, dict(self.puts)
            premises, self.premises = self.premises, premises_on(self.mirror)
            self.keeps_puts = before or keeps_puts
            try:
                result = await work()
            except BaseException:
                if keeps_puts:
                    self.puts, self._writes = {}, {}
                    self.put(puts)
                raise
            else:
                if self.puts and not before:
                    async with self._at_the_store.taken(mode, self.mirror.lease):
                        await self._flush(mode)
                return result
            finally:
                self._tell_premises()
                self.keeps_puts, self.premises = before, premises
                _TURNS.reset(token)

    def _own_turn(self, mode: Mode) -> AbstractAsyncContextManager[None]:
        return _TURNS.get().get(self.token, self._among_parts).taken(mode, self.mirror.lease)

    async def _flush(self, mode: Mode) -> None:
        stored = False
        try:
            await self._deliver(mode)
            stored = True
        except (StalePremise, StaleRead) as stale:
            assert self.premises
            is_told = isinstance(stale, StalePremise)
            self.premises.withheld.append(stale if is_told else self.premises.changed(stale.cell))  # type: ignore[union-attr]
        finally:
            await mode.last_step(partial(self._start_afresh, stored), tuple)

    def _start_afresh(self, stored: bool) -> None:
        """It keeps its cells. What it has read so far is among the call's premises from now on."""
        with self._lock, self._store.atomic():
            if stored:
                self.mirror.take_in(self._writes, self.agent)
                self._tell_what_it_left()
            self._tell_premises()
            self.items, self.puts, self.searched, self._reads, self._writes = {}, {}, [], {}, {}
            self.sealed, self._announced = False, ()
            if self._lease and (claim := self._lease.find()):
                self._lease.save(replace(claim, io=()))

    async def _deliver(self, mode: Mode) -> None:
        """With no puts left there is nothing to refuse: whatever it has read, it has held."""
        if self.puts:
            await super()._deliver(mode)
        else:
            self.sealed = True


async def make_once(
    mirror: Mirror,
    mode: Mode,
    tx: GuardedTransaction | None,
    agent: str,
    call: KeyedCall,
    action: Callable[[], Awaitable[Any]],
    **keeping: Any,
) -> Outcome:
    """A keyed effect. Inside an attempt, it is the point of no return, unless its key has happened."""

    async def make() -> Any:
        if tx:
            tx.called(call.name)
        return await action()

    before = partial(tx.before_an_effect, mode) if tx and tx.keeps_puts else None
    return await once(mirror, mode, call, agent, make, before, **keeping)
