"""A batch of tool calls as one operation: the order of issue, the order of effect, and the tools on offer."""

from dataclasses import dataclass, field

from latticework.runtimes.core import pins
from latticework.runtimes.recording.timeline import Read, Record, record

UNKNOWN = False  # in place of a planned tool, until the history is put together


@dataclass
class Batch:
    agent: str
    read_time: int
    message: str | None = None  # the id of the model's message
    offered: frozenset[str] | None = None  # when the model was asked; None if that is unknown
    calls: dict[str, str] = field(default_factory=dict)  # each id with its tool, in issue order
    known: dict[str, Read] = field(default_factory=dict)  # what the model had read
    glimpsed: dict[str, Read] = field(default_factory=dict)  # and what it may have
    listed: dict[str, int] = field(default_factory=dict)  # the prefixes that it had listed, and when
    written: dict[str, Read] = field(default_factory=dict)  # by the calls so far
    tried: dict[str, frozenset[str] | None] = field(default_factory=dict)  # each with the tools on offer then
    landed: list[str] = field(default_factory=list)
    reading: set[str] = field(default_factory=set)
    refused: set[str] = field(default_factory=set)  # by a guard, and so no part of the history
    write_time: int = 0

    @property
    def registry_is_known(self) -> bool:
        """Not if a tool ran that the recorder was never told of."""
        ran = [call for call in self.tried if call in self.landed or call in self.reading]
        return self.offered is not None and all(
            pins.find(self.calls[call], self.offered | (self.tried[call] or frozenset())) for call in ran
        )

    def records(self) -> list[Record]:
        made = [call for call in self.calls if call in self.tried and call not in self.refused]
        if not made:
            return []
        effects = {call: f"{position}:{name}" for position, (call, name) in enumerate(self.calls.items())}
        co = [effects[call] for call in self.landed if call in made and call not in self.reading]
        # If nothing landed, the batch failed as a whole, which is not a partial one.
        io = [effects[call] for call in made if call not in self.reading] if co else []
        tools = self._tools(made) if self.registry_is_known else {"planned_tool": UNKNOWN}
        return [record(self.agent, self.read_time, self.write_time, io=io, co=co, **tools)]

    def _tools(self, made: list[str]) -> Record:
        offered = self.offered or frozenset()
        plans = [(pins.find(self.calls[call], offered), self.tried[call] or frozenset()) for call in made]
        gone = (plan for plan in plans if plan[0] and pins.refuse([plan[0]], plan[1]))
        tool, later = next(gone, plans[0])  # a record names one tool: one that is gone, if any is
        return {"planned_tool": tool, "read_registry": sorted(offered), "write_registry": sorted(later)}
