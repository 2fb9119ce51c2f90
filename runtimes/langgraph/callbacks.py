"""Tells a recording where nodes, model calls and tool calls begin and end."""

import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.store.base import BaseStore

from latticework.runtimes.adapters.guard import RUNNING
from latticework.runtimes.core import pins
from latticework.runtimes.langgraph import transcript
from latticework.runtimes.langgraph.internals import Task, current_config, starting_tool
from latticework.runtimes.langgraph.jobs import JOB, run_id_of
from latticework.runtimes.langgraph.steps import Step
from latticework.runtimes.langgraph.store import link_of
from latticework.runtimes.recording.batches import Batch
from latticework.runtimes.recording.recording import Actor, Conversation, Recording
from latticework.runtimes.recording.timeline import OUTSIDE, Record

WATCHED = "latticework_graph"  # a key of the metadata


@dataclass
class Thread(Conversation):
    """One graph on one LangGraph thread, or in one invocation if there is no thread."""

    step: Step | None = None
    spoken: Hashable = None  # names the user's last message
    unfinished: dict[str, int] = field(default_factory=dict)  # tasks that raised or paused, with their steps


@dataclass
class Run:
    """What LangChain calls a run: one call of a graph, a node, a model, a tool or anything between them."""

    root: UUID
    metadata: Mapping[str, Any]
    thread: Thread
    actor: Actor | None = None
    is_node: bool = False
    is_task: bool = False  # a `@task`
    batch: Batch | None = None  # that a model is planning, or that a tool call belongs to
    call: str | None = None

    @property
    def task(self) -> str:
        return str(self.metadata["langgraph_checkpoint_ns"])

    def named(self, name: str) -> str:
        return f"{name}@{self.metadata['thread_id']}" if "thread_id" in self.metadata else name


