"""Ids, values and effects are held as lines of canonical JSON, which are equal just where they are."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import msgspec
import numpy as np

from latticework.runtimes.detectors.arrays import Bools, Ints, where
from latticework.spec.values import Json, as_json, freeze
from latticework.traces.columns import Dictionary
from latticework.traces.equal import LONGEST

MOST_SHARED = 1 << 14  # values that are kept at hand once they are made, in case they come again

_ONLY_BREAKS = bytes(byte if byte == ord("\n") else 0 for byte in range(256))
_encode_lines = msgspec.json.Encoder(order="sorted").encode_lines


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

    def __init__(self, long: dict[bytes, int], meaning: Callable[[bytes], Hashable]) -> None:
        super().__init__()
        self._long, self._meaning = long, meaning

    def extend(self, lines: bytes) -> None:
        self.text += self.shortened(lines)

    def shortened(self, lines: bytes) -> bytes:
        if bytes(LONGEST + 1) not in lines.translate(_ONLY_BREAKS):
            return lines
        long, texts = self._long, lines.split(b"\n")
        return b"\n".join([text if len(text) <= LONGEST else b"#%d" % long[text] for text in texts])

    def at(self, rows: Ints) -> Iterable[Any]:
        return map(self._meaning, self._lines(rows))


def comparable_pair(*nulls: bytes) -> tuple[Comparable, Comparable]:
    """Two columns whose lines can be compared with each other. Each of `nulls` means None."""
    long = Dictionary()

    @lru_cache(MOST_SHARED)
    def meaning(text: bytes) -> Hashable:
        if text.startswith(b"#"):
            text = long.meanings[int(text[1:])]
        return None if text in nulls else Json(text.decode()) if text[0] in b"[{tfN" else _decoded(text)

    return Comparable(long.codes, meaning), Comparable(long.codes, meaning)


def _effects(text: bytes) -> tuple[Hashable, ...]:
    if text in (b"", b"[]", b"null"):
        return ()
    return tuple([each if type(each) is str else freeze(each) for each in _decoded(text)])


def _decoded(text: bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:  # NaN, an infinity or half a surrogate pair
        return json.loads(text)
