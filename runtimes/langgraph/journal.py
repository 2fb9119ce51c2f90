"""The calls of a batch that have been started or answered, kept by the graph's checkpointer.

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
MARKS = "latticework:mark:1"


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

    async def read(self, mode: Mode) -> tuple[list[Entry], list[str]]:
        """The answers, and the call of each mark."""
        if self.saver is None:
            return [], []
        saved = await either(mode, self.saver.get_tuple, self.saver.aget_tuple, self.task.checkpoint)
        writes = (saved and saved.pending_writes) or ()
        ours = [
            (to, each) for _, to, each in writes if to in (CHANNEL, MARKS) and each["batch"] == self.batch
        ]
        return [each for to, each in ours if to == CHANNEL], [
            each["call"] for to, each in ours if to == MARKS
        ]

    async def mark(self, mode: Mode, call: str, number: int) -> None:
        await self._keep(mode, MARKS, f"{number} of {call}", {"batch": self.batch, "call": call})

    async def write(self, mode: Mode, call: str, result: Any) -> Entry:
        task = self.task
        counts = {name: task.counter(name).count for name in COUNTERS}
        entry = Entry(batch=self.batch, call=call, task=task.info.task_id, result=result, counts=counts)
        await self._keep(mode, CHANNEL, call, entry)
        return entry

    async def _keep(self, mode: Mode, channel: str, name: str, value: Any) -> None:
        if saver := self.saver:
            id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.batch} {name}"))
            await either(
                mode, saver.put_writes, saver.aput_writes, self.task.checkpoint, [(channel, value)], id
            )
