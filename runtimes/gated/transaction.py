"""A transaction whose effects follow its outcome: execute, seal, wait, and then commit or abort."""

import sys
from collections.abc import Callable, Coroutine, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from latticework.runtimes.core import pins
from latticework.runtimes.effects import Effect
from latticework.runtimes.errors import Finished
from latticework.runtimes.gated import core, recovery, retraction
from latticework.runtimes.gated.errors import Behind, InDoubt, Sealed
from latticework.runtimes.gated.ledger import Item, Ledger
from latticework.runtimes.gated.outbox import with_outcomes
from latticework.runtimes.gated.pace import Awaiting, Blocking, Pace, complete, new_bell
from latticework.runtimes.gated.tools import resource_names
from latticework.runtimes.gated.worker import Worker
from latticework.runtimes.records import Entry
from latticework.runtimes.transaction import Transaction
from latticework.runtimes.values import encode, require_name
from latticework.spec.errors import UsageError
from latticework.spec.immutable import replace

if TYPE_CHECKING:
    from latticework.runtimes.gated.branches import Race
    from latticework.runtimes.gated.runtime import GatedRuntime


@dataclass(frozen=True)
class Held:
    """What a call returns in place of a result, when its effect waits for the commit."""

    key: str
    _position: int = field(repr=False)
    _results: dict[int, Any] = field(repr=False, compare=False)

    @property
    def result(self) -> Any:
        if self._position not in self._results:
            raise UsageError(f"effect {self.key} has not been released; its result comes with the commit")
        return self._results[self._position]


