"""Who read and wrote what, and which tool calls they made. An adapter reports each event as it happens."""

import copy
import threading
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from latticework.runtimes.recording.batches import Batch
from latticework.runtimes.recording.timeline import OUTSIDE, Read, Record, Timeline, renumbered
from latticework.runtimes.recording.values import traced
from latticework.spec.operation import stamped


@dataclass
class Conversation:
    """What one model has learnt and planned."""

    known: dict[str, Read] = field(default_factory=dict)  # read by read-only tools since the user spoke
    glimpsed: dict[str, Read] = field(default_factory=dict)  # read by other tools, which then wrote nothing
    batches: dict[str, Batch] = field(default_factory=dict)  # by the id of each call, which may be reused


@dataclass
class Actor:
    """One run of an agent's own code, or of one of its model's tool calls."""

    agent: str
    conversation: Conversation
    begun: int
    batch: Batch | None = None  # of a tool call
    reading: bool = False  # the tool is read-only
    reads: dict[str, Read] = field(default_factory=dict)
    settled: bool = False  # all that it has read is on the timeline
    wrote: bool = False
    effects: int = 0  # how many tools it has called by itself

    def premises(self, writes: Collection[str]) -> dict[str, Read]:
        """A tool call also rests on what the model read in earlier calls."""
        if self.batch is None or self.reading:
            return self.reads
        known, written = self.batch.known, self.batch.written
        glimpsed = {cell: read for cell, read in self.batch.glimpsed.items() if cell in writes}
        siblings = {cell: read for cell, read in written.items() if cell in known and cell not in writes}
        return glimpsed | known | siblings | self.reads


class Recording:
    """`acting` tells whose code is using a store. It must take no lock, as the store holds its own."""

    def __init__(self, acting: Callable[[], Actor | None]) -> None:
        self._acting = acting
        self._lock = threading.Lock()
        self._timeline = Timeline()
        self._batches: list[Batch] = []
        self._stores: dict[Hashable, int] = {}
        self._agents: dict[tuple[str, Hashable], str] = {}
        self._namesakes: Counter[str] = Counter()

    def tick(self, count: int = 1) -> int:
        with self._lock:
            return self._timeline.tick(count)

    @property
    def now(self) -> int:
        return self._timeline.clock

    def agent(self, name: str, owner: Hashable) -> str:
        """Two runs under one name are two agents, or A1 would not be seen between them."""
        with self._lock:
            if (name, owner) not in self._agents:
                self._namesakes[name] += 1
                count = self._namesakes[name]
                self._agents[name, owner] = f"{name}#{count}" if count > 1 else name
            return self._agents[name, owner]

    def add_store(self, store: Hashable) -> None:
        """The cells of each store after the first get its number."""
        with self._lock:
            self._stores.setdefault(store, len(self._stores) + 1)

    def planned(self, conversation: Conversation, batch: Batch) -> None:
        with self._lock:
            batch.known, batch.glimpsed = dict(conversation.known), dict(conversation.glimpsed)
            conversation.batches.update(dict.fromkeys(batch.calls, batch))
            self._batches.append(batch)

    def saw(self, store: Hashable, values: Mapping[str, Any]) -> None:
        cells, actor = self._cells(store, values), self._acting()
        with self._lock:
            reads = {cell: self._timeline.read(cell, value) for cell, value in cells.items()}
            if reads and actor:
                actor.reads.update(reads)
                actor.settled = actor.reading
                if actor.reading:  # it acts on nothing, so its window is an instant
                    self._timeline.commit(actor.agent, reads, {}, actor.begun)

    def wrote(self, store: Hashable, values: Mapping[str, Any]) -> None:
        cells, actor = self._cells(store, values), self._acting()
        with self._lock:
            if actor is None:
                self._timeline.commit(OUTSIDE, {}, cells, self.now)
                return
            premises = actor.premises(cells)
            self._timeline.commit(actor.agent, premises, cells, actor.begun)
            written = {cell: self._timeline.latest(cell) for cell in cells}
            actor.reads.update({cell: read for cell, read in written.items() if cell in premises})
            actor.begun, actor.settled, actor.wrote = self.now, True, actor.wrote or bool(cells)
            if actor.batch:
                actor.batch.written.update(written)
                for memory in (actor.conversation.known, actor.conversation.glimpsed):
                    memory.update({cell: read for cell, read in written.items() if cell in memory})

    def abandoned(self, store: Hashable, cells: Collection[str]) -> None:
        """The attempt that read these cells is no part of the history."""
        if actor := self._acting():
            with self._lock:
                for cell in self._cells(store, dict.fromkeys(cells)):
                    actor.reads.pop(cell, None)
                actor.begun, actor.effects = self.now, 0

    def finished(self, actor: Actor) -> None:
        """What it returns, or did to the world, rests on its reads even if it wrote nothing."""
        with self._lock:
            if not actor.settled:
                self._timeline.commit(actor.agent, actor.premises(()), {}, actor.begun)
            if actor.batch and not actor.wrote:
                conversation = actor.conversation
                (conversation.known if actor.reading else conversation.glimpsed).update(actor.reads)

    def history(self, others: Iterable[Record] = ()) -> list[Record]:
        """`others` are operations that the adapter has made itself, at times that it took with `tick`."""
        with self._lock:
            known = all(batch.registry_is_known for batch in self._batches if batch.tried)
            calls = [each for batch in self._batches for each in batch.records(known)]
            records = [*self._timeline.records, *calls, *others]
        # Fields that no record carries are missing, and `check` then says that A2 is unchecked.
        no_tools: Record = {"planned_tool": None, "read_registry": [], "write_registry": []} if known else {}
        return [stamped(copy.deepcopy(record | no_tools | record)) for record in renumbered(records)]

    def _cells(self, store: Hashable, values: Mapping[str, Any]) -> dict[str, Any]:
        number = self._stores[store]
        prefix = f"store {number}:" if number > 1 else ""
        return {prefix + cell: traced(value) for cell, value in values.items()}
