"""The one class behind which every runtime stands."""

import os
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Self, TypeVar, overload

from latticework.runtimes.core.protocols import keeps_the_promise, mechanisms_of
from latticework.runtimes.engine import log, nesting, promise
from latticework.runtimes.engine.draft import require_prefix
from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.engine.flags import Flag
from latticework.runtimes.engine.keys import Keys
from latticework.runtimes.engine.leases import Lease
from latticework.runtimes.engine.listeners import require_heard
from latticework.runtimes.engine.retrying import retry
from latticework.runtimes.engine.scope import Scope
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Conflict, Locked, OutcomeUnknown, StoreError
from latticework.runtimes.export import write_trace
from latticework.runtimes.records import EPOCHS, Entry
from latticework.runtimes.sandbox import Sandbox
from latticework.runtimes.tokens import new_token
from latticework.runtimes.unfinished import Finding, Unfinished
from latticework.runtimes.values import decode, distinct_names, require_name
from latticework.runtimes.waiting.modes import Awaiting, Blocking, Mode, complete
from latticework.spec.errors import UsageError
from latticework.spec.immutable import replace
from latticework.spec.operation import Operation

T = TypeVar("T")
Listener = Callable[[Operation], object]

COMPACTION_STEP = 10_000  # entries dropped in one atomic section, so that commits get in between
RETRACTION_ATTEMPTS = 1000  # each further one holds one more of the cells that it needs

_ASYNC_WORK = "`run` was given an async function; use `await runtime.arun(...)`"


