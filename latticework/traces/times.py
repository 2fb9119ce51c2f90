"""Turns times into numbers. A timestamp becomes whole nanoseconds since 1970, so that none is rounded."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from itertools import repeat
from operator import attrgetter, sub
from typing import Any

import numpy as np

from latticework.runtimes.detectors.arrays import Ints, Things, ints, objects, where
from latticework.spec.values import number, show
from latticework.traces.errors import Fault
from latticework.traces.fields import FIELDS

NUMBER, ZONED, LOCAL = "a number", "a timestamp with an offset", "a timestamp without an offset"

EXACT_FLOATS = 2**53  # from here on, a float cannot hold every integer
MOST_DAYS = 100_000  # either side of 1970, whose nanoseconds 64 bits can count

# What a time in text may look like. The schema has the same patterns, so they keep to what JavaScript knows.
_DECIMAL = r"[+-]?(?:[0-9]{1,99}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?0?[0-9]{1,2})?"
_MONTH, _DAY, _WEEK = "(?:0[1-9]|1[0-2])", "(?:0[1-9]|[12][0-9]|3[01])", "[Ww](?:0[1-9]|[1-4][0-9]|5[0-3])"
_DATE = f"[0-9]{{4}}(?:-{_MONTH}-{_DAY}|{_MONTH}{_DAY}|-{_WEEK}(?:-[1-7])?|{_WEEK}[1-7]?)"
_SIXTY, _FRACTION = "[0-5][0-9]", "(?:[.,][0-9]+)?"
_CLOCK = f"(?:[01][0-9]|2[0-3])(?::{_SIXTY}(?::{_SIXTY}{_FRACTION})?|{_SIXTY}(?:{_SIXTY}{_FRACTION})?)?"
_TIMESTAMP = f"{_DATE}(?:[^0-9]{_CLOCK}(?: ?(?:[Zz]|[+-]{_CLOCK}))?)?"
PATTERN = f"^(?:{_DECIMAL}|{_TIMESTAMP})$(?!\\n)"

_is_decimal, _is_timestamp = re.compile(_DECIMAL).fullmatch, re.compile(_TIMESTAMP).fullmatch
_EPOCH = {ZONED: datetime(1970, 1, 1, tzinfo=UTC), LOCAL: datetime(1970, 1, 1)}
_NANOSECONDS = re.compile(r"\.[0-9]{6}([0-9]{1,3})")


class Times:
    def __init__(self, times: Things) -> None:
        self.all = times

    def at(self, rows: Ints) -> Iterable[float]:
        times: list[float] = self.all[rows].tolist()
        return map(number, times) if self.all.dtype == float else times


class Windows:
    """When each record read and committed. The first time of a trace says what kind the others must be."""

    def __init__(self) -> None:
        self.kind, self._line = "", 0
        self._began: list[Things] = []
        self._ended: list[Things] = []

    def extend(self, reads: list[Any], writes: list[Any], lines: Sequence[int]) -> None:
        if not self.kind:
            self.kind, self._line = _kind(reads[0], "read_time", lines[0]), lines[0]
        began, ended = _alike(
            [self._times(reads, "read_time", lines), self._times(writes, "write_time", lines)]
        )
        for place in where(began > ended)[:1]:
            times = f"is {show(writes[place])}, before `read_time` {show(reads[place])}"
            raise Fault(lines[place], "write_time", f"{times}: an operation cannot commit before it reads")
        self._began.append(began)
        self._ended.append(ended)

    @cached_property
    def columns(self) -> dict[str, Times]:
        began, ended = np.split(np.concatenate(_alike([*self._began, *self._ended])), 2)
        return {"read_time": Times(began), "write_time": Times(ended)}

    def _times(self, column: list[Any], field: str, lines: Sequence[int]) -> Things:
        try:
            if self.kind != NUMBER:
                return _nanoseconds(column, _EPOCH[self.kind])
            numbers = list(map(_as_number, column)) if str in map(type, column) else column
            if math.isfinite(total := sum(numbers)):
                return np.fromiter(numbers, np.int64) if isinstance(total, int) else _fractional(numbers)
        except (TypeError, ValueError, OverflowError):
            pass  # the loop below finds the one to blame
        for time, line in zip(column, lines, strict=True):
            if (kind := _kind(time, field, line)) != self.kind:
                cause = f"is {kind}, but line {self._line} has {self.kind}: a trace cannot mix kinds of time"
                raise Fault(line, field, cause)
        return objects(map(_as_number, column))  # numbers that are only too large


def _as_number(time: float | str) -> float:
    """Text is the number that it would be without its quotes. A whole one is exact, however it is spelt."""
    if not isinstance(time, str):
        return time
    if not _is_decimal(time):
        raise ValueError(time)
    exact = Decimal(time)
    return int(exact) if exact == int(exact) else float(time)


def _fractional(times: list[float]) -> Things:
    floats = np.fromiter(times, float)
    return floats if _within(floats, EXACT_FLOATS) else objects(times)


def _alike(parts: list[Things]) -> list[Things]:
    """The arrays in one type, which is a machine's unless that would round a time."""
    if len({part.dtype for part in parts}) == 1:
        return parts
    kind = float if all(_within(part, EXACT_FLOATS) for part in parts) else object
    return [part.astype(kind) for part in parts]


def _within(numbers: Things, bound: int) -> bool:
    """Without NumPy's `max`, whose wide instructions lower a Xeon's clock for the rest of the batch."""
    return bool(max(map(abs, numbers.tolist())) < bound)


def _kind(time: Any, field: str, line: int) -> str:
    if isinstance(time, int) or (isinstance(time, float) and math.isfinite(time)):
        return NUMBER
    if isinstance(time, str) and _is_decimal(time):
        return NUMBER
    try:
        return LOCAL if _parsed([time])[0].tzinfo is None else ZONED
    except (TypeError, ValueError):
        raise Fault(line, field, f"must be {FIELDS[field].expected}, not {show(time)}") from None


def _parsed(stamps: list[str]) -> list[datetime]:
    if not all(map(_is_timestamp, stamps)) or any(map(_is_decimal, stamps)):
        raise ValueError("`fromisoformat` takes more than timestamps, and a number may pass for a date")
    try:
        return list(map(datetime.fromisoformat, stamps))
    except ValueError:
        # RFC 3339 allows `z`, and Go and Ruby put a space before the offset.
        return [datetime.fromisoformat(re.sub(" (?=[Z+-])", "", stamp.upper())) for stamp in stamps]


def _nanoseconds(stamps: list[str], epoch: datetime) -> Things:
    spans = list(map(sub, _parsed(stamps), repeat(epoch)))
    days, seconds, microseconds = (
        ints(map(attrgetter(unit), spans)) for unit in ("days", "seconds", "microseconds")
    )
    kind = np.int64 if _within(days, MOST_DAYS) else object
    times: Things = (days.astype(kind) * 86_400 + seconds) * 10**9 + microseconds * 1000
    if _NANOSECONDS.search(" ".join(stamps).replace(",", ".")):  # digits that `datetime` drops
        finest = (_NANOSECONDS.search(stamp.replace(",", ".")) for stamp in stamps)
        times += ints([int(found[1].ljust(3, "0")) if found else 0 for found in finest])
    return times
