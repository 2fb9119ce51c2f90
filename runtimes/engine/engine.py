"""What all operations of one runtime share: the store, the rules, the tools, the lines and the time."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable

from latticework.runtimes.core.protocols import mechanisms_of
from latticework.runtimes.engine import log, promise
from latticework.runtimes.engine.flags import Flags
from latticework.runtimes.engine.leases import Claims, Lease
from latticework.runtimes.engine.listeners import Listeners
from latticework.runtimes.engine.registry import Registry
from latticework.runtimes.records import Entry
from latticework.runtimes.stores import open_store
from latticework.spec.errors import UsageError
from latticework.spec.immutable import Record
from latticework.spec.operation import Operation


class Stats(Record, frozen=True):
    """What `run` and `arun` have done through one `Runtime` object."""

    retries: int = 0
    gave_up: int = 0


class Engine:
    def __init__(
        self,
        level: str = "L4",
        url: str | None = None,
        *,
        lease: float = 60.0,
        backoff: float = 0.02,
        clock: Callable[[], float] = time.time,
        sleep: Callable[[float], object] = time.sleep,
        asleep: Callable[[float], Awaitable[object]] = asyncio.sleep,
    ) -> None:
        if not 0 < lease <= threading.TIMEOUT_MAX or not 0 <= backoff <= threading.TIMEOUT_MAX:
            raise UsageError(
                f"`lease` is above 0 and `backoff` at least 0 seconds, not {lease} and {backoff}"
            )
        self.mechanisms = mechanisms_of(level)
        self.name = self.mechanisms.name
        self.lease, self.backoff, self.clock, self.sleep, self.asleep = lease, backoff, clock, sleep, asleep
        self.store = open_store(url)
        try:
            promise.open_with(self.store, self.mechanisms)
        except BaseException:
            self.store.close()
            raise
        self.tools = Registry(self.store)
        self.claims = Claims(self.store, clock, strict=self.mechanisms.locks)
        self.flags = Flags(self.store)
        self.retraction_listeners = Listeners[Operation]()
        self.stats = Stats()
        self._counting = threading.Lock()

    def new_lease(self, token: str, agent: str, automatic: bool = False, at_least: float = 0) -> Lease:
        """Under `locking` no lease is automatic, as nothing else guards a read."""
        if automatic and not self.mechanisms.locks:
            return Lease(self.claims, token, agent, max(self.lease, at_least), True)
        return Lease(self.claims, token, agent, self.lease, False)

    def waits_for(self, token: str) -> list[str]:
        """The operations that must end before this one can."""
        return list(self.claims.ahead_of(token).values())

    def retractable(self, id: int) -> list[Entry]:
        """What retracting this operation takes, unless that is refused. Call it inside an atomic section."""
        promise.write_with(self.store, self.store.head(), self.mechanisms)
        taken = log.retraction(self.store, id, self.mechanisms.tracks_preds)
        self.claims.require_retractable({cell for entry in taken for cell in entry.writes})
        return taken

    def count(self, gave_up: bool) -> None:
        with self._counting:
            self.stats = Stats(self.stats.retries + (not gave_up), self.stats.gave_up + gave_up)