class Callbacks(BaseCallbackHandler):
    run_inline = True  # in the caller's thread and order, also under asyncio
    raise_error = True  # a trace with holes would pass for a clean one

    def __init__(self, url: str | None = None, needs_store: bool = False) -> None:
        self.registries: dict[str, Callable[[], list[BaseTool] | None]] = {}  # of each watched graph
        self._url = url
        self._runs: dict[UUID | None, Run] = {}
        self.recording = Recording(partial(_acting, self._runs), url, needs_store)
        self._lock = threading.RLock()
        self._threads: dict[Hashable, Thread] = {}
        self._steps: list[Step] = []  # those with parallel updates
        self._own_batches: dict[str, Batch] = {}  # the tools that each task has called without a model

    def history(self) -> list[Record]:
        with self._lock:
            return self.recording.history([record for step in self._steps for record in step.records()])

    def follow(self, store: BaseStore) -> None:
        link_of(store).record(self.recording, self._url)

    def updated(self, config: RunnableConfig | None) -> None:
        """At the end of a node, its updates and the state that they will meet can both be seen."""
        task, run = Task.of(config), self._runs.get(run_id_of(config))
        if task and run and run.actor:
            with self._lock:
                thread, checkpoint = run.thread, task.info.checkpoint_id
                if thread.step is None or thread.step.checkpoint != checkpoint:
                    thread.step = Step(checkpoint, run.metadata["langgraph_step"], thread.unfinished)
                parallel = len(thread.step.tasks) > 1
                thread.step.add(task, run.actor.agent, self.recording)
                if len(thread.step.tasks) > 1 and not parallel:
                    self._steps.append(thread.step)

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        parent, run = self._runs.get(details["parent_run_id"]), self._begin(run_id, details)
        if parent is None and (around := Task.of(current_config())) and around.store is not None:
            self.follow(around.store)  # inside another graph, LangGraph gives it that one's store
        if not any(tag.startswith("graph:step:") for tag in details.get("tags") or ()):
            if parent and parent.actor and _is_a_task(run, parent):
                agent = self.recording.agent(run.named(run.metadata["langgraph_node"]), (run.root, run.task))
                run.actor, run.is_task = Actor(agent, run.thread, self.recording.now), True
            return
        with self._lock:
            place = (run.metadata.get("thread_id", run.root), run.task.rpartition("|")[0])
            run.thread, run.is_node = self._threads.setdefault(place, Thread()), True
            owner = (place, str(run.metadata.get("langgraph_path")))
            agent = self.recording.agent(run.named(run.metadata["langgraph_node"]), owner)
            run.actor = Actor(agent, run.thread, self.recording.now)
            messages = transcript.messages_in(inputs)
            if (last := transcript.last_spoken(messages)) is not None:
                spoken = messages[last].id or last
                if spoken != run.thread.spoken:
                    run.thread.spoken = spoken
                    run.thread.forget()
            # A plan that no model was seen to make: it was given as input, edited, or made before a restart.
            plan = next(iter(messages[-1:]), None)
            if isinstance(plan, AIMessage) and plan.tool_calls:
                batches = [run.thread.batches.get(str(call["id"])) for call in plan.tool_calls]
                if not all(batch and batch.message == plan.id for batch in batches):
                    self._planned(run, self._batch(run), plan)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        run = self._runs.pop(run_id, None)
        if run and run.is_node and run.actor:
            with self._lock:
                run.thread.unfinished.pop(run.task, None)
                self.recording.finished(run.actor)
                for answer in transcript.answers_in(outputs):
                    self._answered(run, answer)
                self._publish(run)
        elif run and run.is_task and run.actor:
            self.recording.finished(run.actor)
            self._publish(run)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if isinstance(error, ParentCommand):
            self.on_chain_end(error.args[0], run_id=run_id)
        elif (run := self._runs.pop(run_id, None)) and run.is_node:
            with self._lock:
                run.thread.unfinished[run.task] = run.metadata["langgraph_step"]
                self._publish(run)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **details: Any
    ) -> None:
        run = self._begin(run_id, details)
        if run.actor and not run.actor.batch:  # a model that a tool asks is not the agent
            run.batch = self._batch(run)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        run = self._runs.pop(run_id, None)
        if run and run.batch and response.generations[0]:
            plan = getattr(response.generations[0][0], "message", None)
            if isinstance(plan, AIMessage) and plan.tool_calls:
                self._planned(run, run.batch, plan)

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **details: Any) -> None:
        run = self._begin(run_id, details)
        caller, reading = run.actor, transcript.is_read_only(starting_tool())
        if caller is None or caller.batch:  # a tool that a tool calls is part of that call
            return
        with self._lock:
            call = str(details.get("tool_call_id"))
            if batch := run.thread.batches.get(call):
                run.actor = Actor(batch.agent, run.thread, self.recording.now, batch, reading)
            else:
                # Named by its place in the task, so that a task that is run again repeats the same effect.
                batch, call = self._own_batch(run, caller), f"{caller.effects} {serialized['name']}"
                batch.calls[call] = serialized["name"]
                caller.effects, caller.is_replaying = caller.effects + 1, False
            run.batch, run.call = batch, call
            batch.tried[call], batch.write_time = self._offered(run), self.recording.tick()
            batch.reading |= {call} if reading else set()

    def on_tool_end(self, output: Any, *, run_id: UUID, **details: Any) -> None:
        run = self._runs.pop(run_id, None)
        if run and run.actor and run.batch and run.call:
            answer = transcript.answer_to(run.call, output)
            with self._lock:
                if answer is None or answer.status != "error":
                    if not (run.actor.is_replaying and run.call in run.batch.landed):
                        run.batch.landed.append(run.call)
                    if run.actor.batch:
                        self.recording.finished(run.actor)
                run.batch.write_time = self.recording.tick()

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if isinstance(error, ParentCommand):
            self.on_tool_end(error.args[0], run_id=run_id)
        elif (run := self._runs.pop(run_id, None)) and isinstance(error, GraphBubbleUp):
            with self._lock:
                if run.batch and run.call and run.call not in run.batch.landed:
                    run.batch.tried.pop(run.call, None)  # it has not failed; it will come again

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **details: Any) -> None:
        self._begin(run_id, details)

    def _forget(self, outcome: Any, *, run_id: UUID, **details: Any) -> None:
        self._runs.pop(run_id, None)

    on_llm_error = on_retriever_end = on_retriever_error = _forget  # type: ignore[assignment]

    def _begin(self, run_id: UUID, details: Mapping[str, Any]) -> Run:
        parent = self._runs.get(details["parent_run_id"]) or Run(run_id, {}, Thread())
        self._runs[run_id] = Run(parent.root, details.get("metadata") or {}, parent.thread, parent.actor)
        return self._runs[run_id]

    def _publish(self, run: Run) -> None:
        if self._url:
            with self._lock:
                parts = [run.thread.step, self._own_batches.get(run.task), *run.thread.batches.values()]
                self.recording.publish(filter(None, parts))

    def _tools(self, run: Run) -> list[BaseTool] | None:
        registry = self.registries.get(run.metadata.get(WATCHED, ""))
        return registry() if registry else None

    def _offered(self, run: Run) -> frozenset[str] | None:
        tools = self._tools(run)
        return None if tools is None else frozenset(map(transcript.signed, tools))

    def _batch(self, run: Run) -> Batch:
        agent = self.recording.agent(run.named(run.metadata.get("lc_agent_name", "agent")), id(run.thread))
        return Batch(agent, self.recording.now, offered=self._offered(run))

    def _planned(self, run: Run, batch: Batch, plan: AIMessage) -> None:
        batch.message, batch.calls = plan.id, {str(call["id"]): call["name"] for call in plan.tool_calls}
        self.recording.planned(run.thread, batch)

    def _own_batch(self, run: Run, caller: Actor) -> Batch:
        if run.task not in self._own_batches:
            self._own_batches[run.task] = Batch(caller.agent, caller.begun, offered=self._offered(run))
            self.recording.planned(Conversation(), self._own_batches[run.task])
        return self._own_batches[run.task]

    def _answered(self, run: Run, answer: ToolMessage) -> None:
        """A call that is refused, or whose tool is gone, is answered without a callback of its own."""
        call = answer.tool_call_id
        if (batch := run.thread.batches.get(call)) and answer.status == "error":
            offered = self._offered(run)
            if transcript.note_on(answer).get("refused"):
                if call not in batch.refused:
                    self.recording.dropped(batch.agent, batch.read_time)
                batch.refused.add(call)
            elif not (call in batch.tried or offered is None or pins.find(batch.calls[call], offered)):
                batch.tried[call], batch.write_time = offered, self.recording.tick()


def _is_a_task(run: Run, parent: Run) -> bool:
    """Inside a guarded function it is part of that one's operation."""
    tx, key = RUNNING.get(), "langgraph_checkpoint_ns"
    return run.metadata.get(key) != parent.metadata.get(key) and not (tx and tx.keeps_puts)


def in_a_graph(runs: Mapping[UUID | None, Run]) -> Actor | None:
    run = runs.get(run_id_of(current_config()))
    return run.actor if run else None


def _acting(runs: Mapping[UUID | None, Run]) -> Actor | None:
    """A bare thread that a node or a tool has started is an actor of its own."""
    job = JOB.get()
    run = runs.get(job.started_in) if job and current_config() is None else None
    if run and run.actor:
        return run.actor.afar.setdefault(job, Actor(OUTSIDE, Conversation(), run.actor.begun))
    return in_a_graph(runs)
