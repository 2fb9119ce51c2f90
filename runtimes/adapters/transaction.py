"""An operation on a foreign store. Its write to that store is its point of no return, if no effect was."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from latticework.runtimes.adapters import runs
from latticework.runtimes.adapters.foreign import Answer, Items, Search, digests_of, values_of
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.adapters.premises import premises_on
from latticework.runtimes.adapters.reading import Query, Reader
from latticework.runtimes.adapters.runs import Notes, Standpoint
from latticework.runtimes.core import overlaps
from latticework.runtimes.engine.draft import Status
from latticework.runtimes.engine.leases import CLAIMS, Lease
from latticework.runtimes.engine.retrying import retry
from latticework.runtimes.engine.scope import Scope
from latticework.runtimes.errors import Conflict, Locked, Phantom, StaleRead
from latticework.runtimes.recording.values import as_json
from latticework.runtimes.records import Entry, Head, Versions
from latticework.runtimes.values import decode
from latticework.runtimes.waiting.modes import Blocking, Mode, complete
from latticework.spec.immutable import EMPTY, replace


class StaleRun(StaleRead):
    """An earlier part of the run made the read, so running this part again would not help."""

    attempts = 1
    is_replayed = False

    def __str__(self) -> str:
        cure = (
            "A result that was made of the old one is being replayed, so start a new run."
            if self.is_replayed
            else "Read it again where it is put, or start a new run."
        )
        return f"This run looked for {self.cell!r} earlier, and {self.writer} has changed it since. {cure}"


class MirrorTransaction(Reader):
    """As it is, it validates nothing of its own: it serves one get or put that is not guarded."""

    holds = False  # an effect has begun, so it takes what it reads
    refuses_stale_runs = True
    _called: tuple[str, ...] = ()
    _announced: tuple[str, ...] = ()  # the cells that it is about to write to the store
    _relied: Versions = EMPTY  # the premises of the tool call that it is part of
    _earlier: Notes = EMPTY  # what its run saw, of all that it rests on
    _behind_replays: Collection[str] = ()  # those of these that it is too late to read again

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
        self._recall(())
        if self._to_take():
            await self._become_irrevocable(mode, may_queue=True)
            await self._ask_again(mode, (), self._require_fresh)
        self.holds = True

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
                self._require_fresh(answer)
            except Conflict:  # the long way finds it again, and says why
                return False
            self.sealed = True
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
        await self._ask_again(mode, written, partial(self._seal, written))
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

    # Holding

    async def _take(self, mode: Mode, names: set[str]) -> None:
        def take() -> None:
            with self._lock, self._store.atomic():
                self._require_open()
                self._require_lease().take(names)

        if not self._irrevocable:
            await self._become_irrevocable(mode, may_queue=True)
        await self._patiently(mode, names, mode.step, take)

    async def _hold(self, mode: Mode) -> None:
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
        names = {*self.touched(), *self._relied, *self._earlier}
        return self._lines_for(names, overlaps.prefixes_in(names))

    def _on_record(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Its effects are its puts, and are named by their cells, so that readers can wait for them."""
        return self._announced, ()

    # Validating

    def _recall(self, written: Collection[str]) -> None:
        """Gathers what it rests on besides its own reads: for these puts, or with none, for an effect."""
        if self.premises and (written or not self.premises.is_read_only):
            self._relied = self.premises.relied_on(written, self._reads)
        if standpoint := self.standpoint:
            read = {*self._reads, *(overlaps.line_of(each.prefix) for each in self.searched)}
            notes = standpoint.earlier(written, read) if written else {}
            if self.premises and not (self.premises.is_read_only or self.holds):
                notes |= standpoint.searched_by_the_model()
            if standpoint.run.replayed and (written or self.is_guarded):
                replayed = standpoint.behind_replays()
                notes, self._behind_replays = notes | replayed, replayed
            if not self.mirror.recordings:
                notes = {name: note for name, note in notes.items() if self._refuses(note)}
            self._earlier = notes

    def _refuses(self, note: runs.Note) -> bool:
        return self.refuses_stale_runs and (self.is_guarded or note.is_guarded)

    def _to_ask(self) -> tuple[set[str], list[Search]]:
        cells, searches = {*self._reads, *self._relied}, list(self.searched)
        for name, note in self._earlier.items():
            if note.search:
                searches.append(note.search)
            else:
                cells.add(name)
        return cells, searches

    async def _ask_again(self, mode: Mode, written: Collection[str], accept: Any) -> None:
        """Asking the store, rather than trusting the mirror, shows writers that go past it."""
        (cells, asked), recordings = self._to_ask(), self.mirror.recordings
        if recordings:
            cells.update(written)
        began = [(each, each.clock) for each in recordings] if recordings else []
        answers: list[Answer] = []

        def accept_and_keep(answer: Answer) -> None:
            answers.append(answer)
            accept(answer)

        query = partial(self._ask, mode, cells, asked)
        try:
            await self._look(mode, query, accept_and_keep, tuple(search.prefix for search in asked))
        except StaleRead as stale:
            raise await self._with_values(mode, stale) from None
        finally:
            for recording, time in began if answers else ():
                recording.noticed(self.mirror.epoch, values_of(answers[0].items), time)
        if began:
            await self._tell_what_it_rests_on(mode, answers[0])

    def _seal(self, held_for: Collection[str], answer: Answer) -> None:
        """Validates against what the store has just said."""
        if self.puts.keys() != held_for:  # work that it did not wait for has made a put meanwhile
            self._announced = tuple(self.puts)
            self._pass_the_point_of_no_return()
        self._require_fresh(answer)
        self.sealed = True

    def _require_fresh(self, answer: Answer) -> None:
        if self._irrevocable:
            self._require_lease()
        self._validate(*self._store.look(self._reads))
        mechanisms = self._mechanisms
        if mechanisms.validates_writers if self.puts else mechanisms.validates_readers:
            for search, again in zip(self.searched, answer.searches, strict=False):
                if again.found != search.found:
                    raise self._phantom(search, again, answer.items)
        for name, note, cells in self._outdated(answer) if self._earlier else ():
            if cells and self._refuses(note):
                raise self._stale_run(cells[0], note, name in self._behind_replays, answer.items)

    def _outdated(self, answer: Answer) -> list[tuple[str, runs.Note, list[str]]]:
        """Each note of its run, with the cells that have changed or appeared since."""
        again = iter(answer.searches[len(self.searched) :])
        current = self._store.look(answer.items)[1]
        return [
            (name, note, runs.entered(note, next(again), self._store))
            if note.search
            else (name, note, [name] * (current[name].changes != note.changes))
            for name, note in self._earlier.items()
        ]

    def _phantom(self, search: Search, again: Search, items: Items) -> StaleRead:
        cell = min(again.found - search.found or search.found - again.found)
        writer = self._store.look([cell])[1][cell].agent or "another"
        value = as_json(values_of(items).get(cell)) if search.of_cells else cell in again.found or None
        return Phantom(search.prefix, cell, value, writer, False)

    def _stale_run(self, cell: str, note: runs.Note, is_replayed: bool, items: Items) -> Conflict:
        if self.premises:
            return self.premises.appeared(cell) if note.search else self.premises.changed(cell)
        writer = self._store.look([cell])[1][cell].agent
        stale = StaleRun(cell, None, as_json(values_of(items).get(cell)), writer)
        stale.is_replayed = is_replayed
        return stale

    def _validate(self, head: Head, current: Versions) -> None:
        if self._relied and self.premises:
            self.premises.require_fresh(self._relied, self._store.look(self._relied)[1])
        super()._validate(head, current)

    def _may_be_stale(self, head: Head) -> bool:
        """Once the store has the puts they stand, even if someone has written past the mirror meanwhile."""
        return not self.sealed

    # Telling

    async def _tell_what_it_rests_on(self, mode: Mode, answer: Answer) -> None:
        epoch, notes = self.mirror.epoch, self._earlier
        outdated = await mode.step(partial(self._outdated, answer))
        seen = {cell: version.value for cell, version in self._reads.items()}
        seen |= {cell: note.value for cell, note in notes.items() if not note.search}
        confirmed = zip(self.searched, answer.searches, strict=False)
        listed = [old.prefix for old, new in confirmed if old.is_listing and old.found == new.found]
        for recording in list(self.mirror.recordings):
            recording.recalled(epoch, {cell: decode(seen[cell]) for cell in seen}, self._behind_replays)
            if listed:
                recording.saw(epoch, {}, listed)
            for _, note, cells in outdated:
                if note.search and cells:
                    recording.missed(epoch, note.search.prefix, cells)

    def _on_commit(self, entry: Entry) -> None:
        self.mirror.drop_log()
        self._tell_what_it_left()

    def _tell_what_it_left(self) -> None:
        self._tell_premises()
        if self.premises or self.standpoint:
            written = self._store.look(self.puts)[1]
            if self.premises:
                self.premises.writes.update(written)
            if self.standpoint:
                self.standpoint.wrote(written)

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
        tx.standpoint, tx.premises, tx.is_guarded = standpoint, premises, premises is not None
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
