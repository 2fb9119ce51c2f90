"""What a detector finds in a table, and how it is declared. A million findings stay a few arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from latticework.runtimes.contracts import ensure, require
from latticework.runtimes.detectors.arrays import Bools, Ints
from latticework.runtimes.detectors.table import Table
from latticework.spec.anomaly import Detector, Finding
from latticework.spec.immutable import Record
from latticework.spec.operation import History, Operation


def _as_they_stand(*items: Any) -> Finding:
    return items


def as_missed(i: Operation, j: Operation, cell: str) -> Finding:
    return i, j, cell, i.read_values[cell], j.write_values[cell]


class Blame(Record, frozen=True):
    """A row for each finding: its operations, the one to blame first, and its cells."""

    ops: tuple[Ints, ...]
    cells: tuple[Ints, ...] = ()
    finding: Callable[..., Finding] = _as_they_stand  # from the operations and cells of a row

    def __len__(self) -> int:
        return len(self.ops[0])

    def __getitem__(self, chosen: Bools | Ints | slice) -> "Blame":
        ops, cells = (tuple([column[chosen] for column in columns]) for columns in (self.ops, self.cells))
        return Blame(ops, cells, self.finding)

    def one_each(self, rank: Ints | None = None) -> "Blame":
        """Each culprit's first row of the highest rank, in commit order."""
        if len(self) < 2:
            return self
        culprits, rows = self.ops[0], np.arange(len(self))
        if rank is not None:
            highest = np.full(culprits.max() + 1, rank.min())
            np.maximum.at(highest, culprits, rank)
            rows = rows[rank == highest[culprits]]
        first = np.full(culprits.max() + 1, len(self))
        np.minimum.at(first, culprits[rows], rows)
        return self[first[first < len(self)]]

    def findings(self, table: Table) -> list[Finding]:
        if not len(self):
            return []
        cells = [map(table.cells.__getitem__, column.tolist()) for column in self.cells]
        return list(map(self.finding, *map(table.operations, self.ops), *cells))


@dataclass(frozen=True)
class TableDetector(Detector):
    """`check` hands a table to `blame`. `find`, which the obligations run, makes one and does the same."""

    blame: Callable[[Table], Blame]
    # If it has this, `blame` finds what every order of tied commits gives, and this what some order does.
    in_some_order: Callable[[Table], Blame] | None = None


def _is_history(h: History) -> bool:
    ordered = all(i.write_time <= j.write_time for i, j in pairwise(h))
    return ordered and len({op.id for op in h}) == len(h) and all(op.read_time <= op.write_time for op in h)


def _blames_once(table: Table, result: Blame) -> bool:
    return all(i < j for i, j in pairwise([-1, *result.ops[0].tolist(), len(table)]))


def on_table(anomaly: str, *, weighs_ties: bool = False) -> Callable[[Callable[..., Blame]], TableDetector]:
    """Declare a detector under the contract that all of these share. One that weighs ties takes `loosely`."""

    def declare(unchecked: Callable[..., Blame]) -> TableDetector:
        blame = ensure(_blames_once, "each operation is blamed once at most, in commit order")(unchecked)

        @require(
            _is_history, "ids are distinct, commits are in order, and no operation commits before it reads"
        )
        def find(h: History) -> list[Finding]:
            table = Table.of(h)
            return blame(table).findings(table)

        find.__module__, find.__name__ = unchecked.__module__, unchecked.__name__
        return TableDetector(anomaly, find, blame, partial(blame, loosely=True) if weighs_ties else None)

    return declare
