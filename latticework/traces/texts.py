"""Ids, values and effects are held as lines of canonical JSON, which are equal just where they are."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import count
from typing import Any

import msgspec
import numpy as np

from latticework.runtimes.detectors.arrays import Bools, Ints, where
from latticework.spec.values import Json, as_json, freeze
from latticework.traces.equal import LONGEST
from latticework.traces.lines import split

MOST_SHARED = 1 << 14  # values that are kept at hand once they are made, in case they come again
GLANCE = 512  # bytes, in which a long line is likely to show if there are many

_TOO_LONG = bytes(LONGEST + 1)
_ONLY_BREAKS = bytes(byte if byte == ord("\n") else 0 for byte in range(256))
_encode_lines = msgspec.json.Encoder(order="sorted").encode_lines
_decode_names: Callable[[bytes], tuple[str, ...] | None] = msgspec.json.Decoder(tuple[str, ...] | None).decode


def lines_of(values: Sequence[Any], canonical: bool) -> bytes:
    """`canonical` says that the strings are valid, and that the floats are finite and came from `number`."""
    if canonical:
        return _encode_lines(values)
    return "".join(f"{as_json([value]).text[1:-1]}\n" for value in values).encode()


class Lines:
    def __init__(self) -> None:
        self.text = bytearray()

    def extend(self, lines: bytes) -> None:
        self.text += lines

    def _lines(self, rows: Ints) -> Iterator[bytes]:
        starts, ends = self._starts[rows], self._starts[rows + 1] - 1
        return map(bytes, map(self.text.__getitem__, map(slice, starts.tolist(), ends.tolist())))

    @cached_property
    def _starts(self) -> Ints:
        return np.append(0, where(np.frombuffer(self.text, np.uint8) == ord("\n")) + 1)


class Effects(Lines):
    """An empty row is blank, or `null`."""

    def skip(self, rows: int) -> None:
        self.extend(b"\n" * rows)

    @cached_property
    def filled(self) -> Bools:
        filled: Bools = np.frombuffer(self.text, np.uint8)[self._starts[:-1]] == ord("[")
        return filled

    def at(self, rows: Ints) -> Iterable[tuple[Hashable, ...]]:
        return map(_effects, self._lines(rows))


class Comparable(Lines):
    """Fit for `first_equal`: a long line is kept once, and `#` and its code stand for it."""

    def __init__(self, long: dict[bytes, bytes], meaning: Callable[[bytes], Hashable]) -> None:
        super().__init__()
        self._long, self._meaning = long, meaning

    def extend(self, lines: bytes) -> None:
        self.text += self.shortened(lines)

    def shortened(self, lines: bytes) -> bytes:
        if not any(_TOO_LONG in part.translate(_ONLY_BREAKS) for part in (lines[:GLANCE], lines)):
            return lines
        long, texts = self._long, split(lines)
        return b"\n".join([text if len(text) <= LONGEST else long[text] for text in texts])

    def at(self, rows: Ints) -> Iterable[Any]:
        return map(self._meaning, self._lines(rows))


def comparable_pair(*nulls: bytes) -> tuple[Comparable, Comparable]:
    """Two columns whose lines can be compared with each other. Each of `nulls` means None."""
    long: dict[bytes, bytes] = defaultdict(map(b"#%d".__mod__, count()).__next__)
    in_order = cache(lambda: list(long))  # asked for only once the columns are full

    @lru_cache(MOST_SHARED)
    def meaning(text: bytes) -> Hashable:
        if text.startswith(b"#"):
            text = in_order()[int(text[1:])]
        return None if text in nulls else Json(text.decode()) if text[0] in b"[{tfN" else _decoded(text)

    return Comparable(long, meaning), Comparable(long, meaning)


def _effects(text: bytes) -> tuple[Hashable, ...]:
    try:
        return (text and _decode_names(text)) or ()
    except msgspec.DecodeError:
        return tuple(map(freeze, _decoded(text)))


def _decoded(text: bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:  # NaN, an infinity or half a surrogate pair
        return json.loads(text)
