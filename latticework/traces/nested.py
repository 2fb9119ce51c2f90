"""The columns in which each record has any number of items: its reads, its writes and its predecessors."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice, repeat
from typing import Any

import numpy as np

from latticework.runtimes.detectors.arrays import Ints, ints, spread, where
from latticework.spec.immutable import EMPTY, Map
from latticework.spec.sorts import OpId
from latticework.traces.columns import NOTHING, Coded, Dictionary, Numbers, either
from latticework.traces.equal import first_equal
from latticework.traces.texts import Comparable


class _Nested:
    """The items are held end to end."""

    def __init__(self) -> None:
        self.sizes = Numbers()

    @cached_property
    def _ends(self) -> Ints:
        return self.sizes.all.cumsum()

    def _items_at(self, rows: Ints) -> Ints:
        return spread(self._ends[rows] - self.sizes.all[rows], self._ends[rows])[1]

    def _cut(self, items: Iterable[Any], rows: Ints) -> Iterator[Iterator[Any]]:
        return map(islice, repeat(iter(items)), self.sizes.at(rows))


class Maps(_Nested):
    def __init__(self, cells: Dictionary, values: Comparable) -> None:
        super().__init__()
        self.cells, self.values = Coded(cells), values

    def extend(self, maps: Collection[dict[str, Any]], canonical: bool) -> None:
        self.sizes.extend([*map(len, maps)])
        self.cells.extend(chain.from_iterable(maps))
        self.values.add([*chain.from_iterable(map(dict.values, maps))], canonical)

    def at(self, rows: Ints) -> Iterable[Map[str, Any]]:
        items = self._items_at(rows)
        pairs = zip(self.cells.at(items), self.values.at(items), strict=True)
        return (Map(each) or EMPTY for each in self._cut(pairs, rows))


class Preds(_Nested):
    def __init__(self, ids: Comparable, named: Comparable) -> None:
        super().__init__()
        self._ids, self.named = ids, named

    def extend(self, sets: Collection[Collection[OpId]], canonical: bool) -> None:
        self.sizes.extend([*map(len, sets)])
        self.named.add([*chain.from_iterable(sets)], canonical)

    def at(self, rows: Ints) -> Iterable[frozenset[OpId]]:
        items = self._items_at(rows)
        known = self.rows[items] < len(self.sizes.all)
        ids = either(known, self._ids.at(self.rows[items[known]]), self.named.at(items[~known]))
        return (frozenset(each) or NOTHING for each in self._cut(ids, rows))

    @cached_property
    def first(self) -> Ints:
        """For each id, and then for each predecessor, the first of them all that is spelt the same."""
        return first_equal(self._ids.text, self.named.text)

    @cached_property
    def rows(self) -> Ints:
        """The row of each predecessor. One that is not in the trace has a number of its own past the last.

        If no operation is "7", that stands for the operation 7, and the reverse.
        """
        count = len(self.sizes.all)
        rows = self.first[count:]
        strays = where(rows == count + np.arange(len(rows)))  # where each is first named
        respelt = {
            stray: other
            for stray, name in zip(strays.tolist(), self.named.at(strays), strict=True)
            if (other := _respelt(name)) != name
        }
        if not respelt:
            return rows
        found = first_equal(self._ids.text, self._ids.short_lines_of([*respelt.values()], True))[count:]
        meant = np.arange(len(self.first))
        meant[count + ints(respelt)[found < count]] = found[found < count]
        return meant[rows]


def _respelt(name: OpId) -> OpId:
    if isinstance(name, int):
        return str(name)
    return int(name) if re.fullmatch(r"0|-?[1-9][0-9]{0,99}", name) else name
