"""How a transaction puts effects and resources on its ledger, and takes them back if it aborts."""

import sys
from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial
from typing import Any

from latticework.runtimes.engine import promise
from latticework.runtimes.engine.keys import result_of
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Finished, StoreError, note
from latticework.runtimes.gated import core, keys, recovery
from latticework.runtimes.gated.engine import GatedEngine
from latticework.runtimes.gated.errors import InDoubt, Sealed, Unsettled
from latticework.runtimes.gated.held import Held
from latticework.runtimes.gated.ledger import Item, Ledger
from latticework.runtimes.gated.race import Race
from latticework.runtimes.gated.worker import Worker
from latticework.runtimes.values import distinct_names
from latticework.runtimes.waiting.modes import Blocking, Mode, complete, new_signal
from latticework.spec.immutable import replace


class Ledgered(Transaction):
    _engine: GatedEngine

    epoch: int | None = None  # given at its first effect or reservation
    _worker: Worker | None = None  # from then on
    _race: Race | None = None  # if it is a branch
    _sealed = False
    _busy: Future[None] | None = None  # is set when the last call before the commit has ended
    _wanted: tuple[str, ...] = ()  # every resource that it has asked for
    _holds_back = False  # a call has returned a `Held`, so all later ones do

    def reserve(self, resources: Iterable[str]) -> None:
        """Says that it may touch these, so that later epochs wait for it instead of overtaking it."""
        complete(self._add(Blocking(self._engine), None, distinct_names(resources, "resource")))

    def renew(self) -> None:
        super().renew()
        self._keep_alive()

    def _keep_alive(self) -> None:
        if self._worker:
            with self._store.atomic():
                self._worker.save(self._worker.require())

    def _holds_nothing_else(self) -> bool:
        return self._worker is None  # or those who hold its cells may be waiting for its epoch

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
                require_sure(ledger)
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

    def _held_as(self, ledger: Ledger, item: Item, worker: Worker) -> Held:
        is_inherited = item.status == "done" and item.position not in worker.results
        earlier = partial(result_of, item.key, item.result) if is_inherited else None
        return Held(ledger.key(item), item.position, worker.results, earlier)

    def _branches(self) -> list[str]:
        """The others of its race that could still win."""
        branches = self._race.branches if self._race else ()
        return [branch.token for branch in branches if branch is not self and branch.status == "open"]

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


def require_sure(ledger: Ledger) -> None:
    if item := core.doubtful(ledger):
        raise InDoubt(
            f"Your call of {item.name} may or may not have happened. The attempt is undone; redo it."
        )
