"""The running task, as far as LangGraph has no public way to it. A new release can break this file only."""

import threading
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_READ,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_SCRATCHPAD,
)
from langgraph.channels import BaseChannel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.config import get_config
from langgraph.runtime import ExecutionInfo
from langgraph.store.base import BaseStore

# LangGraph tells a task's interrupts, subgraphs and `@task` calls apart only by counting them.
INTERRUPTS = "interrupt_counter"
COUNTERS = (INTERRUPTS, "subgraph_counter", "call_counter")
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
        thread = self._conf.get("thread_id")
        return {"configurable": {"thread_id": thread, "checkpoint_ns": graph, "checkpoint_id": id}}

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


def current_config() -> RunnableConfig | None:
    try:
        return get_config()
    except RuntimeError:  # outside any graph
        return None
