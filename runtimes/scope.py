"""`with` and `async with` around a transaction: wait in the queue, begin, and then commit or abandon."""

import asyncio
import os
import threading
from collections.abc import Collection
from typing import TYPE_CHECKING

from latticework.runtimes.errors import Conflict, Finished, StoreError
from latticework.runtimes.leases import Lease
from latticework.runtimes.tokens import new_token
from latticework.runtimes.transaction import Transaction
from latticework.runtimes.waiting import Owner, is_held_up, off_loop, running_task

if TYPE_CHECKING:
    from latticework.runtimes.runtime import Runtime

# The thread and the task of each scope that may hold a cell, by token. Neither may wait for itself.
_OWNERS: dict[str, Owner] = {}
if hasattr(os, "register_at_fork"):  # a child has its parent's thread ids, but can wait for its parent
    os.register_at_fork(after_in_child=_OWNERS.clear)


def is_open_here(token: str, task: object, thread: int = 0) -> bool:
    """The scope cannot end while this task waits, or with no task, while this thread does."""
    return is_held_up(_OWNERS.get(token, (0, None)), thread or threading.get_ident(), task)


class Scope:
    def __init__(
        self, runtime: "Runtime", agent: str, queue: Collection[str], tx: Transaction | None = None
    ) -> None:
        self._runtime, self._agent, self._queue = runtime, agent, queue
        self._lease: Lease | None = None
        self.tx = tx

    def __enter__(self) -> Transaction:
        self._require_unused()
        try:
            if self._queue:
                lease = self._join(None)
                for pause in lease.pauses():
                    if lease.ready():
                        break
                    self._runtime.sleep(pause)
            return self._begin(None)
        except BaseException as error:
            self.abandon(error)
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        tx = self.tx
        assert tx is not None
        try:
            if error is None and tx.status == "open":
                tx.commit()
        except BaseException as refusal:
            error = refusal
            raise
        finally:
            _OWNERS.pop(tx.token, None)
            if error is not None:
                self.abandon(error)

    async def __aenter__(self) -> Transaction:
        self._require_unused()
        store, task, thread = self._runtime.store, asyncio.current_task(), threading.get_ident()
        try:
            if self._queue:
                lease = await off_loop(store, lambda: self._join(task, thread))
                for pause in lease.pauses():
                    if await off_loop(store, lease.ready):
                        break
                    await self._runtime.asleep(pause)
            return await off_loop(store, lambda: self._begin(task, thread))
        except BaseException as error:
            await self._aabandon(error)
            raise

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        tx = self.tx
        assert tx is not None
        try:
            if error is None and tx.status == "open":
                await tx.acommit()
        except BaseException as refusal:
            error = refusal
            raise
        finally:
            _OWNERS.pop(tx.token, None)
            if error is not None:
                await self._aabandon(error)

    def again(self, queued_for: str | None = None) -> "Scope":
        """The scope of a retry. One that met a lock queues for that cell and all that it touched."""
        queue = {*self._queue}
        if queued_for is not None:
            queue |= {queued_for, *(self.tx.touched() if self.tx else ())}
        return Scope(self._runtime, self._agent, sorted(queue))

    def _require_unused(self) -> None:
        if self.tx is not None:
            raise Finished("a `transaction()` is entered once; call it again for a new one")

    def _join(self, task: object, thread: int = 0) -> Lease:
        self._lease = lease = self._runtime.new_lease(new_token(), self._agent)
        lease.join(self._queue)
        here = {token for token in list(_OWNERS) if is_open_here(token, task, thread)}
        for token, locked in lease.ahead().items() if here else ():
            if token in here:
                locked.add_note("Waiting would never end: the holder is in this same thread or task.")
                locked.attempts = 1
                raise locked
        return lease

    def _begin(self, task: object, thread: int = 0) -> Transaction:
        runtime = self._runtime
        self.tx = tx = runtime.transaction_class(runtime, self._agent, self._lease)
        if self._lease or runtime.mechanisms.holds:
            # A plain `with` may be in a task too, and then other tasks can wait for it.
            _OWNERS[tx.token] = (thread or threading.get_ident(), task or running_task())
        return tx

    def abandon(self, error: BaseException) -> None:
        """Lets go of whatever the scope holds, because of this error."""
        try:
            if self.tx and self.tx.status == "open":
                self.tx.abandon()
            elif self._lease and not self.tx:
                self._lease.release()
        except StoreError as failure:
            _note(error, failure)

    async def _aabandon(self, error: BaseException) -> None:
        if self.tx is None:
            await off_loop(self._runtime.store, lambda: self.abandon(error))
            return
        _OWNERS.pop(self.tx.token, None)
        try:
            if self.tx.status == "open":
                await self.tx.aabandon()
        except StoreError as failure:
            _note(error, failure)


def _note(error: BaseException, failure: StoreError) -> None:
    """The first error is the one to report, unless it would only cause a retry that hid this one."""
    if isinstance(error, Conflict):
        raise failure
    error.add_note(f"The store could not be told that the attempt was abandoned: {failure}")
