"""The history of a run, from the one recorder. Outside a graph, each thread or task is an agent."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from latticework.proofs.schedules import actors
from latticework.proofs.schedules.actors import Strand
from latticework.proofs.schedules.execution import LOCAL, Execution
from latticework.proofs.schedules.patches import Patches
from latticework.proofs.schedules.steps import END, read, write
from latticework.runtimes.recording.recording import Actor, Conversation, Recording
from latticework.runtimes.recording.timeline import RIVAL, UNSEEN, Read, Timeline
from latticework.runtimes.recording.values import traced

HISTORY = "history"  # a write rests on reads, so its order against their overwriting matters too


@dataclass
class Plain(Actor):
    """It has no nodes to bound its operations, so each write ends one."""

    spent: dict[str, Read] = field(default_factory=dict)  # these count only for a write to the same cell
    is_own: Callable[[str], bool] = bool  # it, or through a child that it waited for, changed the cell

    def premises(self, writes: Collection[str]) -> dict[str, Read]:
        return {
            cell: seen
            for cell, seen in self.reads.items()
            if (cell in writes or seen is not self.spent.get(cell))
            and not (seen.span.until < float("inf") and self.is_own(cell))
        }


class History:
    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._plain: dict[actors.Actor, Plain] = {}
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

    def glimpsed(self, store: object, values: Mapping[str, Any]) -> None:
        """A read that only a write to the same cell rests on."""
        actor = self.acting()
        assert actor is not None
        before, settled = dict(actor.reads), actor.settled
        self.recording.saw(store, values)
        if isinstance(actor, Plain):
            actor.spent.update({c: seen for c, seen in actor.reads.items() if seen is not before.get(c)})
            actor.settled = settled

    def changed(self, store: object, values: Mapping[str, Any]) -> None:
        """Containers whose items have been written. That is an operation of its own, which misses nothing."""
        actor = self.acting()
        assert actor is not None
        for cell, value in self.recording._cells(store, values).items():
            self.recording._timeline.commit(actor.agent, {}, {cell: value}, self.recording.now)
            actor.reads.pop(cell, None)


def install(patches: Patches) -> None:
    patches.method(Recording, "saw", _saw)
    patches.method(Recording, "wrote", _wrote)
    patches.method(Recording, "abandoned", _abandoned)
    patches.method(Timeline, "commit", _commit)


def _tell(strand: Strand, recording: Recording, verb: str, values: Mapping[str, Any]) -> None:
    history = strand.execution.part(History)
    if recording is history.recording and not history.silent:
        for cell, value in values.items():
            strand.execution.note(strand, f"{verb} {cell} = {json.dumps(traced(value), ensure_ascii=False)}")


def _saw(
    strand: Strand, real: Any, recording: Recording, store: Any, values: Any, *more: Any, **options: Any
) -> None:
    _tell(strand, recording, "reads", values)
    real(recording, store, values, *more, **options)


def _wrote(
    strand: Strand, real: Any, recording: Recording, store: Any, values: Any, *more: Any, **options: Any
) -> None:
    history = strand.execution.part(History)
    actor = history.acting() if recording is history.recording else None
    before = dict(actor.reads) if actor else {}
    _tell(strand, recording, "writes", values)
    real(recording, store, values, *more, **options)
    if isinstance(actor, Plain):  # the recorder takes its writes for reads, which a later write need not keep
        actor.reads = {cell: seen for cell, seen in actor.reads.items() if seen is before.get(cell)}
        actor.spent, actor.listed = dict(actor.reads), {}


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
        history.writers.update(dict.fromkeys(writes, strand.actor))
    return real(timeline, agent, reads, writes, *more, **options)
