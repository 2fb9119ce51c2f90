"""Tells the scribe where nodes, model calls and tool calls begin and end."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphBubbleUp, ParentCommand

from latticework.runtimes.core import pins
from latticework.runtimes.langgraph import transcript
from latticework.runtimes.langgraph.batches import Batch
from latticework.runtimes.langgraph.scribe import Actor, Scribe, Thread

Registry = Callable[[], frozenset[str] | None]
Metadata = Mapping[str, Any]


@dataclass
class Run:
    """What LangChain calls a run: one call of a graph, a node, a model, a tool or anything between them."""

    root: UUID
    graph: str | None  # the watched graph that it is part of
    actor: Actor | None = None
    task: tuple[str, int] | None = None  # if it is a node: its task, and the number of its step
    batch: Batch | None = None  # that a model is planning, or that a tool call belongs to
    call: str | None = None


WATCHED = "latticework_graph"  # a key of the metadata


class Callbacks(BaseCallbackHandler):
    run_inline = True  # in the caller's thread and order, also under asyncio
    raise_error = True  # a trace with holes would pass for a clean one

    def __init__(self, scribe: Scribe) -> None:
        self.registries: dict[str, Registry] = {}
        self._scribe = scribe
        self._runs: dict[UUID, Run] = {}
        self._threads: dict[Hashable, Thread] = {}
        self._own_batches: dict[str, Batch] = {}  # the tools that each task has called without a model

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        with self._scribe.lock:
            run, metadata = self._begin(run_id, details)
            if not any(tag.startswith("graph:step:") for tag in details.get("tags") or ()):
                return
            task = metadata["langgraph_checkpoint_ns"]
            place = (metadata.get("thread_id", run.root), task.rpartition("|")[0])
            thread = self._threads.setdefault(place, Thread())
            owner = (place, str(metadata.get("langgraph_path")))
            agent = self._scribe.agent(_named(metadata["langgraph_node"], metadata), owner)
            run.task = (task, metadata["langgraph_step"])
            self._act(run_id, Actor(agent, thread, self._scribe.ledger.clock))
            # A plan that no model was seen to make: it was given as input, edited, or made before a restart.
            plan = next(iter(transcript.messages_in(inputs)[-1:]), None)
            if isinstance(plan, AIMessage) and plan.tool_calls:
                batches = [thread.batches.get(str(call["id"])) for call in plan.tool_calls]
                if not all(batch and batch.message == plan.id for batch in batches):
                    self._scribe.plan(thread, self._batch(run, thread, metadata), plan)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        with self._scribe.lock:
            run = self._end(run_id)
            if run and run.task and run.actor:
                run.actor.thread.unfinished.pop(run.task[0], None)
                self._scribe.finished(run.actor)
                for answer in transcript.answers_in(outputs):
                    self._answered(run, run.actor.thread, answer)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if isinstance(error, ParentCommand):
            self.on_chain_end(error.args[0], run_id=run_id)
            return
        with self._scribe.lock:
            run = self._end(run_id)
            if run and run.task and run.actor:
                run.actor.thread.unfinished[run.task[0]] = run.task[1]

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **details: Any
    ) -> None:
        with self._scribe.lock:
            run, metadata = self._begin(run_id, details)
            if run.actor and not run.actor.batch:  # a model that a tool asks is not the agent
                thread = run.actor.thread
                run.batch = self._batch(run, thread, metadata)
                if messages[0] and isinstance(messages[0][-1], HumanMessage):
                    thread.known, thread.glimpsed = {}, {}

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        with self._scribe.lock:
            run = self._end(run_id)
            if run and run.actor and run.batch and response.generations[0]:
                plan = getattr(response.generations[0][0], "message", None)
                if isinstance(plan, AIMessage) and plan.tool_calls:
                    self._scribe.plan(run.actor.thread, run.batch, plan)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        with self._scribe.lock:
            self._end(run_id)

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **details: Any) -> None:
        with self._scribe.lock:
            run, metadata = self._begin(run_id, details)
            caller, reading = run.actor, bool(metadata.get(transcript.READ_ONLY))
            if caller is None or caller.batch:  # a tool that a tool calls is part of that call
                return
            call = str(details.get("tool_call_id"))
            if batch := caller.thread.batches.get(call):
                self._act(
                    run_id, Actor(batch.agent, caller.thread, self._scribe.ledger.clock, batch, reading)
                )
            else:
                # Named by its place in the task, so that a task that is run again repeats the same effect.
                batch, call = self._own_batch(run, caller, metadata), f"{caller.effects} {serialized['name']}"
                batch.calls[call] = serialized["name"]
                caller.effects += 1
            run.batch, run.call = batch, call
            self._tried(run, batch, call)
            batch.reading |= {call} if reading else set()

    def on_tool_end(self, output: Any, *, run_id: UUID, **details: Any) -> None:
        with self._scribe.lock:
            run = self._end(run_id)
            if run and run.actor and run.batch and run.call:
                answer = transcript.answer_to(run.call, output)
                if answer is None or answer.status != "error":
                    run.batch.landed.append(run.call)
                    if run.actor.batch:
                        self._scribe.finished(run.actor)
                run.batch.write_time = self._scribe.ledger.tick()

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if isinstance(error, ParentCommand):
            self.on_tool_end(error.args[0], run_id=run_id)
            return
        with self._scribe.lock:
            run = self._end(run_id)
            paused = isinstance(error, GraphBubbleUp)
            if paused and run and run.batch and run.call and run.call not in run.batch.landed:
                run.batch.tried.pop(run.call, None)  # it has not failed; it will come again

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **details: Any) -> None:
        with self._scribe.lock:
            self._begin(run_id, details)

    def on_retriever_end(self, documents: Any, *, run_id: UUID, **details: Any) -> None:
        with self._scribe.lock:
            self._end(run_id)

    def on_retriever_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        self.on_retriever_end(None, run_id=run_id)

    def _begin(self, run_id: UUID, details: Mapping[str, Any]) -> tuple[Run, Metadata]:
        parent, metadata = self._runs.get(details["parent_run_id"]), details.get("metadata") or {}
        self._runs[run_id] = Run(parent.root if parent else run_id, metadata.get(WATCHED))
        if parent and parent.actor:
            self._act(run_id, parent.actor)
        return self._runs[run_id], metadata

    def _act(self, run_id: UUID, actor: Actor) -> None:
        self._runs[run_id].actor = self._scribe.actors[run_id] = actor

    def _end(self, run_id: UUID) -> Run | None:
        self._scribe.actors.pop(run_id, None)
        return self._runs.pop(run_id, None)

    def _offered(self, run: Run) -> frozenset[str] | None:
        return self.registries[run.graph]() if run.graph in self.registries else None

    def _batch(self, run: Run, thread: Thread, metadata: Metadata) -> Batch:
        agent = self._scribe.agent(_named(metadata.get("lc_agent_name", "agent"), metadata), id(thread))
        return Batch(agent, self._scribe.ledger.clock, offered=self._offered(run))

    def _own_batch(self, run: Run, caller: Actor, metadata: Metadata) -> Batch:
        task = metadata["langgraph_checkpoint_ns"]
        if task not in self._own_batches:
            self._own_batches[task] = Batch(caller.agent, caller.begun, offered=self._offered(run))
            self._scribe.batches.append(self._own_batches[task])
        return self._own_batches[task]

    def _tried(self, run: Run, batch: Batch, call: str) -> None:
        batch.tried[call], batch.write_time = self._offered(run), self._scribe.ledger.tick()

    def _answered(self, run: Run, thread: Thread, answer: ToolMessage) -> None:
        """A call that is refused, or whose tool is gone, is answered without a callback of its own."""
        call = answer.tool_call_id
        if (batch := thread.batches.get(call)) and answer.status == "error":
            offered = self._offered(run)
            if transcript.note_on(answer).get("refused"):
                batch.refused.add(call)
            elif (
                call not in batch.tried and offered is not None and not pins.find(batch.calls[call], offered)
            ):
                self._tried(run, batch, call)


def _named(name: str, metadata: Metadata) -> str:
    return f"{name}@{metadata['thread_id']}" if "thread_id" in metadata else name
