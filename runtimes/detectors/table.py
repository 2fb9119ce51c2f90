"""A history as columns, so that a detector takes each step for all of its operations at once.

An operation is known by its place in commit order, and a cell by the place of its name in sorted order.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from latticework.runtimes.detectors.arrays import (
    Bools,
    Ints,
    Things,
    coded,
    ints,
    joined,
    major,
    minor,
    objects,
)
from latticework.spec.immutable import Record
from latticework.spec.operation import History, Operation

Side = Literal["read_values", "write_values"]
Later = Literal["write_registry", "co"]

EARLIER = {"write_registry": "read_registry", "co": "io"}  # what each of those nearly always equals


class Accesses(Record, frozen=True):
    """Reads or writes, by cell and then by operation."""

    key: Ints  # the two joined
    value: Things  # or the codes of the values

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, chosen: Bools | Ints | slice) -> "Accesses":
        return Accesses(self.key[chosen], self.value[chosen])

    @property
    def cell(self) -> Ints:
        return major(self.key)

    @property
    def op(self) -> Ints:
        return minor(self.key)

    def before(self, cell: Ints, op: Ints) -> Ints:
        """Where the accesses to each cell by the operations before that one end."""
        return self.key.searchsorted(joined(cell, op))

    def has(self, key: Ints) -> Bools:
        if not len(self):
            return np.zeros(len(key), bool)
        found: Bools = self.key.take(self.key.searchsorted(key), mode="clip") == key
        return found


def accesses(cell: Ints, op: Ints, value: Things) -> Accesses:
    key = joined(cell, op)
    return Accesses(key, value)[key.argsort()]


class Table(ABC):
    """Each column is worked out when it is first needed, and then serves every detector."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def operations(self, places: Ints) -> Sequence[Operation]: ...

    @abstractmethod
    def column(self, field: str, places: Ints) -> Iterable[Any]:
        """What each of those operations holds in the field."""

    @abstractmethod
    def changed(self, field: Later) -> Ints:
        """The places at which the field may differ from the earlier one."""

    @abstractmethod
    def codes(self, field: Literal["agent", "replica"]) -> Ints: ...

    @abstractmethod
    def times(self, field: Literal["read_time", "write_time"]) -> Things: ...

    @abstractmethod
    def accesses(self, side: Side) -> Accesses: ...

    @property
    @abstractmethod
    def links(self) -> tuple[Ints, Ints]:
        """Each operation with each of its predecessors that is in the history, in any order."""

    @property
    @abstractmethod
    def cells(self) -> Sequence[str]: ...

    @property
    @abstractmethod
    def aborted(self) -> Bools: ...

    @cached_property
    def reads(self) -> Accesses:
        return self.accesses("read_values")

    @cached_property
    def writes(self) -> Accesses:
        return self.accesses("write_values")

    @cached_property
    def visible(self) -> Ints:
        """How many operations had committed when each read: `j < visible[i]` if `i` could see `j`."""
        return self.times("write_time").searchsorted(self.times("read_time"), "right")

    @cached_property
    def earlier(self) -> Ints:
        """How many committed before each did. This is its own place, unless commits tie."""
        return self.times("write_time").searchsorted(self.times("write_time"), "left")

    def fields(self, places: Ints, *names: str) -> Iterator[tuple[Any, ...]]:
        """Each of the places, with what its operation holds in those fields."""
        return zip(places.tolist(), *[self.column(name, places) for name in names], strict=True)

    @cached_property
    def not_as_issued(self) -> list[tuple[int, Any, Any]]:
        """The place, `io` and `co` of each operation in which the two differ."""
        return [(i, io, co) for i, io, co in self.fields(self.changed("co"), "io", "co") if co != io]


class HistoryTable(Table):
    """Times and values stay Python objects, which NumPy asks to compare. So CrossHair's stay symbolic."""

    def __init__(self, h: History) -> None:
        self._h = h

    def __len__(self) -> int:
        return len(self._h)

    def operations(self, places: Ints) -> Sequence[Operation]:
        return [self._h[place] for place in places.tolist()]

    def column(self, field: str, places: Ints) -> Iterable[Any]:
        return [getattr(op, field) for op in self.operations(places)]

    def changed(self, field: Later) -> Ints:
        return np.arange(len(self))

    def codes(self, field: str) -> Ints:
        return coded(self._all(field))

    def times(self, field: str) -> Things:
        return objects(self._all(field))

    def accesses(self, side: Side) -> Accesses:
        maps, places = self._all(side), {cell: place for place, cell in enumerate(self.cells)}
        return accesses(
            ints([places[cell] for values in maps for cell in values]),
            ints([op for op, values in enumerate(maps) for _ in values]),
            objects([value for values in maps for value in values.values()]),
        )

    @cached_property
    def links(self) -> tuple[Ints, Ints]:
        places = {op.id: place for place, op in enumerate(self._h)}
        links = [(i, places[pred]) for i, op in enumerate(self._h) for pred in op.preds if pred in places]
        return ints([i for i, _ in links]), ints([j for _, j in links])

    @cached_property
    def aborted(self) -> Bools:
        return np.fromiter(self._all("aborted"), bool)

    @cached_property
    def cells(self) -> Sequence[str]:
        return sorted({cell for op in self._h for cell in (*op.read_values, *op.write_values)})

    def _all(self, field: str) -> list[Any]:
        return [getattr(op, field) for op in self._h]
