"""Effect keys under `gated`. A key is taken when its effect is issued, and its record follows the ledger.

So a second caller waits for the first one's whole transaction, which may yet undo or drop the effect.
It gets the result in the same form, as a `Held` if its call would have been held, and retracting the first
takes the second along. Of two that wait for each other one is undone and retried, and never one that is past
a pivot if the other is not. Branches can all hold back an effect with one key, but only one can make a
reversible call with it.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial

from latticework.runtimes.core import keys
from latticework.runtimes.core.keys import Keyed
from latticework.runtimes.engine import nesting
from latticework.runtimes.engine.keys import waits_for_itself
from latticework.runtimes.engine.queueing import WATCH
from latticework.runtimes.errors import Conflict, KeyInDoubt, KeyTaken
from latticework.runtimes.gated import core, recovery
from latticework.runtimes.gated.engine import GatedEngine
from latticework.runtimes.gated.ledger import Item, Ledger
from latticework.runtimes.gated.outbox import Outbox
from latticework.runtimes.gated.worker import Worker
from latticework.runtimes.waiting import NotYet, owners, wait_until
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.immutable import replace


def take(outbox: Outbox, ledger: Ledger, item: Item, branches: Collection[str] = ()) -> Ledger:
    """Takes the key of an item on the ledger, or raises `KeyTaken`. Call it inside an atomic section.

    Branches may all hold back an effect with one key. The one that commits takes it then.
    """
    record = outbox.keys.get(item.key)
    if record and item.kind == "pivot" and (lost := stranded(outbox, record)):
        outbox.save(core.without_pivot(lost, item.key))
        outbox.tidy(lost.token)
        ledger = core.changed(ledger, item, status="done", result=record.result)
    elif record:
        if record.caller == ledger.key(item):
            return ledger
        if record.ledger in branches and core.next_move(ledger) != ("send", item):
            return ledger
        raise KeyTaken(item.key, record.agent)
    outbox.keys.put(item.key, core.key_record(ledger, core.item_at(ledger, item.position) or item))
    return ledger


def stranded(outbox: Outbox, record: Keyed) -> Ledger | None:
    """The attempt that was lost after this pivot. The next to call the pivot takes it over."""
    ledger = outbox.load(record.ledger) if record.happened and record.ledger else None
    return ledger if ledger and core.is_stranded(ledger) else None


def require_standing(outbox: Outbox, reused: Mapping[str, int]) -> None:
    """Refuses work that is built on the result of an effect whose retraction has begun."""
    for key, operation in reused.items():
        record = outbox.keys.get(key)
        if record is None or record.operation != operation:
            raise Conflict(
                f"The effect {key!r}, whose result you were given, has been undone. Redo the work."
            )


@dataclass(frozen=True)
class Waiter:
    """A transaction that wants a key."""

    engine: GatedEngine
    token: str
    renew: Callable[[], None]
    worker: Callable[[], Worker | None]  # None if it holds nothing that another could be waiting for
    branches: Collection[str]
    block: bool
    must_not_lose: bool

    async def answer(self, mode: Mode, key: str) -> Keyed | None:
        """The record, once the effect has happened for good. None if it is worth trying to take the key."""
        engine, record, helped, has_waited = self.engine, None, set(), False
        enclosing = nesting.enclosing()

        async def look() -> NotYet | None:
            nonlocal record, has_waited
            record = await mode.step(partial(engine.outbox.keys.get, key))
            standing = keys.standing(record, engine.clock())
            if record is None or standing == "happened" or record.ledger in self.branches:
                return None
            if standing == "in doubt":
                if record.caller in helped:
                    raise await mode.step(partial(self._doubt, key, record))
                helped.add(record.caller)
                await self._help(mode, record.ledger)
                return await look()
            if not self.block:
                raise KeyTaken(key, record.agent)
            if record.ledger in enclosing or owners.holds_up(mode.waiter, record.ledger or record.caller):
                raise waits_for_itself(key)
            has_waited = True
            if rival := await mode.step(partial(self._wait_for, key, record)):
                await rival.work(mode)
                return await look()  # before its retry can take the key again
            return NotYet(min(WATCH, engine.lease / 4))

        try:
            await wait_until(mode, look)
        finally:
            if has_waited:
                await mode.step(self._stop_waiting)
        return record if record and record.happened else None

    async def _help(self, mode: Mode, token: str) -> None:
        """Finishes or undoes the transaction of a holder that has died."""
        ledger = await mode.step(partial(self.engine.outbox.load, token))
        if ledger and ledger.phase != "retracting":
            if helper := await mode.step(partial(recovery.adopt, self.engine, token)):
                await helper.work(mode)

    def _doubt(self, key: str, record: Keyed) -> KeyInDoubt:
        ledger = self.engine.outbox.load(record.ledger)
        left = self.engine.outbox.unfinished(ledger) if ledger else []
        return KeyInDoubt(key, str(left[0]) if left else keys.cause_of_doubt(record))

    def _wait_for(self, key: str, record: Keyed) -> Worker | None:
        """Keeps its lease alive, and ends a deadlock. Returns a worker to undo the holder, if that loses."""
        engine, worker = self.engine, self.worker()
        if worker is None:
            return None
        own = worker.require()
        if own.awaits != record.ledger or own.deadline - engine.clock() < engine.lease / 2:
            self.renew()
        if own.awaits == record.ledger and not self._is_awaited_by(record.ledger):
            return None
        with engine.store.atomic():  # so that of a cycle, only one gives up
            is_stuck = self._is_awaited_by(record.ledger)
            worker.save(replace(worker.require(), awaits="" if is_stuck else record.ledger))
            holder = engine.outbox.load(record.ledger)
            if is_stuck and self.must_not_lose and holder and core.can_be_undone(holder):
                return recovery.adopt(engine, holder.token, force=True)
        if is_stuck:
            raise KeyTaken(key, record.agent)
        return None

    def _stop_waiting(self) -> None:
        if (worker := self.worker()) and (own := worker.owned()) and own.awaits:
            with self.engine.store.atomic():
                if own := worker.owned():
                    worker.save(replace(own, awaits=""))

    def _is_awaited_by(self, holder: str) -> bool:
        """At a cell, a frontier or a key, and through any number of others."""
        reached = [holder]
        with self.engine.store.snapshot():
            for token in reached:
                ledger = self.engine.outbox.load(token)
                awaited = [ledger.awaits] if ledger and ledger.phase == "open" and ledger.awaits else []
                reached += {*awaited, *self.engine.waits_for(token)}.difference(reached)
        return self.token in reached
