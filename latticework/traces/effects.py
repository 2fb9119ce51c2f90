"""A column of effects, with a line of canonical JSON for each record. Past a limit, they go to disk."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from itertools import repeat

import msgspec
import numpy as np

from latticework.runtimes.detectors.arrays import Bools, Ints
from latticework.spec.values import freeze
from latticework.traces.columns import Numbers, either
from latticework.traces.lines import split
from latticework.traces.shelf import Shelf
from latticework.traces.texts import decoded, line_starts, lines_at

MOST_HELD = 64_000_000  # bytes

_decode_names: Callable[[bytes | bytearray], tuple[str, ...]] = msgspec.json.Decoder(tuple[str, ...]).decode


class Effects:
    """An empty row is blank, or `null`."""

    def __init__(self) -> None:
        self._shelf, self._filled_on_shelf = Shelf(), Numbers("?")
        self._text = bytearray()  # all the rows, until they all go to the shelf

    def extend(self, lines: bytes) -> None:
        if len(self._text) + len(lines) <= MOST_HELD and not self._shelf:
            self._text += lines
            return
        rows = split(bytes(self._text) + lines)[:-1]
        self._shelf.extend(rows)
        self._filled_on_shelf.extend([row.startswith(b"[") for row in rows])
        self._text.clear()

    def skip(self, rows: int) -> None:
        self.extend(b"\n" * rows)

    @cached_property
    def filled(self) -> Bools:
        if self._shelf:
            return self._filled_on_shelf.all
        filled: Bools = np.frombuffer(self._text, np.uint8)[self._starts[:-1]] == ord("[")
        return filled

    def at(self, rows: Ints) -> Iterable[tuple[Hashable, ...]]:
        filled = self.filled[rows]
        return either(filled, map(_effects, self._lines(rows[filled])), repeat(()))

    def _lines(self, rows: Ints) -> Iterable[bytes | bytearray]:
        if self._shelf:
            return map(self._shelf.__getitem__, rows.tolist())
        return lines_at(self._text, self._starts, rows)

    @cached_property
    def _starts(self) -> Ints:
        return line_starts(self._text)


def _effects(text: bytes | bytearray) -> tuple[Hashable, ...]:
    try:
        return _decode_names(text)
    except msgspec.DecodeError:
        return tuple(map(freeze, decoded(text)))
