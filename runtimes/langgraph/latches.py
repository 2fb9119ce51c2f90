"""Short locks, held for one round trip to the store and never while a model thinks.

Reads share a latch. A write excludes whatever touches its cell, and nothing else.
"""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from latticework.runtimes.langgraph.signals import Signal, anotified, notified
from latticework.spec.errors import UsageError


@dataclass(eq=False)
class Latch:
    reads: Collection[str] = ()
    writes: Collection[str] = ()
    prefixes: tuple[str, ...] = ()  # of searches
    held: bool = False
    loop: asyncio.AbstractEventLoop | None = None  # that must run for the latch to be let go

    def disturbs(self, other: "Latch") -> bool:
        return any(
            cell in other.reads or cell in other.writes or cell.startswith(other.prefixes)
            for cell in self.writes
        )


class Latches:
    def __init__(self) -> None:
        self._signal = Signal()
        self._line: list[Latch] = []

    @contextmanager
    def hold(self, latch: Latch) -> Iterator[None]:
        with self._in_line(latch):
            while waiter := self._take(latch, blocking=_running_loop()):
                notified(waiter)
            yield

    @asynccontextmanager
    async def ahold(self, latch: Latch) -> AsyncIterator[None]:
        latch.loop = asyncio.get_running_loop()
        with self._in_line(latch):
            while waiter := self._take(latch, blocking=None):
                await anotified(waiter)
            yield

    @contextmanager
    def _in_line(self, latch: Latch) -> Iterator[None]:
        with self._signal.lock:
            self._line.append(latch)
        try:
            yield
        finally:
            with self._signal.lock:
                self._line.remove(latch)
                self._signal.notify()

    def _take(self, latch: Latch, blocking: asyncio.AbstractEventLoop | None) -> Future[None] | None:
        """First come, first served; but a caller that blocks a loop cannot queue behind that loop's tasks."""
        with self._signal.lock:
            place = self._line.index(latch)
            rivals = [
                other
                for index, other in enumerate(self._line)
                if (other.held or (index < place and not blocking))
                and (other.disturbs(latch) or latch.disturbs(other))
            ]
            if blocking and any(other.loop is blocking for other in rivals):
                raise UsageError(
                    "a sync call of the store would block the event loop for ever, as a task of that loop "
                    "is using the same item; use `await store.aget(...)`, `aput` or `asearch`"
                )
            latch.held = not rivals
            return self._signal.expect() if rivals else None


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
