"""Turns gets and puts, which happen one by one, into operations, which read at one time and write at one."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from latticework.spec.immutable import EMPTY
from latticework.spec.values import freeze

K = TypeVar("K")
Record = dict[str, Any]

OUTSIDE = "outside"  # a writer that is seen, but is none of the agents being watched
UNSEEN = "an unseen writer"  # one that shows only by what it had left before the first look
RIVAL = "an unseen rival"  # one that has changed an item since
NOBODY = "nobody seen at a store"
UNMARKED = "a tool that may only read"
DOUBTS = {  # a trace that names one of these can fail, but cannot pass
    RIVAL: "someone unseen changed an item during the recording (record every writer; "
    "`Recorder(url=...)` joins processes)",
    NOBODY: "no access to a store was seen (compile the graph with its store, or if it uses none, "
    "say `Recorder(needs_store=False)`)",
    UNMARKED: "an MCP server does not say which of its tools only read, so stale reads went unseen "
    "(name each tool in `latticework mcp --tools`)",
}


@dataclass
class Span:
    """A value of a cell, from the operation that gave it that value until the one that took it away."""

    value: Any
    since: int = 0
    until: float = math.inf
    before: "Span | None" = None


@dataclass(frozen=True)
class Read:
    span: Span
    time: int


class Timeline:
    def __init__(self) -> None:
        self.clock = 0
        self.records: list[Record] = []
        self._spans: dict[str, Span] = {}
        self._listed: set[str] = set()  # prefixes under which every cell has been seen
        self._filled: list[tuple[int, str]] = []  # each write of a value, with its time

    def tick(self, count: int = 1) -> int:
        self.clock += count
        return self.clock

    def read(self, cell: str, value: Any, after: int | None = None) -> Read:
        """The read was made after that time. A value that nobody was seen to write was written just now."""
        is_known = cell in self._spans or cell.startswith(tuple(self._listed))
        frozen, span = freeze(value), self._span(cell)
        while freeze(span.value) != frozen:
            if span.before is None or after is None or span.since <= after:
                self.commit(RIVAL if is_known else UNSEEN, {}, {cell: value}, self.clock)
                return self.latest(cell)
            span = span.before
        return Read(span, self.clock)

    def listed(self, prefix: str, found: Mapping[str, Read], after: int | None) -> int:
        """The time of a listing, which lies before any write that it has not found."""
        self._listed.add(prefix)
        missed = [
            now
            for now, cell in self._filled_after(self.clock if after is None else after)
            if cell.startswith(prefix) and cell not in found and self._span(cell).value is not None
        ]
        return min(missed, default=self.clock + 1) - 1

    def latest(self, cell: str) -> Read:
        return Read(self._span(cell), self.clock)

    def last_read_as(self, cell: str, matches: Callable[[Any], bool]) -> Read | None:
        span: Span | None = self._span(cell)
        while span and not matches(span.value):
            span = span.before
        return Read(span, self.clock) if span else None

    def missed(self, cell: str) -> Read:
        """As if the cell had been read as null just before its last change."""
        span = self._span(cell)
        return Read(Span(None, until=span.since or math.inf), self.clock)

    def commit(
        self,
        agent: str,
        reads: Mapping[str, Read],
        writes: Mapping[str, Any],
        begun: int,
        listings: Mapping[str, int] = EMPTY,
        at: int | None = None,
        **fields: Any,
    ) -> None:
        """One operation if the values read were ever all current together, and otherwise as few as will do.

        Forcing them into one would either hide a stale read or invent one. A listing of a prefix, given
        with its time, is current until a cell that is not among the reads is written under it.
        `at` is a time that was set aside earlier, for one that writes nothing.
        """
        unread = {cell: value for cell, value in writes.items() if cell not in reads}
        looks = {("cell", cell): reads[cell] for cell in sorted(reads)}
        looks |= {("listing", each): self._listing(each, listings[each], reads) for each in sorted(listings)}
        for time, keys in list(current_together(looks)) or [(begun, [])] * bool(unread or fields):
            group = {name: reads[name] for kind, name in keys if kind == "cell"}
            self.add(
                record(
                    agent,
                    time if at is None else min(time, at - 1),
                    at or self.tick(),
                    read_values={cell: read.span.value for cell, read in group.items()},
                    write_values=unread | {cell: writes[cell] for cell in group if cell in writes},
                    preds=sorted({read.span.since for read in group.values()} - {0}),
                    searched=[name for kind, name in keys if kind == "listing"],
                    **fields,
                )
            )
            unread, fields, at = {}, {}, None

    def add(self, operation: Record) -> None:
        """One of its own, or one that another process has recorded."""
        now = operation["write_time"]
        self.records.append(operation)
        for cell, value in operation["write_values"].items():
            span = self._span(cell)
            if freeze(span.value) != freeze(value):
                span.until, self._spans[cell] = now, Span(value, now, before=span)
            if value is not None:
                self._filled.append((now, cell))

    def _listing(self, prefix: str, time: int, reads: Mapping[str, Read]) -> Read:
        ends = (
            now for now, cell in self._filled_after(time) if cell.startswith(prefix) and cell not in reads
        )
        return Read(Span(None, time, next(ends, math.inf)), time)

    def _filled_after(self, time: int) -> list[tuple[int, str]]:
        return self._filled[bisect_right(self._filled, time, key=lambda each: each[0]) :]

    def _span(self, cell: str) -> Span:
        return self._spans.setdefault(cell, Span(None))


def current_together(reads: Mapping[K, Read]) -> Iterator[tuple[int, list[K]]]:
    """As few groups as will do, each with a time at which all of its reads were current."""
    left = dict(reads)
    while left:
        end = min(read.span.until for read in left.values())
        group = {key: left.pop(key) for key in list(left) if left[key].span.since < end}
        yield int(min(end - 1, max(read.time for read in group.values()))), list(group)


def record(agent: str, read_time: int, write_time: int, **fields: Any) -> Record:
    """An operation is named by its write time."""
    always = {"read_values": {}, "write_values": {}, "preds": [], "aborted": False}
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
