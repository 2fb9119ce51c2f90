"""`unseen-own-write`: of an agent's blind writes to a cell that began before a read, one that ends after it.

The one that ends last will do, unless it writes the value that was read. Then the last with any other will.
"""

import numpy as np

from latticework.runtimes.detectors.arrays import Ints, among, joined, major, minor, ranks, where
from latticework.runtimes.detectors.blame import Blame, as_missed, on_table
from latticework.runtimes.detectors.table import Table


@on_table("unseen-own-write")
def unseen_own_write(table: Table) -> Blame:
    reads, writes, agent = table.reads, table.surviving_writes, table.column("agent")
    writes = writes[~reads.has(writes.key)]
    of_writes = joined(writes.cell, agent[writes.op])
    groups, of_reads = np.sort(of_writes), joined(reads.cell, agent[reads.op])
    some = where(table.surviving[reads.op] & among(of_reads, groups))
    if not len(some):
        return Blame((some, some), (some,))
    reads, group, began = reads[some], groups.searchsorted(of_reads[some]), ranks(table.column("read_time"))
    starts = joined(groups.searchsorted(of_writes), began[writes.op])
    order = starts.argsort()
    starts, writes = starts[order], writes[order]
    last, value, runner_up = _leaders(joined(major(starts), writes.op), writes.value)
    row = starts.searchsorted(joined(group, began[reads.op])) - 1
    chosen = np.where(value[row] != reads.value, last[row], runner_up[row])
    found = (row >= 0) & (major(chosen) == group) & (minor(chosen) >= table.visible[reads.op])
    return Blame((reads.op, minor(chosen)), (reads.cell,), as_missed)[found].one_each()


def _leaders(scores: Ints, values: Ints) -> tuple[Ints, Ints, Ints]:
    """Up to each row: the highest score, its value, and the highest score with another value, or -1."""
    highest = np.maximum.accumulate(scores)
    value = values[np.maximum.accumulate(np.where(scores == highest, np.arange(len(scores)), 0))]
    beaten = np.where(values != value, scores, -1)
    changed = where(value[1:] != value[:-1])
    beaten[changed + 1] = highest[changed]
    return highest, value, np.maximum.accumulate(beaten)
