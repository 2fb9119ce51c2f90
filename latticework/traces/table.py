"""A trace in commit order, as the detectors see it. Operations are made only when they are asked for."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import indexOf
from typing import Any

import numpy as np

from latticework.runtimes.detectors.arrays import Bools, Ints, Things, tied, where
from latticework.runtimes.detectors.table import Accesses, Side, Table, accesses
from latticework.spec.operation import Operation
from latticework.traces.records import Records

AT_ONCE = 10_000  # operations that are made together


class TraceTable(Table):
    def __init__(self, records: Records, rows: Ints | None = None) -> None:
        self._records, self._rows = records, _commit_order(records) if rows is None else rows
        self._times = {field: times.all[self._rows] for field, times in records.windows.columns.items()}
        self._places = np.empty_like(self._rows)
        self._places[self._rows] = np.arange(len(self))

    def in_order(self, places: Ints) -> "TraceTable":
        """The table in which commits that tie came one after another, as those places say."""
        table = TraceTable(self._records, self._rows[places])
        table.earlier = np.arange(len(self))
        return table

    def __len__(self) -> int:
        return len(self._rows)

    def operations(self, places: Ints) -> Sequence[Operation]:
        ops: list[Operation] = []
        for start in range(0, len(places), AT_ONCE):
            some = places[start : start + AT_ONCE]
            columns = {field: list(self.column(field, some)) for field in Operation.__struct_fields__}
            effects = zip(columns["io"], columns["co"], strict=True)
            columns["co"] = [io if co == io else co for io, co in effects]  # one copy, to save memory
            ops += map(Operation, *columns.values())
        return ops

    def column(self, field: str, places: Ints) -> Iterable[Any]:
        return self._records[field].at(self._rows[places])

    def changed(self, field: str) -> Ints:
        return where(self._records.sparse[field].filled[self._rows])

    def codes(self, field: str) -> Ints:
        return self._records.coded[field].codes[self._rows]

    def times(self, field: str) -> Things:
        return self._times[field]

    def accesses(self, side: Side) -> Accesses:
        maps = self._records.maps[side]
        cells = self._records.cells.ranks[maps.cells.codes]
        return accesses(cells, self._places.repeat(maps.sizes.all), self._records.value_codes[side])

    @cached_property
    def links(self) -> tuple[Ints, Ints]:
        preds = self._records.preds
        known = preds.rows < len(self)
        return self._places.repeat(preds.sizes.all)[known], self._places[preds.rows[known]]

    @cached_property
    def aborted(self) -> Bools:
        return self._records.aborted.all[self._rows]

    @property
    def cells(self) -> Sequence[str]:
        return self._records.cells.names

    @property
    def agents(self) -> Things:
        """By their codes."""
        return self._records.coded["agent"].dictionary.meanings

    @cached_property
    def history(self) -> tuple[Operation, ...]:
        return tuple(self.operations(np.arange(len(self))))

    @cached_property
    def lines(self) -> Ints:
        """Where each operation of the history stands in the file."""
        return self._records.lines.all[self._rows]

    def line(self, op: Operation) -> int:
        start = bisect_left(self._times["write_time"], op.write_time)
        places = np.arange(start, bisect_right(self._times["write_time"], op.write_time))
        return int(self._records.lines.all[self._rows[start + indexOf(self.column("id", places), op.id)]])


def _commit_order(records: Records) -> Ints:
    """The rows in that order. Ties are broken by what the records say, so their order changes no witness."""
    agents, times = records.coded["agent"], records.windows.columns
    keys = times["write_time"].all, times["read_time"].all, agents.dictionary.ranks[agents.codes]
    rows = keys[0].argsort()
    ties = _ties(rows, keys[:1])
    rows[ties] = _by(rows[ties], keys)
    ties = ties[_ties(rows[ties], keys)]
    if len(ties):
        rows[ties] = _by(rows[ties][_id_order(list(records.ids.at(rows[ties])))], keys)
    return rows


def _by(rows: Ints, keys: Sequence[Things]) -> Ints:
    """Stable."""
    return rows[np.lexsort([key[rows] for key in reversed(keys)])]


def _ties(rows: Ints, keys: Sequence[Things]) -> Ints:
    """The places whose row is alike in every key to a row next to it."""
    ordered = (key[rows] for key in keys)
    return tied(np.logical_and.reduce([key[1:] == key[:-1] for key in ordered]))


def _id_order(ids: list[Any]) -> list[int]:
    if len(set(map(type, ids))) > 1:
        ids = [(str(each), isinstance(each, str)) for each in ids]
    return sorted(range(len(ids)), key=ids.__getitem__)
