"""The calls of a batch that have been started or answered, kept by the graph's checkpointer.

They are pending writes of the step's checkpoint, under a task and a channel that LangGraph does not know and
so ignores. They go when the thread is deleted. `update_state` begins the step afresh from a new checkpoint,
and may edit the batch, so what was noted before that is found again call by call.
"""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from latticework.runtimes.langgraph.foreign import either
from latticework.runtimes.langgraph.internals import COUNTERS, Task
from latticework.runtimes.waiting.modes import Mode

CHANNEL = "latticework:answer:1"  # ends in the version of the entries
MARKS = "latticework:mark:1"


class Entry(TypedDict):
    batch: str
    call: str
    what: str  # the digest of the call
    task: str
    result: Any
    counts: dict[str, int]  # the task's, as the call left them


class Recalled(NamedTuple):
    answers: list[Entry]
    marks: list[str]  # the call of each
    before_an_update: dict[str, Any]  # results, by call


@dataclass(frozen=True)
class Journal:
    saver: BaseCheckpointSaver[Any] | None  # None if nothing is kept
    task: Task
    batch: str
    digests: Mapping[str, str]  # of its calls
    has_the_plan: Callable[[Mapping[str, Any]], bool]  # a state does

    async def read(self, mode: Mode) -> Recalled:
        if (saver := self.saver) is None:
            return Recalled([], [], {})
        saved = await either(mode, saver.get_tuple, saver.aget_tuple, self.task.checkpoint)
        own = [(to, each) for to, each in _notes_in(saved) if each["batch"] == self.batch]
        older, is_updated = [], False
        while saved and saved.parent_config and self._may_follow_the_batch(saved):
            is_updated = is_updated or saved.metadata.get("source") == "update"
            saved = await either(mode, saver.get_tuple, saver.aget_tuple, saved.parent_config)
            older += [(to, each) for to, each in _notes_in(saved) if is_updated and self._is_unchanged(each)]
        return Recalled(
            [each for to, each in own if to == CHANNEL],
            [each["call"] for to, each in own + older if to == MARKS],
            {each["call"]: each["result"] for to, each in older if to == CHANNEL},
        )

    def _may_follow_the_batch(self, saved: CheckpointTuple) -> bool:
        """Other nodes, such as a middleware's, may have run between an update and the tools."""
        source, state = saved.metadata.get("source"), saved.checkpoint["channel_values"]
        return source == "update" or (source == "loop" and self.has_the_plan(state))

    def _is_unchanged(self, note: Mapping[str, Any]) -> bool:
        return note["batch"] == self.batch or (note["call"], note.get("what")) in self.digests.items()

    async def mark(self, mode: Mode, call: str, number: int) -> None:
        mark = {"batch": self.batch, "call": call, "what": self.digests[call]}
        await self._keep(mode, MARKS, f"{number} of {call}", mark)

    async def write(self, mode: Mode, call: str, result: Any) -> Entry:
        task = self.task
        counts = {name: task.counter(name).count for name in COUNTERS}
        what, id = self.digests[call], task.info.task_id
        entry = Entry(batch=self.batch, call=call, what=what, task=id, result=result, counts=counts)
        await self._keep(mode, CHANNEL, call, entry)
        return entry

    async def _keep(self, mode: Mode, channel: str, name: str, value: Any) -> None:
        if saver := self.saver:
            id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.batch} {name}"))
            await either(
                mode, saver.put_writes, saver.aput_writes, self.task.checkpoint, [(channel, value)], id
            )


def _notes_in(saved: CheckpointTuple | None) -> list[tuple[str, Any]]:
    return [(to, each) for _, to, each in (saved and saved.pending_writes) or () if to in (CHANNEL, MARKS)]
