"""Ids and values are held as lines of canonical JSON, which are equal just where they are."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import msgspec
import numpy as np

from latticework.runtimes.detectors.arrays import Ints, where
from latticework.spec.values import Json, as_json
from latticework.traces.equal import LONGEST
from latticework.traces.lines import split
from latticework.traces.long import LongTexts

MOST_SHARED = 1 << 14  # values that are kept at hand once they are made, in case they come again
GLANCE = 512  # bytes, in which a long line is likely to show if there are many

_TOO_LONG = bytes(LONGEST + 1)
_ONLY_BREAKS = bytes(byte if byte == ord("\n") else 0 for byte in range(256))
_encode_lines = msgspec.json.Encoder(order="sorted").encode_lines


def lines_of(values: Sequence[Any], canonical: bool) -> bytes:
    """`canonical` says that the strings are valid, and that the floats are finite and came from `number`."""
    if canonical:
        return _encode_lines(values)
    return b"\n".join([*map(_line, values), b""])


def _line(value: Any) -> bytes:
    return bytes(value) if isinstance(value, msgspec.Raw) else as_json([value]).text[1:-1].encode()


def line_starts(text: bytearray) -> Ints:
    """Of each line, and of the next."""
    return np.append(0, where(np.frombuffer(text, np.uint8) == ord("\n")) + 1)


def lines_at(text: bytearray, starts: Ints, rows: Ints) -> Iterator[bytes]:
    spans = map(slice, starts[rows].tolist(), (starts[rows + 1] - 1).tolist())
    return map(bytes, map(text.__getitem__, spans))


class Comparable:
    """Fit for `first_equal`: a long string or line is kept once, and a short line stands in for it."""

    def __init__(self, strings: LongTexts, lines: LongTexts, meaning: Callable[[bytes], Hashable]) -> None:
        self.text = bytearray()
        self._long_strings, self._long_lines, self._meaning = strings, lines, meaning

    def add(self, values: Sequence[Any], canonical: bool) -> None:
        self.text += self.short_lines_of(values, canonical)

    def short_lines_of(self, values: Sequence[Any], canonical: bool) -> bytes:
        strings, long = self._long_strings, self._long_lines
        if not strings and not long and _are_short(lines := lines_of(values, canonical)):
            return lines
        # Strings go first, which saves writing them as JSON.
        values = [strings[each] if type(each) is str and len(each) > LONGEST else each for each in values]
        if _are_short(lines := lines_of(values, canonical)):
            return lines
        return b"\n".join([text if len(text) <= LONGEST else long[text.decode()] for text in split(lines)])

    def at(self, rows: Ints) -> Iterable[Any]:
        return map(self._meaning, lines_at(self.text, self._starts, rows))

    @cached_property
    def _starts(self) -> Ints:
        return line_starts(self.text)


def comparable_pair(*nulls: bytes) -> tuple[Comparable, Comparable]:
    """Two columns whose lines can be compared with each other. Each of `nulls` means None."""
    strings, lines = LongTexts(b"$"), LongTexts(b"#")

    @lru_cache(MOST_SHARED)
    def meaning(text: bytes) -> Hashable:
        if text.startswith(b"$"):
            return strings.text(int(text[1:]))
        if text.startswith(b"#"):
            text = lines.text(int(text[1:])).encode()
        return None if text in nulls else Json(text.decode()) if text[0] in b"[{tfN" else decoded(text)

    return Comparable(strings, lines, meaning), Comparable(strings, lines, meaning)


def _are_short(lines: bytes) -> bool:
    return not any(_TOO_LONG in part.translate(_ONLY_BREAKS) for part in (lines[:GLANCE], lines))


def decoded(text: bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:  # NaN, an infinity or half a surrogate pair
        return json.loads(text)
