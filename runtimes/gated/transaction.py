"""A transaction whose effects follow its outcome: execute, seal, wait, and then commit or abort."""

import asyncio
import sys
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

from latticework.runtimes.engine import promise
from latticework.runtimes.engine.effects import Effect, Procedure
from latticework.runtimes.engine.keys import result_of
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Finished, KeyTaken, StoreError, note
from latticework.runtimes.gated import core, keys, recovery, retraction
from latticework.runtimes.gated.engine import GatedEngine
from latticework.runtimes.gated.errors import Behind, InDoubt, Overtaken, Sealed, Unsettled
from latticework.runtimes.gated.ledger import Item, Ledger
from latticework.runtimes.gated.outbox import with_outcomes
from latticework.runtimes.gated.race import Race
from latticework.runtimes.gated.worker import Worker
from latticework.runtimes.records import Entry, Head, Versions
from latticework.runtimes.values import distinct_names, encode, require_name
from latticework.runtimes.waiting.modes import Blocking, Mode, complete, new_signal
from latticework.spec.errors import UsageError
from latticework.spec.immutable import EMPTY, replace


@dataclass(frozen=True)
class Held:
    """What a call returns in place of a result, when its effect waits for the commit."""

    key: str
    _position: int = field(repr=False)
    _results: dict[int, Any] = field(repr=False, compare=False)
    _earlier: Callable[[], Any] | None = field(default=None, repr=False, compare=False)  # by its effect key

    @property
    def result(self) -> Any:
        if self._earlier:
            return self._earlier()
        if self._position not in self._results:
            raise UsageError(f"effect {self.key} has not been released; its result comes with the commit")
        return self._results[self._position]

    def __bool__(self) -> NoReturn:
        raise UsageError(
            f"effect {self.key} is held until the commit, so this is not its answer. To act on the answer, "
            'declare the tool as "pivot", or offer it with `read_only=True` if it changes nothing. '
            "After the commit, the answer is in `.result`."
        )


