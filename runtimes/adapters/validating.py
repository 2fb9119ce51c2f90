"""Whether all that an operation rests on still stands: its reads, its searches, its premises, its run."""

from collections.abc import Callable, Collection
from functools import partial

from latticework.runtimes.adapters import runs
from latticework.runtimes.adapters.foreign import Answer, Items, Search, values_of
from latticework.runtimes.adapters.reading import Reader
from latticework.runtimes.adapters.runs import AFAR, Notes, Standpoint
from latticework.runtimes.core import overlaps
from latticework.runtimes.errors import Conflict, Phantom, StaleRead
from latticework.runtimes.recording.values import as_json
from latticework.runtimes.records import Head, Versions
from latticework.runtimes.values import decode
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.immutable import EMPTY


class StaleRun(StaleRead):
    """An earlier part of the run made the read, so running this part again would not help."""

    attempts = 1
    is_replayed = False

    def __str__(self) -> str:
        cure = (
            "A result that was made of the old one is being replayed, so start a new run."
            if self.is_replayed
            else "Read it again where it is used, or start a new run."
        )
        return f"This run looked for {self.cell!r} earlier, and {self.writer} has changed it since. {cure}"


class StaleThread(StaleRead):
    def __str__(self) -> str:
        return f"A thread of this work looked for {self.cell!r}, and {self.writer} has changed it since."


