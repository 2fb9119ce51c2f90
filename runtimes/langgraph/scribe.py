"""Who is doing what in the graphs being watched. It is told by callbacks, and by the stores."""

import threading
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

from latticework.runtimes.langgraph.batches import Batch
from latticework.runtimes.langgraph.internals import Task, current_config
from latticework.runtimes.langgraph.items import traced
from latticework.runtimes.langgraph.ledger import Ledger, Read, Record, renumbered
from latticework.runtimes.langgraph.steps import Step
from latticework.runtimes.langgraph.store import OUTSIDE, GuardedStore


@dataclass
class Thread:
    """One graph on one LangGraph thread, or in one invocation if there is no thread."""

    known: dict[str, Read] = field(default_factory=dict)  # read by read-only tools since the user spoke
    glimpsed: dict[str, Read] = field(default_factory=dict)  # read by other tools, which then wrote nothing
    batches: dict[str, Batch] = field(default_factory=dict)  # by the id of each call, which may be reused
    step: Step | None = None
    unfinished: dict[str, int] = field(default_factory=dict)  # tasks that raised or paused, with their steps


@dataclass
class Actor:
    """A run of a node, or of one of the model's tool calls, even where those share a task."""

    agent: str
    thread: Thread
    begun: int
    batch: Batch | None = None  # of a tool call
    reading: bool = False  # the tool is read-only
    reads: dict[str, Read] = field(default_factory=dict)
    settled: bool = False  # all that it has read is in the ledger
    wrote: bool = False
    effects: int = 0  # how many tools a node has called by itself

    def premises(self, writes: Collection[str]) -> dict[str, Read]:
        """A tool call also rests on what the model read earlier, in other tasks."""
        if self.batch is None or self.reading:
            return self.reads
        known, written = self.batch.known, self.batch.written
        glimpsed = {cell: read for cell, read in self.batch.glimpsed.items() if cell in writes}
        siblings = {cell: read for cell, read in written.items() if cell in known and cell not in writes}
        return glimpsed | known | siblings | self.reads


class Scribe:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.ledger = Ledger()
        self.actors: dict[UUID, Actor] = {}  # for each run that is under way, whose work it is
        self.batches: list[Batch] = []
        self._steps: list[tuple[Step, Thread]] = []
        self._stores: list[GuardedStore] = []
        self._agents: dict[tuple[str, Hashable], str] = {}
        self._namesakes: Counter[str] = Counter()

    def observe(self, store: GuardedStore) -> None:
        with self.lock:
            if store not in self._stores:
                self._stores.append(store)
                store.observers.add(self)

    def agent(self, name: str, owner: Hashable) -> str:
        """Two runs of one node are two agents, or A1 would not be seen between them."""
        if (name, owner) not in self._agents:
            self._namesakes[name] += 1
            count = self._namesakes[name]
            self._agents[name, owner] = f"{name}#{count}" if count > 1 else name
        return self._agents[name, owner]

    def plan(self, thread: Thread, batch: Batch, message: AIMessage) -> None:
        batch.message = message.id
        batch.calls = {str(call["id"]): call["name"] for call in message.tool_calls}
        batch.known, batch.glimpsed = dict(thread.known), dict(thread.glimpsed)
        thread.batches.update(dict.fromkeys(batch.calls, batch))
        self.batches.append(batch)

    def saw(self, store: GuardedStore, values: Mapping[str, Any]) -> None:
        cells = self._cells(store, values)
        with self.lock:
            reads = {cell: self.ledger.read(cell, value) for cell, value in cells.items()}
            if reads and (actor := self._actor(current_config())):
                actor.reads.update(reads)
                actor.settled = actor.reading
                if actor.reading:  # it acts on nothing, so its window is an instant
                    self.ledger.commit(actor.agent, reads, {}, actor.begun)

    def wrote(self, store: GuardedStore, values: Mapping[str, Any]) -> None:
        cells = self._cells(store, values)
        with self.lock:
            actor = self._actor(current_config())
            if actor is None:
                self.ledger.commit(OUTSIDE, {}, cells, self.ledger.clock)
                return
            premises = actor.premises(cells)
            self.ledger.commit(actor.agent, premises, cells, actor.begun)
            written = {cell: self.ledger.latest(cell) for cell in cells}
            actor.reads.update({cell: read for cell, read in written.items() if cell in premises})
            actor.begun, actor.settled, actor.wrote = self.ledger.clock, True, actor.wrote or bool(cells)
            if actor.batch:
                actor.batch.written.update(written)
                for memory in (actor.thread.known, actor.thread.glimpsed):
                    memory.update({cell: read for cell, read in written.items() if cell in memory})

    def abandoned(self, store: GuardedStore, cells: Collection[str]) -> None:
        with self.lock:
            if actor := self._actor(current_config()):
                for cell in self._cells(store, dict.fromkeys(cells)):
                    actor.reads.pop(cell, None)
                actor.begun, actor.effects = self.ledger.clock, 0

    def finished(self, actor: Actor) -> None:
        """What it returns, or did to the world, rests on its reads even if it put nothing."""
        if not actor.settled:
            self.ledger.commit(actor.agent, actor.premises(()), {}, actor.begun)
        if actor.batch and not actor.wrote:
            (actor.thread.known if actor.reading else actor.thread.glimpsed).update(actor.reads)

    def updated(self, output: Any, config: RunnableConfig) -> Any:
        """Runs last in each node, where its updates and the state that they will meet can both be seen."""
        task = Task.of(config)
        with self.lock:
            if task and (actor := self._actor(config)):
                thread, checkpoint = actor.thread, task.info.checkpoint_id
                if thread.step is None or thread.step.checkpoint != checkpoint:
                    thread.step = Step(checkpoint, config["metadata"]["langgraph_step"])
                parallel = len(thread.step.tasks) > 1
                thread.step.add(task, actor.agent, self.ledger)
                if len(thread.step.tasks) > 1 and not parallel:
                    self._steps.append((thread.step, thread))
        return output

    def records(self) -> list[Record]:
        with self.lock:
            known = all(batch.registry_is_known for batch in self.batches if batch.tried)
            records = [
                *self.ledger.records,
                *(each for batch in self.batches for each in batch.records(known)),
            ]
            for step, thread in self._steps:
                if step.number not in thread.unfinished.values():
                    records += step.records()
        # Fields that no record carries are missing, and `check` then says that A2 is unchecked.
        no_tools: Record = {"planned_tool": None, "read_registry": [], "write_registry": []} if known else {}
        return [record | no_tools | record for record in renumbered(records)]

    def _actor(self, config: RunnableConfig | None) -> Actor | None:
        run = getattr((config or {}).get("callbacks"), "parent_run_id", None)
        return self.actors.get(run) if run else None

    def _cells(self, store: GuardedStore, values: Mapping[str, Any]) -> dict[str, Any]:
        number = self._stores.index(store)
        return {
            f"store {number + 1}:{cell}" if number else cell: traced(each) for cell, each in values.items()
        }
