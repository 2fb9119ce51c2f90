"""The one class behind which every runtime stands."""

import asyncio
import inspect
import os
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from importlib import import_module
from pathlib import Path
from types import CoroutineType
from typing import Any, Self, TypeVar, overload

from latticework.runtimes import log
from latticework.runtimes.core.protocols import mechanisms_of
from latticework.runtimes.errors import Conflict, Locked, OutcomeUnknown, StoreError
from latticework.runtimes.export import write_trace
from latticework.runtimes.leases import Lease
from latticework.runtimes.records import EPOCHS, Entry
from latticework.runtimes.registry import Registry
from latticework.runtimes.sandbox import Sandbox
from latticework.runtimes.scope import Scope
from latticework.runtimes.stores import open_store
from latticework.runtimes.tokens import new_token
from latticework.runtimes.transaction import Transaction, cell_names
from latticework.runtimes.values import decode, require_name
from latticework.runtimes.waiting import backoff_pause
from latticework.spec.errors import UsageError
from latticework.spec.immutable import Record, replace
from latticework.spec.operation import Operation

T = TypeVar("T")
Listener = Callable[[Operation], object]

COMPACTION_STEP = 10_000  # entries dropped in one atomic section, so that commits get in between


class Stats(Record, frozen=True):
    """What `run` and `arun` have done through one `Runtime` object."""

    retries: int = 0
    gave_up: int = 0


