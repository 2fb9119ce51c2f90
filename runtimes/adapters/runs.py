"""A run is many operations: one reads an item, a later one puts it. The run remembers what it has seen.

With a key, its notes are kept in the mirror, so that they outlast a pause and the process.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple

from latticework.runtimes.adapters.foreign import Search
from latticework.runtimes.core import overlaps
from latticework.runtimes.recording.timeline import UNSEEN
from latticework.runtimes.recording.values import as_json, digest
from latticework.runtimes.records import Version, Versions
from latticework.runtimes.stores.base import Store
from latticework.runtimes.values import NULL
from latticework.spec.immutable import Record, replace

RUNS = "runs"

# From the outermost inwards: a step, and a task of that step. Tasks of one step run side by side, and steps
# sort in the order in which they began.
Place = tuple[tuple[str, str], ...]
AFAR: Place = ()  # of the bare threads that one attempt has started, which make a run of their own

# Which later work rests on a read, besides a put of that same item. Once an effect has been made on it, a
# refused put would only lose the record of that effect.
Bears = Literal["nothing", "effects", "all"]


class Note(Record, frozen=True, omit_defaults=True):
    """An item as a task read it or left it, or the searches that it made under one prefix."""

    place: Place
    is_guarded: bool
    value: str = ""
    changes: int = 0
    searches: tuple[Search, ...] = ()
    clock: int = 0  # the mirror's, at the first of them
    attempt: str = ""  # that made them, if it could be dropped
    is_for_a_model: bool = False  # a read-only tool searched
    put: tuple[str, int] | None = None  # the work that has gone on to put it, and its changes before that
    bears: Bears = "nothing"

    def covers(self, cell: str) -> bool:
        """Its searches could have found that."""
        return bool(self.searches) and cell.startswith(self.searches[0].prefix)


Notes = dict[str, Note]  # by cell, or by the line of the prefix that was searched


class Run:
    """Its methods that change it are called inside an atomic section of the mirror's store."""

    def __init__(self, store: Store, key: str | None) -> None:
        self._store, self._key = store, key and f"{digest(key)} "
        self.notes: dict[str, list[Note]] = {}
        self.paused: dict[Place, Notes] = {}  # what each task had first seen before this invocation
        self.replayed: dict[Place, Notes] = {}  # those of them that are given their earlier results again
        self.put_before: dict[tuple[Place, str, str], int] = {}  # each `put` of earlier invocations

    def kept(self) -> dict[str, list[Note]]:
        """The notes under its key, which may also be those of earlier runs."""
        found = self._store.scan(RUNS, self._key, tuple[str, list[Note]]) if self._key else []
        return dict(record for _, record in found)

    def resume(self, kept: Mapping[str, list[Note]], first_step: str) -> None:
        for name, notes in kept.items():
            for note in notes:
                if note.place[0][0] >= first_step:
                    self.notes.setdefault(name, []).append(note)
                    self.paused.setdefault(note.place, {}).setdefault(name, note)
                    if note.put:
                        self.put_before[note.place, note.put[0], name] = note.put[1]

    def last_seen(self, name: str, place: Place) -> Note | None:
        """What a task beside this one has seen or written, this one knows nothing of."""
        for note in reversed(self.notes.get(name, ())):
            if not _side_by_side(note.place, place):
                return note
        return None

    def searches_seen(self, place: Place) -> Iterator[tuple[str, Note]]:
        for name, notes in self._listed():
            if notes[0].searches and (note := self.last_seen(name, place)):
                yield name, note

    def resting_on(self, cells: Collection[str]) -> list[str]:
        """The cells, and the lines of the searches that could find one."""
        searched = ((name, notes[0]) for name, notes in self._listed() if notes[0].searches)
        return [*cells, *(name for name, note in searched if any(map(note.covers, cells)))]

    def cells_read(self) -> list[str]:
        return [name for name, notes in self._listed() if not notes[0].searches]

    def add(self, name: str, note: Note, is_own_write: bool = False) -> None:
        """Keeps only what some task may still rely on."""
        old, place, last = self.notes.get(name, []), note.place, self.last_seen(name, note.place)
        if last == note:
            return
        own = [] if is_own_write else [each for each in old if each.place == place][:1]
        others = [
            each
            for each in old
            if each.place != place
            and (each is last or _side_by_side(each.place, place) or place[: len(each.place)] == each.place)
        ]
        if last and last.place == place:  # those beside it still see what came before
            others = [each for each in old if each.place != place]
        self._keep(name, [*others, *own, note])

    def lighten(self, name: str, to: Bears) -> None:
        """For every task, also for those beside the one that has acted on the read or put the item."""
        notes = self.notes.get(name, ())
        if any(note.bears not in ("nothing", to) for note in notes):
            self._keep(name, [note if note.bears == "nothing" else replace(note, bears=to) for note in notes])

    def _keep(self, name: str, notes: list[Note]) -> None:
        self.notes[name] = notes
        if self._key:
            self._store.put(RUNS, self._key + digest(name), (name, list(map(_as_kept, notes))))

    def _listed(self) -> list[tuple[str, list[Note]]]:
        return list(self.notes.items())


