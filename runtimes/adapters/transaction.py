"""An operation on a foreign store. Its write to that store is its point of no return, if no effect was."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from latticework.runtimes.adapters.foreign import Answer, Items, digests_of, values_of
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.adapters.premises import premises_on
from latticework.runtimes.adapters.reading import Query
from latticework.runtimes.adapters.runs import AFAR, Standpoint
from latticework.runtimes.adapters.validating import Validator
from latticework.runtimes.core import overlaps
from latticework.runtimes.engine.draft import Status
from latticework.runtimes.engine.leases import CLAIMS, Lease
from latticework.runtimes.engine.retrying import retry
from latticework.runtimes.engine.scope import Scope
from latticework.runtimes.errors import Conflict, Locked, Unrepeatable
from latticework.runtimes.records import Entry, Head
from latticework.runtimes.waiting.modes import Blocking, Mode, complete
from latticework.spec.immutable import replace


class AlreadyPut(Unrepeatable):
    def __str__(self) -> str:
        work, cell = self.effects
        return (
            f"`{work}` got as far as putting {cell!r} before this run was stopped, and would now change it "
            "a second time. Look at the item, and skip the node with `update_state` or start a new run."
        )


class MirrorTransaction(Validator):
    """As it is, it validates nothing of its own: it serves one get or put that is not guarded."""

    resumed_as = ""  # names its work, if a resume of its run may do that again
    hands_on = False  # its work has returned something, which later tasks of its run may use
    _called: tuple[str, ...] = ()
    _announced: tuple[str, ...] = ()  # the cells that it is about to write to the store

    async def get(
        self, mode: Mode, query: Query, cells: Collection[str] = (), prefixes: tuple[str, ...] = ()
    ) -> Answer:
        if self.holds and not self.sealed:
            await self._take(mode, {*cells, *map(overlaps.line_of, prefixes)})
        return await super().get(mode, query, cells, prefixes)

    def put(self, puts: Items) -> bool:
        """Keeps the puts for the commit, unless it is too late for that."""
        with self._lock:
            if not self.sealed:
                self._require_open()
                self.puts.update(puts)
                self._writes.update(digests_of(puts))
            return not self.sealed

    async def before_an_effect(self, mode: Mode) -> None:
        """The point of no return: takes all that it has touched or relies on, and validates."""
        if self._mechanisms.validates_writers:  # an effect is as good as a write
            self._mechanisms = replace(self._mechanisms, validates_readers=True)
        self._announced = ()
        self._recall((), is_an_effect=True)
        if self._to_take():
            await self._become_irrevocable(mode, may_queue=True)
            await self._ask_again(mode, (), self._act_if_fresh)
        self.holds = True

    def _act_if_fresh(self, answer: Answer) -> None:
        self._require_fresh(answer)
        if self.standpoint:
            for name in self._handed_on:
                self.standpoint.run.lighten(name, "effects")

    def called(self, effect: str) -> None:
        self._called += (effect,) * (effect not in self._called)

    def went_out(self) -> tuple[str, ...]:
        return self._called

    async def finish(self, mode: Mode) -> int:
        """Takes the cells, validates, writes to the store while they are held, and commits."""
        if self.mirror.is_instant and not self._lease and self._finished_at_once():
            return 0
        await self._deliver(mode)
        if self.puts or self._lease:
            return await super().finish(mode)
        self._tell_premises()
        self._end("committed")
        return 0

    def _finished_at_once(self) -> bool:
        """With a store that never waits, and no cell held, the three steps fit in one atomic section."""
        mirror, mode = self.mirror, Blocking(self.mirror)
        with self._lock, self._store.atomic():
            if mirror.recordings or self._store.scan(CLAIMS, limit=1):
                return False
            self._recall(self.puts)
            answer = complete(self._ask(mode, *self._to_ask()))
            mirror.catch_up(digests_of(answer.items), self._store.head().clock, (), self.token)
            try:
                self._seal(self.puts.keys(), answer)
            except Conflict:  # the long way finds it again, and says why
                return False
            if self.puts:
                complete(self._write_to_the_store(mode))
                mirror.take_in(self._writes, self.agent)
            self._tell_what_it_left()
        self._end("committed")
        return True

    async def _deliver(self, mode: Mode) -> None:
        written = set(self.puts)
        self._recall(written)
        if written:
            self._announced = tuple(written)
            await self._hold(mode)
        # With no puts, it commits as it validates. What is written before its node ends is no race.
        only_validates = self._mechanisms.validates_readers and not written
        times = [(each, each.tick()) for each in list(self.mirror.recordings)] if only_validates else []
        await self._ask_again(mode, written, partial(self._seal, written))
        for recording, time in times:
            recording.validated(time)
        if self.puts and self._store.blocks:  # cancelled, the write might land once its cells were let go
            await mode.finish(self._write_to_the_store, self.token)
        elif self.puts:
            await self._write_to_the_store(mode)

    async def _write_to_the_store(self, mode: Mode) -> None:
        assert self.mirror.foreign
        stored = await self.mirror.foreign.write(mode, self.puts)
        self.called("the store, which has its puts")
        if stored is not self.puts:
            self._writes.update(digests_of(stored))
        if self.mirror.recordings:
            for recording in list(self.mirror.recordings):
                recording.wrote(self.mirror.epoch, values_of(stored))

    def _seal(self, held_for: Collection[str], answer: Answer) -> None:
        """Validates against what the store has just said."""
        if self.puts.keys() != held_for:  # work that it did not wait for has made a put meanwhile
            self._announced = tuple(self.puts)
            self._pass_the_point_of_no_return()
        self._require_fresh(answer)
        if self.resumed_as and self.standpoint:
            self._require_first_time(self.standpoint)
        if self.hands_on and self.standpoint:
            read, from_afar = self._names_read() - self.puts.keys(), self.afar and self.afar.handed_on(True)
            self.standpoint.hand_on(read, from_afar or {}, "effects" if self.holds else "all")
        self.sealed = True

    def _require_first_time(self, standpoint: Standpoint) -> None:
        """The store's write and the framework's checkpoint are two steps, and a resume may come between."""
        reads, writes = self._reads, self._writes
        changed = {
            cell: reads[cell] for cell in writes if cell in reads and reads[cell].value != writes[cell]
        }
        for cell, read in changed.items():
            if standpoint.has_put(self.resumed_as, cell, read):
                raise AlreadyPut(None, (self.resumed_as, cell))
        standpoint.is_putting(self.resumed_as, changed)

    # Holding

    async def _take(self, mode: Mode, names: set[str]) -> None:
        def take() -> None:
            with self._lock, self._store.atomic():
                self._require_open()
                self._require_lease().take(names)

        await self._go_on_record(mode)
        await self._patiently(mode, names, mode.step, take)

    async def _go_on_record(self, mode: Mode) -> None:
        """Its effect began before it had touched anything. This step takes nothing, so it cannot lose."""
        if self.holds and not self._irrevocable:
            await mode.step(self._pass_the_point_of_no_return)

    async def _hold(self, mode: Mode) -> None:
        await self._go_on_record(mode)
        validates = self._mechanisms.validates_writers
        try:
            await self._become_irrevocable(mode, may_queue=validates)
        except Locked:
            if validates:
                raise
            cut_in = partial(self.mirror.cut_in, self.token, self.agent, self._to_take(), to_write=True)
            self._lease = await mode.last_step(cut_in, tuple)
            await self._await_turn(mode, self._lease)
            await self._become_irrevocable(mode, may_queue=False)

    def _to_take(self) -> set[str]:
        if self.holds and not self._irrevocable:
            return set()
        notes = self._earlier.items()  # what is only to be recorded must hold up no writer of another item
        earlier = (name for name, note in notes if name not in self._handed_on or self._refuses(name, note))
        names = {*self.touched(), *self._relied, *earlier}
        return self._lines_for(names, overlaps.prefixes_in(names))

    def _on_record(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Its effects are its puts, and are named by their cells, so that readers can wait for them."""
        return () if self.holds and not self._irrevocable else self._announced, ()

    def _may_be_stale(self, head: Head) -> bool:
        """Once the store has the puts they stand, even if someone has written past the mirror meanwhile."""
        return not self.sealed

    # The end

    def _on_commit(self, entry: Entry) -> None:
        self.mirror.drop_log()
        self._tell_what_it_left()

    def _tell_what_it_left(self) -> None:
        self._tell_premises()
        if self.premises or self.standpoint or self.afar:
            written = self._store.look(self.puts)[1]
            if self.premises:
                self.premises.writes.update(written)
            for standpoint in filter(None, (self.standpoint, self.afar)):
                standpoint.wrote(written)

    def _tell_premises(self) -> None:
        if self.premises:
            self.premises.reads.update(self._reads)

    def _end(self, status: Status) -> None:
        super()._end(status)
        if self._lease:
            self.mirror.let_lapse(self.token)


def _plain(mirror: Mirror, standpoint: Standpoint | None) -> Callable[..., MirrorTransaction]:
    """The transaction may be begun in another thread, which does not see the premises."""
    premises = premises_on(mirror)

    def begin(agent: str, lease: Lease | None = None) -> MirrorTransaction:
        tx = MirrorTransaction(mirror, agent, lease)
        tx.standpoint, tx.premises = standpoint, premises
        tx.is_guarded = premises is not None or (standpoint is not None and standpoint.place == AFAR)
        return tx

    return begin


async def get_now(
    mirror: Mirror,
    mode: Mode,
    agent: str,
    standpoint: Standpoint | None,
    query: Query,
    prefixes: tuple[str, ...],
) -> Answer:
    """A read outside any guard."""
    tx = await mode.step(partial(_plain(mirror, standpoint), agent))
    answer = await tx.get(mode, query, (), prefixes)
    tx._tell_premises()
    return answer


async def put_now(mirror: Mirror, mode: Mode, agent: str, standpoint: Standpoint | None, puts: Items) -> None:
    """A write outside any guard."""

    async def work(scope: Scope, tx: Any) -> None:
        tx.put(puts)

    await retry(mirror, mode, _plain(mirror, standpoint), agent, work, attempts=1)
