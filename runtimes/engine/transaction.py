"""An attempt as its agent sees it: with effects, and with the waits between its steps."""

from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable
from functools import partial
from typing import Any, TypeVar

from latticework.runtimes.core import overlaps, pins
from latticework.runtimes.core.keys import Origin
from latticework.runtimes.engine import nesting
from latticework.runtimes.engine.attempt import Attempt
from latticework.runtimes.engine.draft import require_prefix
from latticework.runtimes.engine.effects import ASYNC_EFFECT, Effect, Effects, Procedure
from latticework.runtimes.engine.keying import KeyedCall
from latticework.runtimes.engine.keys import once
from latticework.runtimes.engine.listeners import require_heard
from latticework.runtimes.engine.queueing import await_turn
from latticework.runtimes.errors import Conflict, Locked
from latticework.runtimes.values import distinct_names, require_name
from latticework.runtimes.waiting import owners
from latticework.runtimes.waiting.modes import Awaiting, Blocking, Mode, complete

T = TypeVar("T")


class Transaction(Attempt):
    attempt = 1  # which of `run`'s attempts this is
    conflict: Conflict | None = None  # what ended the attempt before
    by_hand = True  # no scope attends to it, so none of its steps waits for a cell
    nest: nesting.Nest | None = None  # of its `run`
    _queued_for: Collection[str] = ()  # while it waits and holds nothing

    def read(self, cell: str) -> Any:
        """The cell's value, with this operation's own writes; None if it is unwritten."""
        if self._effects is None:
            return Attempt.read(self, cell)
        return self._waiting_to_read([cell], partial(super().read, cell))

    def read_many(self, cells: Iterable[str]) -> dict[str, Any]:
        """Several cells in one step."""
        names = distinct_names(cells)
        return self._waiting_to_read(names, partial(super().read_many, names))

    async def aread(self, cell: str) -> Any:
        mode = Awaiting(self._engine)
        return await self._patiently(mode, [cell], mode.step, partial(super().read, cell))

    def scan(self, prefix: str) -> dict[str, Any]:
        """Every cell under the prefix that holds a value. It is guarded against new cells too."""
        require_prefix(prefix)
        return self._waiting_to_read([overlaps.line_of(prefix)], partial(super().scan, prefix))

    async def ascan(self, prefix: str) -> dict[str, Any]:
        require_prefix(prefix)
        mode, scan = Awaiting(self._engine), partial(super().scan, prefix)
        return await self._patiently(mode, [overlaps.line_of(prefix)], mode.step, scan)

    def issue(self, name: str, action: Callable[[], Any]) -> Effect:
        """Gives an effect the next place in issue order. Nothing happens until it is performed."""
        require_name(name, "an effect")
        return self._issue(name, partial(self._act, action, False))

    def call(self, tool: str, /, *args: Any, **kwargs: Any) -> Any:
        """Plans the tool and calls it: as an effect, unless it is read-only."""
        return complete(self._call(tool, args, kwargs)(Blocking(self._engine)))

    def acall(self, tool: str, /, *args: Any, **kwargs: Any) -> Coroutine[Any, Any, Any]:
        """Like `call`. The effect is issued now, not when it is awaited, so `gather` keeps the order."""
        call = self._call(tool, args, kwargs)

        async def in_its_task() -> Any:
            return await call(Awaiting(self._engine))

        return in_its_task()

    def commit(self) -> int:
        """Makes the writes visible, all at once, and returns the operation's id."""
        return complete(self.finish(Blocking(self._engine)))

    async def acommit(self) -> int:
        mode = Awaiting(self._engine)
        id = await self.finish(mode)
        await mode.checkpoint()
        return id

    def abandon(self) -> None:
        """Ends the attempt without its writes."""
        complete(self.abort(Blocking(self._engine)))

    async def aabandon(self) -> None:
        await self.abort(Awaiting(self._engine))

    # For scopes

    async def follow(self, mode: Mode, lost: "Transaction") -> None:
        """For subclasses: runs first in the attempt that follows a lost one."""

    async def finish(self, mode: Mode) -> int:
        """Commits. A cancellation stops a commit that is not yet written, and is put off by one that is."""
        id = await self._commit_in_turn(mode)
        if self._raised:
            require_heard("commit", self._engine.flags.listeners.tell(self._raised))
        return id

    async def _commit_in_turn(self, mode: Mode) -> int:
        commit = partial(self._commit, mode.waiter)
        try:
            try:
                return await mode.last_step(commit, self._cancel)
            except Locked as locked:
                # One that has not read the cell would gain nothing by running again.
                is_blind = locked.automatic and self._unseen([locked.cell]) and self._holds_nothing_else()
                if not (self._irrevocable or is_blind):
                    raise
            await mode.checkpoint()
            step = partial(mode.last_step, on_cancel=self._cancel)
            return await self._patiently(mode, self._to_write(), step, commit, True)
        except Exception:
            if self.status == "open":
                await mode.checkpoint()
            raise

    async def abort(self, mode: Mode) -> None:
        await mode.step(self._abandon)

    def guards(self, engine: object) -> bool:
        """Whether it is work of that runtime, still under way."""
        is_at_work = self.status == "open" and not self.by_hand
        return self._engine is engine and is_at_work and not nesting.is_apart_from(self)

    def effect_once(self, call: KeyedCall, action: Callable[[], Any]) -> Effect:
        """For adapters: issues an effect that has a key."""
        return self._issue(call.name, partial(self._act_once, call, action), is_keyed=True)

    def went_out(self) -> tuple[str, ...]:
        """The effects that running the work again would repeat. One that raised may have happened too."""
        return tuple(dict.fromkeys(self._effects.called)) if self._effects else ()

    # Effects

    def _call(
        self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Callable[[Mode], Coroutine[Any, Any, Any]]:
        tool, registry = self.plan(name), self._engine.tools
        if self._mechanisms.pins_tools and (conflict := pins.refuse([tool], registry.offered())):
            raise conflict
        if registry.is_read_only(tool):
            return partial(self._look_up, partial(registry.function(tool), *args, **kwargs))
        is_keyed = registry.keying(tool) is not None
        return self._issue(pins.name_of(tool), self._calling(tool, args, kwargs), is_keyed).perform_in

    def _calling(self, tool: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Procedure:
        action = partial(self._engine.tools.function(tool), *args, **kwargs)
        if keying := self._engine.tools.keying(tool):
            return partial(self._act_once, keying.call(args, kwargs), action)
        return partial(self._act, action, True)

    async def _look_up(self, function: Callable[[], Any], mode: Mode) -> Any:
        await mode.checkpoint()
        return await mode.awaited(await mode.call_tool(function, self.token), ASYNC_EFFECT)

    def _issue(self, name: str, procedure: Procedure, is_keyed: bool = False) -> Effect:
        if not is_keyed:
            nesting.admit(self, name)
        with self._lock:
            self._require_open()
            return self._own_effects().issue(name, procedure)

    def _own_effects(self) -> Effects:
        self._effects = self._effects or Effects(self._engine)
        return self._effects

    async def _act(self, action: Callable[[], Any], is_tool: bool, mode: Mode, position: int) -> Any:
        if is_tool or not self.by_hand:
            await self._become_irrevocable(mode, may_queue=True)
        self._own_effects().go_out(position)
        result = await mode.call_tool(action, self.token) if is_tool else action()
        return await mode.awaited(result, ASYNC_EFFECT)

    async def _act_once(self, call: KeyedCall, action: Callable[[], Any], mode: Mode, position: int) -> Any:
        """A call that is given a recorded result is no effect, and no point of no return."""
        effects, token = self._own_effects(), self.token
        make = partial(effects.call_once, call, action, token, mode, position)
        before = partial(self._become_irrevocable, mode, may_queue=True)
        try:
            outcome = await once(
                self._engine,
                mode,
                call,
                self.agent,
                make,
                before,
                self.renew,
                origin=Origin(token, effects.io[position], self._read_at.clock),
                block=not self.by_hand,
            )
        finally:
            effects.void(position)
        if not outcome.is_new:
            with self._lock:
                self._replayed = {**self._replayed, effects.io[position]: call.key}
        return outcome.result

    async def _become_irrevocable(self, mode: Mode, may_queue: bool) -> None:
        if self.by_hand:
            nesting.enter(self)
        step = self._pass_the_point_of_no_return
        await self._patiently(mode, self._to_take(), mode.step, step, may_queue)

    # Waiting for cells

    def _holds_nothing_else(self) -> bool:
        """For subclasses: nobody can be waiting for it, other than at a cell."""
        return True

    def _keep_alive(self) -> None:
        """For subclasses: runs whenever its lease is renewed in a wait."""

    def _waiting_to_read(self, cells: Collection[str], step: Callable[[], T]) -> T:
        mode = Blocking(self._engine)
        return complete(self._patiently(mode, cells, mode.step, step))

    async def _patiently(
        self,
        mode: Mode,
        cells: Collection[str],
        take: Callable[[Callable[[], T]], Awaitable[T]],
        step: Callable[[], T],
        may_queue: bool = False,
    ) -> T:
        """A step that needs these cells. It waits for them if it is irrevocable, and with `may_queue` also
        if it holds nothing. Any other that waited could deadlock, so it is `Locked`.
        """
        while True:
            try:
                return await take(step)
            except Locked as locked:
                with self._lock:
                    if self.by_hand or self.status != "open":
                        raise
                    if self._irrevocable:
                        cells = {*cells, locked.cell}
                    elif self._queued_for:  # for another of its effects, side by side with this one
                        cells = self._queued_for
                    elif may_queue and not self._lease and not owners.holds_up_any(mode.waiter, self.token):
                        cells = self._queued_for = {*cells, locked.cell}
                    else:
                        raise
                    lease = self._lease = self._lease or self._new_lease()
            try:
                holding = self._keep_alive if self._irrevocable else None
                await await_turn(self._engine, mode, lease, cells, holding)
            except BaseException:
                await mode.step(partial(lease.give_up, cells) if self._irrevocable else lease.release)
                raise
            finally:
                self._queued_for = ()
            if self.status != "open":  # it was abandoned meanwhile, and may have joined the lines after that
                await mode.step(lease.release)
