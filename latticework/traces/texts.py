"""Ids and values are held as lines of canonical JSON, which are equal just where they are."""

import json
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import msgspec
import numpy as np

from latticework.runtimes.detectors.arrays import Bools, Ints, where
from latticework.spec.values import Json, as_json
from latticework.traces.columns import either
from latticework.traces.equal import LONGEST
from latticework.traces.lines import split
from latticework.traces.long import LongTexts

MOST_SHARED = 1 << 16  # values that are kept at hand once they are made, in case they come again
GLANCE = 512  # bytes, in which a long line is likely to show if there are many

_TOO_LONG = bytes(LONGEST + 1)
_ONLY_BREAKS = bytes(byte if byte == ord("\n") else 0 for byte in range(256))
_BEGINS_SCALAR = np.array([byte in b'"-0123456789n' for byte in range(256)])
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


def lines_at(text: bytearray, starts: Ints, rows: Ints) -> Iterator[bytearray]:
    spans = map(slice, starts[rows].tolist(), (starts[rows + 1] - 1).tolist())
    return map(text.__getitem__, spans)


class Comparable:
    """Fit for `first_equal`: a long string or line is kept once, and a short line stands in for it."""

    def __init__(self, meanings: "Meanings") -> None:
        self.text, self._meanings = bytearray(), meanings

    def add(self, values: Sequence[Any], canonical: bool) -> None:
        self.text += self.short_lines_of(values, canonical)

    def short_lines_of(self, values: Sequence[Any], canonical: bool) -> bytes:
        strings, long = self._meanings.strings, self._meanings.lines
        if not strings and not long and _are_short(lines := lines_of(values, canonical)):
            return lines
        # Strings go first, which saves writing them as JSON.
        values = [strings[each] if type(each) is str and len(each) > LONGEST else each for each in values]
        if _are_short(lines := lines_of(values, canonical)):
            return lines
        return b"\n".join([text if len(text) <= LONGEST else long[text.decode()] for text in split(lines)])

    def at(self, rows: Ints) -> Iterable[Any]:
        scalar = _BEGINS_SCALAR[np.frombuffer(self.text, np.uint8)[self._starts[rows]]]
        return self._meanings.of(lines_at(self.text, self._starts, rows), scalar)

    @cached_property
    def _starts(self) -> Ints:
        return line_starts(self.text)


class Meanings:
    """From lines back to values. Equal values that are made at about the same time are one object."""

    def __init__(self) -> None:
        self.strings, self.lines = LongTexts(b"$"), LongTexts(b"#")
        self._shared: dict[Hashable, Hashable] = {}

    def of(self, lines: Iterable[bytearray], scalar: Bools) -> Iterable[Hashable]:
        """`scalar` says which of the lines are a number, a string or null, as those are decoded together."""
        if len(self._shared) > MOST_SHARED:
            self._shared = {}
        texts = list(lines)
        scalars = decoded(b"[%b]" % b",".join(compress(texts, scalar.tolist())))
        others = map(self._other, compress(texts, (~scalar).tolist()))
        values = scalars if len(scalars) == len(texts) else list(either(scalar, scalars, others))
        return map(self._shared.setdefault, values, values)

    def _other(self, text: bytearray) -> Hashable:
        if text.startswith(b"$"):
            return self.strings.text(int(text[1:]))
        line = self.lines.text(int(text[1:])) if text.startswith(b"#") else text.decode()
        return Json(line) if line[0] in "[{tfN" else decoded(line.encode())


def comparable_pair() -> tuple[Comparable, Comparable]:
    """Two columns whose lines can be compared with each other."""
    meanings = Meanings()
    return Comparable(meanings), Comparable(meanings)


def _are_short(lines: bytes) -> bool:
    return not any(_TOO_LONG in part.translate(_ONLY_BREAKS) for part in (lines[:GLANCE], lines))


def decoded(text: bytes | bytearray) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:  # NaN, an infinity or half a surrogate pair
        return json.loads(text)
