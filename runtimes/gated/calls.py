"""What a call does under `gated`: it is held, made at once, or answered by its key."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from latticework.runtimes.engine.effects import Effect, Procedure
from latticework.runtimes.engine.keys import result_of
from latticework.runtimes.errors import KeyTaken
from latticework.runtimes.gated import core, keys, recovery
from latticework.runtimes.gated.held import Held
from latticework.runtimes.gated.ledger import Item
from latticework.runtimes.gated.ledgered import Ledgered, require_sure
from latticework.runtimes.gated.worker import Worker
from latticework.runtimes.values import encode, require_name
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.errors import UsageError
from latticework.spec.immutable import EMPTY


class Calling(Ledgered):
    _pivots: tuple[str, ...] = ()  # those that it has called
    _given: Mapping[str, int] = EMPTY  # by effect key, the operations that could undo what it was told

    def issue(self, name: str, action: Callable[[], Any]) -> Effect:
        """An irreversible effect: performing it holds it for the commit. It does not survive a crash."""
        require_name(name, "an effect")

        async def hold(mode: Mode, position: int) -> Held:
            held: Held = await self._add(mode, Item(position, name), [])
            self._engine.outbox.callables[held.key] = action
            return held

        return self._issue(name, hold)

    def went_out(self) -> tuple[str, ...]:
        stands = self._effects and self.status in ("committed", "in doubt")
        return self._own_effects().issued() if stands else self._pivots

    def _calling(self, tool: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Procedure:
        """A reversible tool gives its result if nothing is held yet, a pivot always, and others a `Held`."""
        declared = self._engine.tool(tool)
        name, named, keying = declared.name, declared.named(args, kwargs), self._engine.tools.keying(tool)
        resources, key = declared.touched(named), keying.of(named) if keying else ""
        try:
            arguments = encode([list(args), kwargs])
        except UsageError as error:
            raise UsageError(f"the arguments of `{name}` go in the outbox, and {error}") from None

        async def call(mode: Mode, position: int) -> Any:
            undoable = declared.undo is not None
            item = Item(
                position, name, tool, arguments, declared.kind, undoable, declared.deduplicates, key=key
            )
            return await (self._call_once if key else self._make)(mode, item, resources)

        return call

    async def _make(self, mode: Mode, item: Item, resources: list[str]) -> Any:
        if item.kind == "pivot":
            await self._prepare_pivot(mode, item, resources)
        return await self._add(mode, item, resources)

    async def _prepare_pivot(self, mode: Mode, item: Item, resources: list[str]) -> None:
        """Whatever could still refuse the commit comes first: earlier epochs, and then the cells."""
        if self._race and len(self._race.branches) > 1:
            raise UsageError(f"pivot `{item.name}` cannot be called in a branch, as only one branch commits")
        if resources or self._worker:
            await self._add(mode, None, resources)
            assert self._worker is not None
            if held := core.in_turn(await mode.step(self._worker.require)):
                raise UsageError(
                    f"pivot `{item.name}` would overtake `{held.name}`, which is held until the commit. "
                    "Call the pivot first."
                )
            await recovery.wait_in_line(self._engine, self._worker, mode, self.renew)
        await self._become_irrevocable(mode, may_queue=self._holds_nothing_else())
        self._pivots += (item.label,)

    # Keys

    async def _call_once(self, mode: Mode, item: Item, resources: list[str]) -> Any:
        """A call whose key has happened is no effect. It answers in the form that the first call did."""
        while (earlier := await self._earlier(mode, item)) is None:
            try:
                return await self._make(mode, item, resources)
            except KeyTaken:  # another was quicker
                self._pivots = tuple(label for label in self._pivots if label != item.label)
                if self.by_hand or await mode.step(partial(self._is_with_a_branch, item.key)):
                    self._own_effects().void(item.position)
                    raise
        self._own_effects().void(item.position)
        if item.kind == "pivot" or (item.kind == "reversible" and not self._holds_back):
            return earlier.result
        self._holds_back = True
        return earlier

    async def _earlier(self, mode: Mode, item: Item) -> Held | None:
        """The call that has the item's key: one of its own, or one that has happened."""
        outbox, worker = self._engine.outbox, self._worker
        try:
            if worker and (own := core.with_key(ledger := await mode.step(worker.require), item.key)):
                require_sure(ledger)
                return self._held_as(ledger, own, worker)
            record = await self._waiter().answer(mode, item.key)
        except Exception:
            self._own_effects().void(item.position)
            raise
        if record is None:
            return None
        lost = await mode.step(partial(keys.stranded, outbox, record)) if item.kind == "pivot" else None
        if lost:
            return None
        if record.operation:
            self._given = {**self._given, item.key: record.operation}
        return Held(record.caller, item.position, {}, partial(result_of, item.key, record.result))

    def _waiter(self) -> keys.Waiter:
        def worker() -> Worker | None:
            return self._worker or (self._enter(None, [])[0] if self._lease else None)

        block, must_not_lose = not self.by_hand, bool(self._pivots)
        return keys.Waiter(
            self._engine, self.token, self.renew, worker, self._branches(), block, must_not_lose
        )

    def _is_with_a_branch(self, key: str) -> bool:
        record = self._engine.outbox.keys.get(key)
        return record is not None and record.ledger in self._branches()