class GatedTransaction(Transaction):
    _runtime: "GatedRuntime"

    epoch: int | None = None  # given at its first effect or reservation
    _worker: Worker | None = None  # from then on
    _race: "Race | None" = None  # if it is a branch
    _sealed = False
    _busy: Future[None] | None = None  # rings when the last reversible call has ended

    def reserve(self, resources: Iterable[str]) -> None:
        """Says that it may touch these, so that later epochs wait for it instead of overtaking it."""
        complete(self._add(Blocking(self._runtime), None, resource_names(resources)))

    def issue(self, name: str, action: Callable[[], Any]) -> Effect:
        """An irreversible effect: performing it holds it for the commit. It does not survive a crash."""
        require_name(name, "an effect")
        return self._issue(Item(0, name), lambda item: self._hold(item, action))

    def call(self, tool: str, /, *args: Any, **kwargs: Any) -> Any:
        """The result of a reversible tool, if nothing is held yet. Otherwise a `Held`."""
        item, resources = self._described(tool, args, kwargs)
        pace = Blocking(self._runtime)
        return self._issue(item, lambda item: complete(self._add(pace, item, resources))).perform()

    def acall(self, tool: str, /, *args: Any, **kwargs: Any) -> Coroutine[Any, Any, Any]:
        item, resources = self._described(tool, args, kwargs)
        return self._issue(item, lambda item: self._add(Awaiting(self._runtime), item, resources)).aperform()

    def renew(self) -> None:
        super().renew()
        if self._worker:
            with self._store.atomic():
                self._worker.save(self._worker.require())

    def seal(self) -> None:
        """Fixes its effects and resources. Of several branches, the first to be sealed wins."""
        with self._lock:
            self._require_open()
            if self._effects and self._effects.running:
                effect = self._effects.io[self._effects.running[0]]
                raise UsageError(f"effect {effect} is still under way; wait for it before committing")
            if self._worker:
                _require_sure(self._worker.require())
            if self._race:
                self._race.win(self)
            self._sealed = True

    def commit(self, *, block: bool = True) -> int:
        """Seals, waits for earlier epochs, commits, and releases. Without `block`, waiting is `Behind`."""
        return complete(self._finish(Blocking(self._runtime), block))

    async def acommit(self) -> int:
        return await self._finish(Awaiting(self._runtime), True)

    def abandon(self) -> None:
        """Drops the effects that are held, and undoes the others, last first."""
        complete(self._abort(Blocking(self._runtime)))

    async def aabandon(self) -> None:
        await self._abort(Awaiting(self._runtime))

    # Execute

    def _described(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Item, list[str]]:
        pinned = self.plan(name)
        if conflict := pins.refuse([pinned], self._runtime.tools.offered()):
            raise conflict
        tool = self._runtime.tool(pinned)
        resources = tool.touched(tool.named(args, kwargs))
        try:
            arguments = encode([list(args), kwargs])
        except UsageError as error:
            raise UsageError(f"the arguments of `{tool.name}` go in the outbox, and {error}") from None
        item = Item(0, tool.name, pinned, arguments, tool.kind, tool.undo is not None, tool.deduplicates)
        return item, resources

    def _issue(self, item: Item, action: Callable[[Item], Any]) -> Effect:
        with self._lock:
            self._require_open()
            effects = self._own_effects()
            return effects.issue(item.name, partial(action, replace(item, position=len(effects.io))))

    def _hold(self, item: Item, action: Callable[[], Any]) -> Held:
        held: Held = complete(self._add(Blocking(self._runtime), item, []))
        self._runtime.outbox.callables[held.key] = action
        return held

    async def _add(self, pace: Pace, item: Item | None, resources: list[str]) -> Any:
        busy = new_bell()
        try:
            worker, ledger = await pace.step(partial(self._enter, item, resources, busy))
            if item is None:
                return None
            if self._busy is not busy:
                return Held(ledger.key(item), item.position, worker.results)
            await worker.work(pace)
        except Sealed:
            await self._undo(pace)
            raise
        except BaseException as error:
            if self._worker and not isinstance(error, Exception):  # the effect may be on record, and unwanted
                await self._worker.let_go(pace)
            raise
        finally:
            busy.set_result(None)
        self._require_open()
        await pace.step(worker.require)
        if item.position not in worker.results:
            assert worker.error is not None
            raise worker.error
        return worker.results[item.position]

    def _enter(
        self, item: Item | None, resources: list[str], busy: Future[None] | None = None
    ) -> tuple[Worker, Ledger]:
        """Puts the effect and the resources on the ledger. `busy` is kept if the effect is to run now."""
        runtime, frontiers = self._runtime, self._runtime.outbox.frontiers
        with self._lock:
            self._require_open()
            self._require_unsealed()
            worker = self._worker or Worker(runtime, self.token)
            with self._store.atomic():
                ledger = (
                    worker.require()
                    if self._worker
                    else Ledger(self.token, self.agent, self._read_at.clock, frontiers.next_epoch(), "", 0)
                )
                _require_sure(ledger)
                ledger = frontiers.join(replace(ledger, read_time=self._read_at.clock), resources)
                if item and not core.item_at(ledger, item.position):
                    ledger = replace(ledger, items=(*ledger.items, item))
                worker.save(ledger)
            self._worker, self.epoch = worker, ledger.epoch
            frontiers.hang_bell(ledger)
            if item and core.next_move(ledger) == ("send", item):
                self._busy = busy
            return worker, ledger

    def _require_unsealed(self) -> None:
        if self._sealed:
            self._turn_back()
            raise Sealed(f"this transaction of {self.agent} was sealed, so adding to it has aborted it")

    # Commit

    async def _finish(self, pace: Pace, block: bool) -> int:
        if self._worker or self._race:
            await pace.step(self.seal)
        if self._race:
            await self._race.abort(pace, but=self)
        try:
            while True:
                try:
                    id = await pace.step(super().commit, self._cancel)
                    break
                except Behind:
                    if not block:
                        raise
                assert self._worker is not None
                await recovery.wait_in_line(self._runtime, self._worker, pace, self.renew)
        except BaseException:
            if self._worker and self.status in ("committed", "in doubt"):
                await self._worker.let_go(pace)
            raise
        if self._worker:
            await self._work_off(self._worker, pace)
        return id

    def _on_commit(self, entry: Entry) -> None:
        outbox, worker = self._runtime.outbox, self._worker
        retraction.require_standing(outbox, entry)
        if worker is None:
            if entry.io:
                self._store.amend(replace(entry, co=()))
            return
        ledger = worker.require()
        if ahead := outbox.frontiers.ahead(ledger):
            raise Behind(
                f"Work that began before yours can still touch {ahead[0]!r}. Try again when it ends."
            )
        outbox.frontiers.advance(ledger)
        worker.save(replace(ledger, phase="committed", id=entry.id))
        self._store.amend(with_outcomes(entry, ledger))

    # Abort

    async def _abort(self, pace: Pace) -> None:
        cause = sys.exception()
        try:
            await pace.step(self._turn_back)
        except BaseException as error:
            if self._worker and not isinstance(error, Finished):
                await self._worker.let_go(pace)
            raise
        # An error of ours in place of a cancellation would be taken for the work's own.
        await self._undo(pace, note_on=None if cause is None or isinstance(cause, Exception) else cause)

    def _turn_back(self) -> None:
        with self._lock:
            super().abandon()
            if self._worker:
                self._worker.turn_back(self._read_at.clock)

    async def _undo(self, pace: Pace, note_on: BaseException | None = None) -> None:
        if self._worker is None:
            return
        if self._busy and not self._busy.done():
            await pace.listen(self._busy, self._runtime.lease)
            if not self._busy.done():  # a new worker, so that the one in the call is fenced off
                adopting = partial(recovery.adopt, self._runtime, self.token, force=True)
                self._worker = await pace.step(adopting) or Worker(self._runtime, self.token)
        if note_on is None:
            await pace.step(self._worker.take_back)
        await self._work_off(self._worker, pace, note_on)

    async def _work_off(self, worker: Worker, pace: Pace, note_on: BaseException | None = None) -> None:
        assert self.epoch is not None
        try:
            await worker.work(pace)
        finally:
            self._runtime.outbox.frontiers.ring(self.epoch)  # also where another process has evicted it
        self.id = self.id or worker.id
        if worker.settled:
            return
        if note_on is None:
            await recovery.outwait(self._runtime, self.token, pace)
        if trouble := await pace.step(worker.trouble):
            if note_on is None:
                raise trouble
            note_on.add_note(str(trouble))

    def _log_abandoned(self) -> None:
        """The outbox logs an abort, once its effects are undone."""


def _require_sure(ledger: Ledger) -> None:
    if item := core.doubtful(ledger):
        raise InDoubt(
            f"Your call of {item.name} may or may not have happened. The attempt is undone; redo it."
        )
