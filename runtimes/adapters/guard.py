"""Work whose reads and puts of a foreign store are one operation, run again if it went stale."""

import copy
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.adapters.transaction import MirrorTransaction
from latticework.runtimes.core.protocols import GATED, LOCKING, UNGUARDED, mechanisms_of
from latticework.runtimes.engine.draft import Status
from latticework.runtimes.engine.leases import Lease
from latticework.runtimes.engine.retrying import require_count, retry
from latticework.runtimes.engine.scope import Scope
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Finished
from latticework.runtimes.recording.recording import Recording
from latticework.runtimes.waiting import backoff_pause
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.errors import UsageError
from latticework.spec.immutable import replace

T = TypeVar("T")


class Guard:
    def __init__(self, level: str, attempts: int, backoff: float) -> None:
        chosen = mechanisms_of(level)
        if chosen in (LOCKING, GATED):
            raise UsageError(f"`{level}` needs a store of its own: use `latticework.Runtime`, or choose `L1`")
        require_count("attempts", attempts)
        if not backoff >= 0:
            raise UsageError(f"`backoff` is at least 0 seconds, not {backoff}")
        # A foreign store has no retraction and no tools, so validation is all that a level adds here.
        self.mechanisms = replace(
            UNGUARDED, validates_writers=chosen.validates_writers, validates_readers=chosen.validates_readers
        )
        self.attempts, self.backoff = attempts, backoff
        self.stand_in = Mirror()

    def run(
        self, mode: Mode, agent: str, place: str | None, work: Callable[[], Awaitable[T]]
    ) -> Coroutine[Any, Any, T]:
        """`place` is the framework's name for where the work runs."""
        if (outer := RUNNING.get()) and outer.status != "committed":
            raise UsageError(
                "one guarded function has called another; guard only the outer or only the inner"
            )

        async def attempt(scope: Scope, tx: Any) -> T:
            token = RUNNING.set(tx)
            try:
                return await work()
            finally:
                RUNNING.reset(token)

        mirror = copy.copy(self.stand_in)  # which store the work uses shows only when it does so
        return retry(
            mirror, mode, partial(GuardedTransaction, self, place, mirror), agent, attempt, self.attempts
        )


class GuardedTransaction(MirrorTransaction):
    def __init__(
        self, guard: Guard, place: str | None, mirror: Mirror, agent: str, lease: Lease | None
    ) -> None:
        super().__init__(mirror, agent, lease)
        self.place, self._mechanisms, self._backoff = place, guard.mechanisms, guard.backoff

    def use(self, mirror: Mirror) -> None:
        with self._lock:
            if self.mirror.foreign is None:
                self.mirror.stand_for(mirror)
                self._store = mirror.store
                self._begun = self._read_at = mirror.store.head()
            elif self._store is not mirror.store:
                raise UsageError("a guarded function can use one GuardedStore only: two cannot commit as one")

    async def follow(self, mode: Mode, lost: Transaction) -> None:
        """One that lost in spite of its turn has a rival that does not queue, and can only wait it out."""
        if self.attempt > 2:
            await mode.pause(backoff_pause(self._backoff, self.attempt - 2))

    def _end(self, status: Status) -> None:
        super()._end(status)
        if status == "abandoned":
            self.mirror.tell(Recording.abandoned, self.items)


RUNNING: ContextVar[GuardedTransaction | None] = ContextVar("running", default=None)


def running_on(mirror: Mirror) -> GuardedTransaction | None:
    """The attempt that the caller is part of. Work that outlives a commit is on its own."""
    tx = RUNNING.get()
    if tx and tx.status == "abandoned":
        raise Finished("the guarded attempt that started this work was abandoned; it may not use the store")
    if tx is None or tx.sealed:
        return None
    tx.use(mirror)
    return tx
