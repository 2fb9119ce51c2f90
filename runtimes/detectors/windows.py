"""The anomalies in which a write of another value lands inside an operation's window."""

from collections.abc import Callable

from latticework.runtimes.detectors.arrays import joined
from latticework.runtimes.detectors.blame import Blame, as_missed, on_table
from latticework.runtimes.detectors.search import Differs, Rule, last_fit
from latticework.runtimes.detectors.table import Accesses, Table
from latticework.spec.anomaly import Finding
from latticework.spec.operation import Operation


@on_table("A1")
def stale_generation(table: Table) -> Blame:
    reads, writes, agent = table.reads, table.writes, table.column("agent")
    return _rivals(table, reads, writes, as_missed, Differs(agent[reads.op], agent[writes.op]))


@on_table("lost-update")
def lost_update(table: Table) -> Blame:
    writes = table.surviving_writes
    return _rivals(table, table.reads[writes.has(table.reads.key)], writes, as_missed)


@on_table("blind-overwrite")
def blind_overwrite(table: Table) -> Blame:
    writes = table.surviving_writes
    return _rivals(table, writes[~table.reads.has(writes.key)], writes, _overwritten)


def _rivals(
    table: Table, own: Accesses, writes: Accesses, finding: Callable[..., Finding], *rules: Rule
) -> Blame:
    """For each operation, the last write inside its window of a value other than its own access has."""
    start = writes.before(own.cell, table.visible[own.op])
    end = writes.before(own.cell, table.earlier[own.op])
    raced, rival = last_fit(start, end, [*rules, Differs(own.value, writes.value)])
    i, j, cell = own.op[raced], writes.op[rival], own.cell[raced]
    return Blame((i, j), (cell,), finding).one_each(joined(table.earlier[j], cell))


def _overwritten(i: Operation, j: Operation, cell: str) -> Finding:
    return i, j, cell, i.write_values[cell], j.write_values[cell]
