"""The life of one attempt: wait in the queue, begin, and then commit or abandon."""

from collections.abc import Awaitable, Callable, Collection
from functools import partial

from latticework.runtimes.engine import nesting
from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.engine.leases import Lease
from latticework.runtimes.engine.queueing import await_turn
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import (
    Conflict,
    Finished,
    Locked,
    OutcomeUnknown,
    StoreError,
    Unrepeatable,
    note,
)
from latticework.runtimes.waiting import owners
from latticework.runtimes.waiting.modes import Awaiting, Blocking, Mode, complete

Begin = Callable[[str, Lease | None], Transaction]


class Scope:
    """With a `lease`, it first waits its turn for the cells in `queue`."""

    def __init__(
        self, engine: Engine, begin: Begin, agent: str, queue: Collection[str], lease: Lease | None
    ) -> None:
        self._engine, self._begin, self._agent, self._queue, self._lease = engine, begin, agent, queue, lease
        self._token = ""
        self.tx: Transaction | None = None

    def __enter__(self) -> Transaction:
        # A plain `with` may be in a task too, and then other tasks can wait for it.
        return complete(self.open(Blocking(self._engine), owners.here()))

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        complete(self.close(Blocking(self._engine), error))

    async def __aenter__(self) -> Transaction:
        mode = Awaiting(self._engine)
        return await self.open(mode, mode.waiter)

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        mode = Awaiting(self._engine)
        await self.close(mode, error)
        if error is None:
            await mode.checkpoint()

    async def open(self, mode: Mode, owner: owners.Owner, nest: nesting.Nest | None = None) -> Transaction:
        if self._token:
            raise Finished("a `transaction()` is entered once; call it again for a new one")
        lease = self._lease
        try:
            if lease:
                self._own(lease.token, owner)
                await await_turn(self._engine, mode, lease, self._queue)
            tx = self.tx = await mode.step(partial(self._begin, self._agent, lease))
        except BaseException as error:
            if isinstance(error, Locked):  # no retry would end the wait either
                error.attempts = 1
            if lease:
                owners.leave(lease.token, owner)
                await self._let_go(error, mode.step(lease.release))
            raise
        if not lease:
            self._own(tx.token, owner)
        tx.by_hand, tx.nest = False, nest
        nesting.enter(tx)
        return tx

    async def close(self, mode: Mode, error: BaseException | None) -> None:
        """Commits, unless there is an error. It raises only what is to take that error's place."""
        tx = self.tx
        assert tx is not None
        try:
            if error is not None:
                await self._fail(mode, tx, error)
            elif tx.status == "open":
                try:
                    await tx.finish(mode)
                except BaseException as refusal:
                    await self._fail(mode, tx, refusal)
                    raise
        finally:
            owners.leave(self._token, self._owner)

    def _own(self, token: str, owner: owners.Owner) -> None:
        self._token, self._owner = token, owner
        owners.enter(token, owner)

    async def _fail(self, mode: Mode, tx: Transaction, error: BaseException) -> None:
        try:
            if tx.status == "open":
                await self._let_go(error, tx.abort(mode))
        except StoreError as failure:
            _tell_what_stands(tx, failure)
            raise
        _tell_what_stands(tx, error)

    async def _let_go(self, error: BaseException, ending: Awaitable[object]) -> None:
        """The first error is the one to report, unless it would only cause a retry that hid this one."""
        try:
            await ending
        except StoreError as failure:
            if isinstance(error, Conflict):
                raise
            note(error, f"The store could not be told that the attempt was abandoned: {failure}")


def conflict_in(error: BaseException) -> Conflict | None:
    """The conflict, also where a task group has wrapped it, unless something else went wrong too."""
    if isinstance(error, ExceptionGroup):
        found = [conflict_in(inner) for inner in error.exceptions]
        return found[0] if all(found) else None
    return error if isinstance(error, Conflict) else None


def _tell_what_stands(tx: Transaction, error: BaseException) -> None:
    """A conflict and a failure of the store both say that nothing has changed, which invites a retry."""
    effects, operation = tx.went_out(), tx.id if tx.status == "committed" else None
    if operation and isinstance(error, Unrepeatable) and error.operation == operation:
        return
    failed = isinstance(error, StoreError) and not isinstance(error, OutcomeUnknown)
    if effects and (failed or conflict_in(error)):
        raise Unrepeatable(operation, effects) from error
    if operation:
        note(error, f"Operation {operation} had committed before this, and stands.")
    if effects:
        called = f"The attempt had already called {', '.join(effects)}."
        note(error, f"{called} A new run would repeat that, unless the tool has a `key`.")
