"""The anomalies of an operation and one of its predecessors."""

from latticework.runtimes.detectors.arrays import where
from latticework.runtimes.detectors.blame import Blame, on_table
from latticework.runtimes.detectors.table import Table


@on_table("A3")
def causal_cascade(table: Table) -> Blame:
    i, j = table.links
    found = where(table.aborted[j] & table.surviving[i])
    return Blame((i, j))[found].one_each(-j[found])


@on_table("dirty-read")
def dirty_read(table: Table) -> Blame:
    i, j = table.links
    found = where((j >= table.visible[i]) & (j != i))
    return Blame((i, j))[found].one_each(-j[found])
