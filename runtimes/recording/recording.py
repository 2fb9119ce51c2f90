"""Who read and wrote what, and which tool calls they made. An adapter reports each event as it happens."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from latticework.runtimes.recording.batches import Batch
from latticework.runtimes.recording.history import history_of
from latticework.runtimes.recording.shared import Shared
from latticework.runtimes.recording.timeline import OUTSIDE, RIVAL, Read, Record, Timeline
from latticework.runtimes.recording.values import digest, is_traced_from, traced
from latticework.runtimes.stores import open_store
from latticework.runtimes.tokens import new_token


@dataclass
class Conversation:
    """What one model has learnt and planned."""

    known: dict[str, Read] = field(default_factory=dict)  # read by read-only tools since the user spoke
    glimpsed: dict[str, Read] = field(default_factory=dict)  # read by other tools, which then wrote nothing
    listed: dict[str, int] = field(default_factory=dict)  # prefixes that read-only tools listed, and when
    batches: dict[str, Batch] = field(default_factory=dict)  # by the id of each call, which may be reused

    def forget(self) -> None:
        self.known, self.glimpsed, self.listed = {}, {}, {}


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
    validated_at: int | None = None  # a guard then found all that it has read unchanged
    wrote: set[str] = field(default_factory=set)
    is_replaying: bool = False  # in its current tool call, an effect was given its recorded result
    effects: int = 0  # how many tools it has called by itself
    listed: dict[str, int] = field(default_factory=dict)
    recalled: dict[str, Read] = field(default_factory=dict)  # read earlier in its run, for its next write
    # The bare threads and jobs that it has started, which may be helpers or rivals.
    afar: dict[Hashable, "Actor"] = field(default_factory=dict)

    def premises(self, writes: Collection[str]) -> dict[str, Read]:
        """A tool call also rests on what the model read in earlier calls."""
        threads = list(self.afar.values()) if writes else []
        updated = {cell for each in threads for cell in each.wrote}
        fetched = {cell: read for each in threads for cell, read in each.reads.items() if cell not in updated}
        earlier = fetched | self.recalled
        if self.batch is None or self.reading:
            return earlier | self.reads
        known, written = self.batch.known, self.batch.written
        glimpsed = {cell: read for cell, read in self.batch.glimpsed.items() if cell in writes}
        siblings = {cell: read for cell, read in written.items() if cell in known and cell not in writes}
        return earlier | glimpsed | known | siblings | self.reads

    def listings(self) -> dict[str, int]:
        return self.listed if self.batch is None or self.reading else self.batch.listed | self.listed


class Recording:
    """`acting` tells whose code is using a store. With a `url`, it is one with all others that have that.

    With `needs_store`, a history in which no store was used is inconclusive.
    """

    def __init__(
        self, acting: Callable[[], Actor | None], url: str | None = None, needs_store: bool = False
    ) -> None:
        self._acting, self._needs_store = acting, needs_store
        self._lock = threading.RLock()
        self._timeline = Timeline()
        self._shared = None if url is None else Shared(open_store(url), needs_store)
        self._batches: list[Batch] = []
        self._published: dict[int, tuple[str, list[Record]]] = {}
        self._stores: dict[Hashable, int] = {}
        self._agents: dict[tuple[str, Hashable], str] = {}
        self._namesakes: Counter[str] = Counter()

    def tick(self, count: int = 1) -> int:
        with self._section() as timeline:
            return timeline.tick(count)

    @property
    def now(self) -> int:
        return self.tick(0) if self._shared else self.clock

    @property
    def clock(self) -> int:
        """A time that has been, whatever other processes have recorded since."""
        return self._timeline.clock

    def agent(self, name: str, owner: Hashable) -> str:
        """Two runs under one name are two agents, or A1 would not be seen between them."""
        with self._lock:
            if (name, owner) not in self._agents:
                self._namesakes[name] += 1
                count = self._shared.count(digest(name)) if self._shared else self._namesakes[name]
                self._agents[name, owner] = f"{name}#{count}" if count > 1 else name
            return self._agents[name, owner]

    def add_store(self, store: Hashable) -> int:
        """The cells of each store after the first get its number."""
        with self._lock:
            if store not in self._stores:
                self._stores[store] = (
                    self._shared.number(str(store)) if self._shared else len(self._stores) + 1
                )
            return self._stores[store]

    def planned(self, conversation: Conversation, batch: Batch) -> None:
        with self._lock:
            batch.known, batch.glimpsed = dict(conversation.known), dict(conversation.glimpsed)
            batch.listed = dict(conversation.listed)
            conversation.batches.update(dict.fromkeys(batch.calls, batch))
            self._batches.append(batch)

    def saw(
        self, store: Hashable, values: Mapping[str, Any], listed: Iterable[str] = (), after: int | None = None
    ) -> None:
        """`listed` are prefixes under which these are all the cells. The store was asked after that time."""
        cells, prefixes, actor = self._cells(store, values), self._names(store, listed), self._acting()
        with self._section() as timeline:
            reads = {cell: timeline.read(cell, value, after) for cell, value in cells.items()}
            listings = {prefix: timeline.listed(prefix, reads, after) for prefix in prefixes}
            if (reads or listings) and actor:
                actor.reads.update(reads)
                actor.listed.update(listings)
                actor.settled, actor.validated_at = actor.reading, None
                if actor.reading:  # it acts on nothing, so its window is an instant
                    timeline.commit(actor.agent, reads, {}, actor.begun, listings)

    def is_outside_tools(self) -> bool:
        """What a tool reads reaches later work through its model's conversation."""
        actor = self._acting()
        return actor is not None and actor.batch is None

    def noticed(self, store: Hashable, values: Mapping[str, Any], after: int) -> None:
        """No agent has read these, but they show whether somebody unseen has written."""
        cells = self._cells(store, values)
        with self._section() as timeline:
            for cell, value in cells.items():
                timeline.read(cell, value, after)

    def validated(self, time: int) -> None:
        """An attempt that puts nothing has committed, at this time, which was taken with `tick`."""
        if actor := self._acting():
            actor.validated_at = time

    def recalled(self, store: Hashable, digests: Mapping[str, str | None], replayed: Collection[str]) -> None:
        """The next write rests on these earlier reads; on those `replayed`, even if it has read again."""
        if (actor := self._acting()) is None:
            return
        names = dict(zip(digests, self._names(store, digests), strict=True))
        with self._section() as timeline:
            for cell, name in names.items():
                if read := timeline.last_read_as(name, partial(is_traced_from, digests[cell])):
                    (actor.reads if cell in replayed else actor.recalled)[name] = read
                else:  # it was read, and changed, before the recording began
                    timeline.commit(RIVAL, {}, {name: timeline.latest(name).span.value}, timeline.clock)

    def missed(self, store: Hashable, prefix: str, cells: Iterable[str], is_replayed: bool) -> None:
        """These have entered the result of a search that the next write rests on; see `recalled`."""
        actor, (listed, *names) = self._acting(), self._names(store, [prefix, *cells])
        if actor and (is_replayed or listed not in actor.listings()):
            with self._section() as timeline:
                missed = {name: timeline.missed(name) for name in names}
                (actor.reads if is_replayed else actor.recalled).update(missed)

    def wrote(self, store: Hashable, values: Mapping[str, Any]) -> None:
        self._did(self._cells(store, values))

    def made(self, effect: str, key: str, is_new: bool = True) -> None:
        """A keyed effect stands whatever becomes of its actor, so it is an operation of its own."""
        if is_new:
            self._did({}, io=[f"0:{effect}"], co=[f"0:{effect}"], effect_keys=[key])
        elif actor := self._acting():
            actor.is_replaying = True

    def abandoned(self, store: Hashable, cells: Collection[str], listed: Iterable[str] = ()) -> None:
        """Of an attempt that is dropped, the history keeps only that it was made."""
        if actor := self._acting():
            names, prefixes = self._names(store, cells), self._names(store, listed)
            with self._section() as timeline:
                actor.reads = {cell: read for cell, read in actor.reads.items() if cell not in names}
                actor.listed = {each: time for each, time in actor.listed.items() if each not in prefixes}
                timeline.commit(actor.agent, {}, {}, actor.begun, aborted=True)
                actor.begun, actor.effects, actor.recalled, actor.afar = timeline.clock, 0, {}, {}

    def dropped(self, agent: str, begun: int) -> None:
        """A call that a guard has refused."""
        with self._section() as timeline:
            timeline.commit(agent, {}, {}, begun, aborted=True)

    def finished(self, actor: Actor) -> None:
        """What it returns, or did to the world, rests on its reads even if it wrote nothing."""
        with self._section() as timeline:
            if not actor.settled:
                premises, listings = actor.premises(()), actor.listings()
                timeline.commit(actor.agent, premises, {}, actor.begun, listings, actor.validated_at)
            if actor.batch and not actor.wrote:
                conversation = actor.conversation
                (conversation.known if actor.reading else conversation.glimpsed).update(actor.reads)
                conversation.listed.update(actor.listed if actor.reading else {})

    def publish(self, parts: Iterable[Any]) -> None:
        """Tells the other processes the `records` of these, which are kept here and may still change."""
        with self._lock:
            for part in parts if self._shared else ():
                key, told = self._published.get(id(part)) or (new_token(), [])
                if self._shared and (records := part.records()) != told:
                    self._shared.publish(key, records)
                    self._published[id(part)] = key, records

    def history(self, others: Iterable[Record] = ()) -> list[Record]:
        """`others` are operations that the adapter has made itself, at times that it took with `tick`."""
        if self._shared:
            return self._shared.history()
        with self._lock:
            calls = [each for batch in self._batches for each in batch.records()]
            lacks_store = self._needs_store and not self._stores
            return history_of([*self._timeline.records, *calls, *others], lacks_store)

    def _did(self, cells: dict[str, Any], **fields: Any) -> None:
        actor = self._acting()
        with self._section() as timeline:
            if actor is None:
                timeline.commit(OUTSIDE, {}, cells, timeline.clock, **fields)
                return
            premises, listings = actor.premises(cells), actor.listings()
            begun = timeline.clock if actor.agent == OUTSIDE else actor.begun  # a bare thread's is not seen
            timeline.commit(actor.agent, premises, cells, begun, listings, **fields)
            written, now = {cell: timeline.latest(cell) for cell in cells}, timeline.clock
            actor.reads.update({cell: read for cell, read in written.items() if cell in premises})
            actor.begun, actor.settled, actor.recalled = now, True, {}
            actor.wrote.update(cells)
            # Its own write is no phantom to it.
            renewed = [prefix for prefix in listings if any(cell.startswith(prefix) for cell in cells)]
            memories = [actor.listed]
            if actor.batch:
                actor.batch.written.update(written)
                for memory in (actor.conversation.known, actor.conversation.glimpsed):
                    memory.update({cell: read for cell, read in written.items() if cell in memory})
                memories += [actor.batch.listed, actor.conversation.listed]
            for times in memories:
                times.update({prefix: now for prefix in renewed if prefix in times})

    @contextmanager
    def _section(self) -> Iterator[Timeline]:
        with self._lock, self._shared.section(self._timeline) if self._shared else nullcontext():
            yield self._timeline

    def _names(self, store: Hashable, cells: Iterable[str]) -> list[str]:
        number = self.add_store(store)
        return [f"store {number}:{cell}" if number > 1 else cell for cell in cells]

    def _cells(self, store: Hashable, values: Mapping[str, Any]) -> dict[str, Any]:
        return dict(zip(self._names(store, values), map(traced, values.values()), strict=True))