class GatedTransaction(Transaction):
    _engine: GatedEngine

    epoch: int | None = None  # given at its first effect or reservation
    _worker: Worker | None = None  # from then on
    _race: Race | None = None  # if it is a branch
    _sealed = False
    _busy: Future[None] | None = None  # is set when the last call before the commit has ended
    _pivots: tuple[str, ...] = ()  # those that it has called
    _wanted: tuple[str, ...] = ()  # every resource that it has asked for
    _given: Mapping[str, int] = EMPTY  # by effect key, the operations that could undo what it was told
    _holds_back = False  # a call has returned a `Held`, so all later ones do

    def reserve(self, resources: Iterable[str]) -> None:
        """Says that it may touch these, so that later epochs wait for it instead of overtaking it."""
        complete(self._add(Blocking(self._engine), None, distinct_names(resources, "resource")))

    def issue(self, name: str, action: Callable[[], Any]) -> Effect:
        """An irreversible effect: performing it holds it for the commit. It does not survive a crash."""
        require_name(name, "an effect")

        async def hold(mode: Mode, position: int) -> Held:
            held: Held = await self._add(mode, Item(position, name), [])
            self._engine.outbox.callables[held.key] = action
            return held

        return self._issue(name, hold)

    def renew(self) -> None:
        super().renew()
        self._keep_alive()

    def seal(self) -> None:
        """Fixes its effects and resources. Of several branches, the first to be sealed wins."""
        with self._lock:
            self._require_open()
            self._require_no_effect_under_way()
            if self._worker:
                _require_sure(self._worker.require())
            if self._race:
                self._race.win(self)
            self._sealed = True

    def commit(self, *, block: bool = True) -> int:
        """Seals, waits for earlier epochs, commits, and releases. Without `block`, waiting is `Behind`."""
        return complete(self.finish(Blocking(self._engine), block))

    # For scopes and speculation

    async def follow(self, mode: Mode, lost: Transaction) -> None:
        """One that came late to a resource would come late again, unless it reserves it."""
        if isinstance(self.conflict, Overtaken) and isinstance(lost, GatedTransaction):
            await self._add(mode, None, list(lost._wanted))
        elif isinstance(self.conflict, KeyTaken):  # or it could take its first key again, and close the cycle
            await self._waiter().answer(mode, self.conflict.key)

    def went_out(self) -> tuple[str, ...]:
        stands = self._effects and self.status in ("committed", "in doubt")
        return self._own_effects().issued() if stands else self._pivots

    def split(self, count: int) -> tuple[Race, list["GatedTransaction"]]:
        """Makes this the first of so many branches."""
        race, branches = Race(), [self, *(type(self)(self._engine, self.agent) for _ in range(count - 1))]
        race.branches += branches
        for branch in branches:
            branch._race, branch.attempt, branch.conflict = race, self.attempt, self.conflict
            branch.by_hand, branch.nest = self.by_hand, self.nest
        return race, branches

    def hand_lease_to(self, winner: "GatedTransaction") -> None:
        with self._lock:
            self._lease, winner._lease = None, self._lease

    # Execute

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
                _require_sure(ledger)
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

    def _held_as(self, ledger: Ledger, item: Item, worker: Worker) -> Held:
        is_inherited = item.status == "done" and item.position not in worker.results
        earlier = partial(result_of, item.key, item.result) if is_inherited else None
        return Held(ledger.key(item), item.position, worker.results, earlier)

    def _waiter(self) -> keys.Waiter:
        def worker() -> Worker | None:
            return self._worker or (self._enter(None, [])[0] if self._lease else None)

        block, must_not_lose = not self.by_hand, bool(self._pivots)
        return keys.Waiter(
            self._engine, self.token, self.renew, worker, self._branches(), block, must_not_lose
        )

    def _branches(self) -> list[str]:
        """The others of its race that could still win."""
        branches = self._race.branches if self._race else ()
        return [branch.token for branch in branches if branch is not self and branch.status == "open"]

    def _is_with_a_branch(self, key: str) -> bool:
        record = self._engine.outbox.keys.get(key)
        return record is not None and record.ledger in self._branches()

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

    def _holds_nothing_else(self) -> bool:
        return self._worker is None  # or those who hold its cells may be waiting for its epoch

    def _keep_alive(self) -> None:
        if self._worker:
            with self._store.atomic():
                self._worker.save(self._worker.require())

    def _on_record(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return (), ()  # its effects are on its ledger

    async def _add(self, mode: Mode, item: Item | None, resources: list[str]) -> Any:
        busy = new_signal()
        try:
            worker, ledger = await mode.step(partial(self._enter, item, resources, busy))
            if item is None:
                return None
            if self._busy is not busy:
                held = self._held_as(ledger, core.item_at(ledger, item.position) or item, worker)
                if item.kind == "pivot":  # it has taken it over from an attempt that was lost
                    return held.result
                self._holds_back = True
                return held
            await worker.work(mode)
        except Sealed:
            await self._undo(mode)
            raise
        except BaseException as error:
            if self._worker and not isinstance(error, Exception):  # the effect may be on record, and unwanted
                await self._worker.let_go(mode)
            raise
        finally:
            busy.set_result(None)
        self._require_open()
        await mode.step(worker.require)
        if item.position not in worker.results:
            assert worker.error is not None
            raise worker.error
        if self._holds_back and item.kind != "pivot":
            return self._held_as(ledger, item, worker)
        return worker.results[item.position]

    def _enter(
        self, item: Item | None, resources: list[str], busy: Future[None] | None = None
    ) -> tuple[Worker, Ledger]:
        """Puts the effect and the resources on the ledger. `busy` is kept if the effect is to run now."""
        frontiers = self._engine.outbox.frontiers
        with self._lock:
            self._require_open()
            self._require_unsealed()
            self._wanted = tuple(dict.fromkeys((*self._wanted, *resources)))
            worker = self._worker or Worker(self._engine, self.token)
            with self._store.atomic():
                if self._worker:
                    ledger = worker.require()
                else:
                    promise.write_with(self._store, self._store.head(), self._mechanisms)
                    ledger = Ledger(
                        self.token, self.agent, self._read_at.clock, frontiers.next_epoch(), "", 0
                    )
                _require_sure(ledger)
                if lease := self._held():
                    lease.renew()
                if self._irrevocable and frontiers.would_be_late(ledger, resources):  # it must not lose
                    resources = [*ledger.resources, *resources]
                    ledger = replace(frontiers.leave(ledger), epoch=frontiers.next_epoch())
                ledger = frontiers.join(replace(ledger, read_time=self._read_at.clock), resources)
                if item and not core.item_at(ledger, item.position):
                    ledger = replace(ledger, items=(*ledger.items, item))
                    if item.key:
                        ledger = keys.take(self._engine.outbox, ledger, item, self._branches())
                worker.save(ledger)
            self._worker, self.epoch, worker.durable = worker, ledger.epoch, ledger
            self._engine.ledgered[self.token] = self
            frontiers.add_signal(ledger)
            if item and core.next_move(ledger) == ("send", item):
                self._busy = busy
            return worker, ledger

    def _require_unsealed(self) -> None:
        if self._sealed:
            self._abandon()
            raise Sealed(f"this transaction of {self.agent} was sealed, so adding to it has aborted it")

    # Commit

    async def finish(self, mode: Mode, block: bool = True) -> int:
        if self._worker or self._race:
            await mode.step(self.seal)
        if self._race:
            await self._race.abort(mode, but=self)
        worker = self._worker
        if worker is None:
            return await super().finish(mode)
        try:
            while True:
                try:
                    id = await super().finish(mode)
                    break
                except Behind:
                    if not block:
                        raise
                await recovery.wait_in_line(self._engine, worker, mode, self.renew)
        except BaseException:
            if self.status in ("committed", "in doubt"):
                await worker.let_go(mode)
            raise
        try:
            await mode.finish(partial(self._work_off, worker), self.token)
        except Unsettled:
            raise
        except (Exception, asyncio.CancelledError) as error:
            raise Unsettled(id, worker.last_known(id)) from error
        return id

    def _validate(self, head: Head, current: Versions) -> None:
        super()._validate(head, current)
        retraction.require_standing(self._engine.outbox, *self._sources())
        keys.require_standing(self._engine.outbox, self._given)

    def _may_be_stale(self, head: Head) -> bool:
        return True  # a retraction that has only begun does not move the head

    def _on_commit(self, entry: Entry) -> None:
        outbox, worker = self._engine.outbox, self._worker
        if self._given:  # so that a retraction which undoes the effect takes this operation too
            horizon = self._store.head().horizon
            kept = (id for id in self._given.values() if id > horizon)
            entry = replace(entry, preds=tuple({*entry.preds, *kept}))
            self._store.amend(entry)
        if worker is None:
            return
        ledger = worker.require()
        if ahead := outbox.frontiers.ahead(ledger):
            raise Behind(
                f"Work that began before yours can still touch {ahead[0]!r}. Try again when it ends."
            )
        for item in ledger.items:
            if self._race and item.key and item.status == "held":
                keys.take(outbox, ledger, item)
        outbox.frontiers.advance(ledger)
        worker.save(replace(ledger, phase="committed", id=entry.id))
        self._store.amend(with_outcomes(entry, ledger))

    # Abort

    async def abort(self, mode: Mode) -> None:
        """Drops the effects that are held, and undoes the others, last first."""
        cause = sys.exception()
        try:
            await self._abort(mode, None if cause is None or isinstance(cause, Exception) else cause)
        except StoreError as failure:
            if self._worker and (left := self._worker.last_known(None)):
                raise Unsettled(None, left) from failure
            raise

    async def _abort(self, mode: Mode, interruption: BaseException | None) -> None:
        try:
            await super().abort(mode)
        except BaseException as error:
            if self._worker and not isinstance(error, Finished):
                await self._worker.let_go(mode)
            raise
        # An error of ours in place of a cancellation would be taken for the work's own.
        await self._undo(mode, note_on=interruption)

    def _abandon(self) -> None:
        """The outbox logs an abort, once its effects are undone."""
        with self._lock:
            super()._abandon()
            if self._worker:
                self._worker.turn_back(self._read_at.clock)

    async def _undo(self, mode: Mode, note_on: BaseException | None = None) -> None:
        if self._worker is None:
            return
        if self._busy and not self._busy.done():
            await mode.listen(self._busy, self._engine.lease)
            if not self._busy.done():  # a new worker, so that the one in the call is fenced off
                adopting = partial(recovery.adopt, self._engine, self.token, force=True)
                self._worker = await mode.step(adopting) or Worker(self._engine, self.token)
        # Ending a doubt means repeating the very call that was too slow.
        await mode.step(partial(self._worker.take_back, even_in_doubt=note_on is None))
        await self._work_off(self._worker, mode, note_on)

    async def _work_off(self, worker: Worker, mode: Mode, note_on: BaseException | None = None) -> None:
        assert self.epoch is not None
        try:
            await worker.work(mode)
        finally:
            self._engine.outbox.frontiers.wake(self.epoch)  # also where another process has evicted it
        self.id = self.id or worker.id
        if worker.settled:
            return
        if note_on is None:
            await recovery.outwait(self._engine, self.token, mode)
        if trouble := await mode.step(worker.trouble):
            if note_on is None:
                raise trouble
            note(note_on, str(trouble))


def _require_sure(ledger: Ledger) -> None:
    if item := core.doubtful(ledger):
        raise InDoubt(
            f"Your call of {item.name} may or may not have happened. The attempt is undone; redo it."
        )
