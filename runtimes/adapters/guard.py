"""Work whose reads and puts of a foreign store are one operation, run again if it went stale."""

from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from latticework.runtimes.adapters.foreign import Items
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.adapters.premises import premises_on
from latticework.runtimes.adapters.runs import AFAR, Run, Standpoint
from latticework.runtimes.adapters.transaction import MirrorTransaction
from latticework.runtimes.core.protocols import GATED, LOCKING, UNGUARDED, mechanisms_of
from latticework.runtimes.engine.leases import Lease
from latticework.runtimes.engine.retrying import require_count, retry
from latticework.runtimes.engine.scope import Scope
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Finished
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

    def mirror(self) -> Mirror:
        """For one run of the work. Which store it uses shows only when it does so."""
        mirror = object.__new__(Mirror)
        mirror.stand_for(self.stand_in)
        return mirror

    def run(
        self,
        mirror: Mirror,
        mode: Mode,
        agent: str,
        place: Any,
        work: Callable[["GuardedTransaction"], Awaitable[T]],
        kind: "type[GuardedTransaction] | None" = None,
    ) -> Coroutine[Any, Any, T]:
        """`place` is the framework's name for where the work runs."""

        async def attempt(scope: Scope, tx: Any) -> T:
            token, tx.premises = RUNNING.set(tx), premises_on(mirror)
            try:
                return await work(tx)
            finally:
                RUNNING.reset(token)

        begin = partial(kind or GuardedTransaction, self, place, mirror)
        return retry(mirror, mode, begin, agent, attempt, self.attempts)


class GuardedTransaction(MirrorTransaction):
    keeps_puts = True  # until the work returns

    def __init__(self, guard: Guard, place: Any, mirror: Mirror, agent: str, lease: Lease | None) -> None:
        super().__init__(mirror, agent, lease)
        self.place, self._mechanisms, self._backoff = place, guard.mechanisms, guard.backoff
        self.is_guarded = self.refuses_stale_runs = guard.mechanisms.validates_writers

    def use(self, mirror: Mirror) -> None:
        if self._store is not mirror.store or not self.mirror.is_same(mirror):
            with self._lock:
                if self.mirror.foreign is None:
                    self.mirror.stand_for(mirror)
                elif not self.mirror.is_same(mirror):
                    raise UsageError(
                        "a guarded function can use one GuardedStore only: two cannot commit as one"
                    )
                self._store, self.premises = mirror.store, premises_on(mirror)

    def bare_threads(self) -> Standpoint:
        with self._lock:
            self.afar = self.afar or Standpoint(Run(self._store, None), AFAR)
            return self.afar

    async def accept(self, mode: Mode, puts: Items) -> bool:
        """Whether it has taken the puts."""
        return self.put(puts)

    async def follow(self, mode: Mode, lost: Transaction) -> None:
        """One that lost in spite of its turn has a rival that does not queue, and can only wait it out."""
        if self.attempt > 2:
            await mode.pause(backoff_pause(self._backoff, self.attempt - 2))

    async def abort(self, mode: Mode) -> None:
        for recording in list(self.mirror.recordings) if self.keeps_puts else ():
            recording.abandoned(self.mirror.epoch, self.items, [each.prefix for each in self.searched])
        await super().abort(mode)


RUNNING: ContextVar[GuardedTransaction | None] = ContextVar("running", default=None)


def running() -> GuardedTransaction | None:
    """The attempt that the caller is part of. Work that outlives a commit is on its own."""
    tx = RUNNING.get()
    if tx and tx.status == "abandoned" and tx.keeps_puts:
        raise Finished("the guarded attempt that started this work was abandoned; it may not use the store")
    return tx if tx and tx.status == "open" and not (tx.sealed and tx.keeps_puts) else None
