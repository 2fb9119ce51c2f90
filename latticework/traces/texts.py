"""Values and effects are held as canonical JSON, which is equal just where they are."""

import json
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import msgspec
import numpy as np

from latticework.runtimes.detectors.arrays import NULL, Bools, Ints, where
from latticework.spec.values import Json, freeze
from latticework.traces.columns import Dictionary

MOST_SHARED = 1 << 14  # values that are kept at hand once frozen, in case they come again

_encode_lines = msgspec.json.Encoder(order="sorted").encode_lines


def texts_of(values: Sequence[Any], canonical: bool) -> list[bytes]:
    """`canonical` says that the strings are valid, and that the floats are finite and came from `number`."""
    if canonical:
        return _encode_lines(values).split(b"\n")[:-1]
    return [freeze([value]).text[1:-1].encode() for value in values]  # type: ignore[attr-defined]


class Values(Dictionary):
    def __init__(self) -> None:
        super().__init__(b"null")
        for unwritten in b"null", b'"NULL"':
            self.codes[unwritten]  # takes a code, so that the keys stay in the order of their codes
            self.codes[unwritten] = NULL
        self._frozen = lru_cache(MOST_SHARED)(_frozen)

    def meant(self, codes: Ints) -> Iterable[Hashable]:
        return map(self._frozen, super().meant(codes))


class Effects:
    """A line for each list. That of an empty row is blank or `null`."""

    def __init__(self) -> None:
        self._lines = bytearray(b"\n")

    def extend(self, texts: Sequence[bytes | None]) -> None:
        self._lines += b"\n".join([text or b"" for text in texts]) + b"\n"

    def skip(self, rows: int) -> None:
        self._lines += b"\n" * rows

    @cached_property
    def filled(self) -> Bools:
        filled: Bools = np.frombuffer(self._lines, np.uint8)[self._breaks[:-1] + 1] == ord("[")
        return filled

    def at(self, rows: Ints) -> Iterable[tuple[Hashable, ...]]:
        starts, ends = self._breaks[rows] + 1, self._breaks[rows + 1]
        return map(_effects, map(self._lines.__getitem__, map(slice, starts.tolist(), ends.tolist())))

    @cached_property
    def _breaks(self) -> Ints:
        return where(np.frombuffer(self._lines, np.uint8) == ord("\n"))


def _frozen(text: bytes) -> Hashable:
    return Json(text.decode()) if text[0] in b"[{tfN" else _decoded(text)


def _effects(text: bytearray) -> tuple[Hashable, ...]:
    if len(text) < 3 or text == b"null":
        return ()
    return tuple([each if type(each) is str else freeze(each) for each in _decoded(text)])


def _decoded(text: bytes | bytearray) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:  # NaN, an infinity or half a surrogate pair
        return json.loads(text)
