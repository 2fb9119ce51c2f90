"""The history of a run, from the one recorder. Outside a graph, each thread or task is an agent."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from latticework.proofs.schedules import actors
from latticework.proofs.schedules.actors import Strand
from latticework.proofs.schedules.baton import LOCAL
from latticework.proofs.schedules.execution import Execution
from latticework.proofs.schedules.patches import Patches
from latticework.proofs.schedules.steps import END, read, write
from latticework.runtimes.recording.recording import Actor, Conversation, Recording
from latticework.runtimes.recording.timeline import RIVAL, UNSEEN, Read, Timeline
from latticework.runtimes.recording.values import traced

HISTORY = "history"  # a write rests on reads, so its order against their overwriting matters too


@dataclass
class Plain(Actor):
    """It has no nodes to bound its operations, so each write ends one."""

    is_own: Callable[[str], bool] = bool  # it, or a child that it waited for, changed the cell

    def premises(self, writes: Collection[str]) -> dict[str, Read]:
        reads = self.recalled | self.reads
        return {c: seen for c, seen in reads.items() if seen.span.until == math.inf or not self.is_own(c)}


class Use(NamedTuple):
    past: int  # as bits, the steps that led up to it
    read: Read | None  # or it was a write


class Search(NamedTuple):
    actor: Actor
    store: object
    prefix: str
    since: int  # so many writes had been made
    finds: Callable[[str, Any], bool]  # this cell, with this value, would be new to its result
    is_listing: bool  # the recorder then sees to its own actor's writes
    by: actors.Actor
    past: int

    def reaches(self, writer: actors.Actor, store: object, cells: Iterable[str]) -> bool:
        """It was made before a write under its prefix, by the writer's starter or a job that it awaited."""
        is_kin = writer.descends_from(self.by) or (
            isinstance(self.actor, Plain) and self.by.descends_from(writer)
        )
        is_under = store == self.store and any(cell.startswith(self.prefix) for cell in cells)
        return is_kin and is_under and not self.past & ~writer.after


class History:
    """A value travels in variables, where the recorder cannot follow it. So a write rests on the last read
    of its cell in its own past: by its thread or task, by those that started it, or those that it waited for.
    """

    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._plain: dict[actors.Actor, Plain] = {}
        self._uses: defaultdict[str, list[Use]] = defaultdict(list)
        self._searches: list[Search] = []
        self._writes: list[tuple[object, str, Any]] = []
        self.writers: dict[str, actors.Actor] = {}  # the last of each cell
        self.in_framework: Callable[[], Actor | None] = lambda: None
        self.recording = Recording(self.acting)
        self.records: Callable[[], list[dict[str, Any]]] = self.recording.history
        self.silent = False  # what is recorded now is no news to the user

    def acting(self) -> Actor | None:
        if (inner := self.in_framework()) or LOCAL.strand is None:
            return inner
        actor = LOCAL.strand.actor
        if actor not in self._plain:

            def is_own(cell: str) -> bool:
                writer = self.writers.get(cell, actor)
                return writer is actor or (writer.descends_from(actor) and not writer.after & ~actor.after)

            name = self._execution.who(LOCAL.strand)
            self._plain[actor] = Plain(name, Conversation(), self.recording.now, is_own=is_own)
        return self._plain[actor]

    @contextmanager
    def silently(self) -> Iterator[None]:
        self.silent = True
        try:
            yield
        finally:
            self.silent = False

    def glimpsed(self, store: object, values: Mapping[str, Any]) -> None:
        """A read that only a write to the same cell rests on."""
        self.recording.noticed(store, values, self.recording.now)
        self.knows(self.recording._names(store, values))

    def knows(self, cells: Iterable[str]) -> None:
        for cell in cells:
            self._uses[cell].append(Use(_past(), self.recording._timeline.latest(cell)))

    def searched(
        self, store: object, prefix: str, finds: Callable[[str, Any], bool], is_listing: bool = False
    ) -> None:
        """The next write rests on it, as on a read of null from each cell that has entered its result."""
        if (actor := self.acting()) and LOCAL.strand:
            since, by = len(self._writes), LOCAL.strand.actor
            self._searches.append(Search(actor, store, prefix, since, finds, is_listing, by, by.after))

    def changed(self, store: object, values: Mapping[str, Any]) -> None:
        """Cells that hold a written one, or lie in it. Each is an operation that misses nothing."""
        if actor := self.acting():
            for cell, value in self.recording._cells(store, values).items():
                self.recording._timeline.commit(actor.agent, {}, {cell: value}, self.recording.now)
                actor.reads.pop(cell, None)

    def advanced(self, agent: str, cell: str) -> None:
        """It has made the next version of a cell, from the last one that it knew."""
        timeline = self.recording._timeline
        version = (timeline.latest(cell).span.value or 0) + 1
        timeline.commit(agent, self._last_reads([cell]), {cell: version}, timeline.clock)
        self.knows([cell])

    def _last_reads(self, cells: Iterable[str]) -> dict[str, Read]:
        unknown = ~_past()
        last = {
            cell: next((use.read for use in reversed(self._uses[cell]) if not use.past & unknown), None)
            for cell in cells
        }
        return {cell: seen for cell, seen in last.items() if seen}

    def _recall(self, actor: Actor, writer: actors.Actor, store: object, values: Mapping[str, Any]) -> None:
        """Adds what the recorder has not seen to what this write rests on."""
        recording = self.recording
        found = self._last_reads(recording._names(store, values))
        spent = [
            each for each in self._searches if each.actor is actor or each.reaches(writer, store, values)
        ]
        for search in (each for each in spent if not (each.is_listing and each.actor is actor)):
            later = [(c, v) for where, c, v in self._writes[search.since :] if where == search.store]
            entered = [cell for cell, value in later if value is not None and search.finds(cell, value)]
            prefix, *names = recording._names(search.store, [search.prefix, *entered])
            found |= {name: recording._timeline.missed(name) for name in names}
            self._execution.touch(read(HISTORY, prefix))
        actor.recalled = found | actor.recalled
        self._searches = [each for each in self._searches if each not in spent]
        self._writes += [(store, cell, value) for cell, value in values.items()]