class Runtime(Engine):
    """A shared memory for agents, at a level (`L0` to `L5`) or by a runtime's name.

    `lease` is how many seconds an operation may hold cells, and `backoff` the longest first pause before a
    retry that does not queue. `clock`, `sleep` and `asleep` stand in for real time, in tests and simulations.
    """

    def __new__(cls, level: str = "L4", *args: Any, **kwargs: Any) -> Self:
        if cls is Runtime and level == "gated":
            return object.__new__(import_module("latticework.runtimes.gated").GatedRuntime)  # type: ignore[no-any-return]
        return object.__new__(cls)

    def run(
        self, agent: str, work: Callable[[Transaction], T], *, attempts: int = 5, queue: Iterable[str] = ()
    ) -> T:
        """Runs `work` as one operation, again after each conflict, and returns its result once committed.

        With `queue`, it first waits its turn for those cells, and nobody else writes them until it ends.
        """
        return complete(self._run(Blocking(self), agent, work, attempts, queue))  # type: ignore[no-any-return]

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
        """Once the commit is written it returns, and a cancellation reaches the caller's next `await`."""
        return await self._run(Awaiting(self), agent, work, attempts, queue)

    def transaction(self, agent: str, *, queue: Iterable[str] = ()) -> Scope:
        """One attempt, for `with` or `async with`. It commits at the end, and an exception abandons it."""
        require_name(agent, "an agent")
        cells = distinct_names(queue) if queue else ()
        return Scope(self, self._begin, agent, cells, self.new_lease(new_token(), agent) if cells else None)

    def begin(self, agent: str, *, place: Lease | None = None) -> Transaction:
        """One attempt, to be stepped by hand and ended by its `commit` or `abandon`."""
        require_name(agent, "an agent")
        if place and not place.ready():
            with self.store.snapshot():
                for cell, token in self.claims.ahead_of(place.token).items():
                    raise Locked(cell, self.claims.in_line(token).agent)
            raise Conflict("The queue has just moved. Try again.")
        return self._begin(agent, place)

    def enqueue(self, agent: str, cells: Iterable[str]) -> Lease:
        """A place in the queue, at once. Give it to `begin` when it is `ready()`, or `release()` it."""
        require_name(agent, "an agent")
        place = self.new_lease(new_token(), agent)
        place.join(distinct_names(cells))
        return place

    def fork(self, agent: str) -> Sandbox:
        require_name(agent, "an agent")
        return Sandbox(self.store, self.run, agent)

    def declare(self, name: str, *args: Any, **kwargs: Any) -> str:
        raise UsageError(
            f'`declare` needs Runtime("gated"), and this runtime is "{self.mechanisms.title}". Here, '
            f"`runtime.tools.offer({name!r}, ...)` makes a tool that runs at once and is never repeated."
        )

    def get(self, cell: str) -> Any:
        """The cell's committed value. This is no operation: it is neither guarded nor recorded."""
        require_name(cell, "a cell")
        self._require_outside(f"runtime.get({cell!r})", f"tx.read({cell!r})")
        return decode(self.store.look([cell])[1][cell].value)

    def state(self, prefix: str = "") -> dict[str, Any]:
        """Like `get`, for every written cell with this prefix, as of one moment."""
        require_prefix(prefix)
        self._require_outside(f"runtime.state({prefix!r})", f"tx.scan({prefix!r})")
        return {cell: decode(each.value) for cell, each in self.store.under(prefix)[1].items() if each.writer}

    def flagged(self) -> list[Flag]:
        """The operations whose effects rest on a cell that has changed since: a flag for each such cell."""
        self._require_flags("flagged")
        return self.flags.all()

    def on_flag(self, listener: Callable[[Flag], object]) -> Callable[[Flag], object]:
        """Calls the listener with each flag that a step of this object raises, once that is durable."""
        self._require_flags("on_flag")
        return self.flags.listeners.add(listener)

    def clear_flag(self, flag: Flag, *, for_good: bool = False) -> bool:
        """Says that the effects are right for `flag.current`. They then rest on that, unless `for_good`.

        If the cell has changed again, nobody has looked at that. Then the flag stays, and this returns False.
        """
        self._require_flags("clear_flag")
        with self.store.atomic():
            promise.write_with(self.store, self.store.head(), self.mechanisms)
            return self.flags.clear(flag, for_good)

    def retract(self, id: int) -> list[Operation]:
        """Aborts a committed operation, from L2 up with its dependents, and puts their cells back.

        Returns all that was retracted, in commit order, so the operation named comes first.
        """
        return complete(self._retract(Blocking(self), id))

    async def aretract(self, id: int) -> list[Operation]:
        return await self._retract(Awaiting(self), id)

    def on_retract(self, listener: Listener) -> Listener:
        """Calls the listener with each operation that this object retracts, once that is durable."""
        return self.retraction_listeners.add(listener)

    def history(self) -> list[Operation]:
        with self.store.snapshot():
            return list(self._operations())

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes the history as a trace file. If that fails, an earlier file is left as it was."""
        with self.store.snapshot():
            write_trace(self._operations(), Path(path))

    def compact(self, keep: int = 0) -> int:
        """Drops all but the last `keep` operations, and returns how many. They can never be retracted."""
        if type(keep) is not int or keep < 0:
            raise UsageError(f"`keep` is a number of operations, not {keep!r}")
        with self.store.snapshot():  # the long read, which other processes need not wait for
            head = self.store.head()
            goal, seen, dropped = head.clock - keep, head.clock, 0
            if goal <= head.horizon:
                return 0
            needs = log.needs_after(self.store, head.horizon, goal)
        while True:
            with self.store.atomic():
                head = self.store.head()
                promise.write_with(self.store, head, self.mechanisms)
                old = head.horizon
                new = self._compactable(min(goal, old + COMPACTION_STEP))
                if new <= old:
                    return dropped
                needs |= log.needs_after(self.store, seen, goal)
                seen = self.store.head().clock
                log.compact(self.store, new, needs)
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
            self.claims.evict(error.token)
        return None

    def unfinished_effects(self) -> list[Unfinished]:
        """The keyed calls that are under way or in doubt."""
        return Keys(self.store, self.clock).unfinished()

    def resolve_effect(self, key: str, finding: Finding, *, result: Any = None) -> None:
        """Records what a person has found out or done. `result` is what later callers are given."""
        Keys(self.store, self.clock).resolve(key, finding, result)

    def lower_to(self, level: str) -> None:
        """Lets a weaker runtime open the store. A stronger one that writes again raises it again."""
        lower = mechanisms_of(level)
        # Of L5 and `gated` neither is above the other, so each is lowered to the other.
        if keeps_the_promise(lower, self.mechanisms) and not keeps_the_promise(self.mechanisms, lower):
            raise UsageError(f'"{level}" is above this runtime. To raise a store, just open it as "{level}".')
        with self.store.atomic():
            promise.write_with(self.store, self.store.head(), self.mechanisms)
            promise.remember(self.store, lower)

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _begin(self, agent: str, lease: Lease | None) -> Transaction:
        return Transaction(self, agent, lease)

    def _run(
        self, mode: Mode, agent: str, work: Callable[[Transaction], Any], attempts: int, queue: Iterable[str]
    ) -> Coroutine[Any, Any, Any]:
        require_name(agent, "an agent")
        cells = distinct_names(queue) if queue else ()
        return retry(
            self, mode, self._begin, agent, lambda _, tx: mode.awaited(work(tx), _ASYNC_WORK), attempts, cells
        )

    def _operations(self) -> Iterator[Operation]:
        return log.operations(self.store, self.tools, self._unlogged())

    def _unlogged(self) -> Iterable[Entry]:
        return self.claims.lapsed()

    async def _retract(self, mode: Mode, id: int) -> list[Operation]:
        retracted, raised = await self._unopposed(mode, partial(self._retract_now, id))
        failures = self.retraction_listeners.tell(retracted) + self.flags.listeners.tell(raised)
        require_heard("retraction", failures)
        return retracted

    async def _unopposed(self, mode: Mode, step: Callable[[], T]) -> T:
        """A step of a retraction. It queues behind an irrevocable operation, which it would make stale."""

        async def do(scope: Scope, tx: Transaction) -> T:
            result = await mode.last_step(step, tuple)
            await mode.last_step(tx.abandon, tuple)
            return result

        return await retry(self, mode, self._begin, "a retraction", do, RETRACTION_ATTEMPTS)

    def _retract_now(self, id: int) -> tuple[list[Operation], list[Flag]]:
        with self.store.atomic():
            taken = self.retractable(id)
            log.retract(self.store, taken)
            raised = self.flags.on_retract(taken) if self.mechanisms.flags else []
            self._on_retract(taken)
            return list(
                log.told(self.store, self.tools, (replace(each, aborted=True) for each in taken))
            ), raised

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

    def _require_outside(self, unguarded: str, guarded: str) -> None:
        if any(tx.guards(self) for tx in nesting.around()):
            raise UsageError(
                f"`{unguarded}` is neither guarded nor recorded, so work that relied on it could commit on "
                f"a stale value unnoticed. Inside an operation, use `{guarded}`."
            )

    def _require_flags(self, method: str) -> None:
        if not self.mechanisms.flags:
            raise UsageError(f'`{method}` needs Runtime("L5"); "{self.mechanisms.title}" keeps no flags')
