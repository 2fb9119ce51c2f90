"""A transaction whose effects follow its outcome: execute, seal, wait, and then commit or abort."""

import asyncio
from functools import partial

from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import KeyTaken
from latticework.runtimes.gated import keys, recovery, retraction
from latticework.runtimes.gated.calls import Calling
from latticework.runtimes.gated.errors import Behind, Overtaken, Unsettled
from latticework.runtimes.gated.ledgered import require_sure
from latticework.runtimes.gated.outbox import with_outcomes
from latticework.runtimes.gated.race import Race
from latticework.runtimes.records import Entry, Head, Versions
from latticework.runtimes.waiting.modes import Blocking, Mode, complete
from latticework.spec.immutable import replace


class GatedTransaction(Calling):
    def seal(self) -> None:
        """Fixes its effects and resources. Of several branches, the first to be sealed wins."""
        with self._lock:
            self._require_open()
            self._require_no_effect_under_way()
            if self._worker:
                require_sure(self._worker.require())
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
