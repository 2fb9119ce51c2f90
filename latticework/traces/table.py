"""A trace in commit order, as the detectors see it. Operations are made only when they are asked for."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from latticework.runtimes.detectors.arrays import Ints, Things, objects, where
from latticework.runtimes.detectors.table import Accesses, Side, Table, accesses
from latticework.spec.operation import Operation
from latticework.traces.columns import Columns

EXACT_FLOATS = 2**53  # from here on, a float cannot hold every integer
AT_ONCE = 10_000  # operations that are made together


class TraceTable(Table):
    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        began, ended = _comparable(columns.plain["read_time"].items, columns.plain["write_time"].items)
        self._rows = _commit_order(columns, began, ended)
        self._times = {"read_time": began[self._rows], "write_time": ended[self._rows]}
        self._places = np.empty_like(self._rows)
        self._places[self._rows] = np.arange(len(self))
        self._as_filed = np.array_equal(self._rows, np.arange(len(self)))

    def __len__(self) -> int:
        return len(self._rows)

    def operations(self, places: Ints) -> Sequence[Operation]:
        ops: list[Operation] = []
        for start in range(0, len(places), AT_ONCE):
            rows = self._rows[places[start : start + AT_ONCE]]
            ops += map(Operation, *(self._columns[field].at(rows) for field in Operation.__struct_fields__))
        return ops

    def column(self, field: str) -> Sequence[Any]:
        items = self._columns.plain[field].items
        return items if self._as_filed else list(objects(items)[self._rows])

    def codes(self, field: str) -> Ints:
        return self._columns.coded[field].codes[self._rows]

    def times(self, field: str) -> Things:
        return self._times[field]

    def accesses(self, side: Side) -> Accesses:
        maps = self._columns.maps[side]
        cells = self._columns.cells.ranks[maps.cells.codes]
        return accesses(cells, self._places.repeat(maps.sizes), maps.values.codes)

    def links(self) -> tuple[Ints, Ints]:
        preds = self._columns.preds
        rows = self._columns.row_of_id[preds.members.codes]
        known = rows < len(self)
        return self._places.repeat(preds.sizes)[known], self._places[rows[known]]

    @property
    def cells(self) -> Sequence[str]:
        return self._columns.cells.names

    @property
    def agents(self) -> Things:
        """By their codes."""
        return self._columns.coded["agent"].dictionary.meanings

    @cached_property
    def history(self) -> tuple[Operation, ...]:
        return tuple(self.operations(np.arange(len(self))))

    @property
    def lines(self) -> list[int]:
        """Where each operation of the history stands in the file."""
        return list(map(int, self._columns.lines.all[self._rows]))

    def line(self, op: Operation) -> int:
        columns = self._columns
        return int(columns.lines.all[columns.row_of_id[columns.ids.codes[op.id]]])


def _comparable(began: list[float], ended: list[float]) -> tuple[Things, Things]:
    """The times as machine numbers, unless that would round one."""
    times = np.array(began + ended)
    if times.dtype.kind == "f" and np.abs(times).max() >= EXACT_FLOATS:
        times = objects(began + ended)
    return times[: len(began)], times[len(began) :]


def _commit_order(columns: Columns, began: Things, ended: Things) -> Ints:
    """The rows in that order. Ties are broken by what the records say, so their order changes no witness."""
    agents = columns.coded["agent"]
    keys = ended, began, agents.dictionary.ranks[agents.codes]
    rows = ended.argsort()
    tied = _tied(rows, keys[:1])
    rows[tied] = _by(rows[tied], keys)
    tied = tied[_tied(rows[tied], keys)]
    if len(tied):
        rows[tied] = _by(rows[tied][_id_order(list(columns.coded["id"].at(rows[tied])))], keys)
    return rows


def _by(rows: Ints, keys: Sequence[Things]) -> Ints:
    """Stable."""
    return rows[np.lexsort([key[rows] for key in reversed(keys)])]


def _tied(rows: Ints, keys: Sequence[Things]) -> Ints:
    """The places whose row is alike in every key to a row next to it."""
    as_next = np.logical_and.reduce([key[rows[1:]] == key[rows[:-1]] for key in keys])
    return where(np.append(as_next, False) | np.append(False, as_next))


def _id_order(ids: list[Any]) -> list[int]:
    if len(set(map(type, ids))) > 1:
        ids = [(str(each), isinstance(each, str)) for each in ids]
    return sorted(range(len(ids)), key=ids.__getitem__)