class Runtime:
    """A shared memory for agents, at a level (`L0` to `L4`) or by a runtime's name.

    `lease` is how many seconds an operation may hold cells, and `backoff` the longest first pause before a
    retry. `clock`, `sleep` and `asleep` stand in for real time, in tests and simulations.
    """

    transaction_class = Transaction

    def __new__(cls, level: str = "L4", *args: Any, **kwargs: Any) -> Self:
        if cls is Runtime and level == "gated":
            return object.__new__(import_module("latticework.runtimes.gated").GatedRuntime)  # type: ignore[no-any-return]
        return object.__new__(cls)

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
        self.tools = Registry(self.store)
        self.stats = Stats()
        self._counting = threading.Lock()
        self._listeners: list[Listener] = []

    def run(
        self, agent: str, work: Callable[[Transaction], T], *, attempts: int = 5, queue: Iterable[str] = ()
    ) -> T:
        """Runs `work` as one operation, again after each conflict, and returns its result once committed.

        With `queue`, it first waits its turn for those cells, and nobody else writes them until it ends.
        """
        _require_attempts(attempts)
        require_name(agent, "an agent")
        attempt, conflict = 1, None
        scope = self.transaction(agent, queue=queue) if queue or self.mechanisms.holds else None
        while True:
            try:
                if scope:
                    with scope as tx:
                        tx.attempt, tx.conflict = attempt, conflict
                        return _not_async(work(tx))
                # Most first attempts wait for nothing and end well. A scope would add a tenth to their cost.
                tx = self.transaction_class(self, agent)
                try:
                    result = _not_async(work(tx))
                    if tx.status == "open":
                        tx.commit()
                    return result
                except BaseException as error:
                    scope = Scope(self, agent, (), tx)
                    scope.abandon(error)
                    raise
            except (Conflict, ExceptionGroup) as error:
                assert scope is not None
                conflict, scope, pause = self._retry(error, scope, attempt, attempts)
            self.sleep(pause)
            attempt += 1

    @overload
    async def arun(
        self,
        agent: str,
        work: Callable[[Transaction], Awaitable[T]],
        *,
        attempts: int = 5,
        queue: Iterable[str] = (),
    ) -> T: ...

    @overload
    async def arun(
        self, agent: str, work: Callable[[Transaction], T], *, attempts: int = 5, queue: Iterable[str] = ()
    ) -> T: ...

    async def arun(
        self, agent: str, work: Callable[[Transaction], Any], *, attempts: int = 5, queue: Iterable[str] = ()
    ) -> Any:
        _require_attempts(attempts)
        attempt, conflict = 1, None
        scope = self.transaction(agent, queue=queue)
        while True:
            try:
                async with scope as tx:
                    tx.attempt, tx.conflict = attempt, conflict
                    result = work(tx)
                    if inspect.isawaitable(result):
                        result = await result
                return result
            except (Conflict, ExceptionGroup) as error:
                conflict, scope, pause = self._retry(error, scope, attempt, attempts)
            await self.asleep(pause)
            attempt += 1

    def transaction(self, agent: str, *, queue: Iterable[str] = ()) -> Scope:
        """One attempt, for `with` or `async with`. It commits at the end, and an exception abandons it."""
        require_name(agent, "an agent")
        return Scope(self, agent, cell_names(queue) if queue else ())

    def begin(self, agent: str, *, place: Lease | None = None) -> Transaction:
        """One attempt, to be stepped by hand and ended by its `commit` or `abandon`."""
        require_name(agent, "an agent")
        if place and not place.ready():
            raise next(iter(place.ahead().values()), Conflict("The queue has just moved. Try again."))
        return self.transaction_class(self, agent, place)

    def enqueue(self, agent: str, cells: Iterable[str]) -> Lease:
        """A place in the queue, at once. Give it to `begin` when it is `ready()`, or `release()` it."""
        require_name(agent, "an agent")
        place = self.new_lease(new_token(), agent)
        place.join(cell_names(cells))
        return place

    def fork(self, agent: str) -> Sandbox:
        require_name(agent, "an agent")
        return Sandbox(self, agent)

    def get(self, cell: str) -> Any:
        """The cell's committed value. This is no operation: it is neither guarded nor recorded."""
        require_name(cell, "a cell")
        return decode(self.store.look([cell])[1][cell].value)

    def state(self, prefix: str = "") -> dict[str, Any]:
        """Like `get`, for every written cell with this prefix, as of one moment."""
        if prefix != "":
            require_name(prefix, "a cell")
        with self.store.snapshot():
            current = self.store.look(self.store.names(prefix))[1]
        return {cell: decode(current[cell].value) for cell in sorted(current) if current[cell].writer}

    def retract(self, id: int) -> list[Operation]:
        """Aborts a committed operation, from L2 up with its dependents, and puts their cells back.

        Returns all that was retracted, in commit order, so the operation named comes first.
        """
        with self.store.atomic():
            taken = log.retraction(self.store, id, self.mechanisms.tracks_preds)
            log.retract(self.store, taken)
            self._on_retract(taken)
            retracted = [log.operation(replace(entry, aborted=True), self.tools) for entry in taken]
        self._notify(retracted)
        return retracted

    def on_retract(self, listener: Listener) -> Listener:
        """Calls the listener with each operation that this object retracts, once that is durable."""
        if inspect.iscoroutinefunction(listener):
            raise UsageError("a listener is not awaited; use a plain function that starts a task")
        self._listeners.append(listener)
        return listener

    def history(self) -> list[Operation]:
        with self.store.snapshot():
            return list(log.operations(self.store, self.tools))

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes the history as a trace file. If that fails, an earlier file is left as it was."""
        with self.store.snapshot():
            write_trace(log.operations(self.store, self.tools), Path(path))

    def compact(self, keep: int = 0) -> int:
        """Drops all but the last `keep` operations, and returns how many. They can never be retracted."""
        if type(keep) is not int or keep < 0:
            raise UsageError(f"`keep` is a number of operations, not {keep!r}")
        with self.store.snapshot():  # the long read, which other processes need not wait for
            head = self.store.head()
            goal, seen, dropped = head.clock - keep, head.clock, 0
            if goal <= head.horizon:
                return 0
            preds = log.preds_after(self.store, goal)
        while True:
            with self.store.atomic():
                old = self.store.head().horizon
                new = self._compactable(min(goal, old + COMPACTION_STEP))
                if new <= old:
                    return dropped
                preds |= log.preds_after(self.store, seen)
                seen = self.store.head().clock
                log.compact(self.store, new, preds)
            dropped += new - old

    def resolve(self, error: OutcomeUnknown) -> int | None:
        """The id of the operation whose commit was in doubt, or None if it did not commit and never will."""
        if error.token is None:
            raise UsageError(
                "this error is not from an operation's commit; look at the store's state instead"
            )
        with self.store.atomic():  # waits for the commit, should it still be on its way
            for entry in self.store.entries(error.read_time):
                if entry.token == error.token:
                    return entry.id
            if self.store.head().horizon > error.read_time:
                raise StoreError("the outcome cannot be told: that part of the history has been compacted")
            self.new_lease(error.token, "").release()
        return None

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def new_lease(self, token: str, agent: str) -> Lease:
        return Lease(self.store, token, agent, self.lease, self.clock)

    def _on_retract(self, taken: Sequence[Entry]) -> None:
        """For subclasses: runs last in the retraction's atomic section. Raising undoes the retraction."""
        self._require_no_outbox("retract")

    def _compactable(self, horizon: int) -> int:
        """For subclasses: the horizon, lowered to keep any entry that is still needed."""
        self._require_no_outbox("compact")
        return horizon

    def _require_no_outbox(self, verb: str) -> None:
        if self.store.scan(EPOCHS, limit=1):
            raise UsageError(
                f"this store has effects of `gated`, which `{self.name}` would lose track of. "
                f'To {verb}, open it as Runtime("gated", url).'
            )

    def _retry(
        self, error: Exception, scope: Scope, attempt: int, attempts: int
    ) -> tuple[Conflict, Scope, float]:
        """The conflict, the scope of the next attempt and the pause before it; or raises to give up."""
        conflict = _conflict_in(error)
        # A conflict on which an inner `run` gave up is final, and so is any after our own commit.
        if (
            conflict is None
            or conflict.attempts
            or (scope.tx and scope.tx.status in ("committed", "in doubt"))
        ):
            raise error
        last = attempt == attempts
        with self._counting:
            self.stats = Stats(self.stats.retries + (not last), self.stats.gave_up + last)
        if last:
            conflict.attempts = attempts
            conflict.add_note(f"Gave up after {attempts} attempt(s). Allow more `attempts`, or use `queue`.")
            raise conflict
        if isinstance(conflict, Locked):
            return conflict, scope.again(queued_for=conflict.cell), 0.0
        return conflict, scope.again(), backoff_pause(self.backoff, attempt)

    def _notify(self, retracted: Iterable[Operation]) -> None:
        failures = []
        for operation in retracted:
            for listener in self._listeners:
                try:
                    listener(operation)
                except Exception as failure:
                    failures.append(failure)
        if failures:
            raise ExceptionGroup("the retraction is done, but listeners failed", failures)


def _require_attempts(attempts: int) -> None:
    if type(attempts) is not int or attempts < 1:
        raise UsageError(f"`attempts` is a whole number from 1 up, not {attempts!r}")


def _not_async(result: T) -> T:
    if isinstance(result, CoroutineType):
        result.close()
        raise UsageError("`run` was given an async function; use `await runtime.arun(...)`")
    return result


def _conflict_in(error: BaseException) -> Conflict | None:
    """The conflict, also where a task group has wrapped it, unless something else went wrong too."""
    if isinstance(error, ExceptionGroup):
        found = [_conflict_in(inner) for inner in error.exceptions]
        return found[0] if all(found) else None
    return error if isinstance(error, Conflict) else None
