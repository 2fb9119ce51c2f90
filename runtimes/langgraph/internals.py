"""The running task, as far as LangGraph has no public way to it. A new release can break this file only."""

import functools
import sys
import threading
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINT_MAP,
    CONFIG_KEY_READ,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_SCRATCHPAD,
)
from langgraph._internal._constants import RETURN as RETURN  # the channel of a `@task`'s result
from langgraph.channels import BaseChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint
from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER, START, TASKS
from langgraph.runtime import ExecutionInfo
from langgraph.store.base import BaseStore

# LangGraph tells a task's interrupts, subgraphs and `@task` calls apart only by counting them.
INTERRUPTS, SUBGRAPHS = "interrupt_counter", "subgraph_counter"
COUNTERS = (INTERRUPTS, SUBGRAPHS, "call_counter")
_COUNTING = threading.RLock()


class Counter:
    """Takes the place of one of LangGraph's, which can be neither read nor set."""

    def __init__(self, count: int) -> None:
        self.count = count

    def __call__(self) -> int:
        with _COUNTING:
            self.count += 1
            return self.count - 1


class Task:
    """One run of one node."""

    def __init__(self, config: RunnableConfig) -> None:
        self._conf = config["configurable"]
        self._read = self._conf[CONFIG_KEY_READ]
        self.metadata = config["metadata"]
        self.info: ExecutionInfo = self._conf[CONFIG_KEY_RUNTIME].execution_info
        self.store: BaseStore | None = self._conf[CONFIG_KEY_RUNTIME].store

    @classmethod
    def of(cls, config: RunnableConfig | None) -> "Task | None":
        conf = (config or {}).get("configurable", {})
        running = CONFIG_KEY_READ in conf and getattr(conf.get(CONFIG_KEY_RUNTIME), "execution_info", None)
        return cls(config) if config and running else None

    def is_same(self, other: "Task | None") -> bool:
        return other is not None and self.info.task_id == other.info.task_id

    @property
    def thread(self) -> str | None:
        thread = self.info.thread_id
        return None if thread is None else str(thread)

    @property
    def place(self) -> tuple[tuple[str, str], ...]:
        """From the outermost task to this one: the checkpoint of each one's step, and its namespace."""
        steps, labels = self._conf[CONFIG_KEY_CHECKPOINT_MAP], self.info.checkpoint_ns.split("|")
        if len(labels) == 1:
            return ((self.info.checkpoint_id, labels[0]),)
        ends = [n for n, label in enumerate(labels) if ":" in label]  # the others count subgraphs
        inner = tuple((steps.get("|".join(labels[:n]), ""), "|".join(labels[: n + 1])) for n in ends)
        return inner if ends[0] == 0 else ((steps.get("", ""), labels[0]), *inner)

    @property
    def invocation(self) -> dict[Any, Any]:
        """Room for notes, which all tasks of the outermost graph's invocation share, and which ends with it.

        Only its `RunControl` reaches them all, and that takes no attribute and no weak reference.
        """
        control = self._conf[CONFIG_KEY_RUNTIME].control
        if id(control) not in _INVOCATIONS:
            kind: type = type(control)
            control.__class__ = _noticing_its_end(kind)
        return _INVOCATIONS.setdefault(id(control), {})

    @property
    def channels(self) -> Mapping[str, BaseChannel[Any, Any, Any]]:
        """The state as the step began. All tasks of one invocation share this object."""
        return self._read.args[1]  # type: ignore[no-any-return]

    @property
    def updates(self) -> list[tuple[str, Any]]:
        return list(self._read.args[3].writes)

    @property
    def checkpointer(self) -> BaseCheckpointSaver[Any] | None:
        saver = self._conf.get(CONFIG_KEY_CHECKPOINTER)
        return saver if isinstance(saver, BaseCheckpointSaver) else None

    @property
    def checkpoint(self) -> RunnableConfig:
        """Names the checkpoint from which the step began."""
        graph, id = self.info.checkpoint_ns.rpartition("|")[0], self.info.checkpoint_id
        return {
            "configurable": {"thread_id": self.info.thread_id, "checkpoint_ns": graph, "checkpoint_id": id}
        }

    @property
    def next_subgraph(self) -> str:
        """The namespace of the checkpoints of the subgraph that it invokes next."""
        count = self.counter(SUBGRAPHS).count
        return f"{self.info.checkpoint_ns}|{count}" if count else self.info.checkpoint_ns

    def keep(self, thing: object) -> None:
        """Keeps the thing alive for as long as LangGraph keeps the task: until its step ends."""
        vars(self._read).setdefault("latticework", set()).add(thing)

    def counter(self, name: str) -> Counter:
        scratchpad = self._conf[CONFIG_KEY_SCRATCHPAD]
        with _COUNTING:
            counter = getattr(scratchpad, name)
            if not isinstance(counter, Counter):
                counter = Counter(counter())
                object.__setattr__(scratchpad, name, counter)  # it is frozen
            return counter


_INVOCATIONS: dict[int, dict[Any, Any]] = {}


@functools.cache
def _noticing_its_end(kind: type) -> type:
    forget = _INVOCATIONS.pop
    return type(kind.__name__, (kind,), {"__slots__": (), "__del__": lambda self: forget(id(self), None)})


def is_finished(checkpoint: Checkpoint) -> bool:
    """It leads to no further node."""
    changed = checkpoint.get("updated_channels")
    return changed is not None and not any(
        name.startswith(("branch:", "join:", START, TASKS)) for name in changed
    )


def calling_tool() -> BaseTool | None:
    """The tool whose function the caller is, but for a few decorators. LangChain leaves no other sign."""
    return _tool_on_the_stack(("_run", "_arun"), 4)


def starting_tool() -> BaseTool | None:
    """For an inline `on_tool_start`, which is told only the tool's name and metadata."""
    return _tool_on_the_stack(("run", "arun"), 6)


def _tool_on_the_stack(methods: tuple[str, ...], depth: int) -> BaseTool | None:
    frame = sys._getframe(3)
    for _ in range(depth):
        if frame.f_code.co_name in methods and isinstance(frame.f_locals.get("self"), BaseTool):
            return frame.f_locals["self"]  # type: ignore[no-any-return]
        frame = frame.f_back or frame
    return None


def current_config() -> RunnableConfig | None:
    try:
        return get_config()
    except RuntimeError:  # outside any graph
        return None
