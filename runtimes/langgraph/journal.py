"""The calls of a batch that have been answered, kept by the graph's checkpointer.

They are pending writes of the step's checkpoint, under a task and a channel that LangGraph does not know and
so ignores. They go when the thread is deleted.
"""

import uuid
from dataclasses import dataclass
from typing import Any, TypedDict

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from latticework.runtimes.langgraph.internals import COUNTERS, Task

CHANNEL = "latticework:answer:1"  # ends in the version of the entries


class Entry(TypedDict):
    batch: str
    call: str
    task: str
    result: Any
    counts: dict[str, int]  # the task's, as the call left them


@dataclass(frozen=True)
class Journal:
    saver: BaseCheckpointSaver[Any] | None  # None if nothing is kept
    task: Task
    batch: str

    def read(self) -> list[Entry]:
        return self._entries(self.saver.get_tuple(self.task.checkpoint) if self.saver else None)

    async def aread(self) -> list[Entry]:
        return self._entries(await self.saver.aget_tuple(self.task.checkpoint) if self.saver else None)

    def write(self, call: str, result: Any) -> Entry:
        entry = self._entry(call, result)
        if self.saver:
            self.saver.put_writes(self.task.checkpoint, [(CHANNEL, entry)], self._id(call))
        return entry

    async def awrite(self, call: str, result: Any) -> Entry:
        entry = self._entry(call, result)
        if self.saver:
            await self.saver.aput_writes(self.task.checkpoint, [(CHANNEL, entry)], self._id(call))
        return entry

    def _entry(self, call: str, result: Any) -> Entry:
        task = self.task
        counts = {name: task.counter(name).count for name in COUNTERS}
        return Entry(batch=self.batch, call=call, task=task.info.task_id, result=result, counts=counts)

    def _entries(self, saved: CheckpointTuple | None) -> list[Entry]:
        writes = (saved and saved.pending_writes) or ()
        return [entry for _, channel, entry in writes if channel == CHANNEL and entry["batch"] == self.batch]

    def _id(self, call: str) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.batch} {call}"))