class Validator(Reader):
    holds = False  # an effect has begun, so it takes what it reads
    refuses_stale_runs = True
    _relied: Versions = EMPTY  # the premises of the tool call that it is part of
    _earlier: Notes = EMPTY  # what its run saw, of all that it rests on
    _behind_replays: Collection[str] = ()  # those of these that it is too late to read again
    _handed_on: Collection[str] = ()  # those of these that it does not put, or put under
    afar: Standpoint | None = None  # what the bare threads that it has started have seen

    def _recall(self, written: Collection[str], is_an_effect: bool = False) -> None:
        """Gathers what these puts, or an effect, rest on besides its own reads."""
        if self.premises and (written or not self.premises.is_read_only):
            self._relied = self.premises.relied_on(written, self._reads)
        notes = self._recall_its_run(self.standpoint, written, is_an_effect) if self.standpoint else {}
        if self.afar and (written or self._mechanisms.validates_readers):
            seen = self.afar.handed_on(is_an_effect)
            self._handed_on = [name for name in self._handed_on if name not in seen]
            notes |= {name: note for name, note in seen.items() if name not in self._behind_replays}
        if notes and not self.mirror.recordings:
            notes = {name: note for name, note in notes.items() if self._refuses(name, note)}
        self._earlier = notes

    def _recall_its_run(self, standpoint: Standpoint, written: Collection[str], is_an_effect: bool) -> Notes:
        read = self._names_read()
        notes = standpoint.earlier(written, read) if written else {}
        if self.premises and not (self.premises.is_read_only or self.holds):
            notes |= standpoint.searched_by_the_model()
        if standpoint.run.replayed and (written or self.is_guarded):
            replayed = standpoint.behind_replays()
            notes, self._behind_replays = notes | replayed, replayed
        others = standpoint.handed_on(is_an_effect) if written or is_an_effect else {}
        others = {name: note for name, note in others.items() if name not in read and name not in notes}
        self._handed_on = others
        return notes | others

    def _names_read(self) -> set[str]:
        return {*self._reads, *(overlaps.line_of(each.prefix) for each in self.searched)}

    def _refuses(self, name: str, note: runs.Note) -> bool:
        """A put of the very item is refused if either end is guarded; any other step, if both are."""
        ends = (self.is_guarded, note.is_guarded)
        return self.refuses_stale_runs and (all(ends) if name in self._handed_on else any(ends))

    def _to_ask(self) -> tuple[set[str], list[Search]]:
        cells, searches = {*self._reads, *self._relied}, list(self.searched)
        for name, note in self._earlier.items():
            if note.searches:
                searches += note.searches
            else:
                cells.add(name)
        return cells, searches

    async def _ask_again(
        self, mode: Mode, written: Collection[str], accept: Callable[[Answer], None]
    ) -> None:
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

    async def notice(self, mode: Mode, cells: Collection[str]) -> None:
        """Shows the recordings what these cells hold, so that a change by somebody unseen is not missed."""
        answer, began = await self._look(mode, partial(self._ask, mode, cells), lambda answer: None)
        for recording, time in began:
            recording.noticed(self.mirror.epoch, values_of(answer.items), time)

    def _require_fresh(self, answer: Answer) -> None:
        if self._irrevocable:  # a process that has stalled may have lost its cells
            self._require_lease()
        self._validate(*self._store.look(self._reads))
        mechanisms = self._mechanisms
        if mechanisms.validates_writers if self.puts else mechanisms.validates_readers:
            for search, again in zip(self.searched, answer.searches, strict=False):
                if again.found != search.found:
                    raise self._phantom(search, again, answer.items)
        for name, note, cells in self._outdated(answer) if self._earlier else ():
            if cells and self._refuses(name, note):
                raise self._stale_run(cells[0], note, name in self._behind_replays, answer.items)

    def _outdated(self, answer: Answer) -> list[tuple[str, runs.Note, list[str]]]:
        """Each note of its run, with the cells that have changed or appeared since."""
        again = iter(answer.searches[len(self.searched) :])
        current = self._store.look(answer.items)[1]
        found = [
            (name, note, runs.entered(note, again, self._store))
            if note.searches
            else (name, note, [name] * (current[name].changes != note.changes))
            for name, note in self._earlier.items()
        ]
        return [(name, note, cells) for name, note, cells in found if self._still_counts(name, cells)]

    def _still_counts(self, name: str, changed: list[str]) -> bool:
        """A task beside this one may put what was handed on, even now, and that is no race."""
        if name in self._handed_on and self.standpoint:
            return bool(changed) and not self.standpoint.bears_nothing(name)
        return True

    def _phantom(self, search: Search, again: Search, items: Items) -> StaleRead:
        cell = min(again.found - search.found or search.found - again.found)
        writer = self._store.look([cell])[1][cell].agent or "another"
        value = as_json(values_of(items).get(cell)) if search.of_cells else cell in again.found or None
        return Phantom(search.prefix, cell, value, writer, False)

    def _stale_run(self, cell: str, note: runs.Note, is_replayed: bool, items: Items) -> Conflict:
        if self.premises:
            return self.premises.appeared(cell) if note.searches else self.premises.changed(cell)
        writer = self._store.look([cell])[1][cell].agent
        current = as_json(values_of(items).get(cell))
        if note.place == AFAR:
            return StaleThread(cell, None, current, writer)
        stale = StaleRun(cell, None, current, writer)
        stale.is_replayed = is_replayed
        return stale

    def _validate(self, head: Head, current: Versions) -> None:
        if self._relied and self.premises:
            self.premises.require_fresh(self._relied, self._store.look(self._relied)[1])
        super()._validate(head, current)

    async def _tell_what_it_rests_on(self, mode: Mode, answer: Answer) -> None:
        epoch, outdated = self.mirror.epoch, await mode.step(partial(self._outdated, answer))
        seen = {cell: version.value for cell, version in self._reads.items()}
        seen |= {cell: note.value for cell, note, _ in outdated if not note.searches}
        confirmed = zip(self.searched, answer.searches, strict=False)
        listed = [old.prefix for old, new in confirmed if old.is_listing and old.found == new.found]
        for recording in list(self.mirror.recordings):
            recording.recalled(epoch, {cell: decode(seen[cell]) for cell in seen}, self._behind_replays)
            if listed:
                recording.saw(epoch, {}, listed)
            for name, note, cells in outdated:
                if note.searches and cells:
                    recording.missed(epoch, note.searches[0].prefix, cells, name in self._behind_replays)
