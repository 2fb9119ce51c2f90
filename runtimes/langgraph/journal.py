"""The calls of a batch that have been answered, kept by the graph's checkpointer.

They are pending writes of the step's checkpoint, under a task and a channel that LangGraph does not know and
so ignores. They go when the thread is deleted.
"""

import uuid
from dataclasses import dataclass
from typing import Any, TypedDict

from langgraph.checkpoint.base import BaseCheckpointSaver

from latticework.runtimes.langgraph.foreign import either
from latticework.runtimes.langgraph.internals import COUNTERS, Task
from latticework.runtimes.waiting.modes import Mode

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

    async def read(self, mode: Mode) -> list[Entry]:
        if self.saver is None:
            return []
        saved = await either(mode, self.saver.get_tuple, self.saver.aget_tuple, self.task.checkpoint)
        writes = (saved and saved.pending_writes) or ()
        return [entry for _, channel, entry in writes if channel == CHANNEL and entry["batch"] == self.batch]

    async def write(self, mode: Mode, call: str, result: Any) -> Entry:
        task, saver = self.task, self.saver
        counts = {name: task.counter(name).count for name in COUNTERS}
        entry = Entry(batch=self.batch, call=call, task=task.info.task_id, result=result, counts=counts)
        if saver:
            id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.batch} {call}"))
            await either(mode, saver.put_writes, saver.aput_writes, task.checkpoint, [(CHANNEL, entry)], id)
        return entry
