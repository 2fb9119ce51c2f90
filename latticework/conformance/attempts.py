"""Sorts the events of a run by operation. A moment is a place in the run's events."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from latticework.conformance.execution import Run
from latticework.conformance.schedule import BEGINS, ENDS, owner, programs, writes_in


@dataclass(frozen=True)
class Read:
    cell: str
    value: Hashable
    moment: int


@dataclass
class Attempt:
    op: int
    agent: str
    replica: str | None
    begun: int
    ended: int = -1
    acknowledged: bool = False  # the store said that it had committed
    waited: bool = False  # its commit had to wait
    retracted: int | None = None
    reads: list[Read] = field(default_factory=list)
    writes: dict[str, str] = field(default_factory=dict)
    handed: dict[tuple[str, str], int] = field(default_factory=dict)  # when the store first got each write
    tool: str | None = None
    read_registry: frozenset[str] = frozenset()
    write_registry: frozenset[str] = frozenset()
    issued: int = 0

    def overlaps(self, other: "Attempt") -> bool:
        return self.begun < other.ended and other.begun < self.ended


def attempts(run: Run) -> dict[int, Attempt]:
    """Of a run in which nothing raised or hung."""
    found: dict[int, Attempt] = {}
    registry = frozenset[str]()
    for moment, event in enumerate(run.events):
        (action, *args), op, done = event.step, owner(event.step), event.result == "done"
        if action == "offer" and done:
            registry = frozenset(args[0])
        if op is None:
            continue
        if action in BEGINS:
            found[op] = Attempt(op, args[1], args[2] if action == "begin_on" else None, moment)
        attempt = found[op]
        for cell, value in writes_in(event.step).items():
            attempt.writes[cell] = value
            attempt.handed.setdefault((cell, value), attempt.begun if event.waited else moment)
        if action == "retract":
            attempt.retracted = moment if done else None
        elif action in ENDS or not done:
            attempt.ended, attempt.write_registry, attempt.waited = moment, registry, event.waited
            attempt.acknowledged = action == "commit" and done
        elif action == "read":
            attempt.reads.append(Read(args[1], _as_seen(event.value), moment))
        elif action == "issue":
            attempt.issued += 1
        elif action in (*BEGINS, "plan"):
            attempt.tool, attempt.read_registry = args[1] if action == "plan" else None, registry
    return found


def signatures(run: Run) -> dict[tuple[str, Hashable], int]:
    """The writes that only one operation makes, so that whoever reads one has seen that operation."""
    made = [
        (write, op)
        for op, steps in programs(run.schedule).items()
        for write in {write for step in steps for write in writes_in(step).items()}
    ]
    counts = Counter(write for write, _ in made)
    return {write: op for write, op in made if counts[write] == 1}


def _as_seen(value: Any) -> Hashable:
    """Every value written is a string. Anything else is kept only to be shown."""
    return value if value is None or isinstance(value, str) else f"{value!r:.60} (a {type(value).__name__})"
