"""The anomalies of a value that should not have been there to read."""

import numpy as np

from latticework.runtimes.detectors.arrays import NULL, Bools, Ints, joined, ranks, tied, where
from latticework.runtimes.detectors.blame import Blame, on_table
from latticework.runtimes.detectors.search import Differs, last_fit
from latticework.runtimes.detectors.table import Accesses, Table
from latticework.spec.anomaly import Finding
from latticework.spec.operation import Operation

FIRST_WRITERS = 2  # of a value, that are tried as its source. One of them may be the reader itself


@on_table("residue")
def residue(table: Table) -> Blame:
    writes = table.writes
    reads = table.reads[~_of_last_write(table, table.reads)]
    reads = reads[reads.value != NULL]
    wanted, offered = joined(reads.cell, reads.value), joined(writes.cell, writes.value)
    found = where(~_has_source(table, wanted, reads.op, offered))
    return Blame((reads.op,), (reads.cell,), lambda i, cell: (i, cell, i.read_values[cell]))[found].one_each()


def _of_last_write(table: Table, reads: Accesses) -> Bools:
    """Nearly every read is of the last write that it could see, and so needs no search by value."""
    writes = table.writes
    end = writes.before(reads.cell, table.visible[reads.op])
    plain = end > 0
    some, last = reads[plain], writes[end[plain] - 1]
    plain[plain] = (
        (last.cell == some.cell) & (last.value == some.value) & _could_supply(table, last.op, some.op)
    )
    return plain


def _has_source(table: Table, wanted: Ints, reader: Ints, offered: Ints) -> Bools:
    """Whether another operation had written what each read wants: a cell joined to a value."""
    supported = np.zeros(len(wanted), bool)
    if len(wanted):
        order = offered.argsort(kind="stable")
        offered, writer = offered[order], table.writes.op[order]
        first, end = offered.searchsorted(wanted), offered.searchsorted(wanted, "right")
        for skipped in range(FIRST_WRITERS):
            some = where(first + skipped < end)
            supported[some] |= _could_supply(table, writer[first[some] + skipped], reader[some])
    return supported


def _could_supply(table: Table, j: Ints, i: Ints) -> Bools:
    supplies: Bools = (j < table.visible[i]) & (j != i)
    return supplies


@on_table("A4")
def split_view(table: Table) -> Blame:
    replica, began = table.column("replica"), ranks(table.column("read_time"))
    reads = table.reads[replica[table.reads.op] != NULL]
    rows, group = _in_company(joined(reads.cell, began[reads.op]))
    reads = reads[rows]
    rules = Differs(replica[reads.op], replica[reads.op]), Differs(reads.value, reads.value)
    one, other = last_fit(group.searchsorted(group), group.searchsorted(group, "right"), rules)
    return Blame((reads.op[one], reads.op[other]), (reads.cell[one],), _disagreement).one_each()


def _in_company(group: Ints) -> tuple[Ints, Ints]:
    """The rows that are not alone in their group, as most are, by group; and the group of each."""
    order = group.argsort(kind="stable")
    group = group[order]
    kept = tied(group[1:] == group[:-1])
    return order[kept], group[kept]


def _disagreement(i: Operation, j: Operation, cell: str) -> Finding:
    return i, j, cell, i.read_values[cell], j.read_values[cell]