class Standpoint(NamedTuple):
    """Where in which run some work is."""

    run: Run
    place: Place

    def read(self, versions: Versions, by: Note) -> None:
        """`by` says how the reader is to be noted."""
        for cell, version in versions.items():
            note, last = replace(by, value=version.value, changes=version.changes), self._last_seen(cell)
            self.run.add(cell, _still_bearing(note, last) if last and last.changes == note.changes else note)

    def searched(self, search: Search, by: Note) -> None:
        name = overlaps.line_of(search.prefix)
        note, last = replace(by, searches=(search,)), self._last_seen(name)
        if last and (last.place, last.attempt) == (note.place, note.attempt):
            others = tuple(each for each in last.searches if each.question != search.question)
            note = replace(note, searches=(*others, search), clock=last.clock) if others else note
        self.run.add(name, _still_bearing(note, last) if last and last.searches == note.searches else note)

    def hand_on(self, read: Collection[str], from_afar: Notes, bears: Bears) -> None:
        """The work returns something that it made of these."""
        run, place = self
        own = {name: note for name in read if (note := run.last_seen(name, place))}
        for name, note in (from_afar | own).items():
            run.add(name, replace(note, place=place, bears=bears))

    def is_putting(self, work: str, read: Versions) -> None:
        """Noted before the store has the puts, since the process may die before it can note anything else."""
        for cell, version in read.items():
            note = Note(self.place, True, version.value, version.changes, put=(work, version.changes))
            self.run.add(cell, note, is_own_write=True)

    def has_put(self, work: str, cell: str, read: Version) -> bool:
        """Whether an earlier invocation of this task was about to put the cell, and it has changed since."""
        return self.run.put_before.get((self.place, work, cell), read.changes) != read.changes

    def wrote(self, versions: Versions) -> None:
        """The run's own writes are no news to it."""
        run, place = self
        for name in run.resting_on(versions):
            run.lighten(name, "nothing")
        for cell, version in versions.items():
            if old := run.last_seen(cell, place):
                put = old.put if old.place == place else None
                note = Note(place, old.is_guarded, version.value, version.changes, put=put)
                run.add(cell, note, is_own_write=True)
        for name, note in run.searches_seen(place):
            if known := _knowing(note, versions):
                # A model knows of all its calls, though they run side by side.
                run.add(
                    name, known if note.is_for_a_model else replace(known, place=place), is_own_write=True
                )
        for notes in self._replayed():
            for name, note in notes.items():
                if name in versions:
                    notes[name] = replace(note, value=versions[name].value, changes=versions[name].changes)
                else:
                    notes[name] = _knowing(note, versions) or note

    def earlier(self, puts: Collection[str], read: Collection[str]) -> Notes:
        """What the puts rest on: the run's last look at each, and its searches that could have found one."""
        run, place = self
        notes = {cell: note for cell in puts if cell not in read and (note := run.last_seen(cell, place))}
        for name, note in run.searches_seen(place):
            covers = any(map(note.covers, puts))
            if name not in read and (covers or (note.place == place and not note.is_guarded)):
                notes[name] = note
        return notes

    def handed_on(self, to_an_effect: bool) -> Notes:
        """What any put, or any effect, rests on."""
        run, place = self
        notes = ((name, run.last_seen(name, place)) for name in list(run.notes))
        wanted = ("all", "effects") if to_an_effect else ("all",)
        return {name: note for name, note in notes if note and note.bears in wanted}

    def bears_nothing(self, name: str) -> bool:
        note = self._last_seen(name)
        return note is None or note.bears == "nothing"

    def searched_by_the_model(self) -> Notes:
        return {
            name: note
            for name, note in self.run.searches_seen(self.place)
            if note.is_for_a_model and note.place[:-1] == self.place[:-1]
        }

    def behind_replays(self) -> Notes:
        """Reading these again does not help, as the result that was made of them is not made again."""
        return {name: note for notes in self._replayed() for name, note in notes.items()}

    def _last_seen(self, name: str) -> Note | None:
        return self.run.last_seen(name, self.place)

    def _replayed(self) -> list[Notes]:
        replayed, place = self.run.replayed, self.place
        return [replayed[place[:n]] for n in range(1, len(place) + 1) if place[:n] in replayed]


def entered(note: Note, again: Iterator[Search], store: Store) -> list[str]:
    """What its searches would find now, and missed then. `again` goes on with the new result of each."""
    return sorted({cell for each in note.searches for cell in _entered(each, next(again), note.clock, store)})


def _entered(search: Search, again: Search, clock: int, store: Store) -> list[str]:
    """An old item that has only moved up does not count."""
    new = again.found - search.found
    if search.of_cells and search.is_whole:
        return sorted(new)
    under = [store.look(new)[1]] if search.of_cells else [store.under(prefix)[1] for prefix in new]
    return sorted(
        cell
        for each in under
        for cell, now in each.items()
        if now.writer > clock and now.value != NULL and cell not in search.found
        if not (now.agent == UNSEEN and now.changes == 1)  # first seen since, but perhaps there before
    )


def _knowing(note: Note, written: Mapping[str, object]) -> Note | None:
    if own := set(filter(note.covers, written)):
        return replace(note, searches=tuple(replace(each, found=each.found | own) for each in note.searches))
    return None


def _still_bearing(note: Note, last: Note) -> Note:
    """A look that finds nothing new does not take the place of what a guarded task has handed on."""
    return (
        replace(note, is_guarded=True, bears=last.bears)
        if last.is_guarded and last.bears != "nothing"
        else note
    )


def _side_by_side(one: Place, other: Place) -> bool:
    """A task that another has started in its own step may well have been waited for."""
    for depth, (ours, theirs) in enumerate(zip(one, other, strict=False)):
        if ours != theirs:
            return ours[0] == theirs[0] and not (depth and one[depth - 1][0] == ours[0])
    return False


def _as_kept(note: Note) -> Note:
    searches = tuple(replace(each, question=as_json(each.question)) for each in note.searches)
    return replace(note, searches=searches) if searches else note
