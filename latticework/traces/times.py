"""Turns times into numbers. A timestamp becomes whole nanoseconds since 1970, so that none is rounded."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import repeat
from operator import sub
from typing import Any

from latticework.spec.values import show
from latticework.traces.errors import Fault
from latticework.traces.fields import FIELDS

NUMBER, ZONED, LOCAL = "a number", "a timestamp with an offset", "a timestamp without an offset"

_EPOCH = {ZONED: datetime(1970, 1, 1, tzinfo=UTC), LOCAL: datetime(1970, 1, 1)}
_NANOSECONDS = re.compile(r"\.[0-9]{6}([0-9]{1,3})")


class Clock:
    """The first time of a trace says what kind the others must be."""

    def __init__(self, first: Any, line: int) -> None:
        self.kind, self._line = _kind(first, "read_time", line), line

    def times(self, column: list[Any], field: str, lines: Sequence[int]) -> list[float]:
        try:
            if self.kind != NUMBER:
                return _nanoseconds(column, _EPOCH[self.kind])
            if math.isfinite(sum(column)):
                return column
        except (TypeError, ValueError, OverflowError):
            pass  # the loop below finds the one to blame
        for time, line in zip(column, lines, strict=True):
            if (kind := _kind(time, field, line)) != self.kind:
                cause = f"is {kind}, but line {self._line} has {self.kind}: a trace cannot mix kinds of time"
                raise Fault(line, field, cause)
        return column  # finite numbers whose sum is not


def _kind(time: Any, field: str, line: int) -> str:
    if isinstance(time, int) or (isinstance(time, float) and math.isfinite(time)):
        return NUMBER
    try:
        return LOCAL if _parsed([time])[0].tzinfo is None else ZONED
    except (TypeError, ValueError):
        raise Fault(line, field, f"must be {FIELDS[field].expected}, not {show(time)}") from None


def _parsed(stamps: list[str]) -> list[datetime]:
    if any(map(str.isdigit, stamps)):
        raise ValueError("a number in quotes would pass for a date without its hyphens")
    try:
        return list(map(datetime.fromisoformat, stamps))
    except ValueError:
        return [datetime.fromisoformat(stamp.upper()) for stamp in stamps]  # RFC 3339 allows `z`


def _nanoseconds(stamps: list[str], epoch: datetime) -> list[float]:
    spans = map(sub, _parsed(stamps), repeat(epoch))
    times = [(span.days * 86_400 + span.seconds) * 10**9 + span.microseconds * 1000 for span in spans]
    if _NANOSECONDS.search(" ".join(stamps).replace(",", ".")):  # digits that `datetime` drops
        for place, stamp in enumerate(stamps):
            if found := _NANOSECONDS.search(stamp.replace(",", ".")):
                times[place] += int(found[1].ljust(3, "0"))
    return times
