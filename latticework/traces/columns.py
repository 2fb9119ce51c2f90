"""The kinds of column in which a trace is held, with a row for each record in the order of the file.

Each is filled by `extend`, or by `skip` for records that lack the field, and only then read. Objects for
all the operations would take three times the memory, and most of the time would go in waiting for it.
"""

import struct
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, Protocol

import numpy as np

from latticework.runtimes.detectors.arrays import NULL, Bools, Ints, Things, ints, new_codes, objects

NOTHING: frozenset[Any] = frozenset()


class Column(Protocol):
    def at(self, rows: Ints) -> Iterable[Any]: ...


class Numbers:
    def __init__(self, kind: str = "i") -> None:
        """The kind is a letter that means the same to `struct` and to NumPy."""
        self._kind, self._bytes = kind, bytearray()

    def extend(self, items: Collection[int]) -> None:
        self._bytes += struct.pack(f"{len(items)}{self._kind}", *items)  # much the quickest way

    def skip(self, rows: int) -> None:
        self._bytes += bytes(rows * struct.calcsize(self._kind))

    @cached_property
    def all(self) -> Things:
        return np.frombuffer(self._bytes, self._kind)

    def at(self, rows: Ints) -> Iterable[int]:
        numbers: list[int] = self.all[rows].tolist()
        return numbers


class Dictionary:
    """Things that recur, each held once under a code."""

    def __init__(self, null: Any = None) -> None:
        self.codes, self._null = new_codes(), null

    @cached_property
    def meanings(self) -> Things:
        meanings = objects(self.codes)
        meanings[NULL] = self._null
        return meanings

    @cached_property
    def names(self) -> list[str]:
        """All but None, sorted."""
        return sorted(islice(self.codes, NULL + 1, None))

    @cached_property
    def ranks(self) -> Ints:
        """For each code, its place in `names`."""
        ranks = np.full(len(self.codes), -1)
        ranks[ints(map(self.codes.__getitem__, self.names))] = np.arange(len(self.names))
        return ranks


class Coded:
    def __init__(self, dictionary: Dictionary) -> None:
        self.dictionary, self._codes = dictionary, Numbers()

    def skip(self, rows: int) -> None:
        self._codes.skip(rows)

    def extend(self, items: Iterable[Any]) -> None:
        self._codes.extend([*map(self.dictionary.codes.__getitem__, items)])

    @property
    def codes(self) -> Ints:
        return self._codes.all

    @property
    def filled(self) -> Bools:
        filled: Bools = self.codes != NULL
        return filled

    def at(self, rows: Ints) -> Iterable[Any]:
        meanings: list[Any] = self.dictionary.meanings[self.codes[rows]].tolist()
        return meanings


class Sparse(Column, Protocol):
    """Its rows may be empty."""

    @property
    def filled(self) -> Bools: ...

    def extend(self, items: Any) -> None: ...

    def skip(self, rows: int) -> None: ...


class Later:
    """A field that nearly always equals an earlier one. Only the rows in which it does not are filled."""

    def __init__(self, changed: Sparse, earlier: Column) -> None:
        self._changed, self._earlier = changed, earlier

    def at(self, rows: Ints) -> Iterable[Any]:
        filled = self._changed.filled[rows]
        return either(filled, self._changed.at(rows[filled]), self._earlier.at(rows[~filled]))


def either(mask: Bools, some: Iterable[Any], others: Iterable[Any]) -> Iterator[Any]:
    """The next of `some` where the mask is true, and else the next of `others`."""
    return map(next, map((iter(others), iter(some)).__getitem__, mask.tolist()))