def _past() -> int:
    return LOCAL.strand.actor.after if LOCAL.strand else 0


def install(patches: Patches) -> None:
    patches.method(Recording, "saw", _saw)
    patches.method(Recording, "wrote", _wrote)
    patches.method(Recording, "abandoned", _abandoned)
    patches.method(Timeline, "commit", _commit)


def tell(strand: Strand, verb: str, values: Mapping[str, Any]) -> None:
    for cell, value in () if strand.execution.part(History).silent else values.items():
        strand.execution.note(strand, f"{verb} {cell} = {json.dumps(traced(value), ensure_ascii=False)}")


def _saw(
    strand: Strand, real: Any, recording: Recording, store: Any, values: Any, *more: Any, **options: Any
) -> None:
    history = strand.execution.part(History)
    real(recording, store, values, *more, **options)
    if recording is history.recording:
        tell(strand, "reads", values)
        history.knows(recording._names(store, values))


def _wrote(
    strand: Strand, real: Any, recording: Recording, store: Any, values: Any, *more: Any, **options: Any
) -> None:
    history = strand.execution.part(History)
    actor = history.acting() if recording is history.recording else None
    if actor:
        tell(strand, "writes", values)
        history._recall(actor, strand.actor, store, values)
    real(recording, store, values, *more, **options)
    if isinstance(actor, Plain):
        actor.reads, actor.listed = {}, {}


def _abandoned(strand: Strand, real: Any, recording: Recording, *args: Any, **options: Any) -> None:
    if recording is strand.execution.part(History).recording:
        strand.execution.note(strand, "has its attempt dropped by the guard")
    real(recording, *args, **options)


def _commit(
    strand: Strand,
    real: Any,
    timeline: Timeline,
    agent: str,
    reads: Any,
    writes: Any,
    *more: Any,
    **options: Any,
) -> Any:
    history = strand.execution.part(History)
    if timeline is history.recording._timeline and agent not in (UNSEEN, RIVAL):
        strand.execution.touch(*(read(HISTORY, cell + END) for cell in reads))
        strand.execution.touch(*(write(HISTORY, cell + END) for cell in writes))
        strand.execution.touch(*(read(HISTORY, prefix) for listings in more[1:2] for prefix in listings))
        for cell in writes:
            history.writers[cell] = strand.actor
            history._uses[cell].append(Use(_past(), None))
    return real(timeline, agent, reads, writes, *more, **options)
