"""Turns times into numbers. A timestamp becomes whole nanoseconds since 1970, so that none is rounded."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from operator import gt
from typing import Any

from latticework.spec.values import number, show
from latticework.traces.errors import Fault
from latticework.traces.fields import KEYS

NUMBER, ZONED, LOCAL = "a number", "a timestamp with an offset", "a timestamp without an offset"

# What a time in text may look like. The schema has the same patterns, so they keep to what JavaScript knows.
_DECIMAL = r"[+-]?(?:[0-9]{1,99}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?0?[0-9]{1,2})?"
_MONTH, _DAY, _WEEK = "(?:0[1-9]|1[0-2])", "(?:0[1-9]|[12][0-9]|3[01])", "[Ww](?:0[1-9]|[1-4][0-9]|5[0-3])"
_DATE = f"[0-9]{{4}}(?:-{_MONTH}-{_DAY}|{_MONTH}{_DAY}|-{_WEEK}(?:-[1-7])?|{_WEEK}[1-7]?)"
_SIXTY, _FRACTION = "[0-5][0-9]", "(?:[.,][0-9]+)?"
_CLOCK = f"(?:[01][0-9]|2[0-3])(?::{_SIXTY}(?::{_SIXTY}{_FRACTION})?|{_SIXTY}(?:{_SIXTY}{_FRACTION})?)?"
_TIMESTAMP = f"{_DATE}(?:[^0-9\\n]{_CLOCK}(?: ?(?:[Zz]|[+-]{_CLOCK}))?)?"
PATTERN = f"^(?:{_DECIMAL}|{_TIMESTAMP})$(?!\\n)"

_is_decimal, _is_timestamp = re.compile(_DECIMAL).fullmatch, re.compile(_TIMESTAMP).fullmatch
_ALL_ONES = str.maketrans("0123456789", "1" * 10)
_EPOCH = {ZONED: datetime(1970, 1, 1, tzinfo=UTC), LOCAL: datetime(1970, 1, 1)}
_NANOSECONDS = re.compile(r"[.,][0-9]{6}([0-9]{1,3})")
_MICROSECOND = timedelta(microseconds=1)


class Clock:
    """The first time of a trace says what kind the others must be."""

    def __init__(self) -> None:
        self.kind, self._line = "", 0

    def windows(self, given: Mapping[str, list[Any]], lines: Sequence[int]) -> dict[str, list[float]]:
        """When each record read and committed."""
        if not self.kind:
            self.kind, self._line = _kind(given["read_time"][0], "read_time", lines[0]), lines[0]
        times = {field: self._times(given[field], field, lines) for field in ("read_time", "write_time")}
        if any(backwards := list(map(gt, *times.values()))):
            began, ended = (show(given[field][backwards.index(True)]) for field in times)
            cause = f"is {ended}, before `read_time` {began}: an operation cannot commit before it reads"
            raise Fault(lines[backwards.index(True)], "write_time", cause)
        return times

    def _times(self, column: list[Any], field: str, lines: Sequence[int]) -> list[float]:
        try:
            if self.kind != NUMBER:
                return _nanoseconds(column, _EPOCH[self.kind])
            return column if {int}.issuperset(map(type, column)) else list(map(_as_number, column))
        except (TypeError, ValueError):
            for time, line in zip(column, lines, strict=True):
                if (kind := _kind(time, field, line)) != self.kind:
                    cause = f"is {kind}, but line {self._line} has {self.kind}"
                    raise Fault(line, field, f"{cause}: a trace cannot mix kinds of time") from None
            raise


def _as_number(time: float | str) -> float:
    """Text is the number that it would be without its quotes. A whole one is exact, however it is spelt."""
    if isinstance(time, int):
        return time
    if isinstance(time, float) and math.isfinite(time):
        return number(time)
    if isinstance(time, float) or not _is_decimal(time):
        raise ValueError(time)
    exact = Decimal(time)
    return int(exact) if exact == int(exact) else float(time)


def _kind(time: Any, field: str, line: int) -> str:
    with suppress(ValueError):
        _as_number(time)
        return NUMBER
    try:
        return LOCAL if _parsed([time])[0].tzinfo is None else ZONED
    except (TypeError, ValueError):
        raise Fault(line, field, f"must be {KEYS[field].expected}, not {show(time)}") from None


def _parsed(stamps: list[str]) -> list[datetime]:
    forms = set("\n".join(stamps).translate(_ALL_ONES).split("\n"))  # `fromisoformat` sees to the digits
    if not all(map(_is_timestamp, forms)) or any(map(_is_decimal, forms)):
        raise ValueError("`fromisoformat` takes more than timestamps, and a number may pass for a date")
    try:
        return list(map(datetime.fromisoformat, stamps))
    except ValueError:
        # RFC 3339 allows `z`, and Go and Ruby put a space before the offset.
        return [datetime.fromisoformat(re.sub(" (?=[Z+-])", "", stamp.upper())) for stamp in stamps]


def _nanoseconds(stamps: list[str], epoch: datetime) -> list[float]:
    times: list[float] = [(moment - epoch) // _MICROSECOND * 1000 for moment in _parsed(stamps)]
    if _NANOSECONDS.search(" ".join(stamps)):  # digits that `datetime` drops
        for place, found in enumerate(map(_NANOSECONDS.search, stamps)):
            times[place] += int(found[1].ljust(3, "0")) if found else 0
    return times
