"""Write skew. An operation crosses from a cell that it only read to a cell that it wrote.

Its partner is one that overlaps it and crosses the other way, so crossings are grouped by their two cells.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from latticework.runtimes.detectors.arrays import Bools, Ints, ints, joined, portions, spread, where
from latticework.runtimes.detectors.blame import Blame, on_table
from latticework.runtimes.detectors.scan import Mark
from latticework.runtimes.detectors.search import Differs, Rule, last_fit
from latticework.runtimes.detectors.table import Accesses, Table


@on_table("write-skew")
def write_skew(table: Table) -> Blame:
    reads, writes = _suspects(table)
    if not len(reads):
        return Blame((ints([]),))
    reads_of, writes_of, all_writes_of = (_ByOperation(table, each) for each in (reads, writes, table.writes))
    # An operation has a crossing for each read and write, so a few cells are taken at a time, to save memory.
    weights = np.zeros(len(table.cells), np.int64)
    np.add.at(weights, reads.cell, writes_of.count[reads.op])
    np.add.at(weights, writes.cell, reads_of.count[writes.op])
    blamed, parts = np.zeros(len(table), bool), []
    for cells in portions(weights, (len(reads) + len(writes)) // 4):
        read, written = _within(reads, cells), _within(writes, cells)
        own, theirs = writes_of.beside(read[~blamed[read.op]]), reads_of.beside(written)
        parts.append(_partners(table, *own, *theirs, all_writes_of))
        blamed[parts[-1][0]] = True
    i, j, read_cell, written_cell = map(np.concatenate, zip(*parts, strict=True))
    return Blame((i, j), (read_cell, written_cell)).one_each()


def _suspects(table: Table) -> tuple[Accesses, Accesses]:
    """Survivors' reads of cells that they did not write, and their writes, where the two overlap."""
    writes = table.writes[table.surviving[table.writes.op]]
    reads = table.reads[table.surviving[table.reads.op] & ~writes.has(table.reads.key)]
    if len(reads):
        reads = reads[np.less(*_overlapping(table, reads.cell, reads.op, writes.cell, writes.op))]
    if len(reads):
        writes = writes[np.less(*_overlapping(table, writes.cell, writes.op, reads.cell, reads.op))]
    return reads, writes


def _overlapping(table: Table, group: Ints, op: Ints, of_rows: Ints, row_op: Ints) -> tuple[Ints, Ints]:
    """The least range that holds each row of the same group whose operation overlaps this one.

    The rows are by group and then by operation. Some in the range may have begun too late, but not the last.
    """
    start = joined(of_rows, row_op).searchsorted(joined(group, table.visible[op]))
    soonest_read = np.minimum.accumulate(joined(of_rows, table.visible[row_op])[::-1])[::-1]
    return start, soonest_read.searchsorted(joined(group, op), "right")


def _within(accesses: Accesses, cells: slice) -> Accesses:
    return accesses[slice(*accesses.before(ints([cells.start, cells.stop]), ints([0, 0])))]


class _ByOperation:
    def __init__(self, table: Table, accesses: Accesses) -> None:
        self.accesses, self.count = accesses, np.bincount(accesses.op, minlength=len(table))

    def beside(self, some: Accesses) -> tuple[Accesses, Accesses]:
        """Each of those, once for each of these that its operation has, and that one."""
        owner, rows = self.rows(some.op)
        return some[owner], self.accesses[rows]

    def rows(self, ops: Ints) -> tuple[Ints, Ints]:
        end = self._end[ops]
        owner, places = spread(end - self.count[ops], end)
        return owner, self._order[places]

    def cells(self, op: int) -> list[int]:
        end = self._end.item(op)
        cells: list[int] = self._cells[end - self.count.item(op) : end].tolist()
        return cells

    @cached_property
    def busiest(self) -> Ints:
        """Of each operation's cells, the one that the most operations have, joined to their number."""
        cell, busiest = self.accesses.cell, np.zeros(len(self.count), np.int64)
        np.maximum.at(busiest, self.accesses.op, joined(np.bincount(cell)[cell], cell))
        return busiest

    @cached_property
    def _end(self) -> Ints:
        return self.count.cumsum()

    @cached_property
    def _order(self) -> Ints:
        return joined(self.accesses.op, self.accesses.cell).argsort()

    @cached_property
    def _cells(self) -> Ints:
        return self.accesses.cell[self._order]


def _partners(
    table: Table,
    read: Accesses,
    written: Accesses,
    their_written: Accesses,
    their_read: Accesses,
    writes_of: _ByOperation,
) -> tuple[Ints, Ints, Ints, Ints]:
    """For each crossing that has a partner among theirs: the two operations and the two cells."""
    offered = joined(their_written.cell, their_read.cell)
    order = offered.argsort(kind="stable")
    offered, j = offered[order], their_read.op[order]
    wanted = joined(read.cell, written.cell)
    group = offered.searchsorted(wanted)  # a group is known by its first row
    some = where(group < offered.searchsorted(wanted, "right"))
    i = read.op[some]
    rules = (
        _BeganInTime(i, table.visible[j]),
        Differs(read.value[some], their_written.value[order]),
        Differs(written.value[some], their_read.value[order]),
        _WritesApart(i, j, writes_of),
    )
    found, rows = last_fit(*_overlapping(table, group[some], i, offered.searchsorted(offered), j), rules)
    return i[found], j[rows], read.cell[some[found]], written.cell[some[found]]


class _BeganInTime(Rule):
    """The partner read before the operation committed. The searches of a group are in commit order."""

    def __init__(self, op: Ints, visible_to_partner: Ints) -> None:
        self._op, self._visible = op, visible_to_partner

    def rules_out(self, searches: Ints, rows: Ints) -> Bools:
        return self._op[searches] < self._visible[rows]

    def avoided(self, search: int) -> Iterable[Mark]:
        return (self,)

    def marks(self, search: int, row: int) -> Iterable[Mark]:
        return (self,) if self._op.item(search) < self._visible.item(row) else ()


class _WritesApart(Rule):
    def __init__(self, op: Ints, partner: Ints, writes_of: _ByOperation) -> None:
        self._op, self._partner, self._writes_of = op, partner, writes_of

    def rules_out(self, searches: Ints, rows: Ints) -> Bools:
        i, j = self._op[searches], self._partner[rows]
        writes, count = self._writes_of.accesses, self._writes_of.count
        shared = np.zeros(len(searches), bool)
        several = where((count[i] > 1) & (count[j] > 1))  # each has one write that the other only reads
        for portion in portions(count[i[several]], len(writes)):
            pairs = several[portion]
            owner, own = self._writes_of.rows(i[pairs])
            shared[pairs[owner[writes.has(joined(writes[own].cell, j[pairs[owner]]))]]] = True
        return shared

    def run_start(self, searches: Ints, rows: Ints) -> Ints:
        """A cell that nearly all write, such as a log, rules out long runs of rows."""
        shared = self._busiest.rules_out(searches, rows)
        return np.where(shared, self._busiest.run_start(searches, rows), rows)

    def avoided(self, search: int) -> Iterable[Mark]:
        return self._writes_of.cells(self._op.item(search))

    def marks(self, search: int, row: int) -> Iterable[Mark]:
        return self._writes_of.cells(self._partner.item(row))

    @cached_property
    def _busiest(self) -> Differs:
        return Differs(self._writes_of.busiest[self._op], self._writes_of.busiest[self._partner])
