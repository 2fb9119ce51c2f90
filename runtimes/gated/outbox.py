"""The ledgers in the store, and the history that they keep up to date. Writers are in an atomic section."""

from collections.abc import Callable
from typing import Any

import msgspec

from latticework.runtimes.engine.keys import Keys
from latticework.runtimes.errors import StoreError
from latticework.runtimes.gated import core
from latticework.runtimes.gated.frontiers import Frontiers
from latticework.runtimes.gated.ledger import LEDGER_VERSION, Ledger
from latticework.runtimes.records import Entry
from latticework.runtimes.stores.base import Store
from latticework.runtimes.unfinished import Finding, Unfinished, require_finding
from latticework.runtimes.values import NULL, encode, require_name
from latticework.spec.errors import UsageError
from latticework.spec.immutable import replace

UNSETTLED = "outbox"  # by token
UNDOABLE = "undoable"  # by id: settled ledgers that a retraction could still need
RETRACTING = "retracting"  # by id: whether it is the operation that was named


class Outbox:
    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self.store, self.clock = store, clock
        self.frontiers = Frontiers(store)
        self.keys = Keys(store, clock)
        self.callables: dict[str, Callable[[], Any]] = {}  # by key: the effects that no store can hold

    def load(self, token: str) -> Ledger | None:
        return self._readable(lambda: [self.store.get(UNSETTLED, token, Ledger)])[0]  # type: ignore[no-any-return]

    def ledgers(self) -> list[Ledger]:
        """All that are unsettled, by epoch."""
        found = self._readable(lambda: [ledger for _, ledger in self.store.scan(UNSETTLED, kind=Ledger)])
        return sorted(found, key=lambda ledger: ledger.epoch)

    def of(self, entry: Entry) -> Ledger | None:
        settled = self._readable(lambda: [self.store.get(UNDOABLE, by_id(entry.id), Ledger)])[0]
        return settled or self.load(entry.token)

    def save(self, ledger: Ledger) -> None:
        self.store.put(UNSETTLED, ledger.token, ledger)
        for item in ledger.items:
            if item.key and (old := self.keys.get(item.key)) and old.caller == ledger.key(item):
                if (new := core.key_record(ledger, item)) != old:
                    self.keys.put(item.key, new)

    def record(self, ledger: Ledger) -> None:
        """Saves a ledger in which an effect has happened or been undone."""
        self.save(ledger)
        if ledger.id is not None and (entry := self.store.entry(ledger.id)):
            self.store.amend(with_outcomes(entry, ledger))

    def park(self, ledger: Ledger) -> Ledger:
        """Leaves the ledger to a person or to a later recovery. It holds nobody up meanwhile."""
        parked = replace(core.stopped(self.frontiers.leave(ledger)), owner="")
        self.save(parked)
        return parked

    def settle(self, ledger: Ledger) -> int | None:
        """Closes a ledger with nothing left to do. Returns the transaction's id, if it is in the history."""
        ledger = self.frontiers.leave(ledger)
        self.store.delete(UNSETTLED, ledger.token)
        if ledger.phase == "committed" and ledger.id and any(item.undoable for item in ledger.items):
            self.store.put(UNDOABLE, by_id(ledger.id), ledger)
        if self.callables:
            for item in ledger.items:
                self.callables.pop(ledger.key(item), None)
        if ledger.phase != "aborting" or not ledger.labels("done", "undone"):
            return ledger.id
        # Only now is the abort in the history, so that it never says of a standing effect that it is gone.
        id = self.store.head().clock + 1
        self.store.append(_aborted(ledger, id))
        return id

    def stranded(self) -> list[Entry]:
        """The attempts that were lost after their pivots, or with effects still to undo, without ids."""
        now = self.clock()
        lapsed = [each if core.is_attended(each, now) else core.stopped(each) for each in self.ledgers()]
        return [_aborted(each, 0) for each in lapsed if core.is_stranded(each) or core.has_leaked(each, now)]

    def tidy(self, token: str) -> None:
        """Settles a parked ledger that has nothing left to do."""
        ledger = self.load(token)
        if ledger and not ledger.owner and core.next_move(ledger)[0] == "settle":
            self.settle(ledger)

    def unfinished(self, ledger: Ledger) -> list[Unfinished]:
        return list(core.unfinished(ledger, core.is_attended(ledger, self.clock())))

    def all_unfinished(self) -> list[Unfinished]:
        ledgered = [effect for ledger in self.ledgers() for effect in self.unfinished(ledger)]
        return ledgered + self.keys.unfinished()

    def record_finding(self, key: str, finding: Finding, result: Any) -> None:
        """`key` is an effect key, or else an idempotency key."""
        require_name(key, "an effect")
        with self.store.atomic():
            record, text = self.keys.get(key), None if result is None else encode(result)
            if record and not self.load(record.ledger):
                self.keys.resolve(key, finding, result)
            else:
                self.tidy(self.resolve(record.caller if record else key, finding, text).token)

    def resolve(self, key: str, finding: Finding, result: str | None) -> Ledger:
        require_finding(finding)
        ledger = self.load(key.rpartition(".")[0])
        item = next((item for item in ledger.items if ledger.key(item) == key), None) if ledger else None
        if ledger is None or item is None:
            raise UsageError(f"no unfinished effect has the key {key!r}")
        if core.is_attended(ledger, self.clock()):
            left = ledger.deadline - self.clock()
            raise UsageError(
                f"effect {key} cannot be resolved yet: its worker's lease has {left:.0f} s to run"
            )
        if reason := core.refuse_finding(ledger, item, finding):
            raise UsageError(f"effect {key} cannot be resolved as `{finding}`: {reason}")
        status = core.FINDINGS[finding][1]
        if status == "done" and item.key and not item.undoable:  # later callers are given None
            result = result or NULL
        ledger = core.changed(ledger, item, status=status, result=result or item.result, error="")
        ledger = self.park(replace(ledger, deadline=0, alive_until=0))  # the background pauses by itself
        self.record(ledger)
        return ledger

    def forget_up_to(self, horizon: int) -> int:
        """Drops what only the retraction of those operations needs, short of the first that is unsettled."""
        needed = [ledger.id for ledger in self.ledgers() if ledger.id]
        needed += [int(key) for key, _ in self.store.scan(RETRACTING, limit=1)]
        horizon = min([horizon, *(id - 1 for id in needed)])
        unwritten = set()  # the history keeps a dropped predecessor only for its writes
        while old := [key for key, _ in self.store.scan(UNDOABLE, limit=1000) if int(key) <= horizon]:
            for key in old:
                self.store.delete(UNDOABLE, key)
                if (entry := self.store.entry(int(key))) and entry.effect_keys and not entry.writes:
                    unwritten.add(entry.id)
        if unwritten:
            for entry in [each for each in self.store.entries(horizon) if unwritten.intersection(each.preds)]:
                self.store.amend(replace(entry, preds=tuple(set(entry.preds) - unwritten)))
        return horizon

    def _readable(self, read: Callable[[], list[Any]]) -> list[Any]:
        try:
            ledgers = read()
            if all(ledger is None or ledger.version == LEDGER_VERSION for ledger in ledgers):
                return ledgers
        except msgspec.DecodeError:
            pass
        raise StoreError(
            f"the outbox is not of version {LEDGER_VERSION}. If it is newer, upgrade Latticework."
        )


def with_outcomes(entry: Entry, ledger: Ledger) -> Entry:
    """An effect counts as having reached the world only once that is known."""
    co, compensated = ledger.labels("done", "undone"), ledger.labels("undone")[::-1]
    keys = tuple(item.key for item in ledger.items if item.key and item.status == "done")
    return replace(entry, co=co, compensated=compensated, effect_keys=keys)


def _aborted(ledger: Ledger, id: int) -> Entry:
    io = tuple(item.label for item in ledger.items)
    return with_outcomes(Entry(id, ledger.token, ledger.agent, ledger.read_time, io=io, aborted=True), ledger)


def by_id(id: int) -> str:
    return f"{id:020d}"
