"""The ids of the records, and the predecessors that name them."""

import re
import struct
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from latticework.runtimes.detectors.arrays import Ints, ints, where
from latticework.spec.sorts import OpId
from latticework.traces.columns import NOTHING, Dictionary, Numbers, Several


class Ids:
    """A natural number is its own code, which spares a look-up. Other ids have codes below zero."""

    def __init__(self, others: Dictionary) -> None:
        self.others, self._codes = others, Numbers("q")

    def extend(self, ids: Sequence[Any]) -> None:
        with suppress(TypeError, struct.error):
            if min(ids, default=0) >= 0:
                return self._codes.extend(ids)
        codes = self.others.codes
        return self._codes.extend([each if _is_natural(each) else -codes[each] for each in ids])

    @property
    def codes(self) -> Ints:
        return self._codes.all

    def at(self, rows: Ints) -> list[OpId]:
        return self.meant(self.codes[rows])

    def meant(self, codes: Ints) -> list[OpId]:
        ids, named = codes.astype(object), where(codes < 0)
        ids[named] = self.others.meanings[-codes[named]]
        return list(ids)

    def codes_of(self, ids: Iterable[Any]) -> Ints:
        """Those that were never met get a code that no other has."""
        codes, unused = self.others.codes, len(self.others.codes)
        return ints(each if _is_natural(each) else -codes.get(each, unused) for each in ids)

    def rows_of(self, codes: Ints) -> Ints:
        """The first row that has each, or -1."""
        rows, ordered = self._sorted
        places = ordered.searchsorted(codes).clip(max=len(rows) - 1)
        return np.where(ordered[places] == codes, rows[places], -1)

    def duplicates(self) -> Ints:
        """The rows whose id an earlier one has."""
        rows, ordered = self._sorted
        return np.sort(rows[1:][ordered[1:] == ordered[:-1]])

    @cached_property
    def _sorted(self) -> tuple[Ints, Ints]:
        rows = self.codes.argsort(kind="stable")
        return rows, self.codes[rows]


class Preds(Several):
    def __init__(self, ids: Ids) -> None:
        super().__init__()
        self._ids, self.named = ids, Ids(ids.others)

    def extend(self, sets: Collection[Collection[OpId]]) -> None:
        self._sizes.extend([*map(len, sets)])
        self.named.extend([*chain.from_iterable(sets)])

    def at(self, rows: Ints) -> Iterable[frozenset[OpId]]:
        items = self._items_at(rows)
        codes = np.where(self.rows[items] < 0, self.named.codes[items], self._ids.codes[self.rows[items]])
        return (frozenset(each) or NOTHING for each in self._cut(self._ids.meant(codes), rows))

    @cached_property
    def rows(self) -> Ints:
        """Of each that is named, or -1. If there is no operation "7" it stands for 7, and the reverse."""
        ids, rows = self._ids, self._ids.rows_of(self.named.codes)
        strays = where(rows < 0)
        codes, which = np.unique(self.named.codes[strays], return_inverse=True)
        rows[strays] = ids.rows_of(ids.codes_of(map(_respelt, ids.meant(codes))))[which]
        return rows


def _is_natural(name: OpId) -> bool:
    return type(name) is int and 0 <= name < 1 << 63


def _respelt(name: OpId) -> OpId:
    if isinstance(name, int):
        return str(name)
    return int(name) if re.fullmatch(r"0|-?[1-9][0-9]{0,99}", name) else name
