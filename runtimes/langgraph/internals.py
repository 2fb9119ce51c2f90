"""All that is taken from LangGraph's private parts, so that a new release can break one file only."""

import itertools
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal._constants import (
    CONF,
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_READ,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_SCRATCHPAD,
)
from langgraph._internal._runnable import RunnableCallable as RunnableCallable
from langgraph.channels import BaseChannel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel._algo import task_path_str
from langgraph.runtime import ExecutionInfo
from langgraph.store.base import BaseStore

# LangGraph tells a task's interrupts, subgraphs and `@task` calls apart only by counting them.
INTERRUPTS = "interrupt_counter"
COUNTERS = (INTERRUPTS, "subgraph_counter", "call_counter")


class Task:
    """One run of one node."""

    def __init__(self, config: RunnableConfig) -> None:
        self._conf = config[CONF]
        self._read = self._conf[CONFIG_KEY_READ]
        self.info: ExecutionInfo = self._conf[CONFIG_KEY_RUNTIME].execution_info
        self.store: BaseStore | None = self._conf[CONFIG_KEY_RUNTIME].store

    @classmethod
    def of(cls, config: RunnableConfig | None) -> "Task | None":
        conf = (config or {}).get(CONF, {})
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
    def rank(self) -> str:
        """The updates of a step's tasks are applied in this order."""
        return task_path_str(self._read.args[3].path)

    @property
    def checkpointer(self) -> BaseCheckpointSaver[Any] | None:
        saver = self._conf.get(CONFIG_KEY_CHECKPOINTER)
        return saver if isinstance(saver, BaseCheckpointSaver) else None

    @property
    def checkpoint(self) -> RunnableConfig:
        """Names the checkpoint from which the step began."""
        info = self.info
        graph = info.checkpoint_ns.rpartition("|")[0]
        thread = self._conf.get("thread_id")
        return {CONF: {"thread_id": thread, "checkpoint_ns": graph, "checkpoint_id": info.checkpoint_id}}

    def keep(self, thing: object) -> None:
        """Keeps the thing alive for as long as LangGraph keeps the task: until its step ends."""
        vars(self._read).setdefault("latticework", set()).add(thing)

    def counts(self) -> dict[str, int]:
        counters = {name: getattr(self._conf[CONFIG_KEY_SCRATCHPAD], name)._counter for name in COUNTERS}
        # A count can be read without moving it only from its text, `count(3)`.
        return {name: int(repr(each.__self__)[6:-1]) if each else 0 for name, each in counters.items()}

    def set_count(self, name: str, count: int) -> None:
        getattr(self._conf[CONFIG_KEY_SCRATCHPAD], name)._counter = itertools.count(count).__next__


def current_config() -> RunnableConfig | None:
    return var_child_runnable_config.get()
