"""The anomalies in which the value that was read is not that of the cell's last surviving write.

Each turns on the order of three commits. Taken as they are, times that tie give what every order of them
gives. Taken `loosely`, they give what some order does.
"""

import numpy as np

from latticework.runtimes.detectors.arrays import NULL, Bools, Ints, among, joined, major, ranks, where
from latticework.runtimes.detectors.blame import Blame, as_missed, on_table
from latticework.runtimes.detectors.search import Differs, last_fit
from latticework.runtimes.detectors.table import Accesses, Table


@on_table("stale-read", weighs_ties=True)
def stale_read(table: Table, loosely: bool = False) -> Blame:
    """If any write that a read could see makes it stale, the last does."""
    reads = table.reads[table.surviving[table.reads.op]]
    reads, j = _overwritten(table, reads, table.visible[reads.op], loosely)
    if len(reads):  # which is seldom, so most traces are spared the sorting by value
        start, end = (table.through, table.earlier) if loosely else (table.earlier, table.through)
        source = _last_alike(table.writes, reads, np.maximum(end[reads.op], start[j]))
        old = (reads.value == NULL) | (source >= 0) | _was_read_by_then(table, reads, j)
        stale = old & (source < start[j])
        reads, j = reads[stale], j[stale]
    return Blame((reads.op, j), (reads.cell,), as_missed).one_each()


@on_table("A7", weighs_ties=True)
def superseded_basis(table: Table, loosely: bool = False) -> Blame:
    basis = table.items("basis")
    if len(basis.op):
        basis = basis[(table.surviving & table.out & ~table.column("flagged"))[basis.op]]
    if not len(basis.op):
        return Blame((basis.op, basis.op), (basis.code,))
    reads = table.reads[among(table.reads.key, np.sort(joined(basis.code, basis.op)))]
    reads, j = _overwritten(table, reads, np.full(len(reads), len(table)), loosely)
    superseded = j >= (table.earlier if loosely else table.through)[reads.op]
    if superseded.any() and not loosely:  # one that ties with `j` may have put the value back
        superseded &= _last_alike(table.surviving_writes, reads, table.through[j]) < table.earlier[j]
    return Blame((reads.op, j), (reads.cell,), as_missed)[superseded].one_each()


def _overwritten(table: Table, reads: Accesses, end: Ints, loosely: bool) -> tuple[Accesses, Ints]:
    """The reads whose cell was last given another value before `end`, each with who gave it."""
    writes = table.surviving_writes
    rows = _last_of_another(writes, reads.cell, reads.op, end)
    reads, rows = reads[rows >= 0], rows[rows >= 0]
    if loosely:  # any that ties with the last may have been the last
        start = writes.before(reads.cell, table.earlier[writes.op[rows]])
        some, rows = last_fit(
            start, rows + 1, [Differs(reads.value, writes.value), Differs(reads.op, writes.op)]
        )
    else:
        some = where(reads.value != writes.value[rows])
        rows = rows[some]
    return reads[some], writes[rows].op


def _last_alike(writes: Accesses, reads: Accesses, end: Ints) -> Ints:
    """The last other operation before `end` to have written what each read has, or -1."""
    theirs, ours = _kinds(writes, reads)
    alike = Accesses(np.sort(joined(theirs, writes.op)), theirs)
    return np.append(alike.op, -1)[_last_of_another(alike, ours, reads.op, end)]


def _was_read_by_then(table: Table, reads: Accesses, j: Ints) -> Bools:
    """Whether some operation had read the same value by the time that `j` committed."""
    theirs, ours = _kinds(table.reads, reads)
    commits_before = table.column("write_time").searchsorted(table.column("read_time"))
    first = np.full(len(theirs) + len(ours), len(table))
    np.minimum.at(first, theirs, commits_before[table.reads.op])
    by_then: Bools = first[ours] <= j
    return by_then


def _kinds(some: Accesses, others: Accesses) -> tuple[Ints, Ints]:
    """For each access a number, which only those of its cell and value share."""
    kinds = ranks(np.concatenate([joined(each.cell, each.value) for each in (some, others)]))
    return kinds[: len(some)], kinds[len(some) :]


def _last_of_another(accesses: Accesses, cell: Ints, op: Ints, end: Ints) -> Ints:
    """The row of the last access to each cell before `end` that is not that operation's, or -1."""
    keys, rows = np.append(accesses.key, -1), accesses.before(cell, end) - 1
    rows -= keys[rows] == joined(cell, op)
    return np.where(major(keys[rows]) == cell, rows, -1)
