"""Turns gets and puts, which happen one by one, into operations, which read at one time and write at one."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from latticework.spec.values import freeze

Record = dict[str, Any]

OUTSIDE = "outside"  # a writer that is seen, but is none of the agents being watched
UNSEEN = "an unseen writer"  # one that shows only by what it has left


@dataclass
class Span:
    """A value of a cell, from the operation that gave it that value until the one that took it away."""

    value: Any
    since: int = 0
    until: float = math.inf


@dataclass(frozen=True)
class Read:
    span: Span
    time: int


class Timeline:
    def __init__(self) -> None:
        self.clock = 0
        self.records: list[Record] = []
        self._spans: dict[str, Span] = {}

    def tick(self, count: int = 1) -> int:
        self.clock += count
        return self.clock

    def read(self, cell: str, value: Any) -> Read:
        """A value that nobody was seen to write is put down to a write just now."""
        if freeze(self._span(cell).value) != freeze(value):
            self.commit(UNSEEN, {}, {cell: value}, self.clock)
        return self.latest(cell)

    def latest(self, cell: str) -> Read:
        return Read(self._span(cell), self.clock)

    def commit(self, agent: str, reads: Mapping[str, Read], writes: Mapping[str, Any], begun: int) -> None:
        """One operation if the values read were ever all current together, and otherwise as few as will do.

        Forcing them into one would either hide a stale read or invent one.
        """
        left, unread = dict(reads), {cell: value for cell, value in writes.items() if cell not in reads}
        while left or unread:
            end = min((read.span.until for read in left.values()), default=math.inf)
            group = {cell: left.pop(cell) for cell in sorted(left) if left[cell].span.since < end}
            time = int(min(end - 1, max((read.time for read in group.values()), default=begun)))
            self._append(
                agent, time, group, unread | {cell: writes[cell] for cell in group if cell in writes}
            )
            unread = {}

    def _span(self, cell: str) -> Span:
        return self._spans.setdefault(cell, Span(None))

    def _append(self, agent: str, read_time: int, reads: Mapping[str, Read], writes: Record) -> None:
        now = self.tick()
        values = {cell: read.span.value for cell, read in reads.items()}
        preds = sorted({read.span.since for read in reads.values()} - {0})
        self.records.append(
            record(agent, read_time, now, read_values=values, write_values=writes, preds=preds)
        )
        for cell, value in writes.items():
            if freeze(self._span(cell).value) != freeze(value):
                self._span(cell).until = now
                self._spans[cell] = Span(value, now)


def record(agent: str, read_time: int, write_time: int, **fields: Any) -> Record:
    """An operation is named by its write time. Nothing that is seen is retracted, so none is aborted."""
    always = {"read_values": {}, "write_values": {}, "io": [], "co": [], "preds": [], "aborted": False}
    return (
        {"id": write_time, "agent": agent, "read_time": read_time, "write_time": write_time} | always | fields
    )


def renumbered(records: Iterable[Record]) -> Iterator[Record]:
    """In commit order, on a clock that counts commits: the timeline's has gaps where time was set aside."""
    ordered = sorted(records, key=lambda each: each["write_time"])
    times = [each["write_time"] for each in ordered]
    for now, each in enumerate(ordered, start=1):
        preds = [bisect_right(times, pred) for pred in each["preds"]]
        yield each | {
            "id": now,
            "read_time": bisect_right(times, each["read_time"]),
            "write_time": now,
            "preds": preds,
        }
