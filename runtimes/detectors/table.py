"""A history as a table, so that a detector takes each step for all of its operations at once.

An operation is known by its place in commit order, and a cell or a value by its code. `check` fills the
columns from a file and the obligations from a history. From there on, both run this code.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticework.runtimes.detectors.arrays import Bools, Ints, among, joined, major, minor, run_starts
from latticework.runtimes.detectors.columns import PARTS, Columns
from latticework.spec.immutable import Record
from latticework.spec.operation import History, Operation
from latticework.spec.sorts import CELL


class Accesses(Record, frozen=True):
    """Reads or writes, by cell and then by operation."""

    key: Ints  # the two joined
    value: Ints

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
        return among(key, self.key)


class Items(Record, frozen=True):
    """What the operations hold in a list or a set. Those of one operation stand together, in its order."""

    op: Ints
    code: Ints

    def __getitem__(self, chosen: Bools) -> "Items":
        return Items(self.op[chosen], self.code[chosen])

    def count(self, others: "Items") -> Ints:
        """For each of those, how often its operation has it among these."""
        own, sought = np.sort(joined(self.op, self.code)), joined(others.op, others.code)
        return own.searchsorted(sought, "right") - own.searchsorted(sought)


class Table:
    """What is worked out for one detector then serves the others."""

    def __init__(
        self, columns: Columns, fetch: Callable[[Ints], Sequence[Operation]], rows: Ints | None = None
    ) -> None:
        """`fetch` gives the operations of some rows. `rows` are in commit order, with ties in any order."""
        self._columns, self._fetch = columns, fetch
        self.rows = columns["write_time"][0].argsort(kind="stable") if rows is None else rows

    @classmethod
    def of(cls, h: History) -> "Table":
        """The rows are last first, so that here too they have to be put in order."""
        ops = sorted(h, key=attrgetter("write_time"), reverse=True)
        columns = Columns(lambda field: [getattr(op, field) for op in ops])
        return cls(columns, lambda rows: [ops[row] for row in rows.tolist()])

    def rearranged(self, places: Ints, *, untied: bool | Bools) -> "Table":
        """With commits that tie in another order. Where `untied`, each is taken to come after the last."""
        table = Table(self._columns, self._fetch, self.rows[places])
        table.visible = self.visible[places]
        table.earlier = np.where(untied, np.arange(len(self)), self.earlier)
        return table

    def __len__(self) -> int:
        return len(self.rows)

    def operations(self, places: Ints) -> Sequence[Operation]:
        return self._fetch(self.rows[places])

    @cached_property
    def history(self) -> tuple[Operation, ...]:
        return tuple(self._fetch(self.rows))

    def column(self, field: str) -> Any:
        """A flag, a time or a code for each operation."""
        return self._columns[field][0][self.rows]

    def meanings(self, field: str) -> list[Any]:
        """By the codes of that field."""
        return self._columns.meanings(PARTS[field][0])

    def items(self, field: str) -> Items:
        sizes, codes, *_ = self._columns[field]
        return Items(self._places.repeat(sizes), codes)

    @cached_property
    def reads(self) -> Accesses:
        return self._accesses("read_values")

    @cached_property
    def writes(self) -> Accesses:
        return self._accesses("write_values")

    @property
    def cells(self) -> list[str]:
        """By their codes."""
        return self._columns.meanings(CELL)

    @cached_property
    def aborted(self) -> Bools:
        aborted: Bools = self.column("aborted")
        return aborted

    @property
    def surviving(self) -> Bools:
        return ~self.aborted

    @cached_property
    def surviving_writes(self) -> Accesses:
        return self.writes[self.surviving[self.writes.op]] if self.aborted.any() else self.writes

    @cached_property
    def out(self) -> Bools:
        """Whether an effect of each has reached the world, and has not been undone."""
        co, undone, out = self.items("co"), self.items("compensated"), np.zeros(len(self), bool)
        out[co.op[undone.count(co) == 0] if len(undone.op) else co.op] = True
        return out

    @cached_property
    def links(self) -> tuple[Ints, Ints]:
        """Each operation with each of its predecessors that is in the history, in any order."""
        ids, preds = self.column("id"), self.items("preds")
        places = np.full(1 + max(ids.max(initial=0), preds.code.max(initial=0)), -1)
        places[ids] = np.arange(len(self))
        known = preds[places[preds.code] >= 0]
        return known.op, places[known.code]

    @cached_property
    def visible(self) -> Ints:
        """How many operations had committed when each read: `j < visible[i]` if `i` could see `j`."""
        visible: Ints = self.column("write_time").searchsorted(self.column("read_time"), "right")
        return visible

    @cached_property
    def earlier(self) -> Ints:
        """How many committed before each did. This is its own place, unless commits tie."""
        return run_starts(self.column("write_time"))

    @cached_property
    def through(self) -> Ints:
        """How many committed no later than each did."""
        return self.earlier.searchsorted(self.earlier, "right")

    @cached_property
    def _places(self) -> Ints:
        """Of the rows."""
        places: NDArray[Any] = np.empty(len(self), np.int32)
        places[self.rows] = np.arange(len(self))
        return places

    def _accesses(self, field: str) -> Accesses:
        cells = self.items(field)
        key = joined(cells.code, cells.op)
        return Accesses(key, self._columns[field][-1])[key.argsort()]
