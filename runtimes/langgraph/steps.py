"""The updates that parallel nodes make to the state in one step, as operations.

Nobody can see which keys of its state a node looks at, so a node is taken to have read just the channels that
it updates. Whether a reducer merges or overwrites is found by trying it on copies.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from langgraph.channels import BaseChannel
from langgraph.graph import add_messages

from latticework.runtimes.langgraph.internals import Task
from latticework.runtimes.langgraph.transcript import answers_in
from latticework.runtimes.recording.recording import Recording
from latticework.runtimes.recording.timeline import Record, record
from latticework.runtimes.recording.values import copied, traced
from latticework.spec.values import freeze

Channel = BaseChannel[Any, Any, Any]
Updates = dict[str, list[Any]]
Rank = tuple[tuple[Any, ...], int]  # a task's path and a call's number: the order of application

GRAPH = "the graph"  # stands for the earlier steps, which made the state that the nodes were given


@dataclass
class Step:
    checkpoint: str
    number: int
    unfinished: Mapping[str, int]  # the tasks of its thread that raised or paused, with their steps
    tasks: dict[Rank, tuple[str, Updates]] = field(default_factory=dict)  # each agent, with its updates
    before: dict[str, Channel] = field(default_factory=dict)
    time: int = 0

    def add(self, task: Task, agent: str, recording: Recording) -> None:
        """The calls of a ToolNode share a task, but each makes its update without seeing the others'."""
        siblings = len(list(answers_in(task.updates))) > 1
        parts: dict[int, Updates] = {}
        earlier: Counter[str] = Counter()
        for name, update in task.updates:
            if _is_recorded(name, task.channels.get(name)):
                parts.setdefault(earlier[name] if siblings else 0, {}).setdefault(name, []).append(update)
                earlier[name] += 1
        for number, updates in parts.items():
            self._add((task.metadata["langgraph_path"], number), agent, updates, task.channels, recording)

    def _add(
        self, rank: Rank, agent: str, updates: Updates, channels: Mapping[str, Channel], recording: Recording
    ) -> None:
        # Most steps have one node, so copying waits for the second. Nothing has been applied by then.
        if len(self.tasks) == 1:
            self.tasks = {first: (other, copied(theirs)) for first, (other, theirs) in self.tasks.items()}
        self.tasks[rank] = (agent, copied(updates) if self.tasks else updates)
        if len(self.tasks) > 1:
            for name in {name for _, each in self.tasks.values() for name in each} - self.before.keys():
                self.before[name] = _twin(channels[name])
            size = 2 * len(self.tasks) + 1
            self.time = recording.tick(size) - size + 1

    def records(self) -> list[Record]:
        if len(self.tasks) < 2 or self.number in self.unfinished.values():
            return []
        try:
            for name, channel in self.before.items():
                _after(
                    channel, [u for _, (_, each) in sorted(self.tasks.items()) for u in each.get(name, ())]
                )
        except Exception:  # LangGraph met the same error, and did not apply the step
            return []
        return list(self._operations())

    def _operations(self) -> Iterator[Record]:
        state = {name: _twin(channel) for name, channel in self.before.items()}
        given = {name: _value(channel) for name, channel in state.items()}
        changed_by: Updates = {}  # the updates of the last node to change each channel
        now = self.time
        yield record(GRAPH, now - 1, now, write_values=_cells(given))
        for _, (agent, updates) in sorted(self.tasks.items()):
            old = {name: _value(state[name]) for name in updates}
            for name, each in updates.items():
                state[name].update(copied(each))
            new = {name: _value(state[name]) for name in updates}
            changed = [name for name in updates if freeze(new[name]) != freeze(old[name])]
            stale = [
                n for n in changed if n not in changed_by or self._overwrites(n, changed_by[n], updates[n])
            ]
            merged = [name for name in changed if name not in stale]
            changed_by |= {name: updates[name] for name in changed}
            # A reducer that merges reads its channel at the instant of the commit.
            for names, seen, read_time in ((stale, given, self.time), (merged, old, now)):
                if names:
                    now += 1
                    reads, writes = _cells({n: seen[n] for n in names}), _cells({n: new[n] for n in names})
                    yield record(agent, read_time, now, read_values=reads, write_values=writes)

    def _overwrites(self, name: str, earlier: list[Any], later: list[Any]) -> bool:
        """No sign of the earlier update is left, and only because it came first: not so under `max`."""
        channel = self.before[name]
        both = _after(channel, earlier + later)
        return bool(both == _after(channel, later) and both != _after(channel, later + earlier))


def _is_recorded(name: str, channel: Channel | None) -> bool:
    """Not the graph's own wiring, and not the transcript, which would be copied for every tool call."""
    is_transcript = getattr(channel, "operator", None) is add_messages
    return hasattr(channel, "value") and not is_transcript and not name.startswith("branch:")


def _twin(channel: Channel) -> Channel:
    twin: Any = channel.copy()
    if twin.is_available():
        twin.value = copied(twin.value)  # a reducer may change it in place
    return twin  # type: ignore[no-any-return]


def _after(channel: Channel, updates: list[Any]) -> Any:
    twin = _twin(channel)
    twin.update(copied(updates))
    return freeze(_value(twin))


def _value(channel: Channel) -> Any:
    return traced(channel.get()) if channel.is_available() else None


def _cells(values: Mapping[str, Any]) -> dict[str, Any]:
    return {f"state:{name}": values[name] for name in sorted(values)}
