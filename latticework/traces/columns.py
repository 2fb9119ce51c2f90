"""The kinds of column in which a trace is held, with a row for each record in the order of the file.

Each is filled by `extend`, and only then read. An object for each operation, map and set would take three
times the memory, and most of the time would go in waiting for it.
"""

from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, islice, repeat
from typing import Any

import numpy as np

from latticework.runtimes.detectors.arrays import NULL, Ints, Things, ints, new_codes, objects, spread
from latticework.spec.immutable import EMPTY, Map

NOTHING: frozenset[Any] = frozenset()


class Plain:
    """Python objects as they are."""

    def __init__(self) -> None:
        self.items: list[Any] = []
        self.extend = self.items.extend

    def at(self, rows: Ints) -> Iterable[Any]:
        return map(self.items.__getitem__, rows.tolist())


class Numbers:
    def __init__(self) -> None:
        self._items = array("q")

    def extend(self, items: Iterable[int]) -> None:
        self._items.fromlist(list(items))  # several times faster than the array's own `extend`

    @cached_property
    def all(self) -> Ints:
        return np.frombuffer(self._items, np.int64)


class Dictionary:
    """Things that recur, each held once under a code."""

    def __init__(self) -> None:
        self.codes = new_codes()

    @cached_property
    def meanings(self) -> Things:
        return objects(self.codes)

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

    def extend(self, items: Iterable[Any]) -> None:
        self._codes.extend(map(self.dictionary.codes.__getitem__, items))

    @property
    def codes(self) -> Ints:
        return self._codes.all

    def at(self, rows: Ints) -> Iterable[Any]:
        return list(self.dictionary.meanings[self.codes[rows]])

    def respell(self, meant: Mapping[Any, Any]) -> None:
        codes = self.dictionary.codes
        if changes := {codes[old]: codes[new] for old, new in meant.items() if old in codes}:
            new_code = np.arange(len(codes))
            new_code[list(changes)] = list(changes.values())
            self.codes[:] = new_code[self.codes]


class _Several:
    """Each record has any number of items, and they are held end to end."""

    def __init__(self) -> None:
        self._sizes = Numbers()

    @property
    def sizes(self) -> Ints:
        return self._sizes.all

    @cached_property
    def _ends(self) -> Ints:
        return self.sizes.cumsum()

    def _items_at(self, rows: Ints) -> Ints:
        return spread(self._ends[rows] - self.sizes[rows], self._ends[rows])[1]

    def _cut(self, items: Iterable[Any], rows: Ints) -> Iterator[Iterator[Any]]:
        return map(islice, repeat(iter(items)), self.sizes[rows].tolist())


class Sets(_Several):
    def __init__(self, dictionary: Dictionary) -> None:
        super().__init__()
        self.members = Coded(dictionary)

    def extend(self, sets: Collection[Collection[Any]]) -> None:
        self._sizes.extend(map(len, sets))
        self.members.extend(chain.from_iterable(sets))

    def at(self, rows: Ints) -> Iterable[frozenset[Any]]:
        return (frozenset(each) or NOTHING for each in self._cut(self.members.at(self._items_at(rows)), rows))


class Maps(_Several):
    def __init__(self, cells: Dictionary, values: Dictionary) -> None:
        super().__init__()
        self.cells, self.values = Coded(cells), Coded(values)

    def extend(self, maps: Collection[dict[str, Any]], frozen: Callable[[list[Any]], list[Any]]) -> None:
        self._sizes.extend(map(len, maps))
        self.cells.extend(chain.from_iterable(maps))
        self.values.extend(frozen(list(chain.from_iterable(map(dict.values, maps)))))

    def at(self, rows: Ints) -> Iterable[Map[str, Any]]:
        items = self._items_at(rows)
        pairs = zip(self.cells.at(items), self.values.at(items), strict=True)
        return (Map(each) or EMPTY for each in self._cut(pairs, rows))


class Columns:
    """One for each field of an operation, and one for the line on which its record begins."""

    def __init__(self) -> None:
        self.ids, self.cells, values = Dictionary(), Dictionary(), Dictionary()
        self.lines = Numbers()
        self.coded = {"id": Coded(self.ids), "agent": Coded(Dictionary()), "replica": Coded(Dictionary())}
        self.maps = {side: Maps(self.cells, values) for side in ("read_values", "write_values")}
        self.preds = Sets(self.ids)
        self.plain = {
            field: Plain()
            for field in (
                *("read_time", "write_time", "aborted"),
                *("planned_tool", "read_registry", "write_registry", "io", "co", "compensated"),
            )
        }

    def __len__(self) -> int:
        return len(self.plain["read_time"].items)

    def __getitem__(self, field: str) -> Plain | Coded | Sets | Maps:
        return self.plain.get(field) or self.coded.get(field) or self.maps.get(field) or self.preds

    @cached_property
    def row_of_id(self) -> Ints:
        """For each code of an id, the first row that has it. If only `preds` names it, the number of rows."""
        rows = np.full(len(self.ids.codes), len(self))
        np.minimum.at(rows, self.coded["id"].codes, np.arange(len(self)))
        return rows
