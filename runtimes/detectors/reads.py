"""The anomalies of a value that should not have been there to read."""

import numpy as np

from latticework.runtimes.detectors.arrays import NULL, Bools, Ints, coded, joined, tied, where
from latticework.runtimes.detectors.blame import Blame, on_table
from latticework.runtimes.detectors.search import Differs, last_fit
from latticework.runtimes.detectors.table import Accesses, Table
from latticework.spec.anomaly import Finding
from latticework.spec.operation import Operation


@on_table("residue")
def residue(table: Table) -> Blame:
    writes = table.writes
    reads = table.reads[~_of_last_write(table, table.reads)]
    values = np.concatenate((reads.value, writes.value))
    codes = coded(values) if values.dtype == object else values
    seen, written = codes[: len(reads)], codes[len(reads) :]
    reads, seen = reads[seen != NULL], seen[seen != NULL]
    found = where(~_has_source(table, joined(reads.cell, seen), reads.op, joined(writes.cell, written)))
    return Blame((reads.op,), (reads.cell,), lambda i, cell: (i, cell, i.read_values[cell]))[found].one_each()


def _of_last_write(table: Table, reads: Accesses) -> Bools:
    """Nearly every read is of the last write that it could see, and so needs no search by value."""
    writes = table.writes
    end = writes.before(reads.cell, table.visible[reads.op])
    plain = end > 0
    some, last = reads[plain], writes[end[plain] - 1]
    plain[plain] = (last.cell == some.cell) & (last.op != some.op) & (last.value == some.value)
    return plain


def _has_source(table: Table, wanted: Ints, reader: Ints, offered: Ints) -> Bools:
    """Whether another operation had written what each read wants: a cell joined to a value."""
    supported = np.zeros(len(wanted), bool)
    if len(wanted):
        order = offered.argsort(kind="stable")
        offered, writer = offered[order], table.writes.op[order]
        first, end = offered.searchsorted(wanted), offered.searchsorted(wanted, "right")
        for source in first, first + 1:  # the first writer may be the reader itself
            some = where(source < end)
            i, j = reader[some], writer[source[some]]
            supported[some] |= (j < table.visible[i]) & (j != i)
    return supported


@on_table("A4")
def split_view(table: Table) -> Blame:
    replica, times = table.codes("replica"), table.times("read_time")
    moment = np.sort(times).searchsorted(times)
    rows, group = _in_company(joined(table.reads.cell, moment[table.reads.op]))
    served = replica[table.reads[rows].op] != NULL
    reads, group = table.reads[rows[served]], group[served]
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
