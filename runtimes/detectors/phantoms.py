"""`phantom-read`, by counting, so that a prefix which everyone searches and writes under stays linear.

A search has a phantom if its window holds more writes under its prefix than to the cells that it found.
"""

import sys
from bisect import bisect_left

import numpy as np

from latticework.runtimes.detectors.arrays import NULL, Bools, Ints, ints, joined, major, minor, spread, where
from latticework.runtimes.detectors.blame import Blame, on_table
from latticework.runtimes.detectors.table import Accesses, Table


@on_table("phantom-read")
def phantom_read(table: Table) -> Blame:
    searches = table.items("searched")
    searches = searches[(table.surviving & (table.visible < table.earlier))[searches.op]]
    if not len(searches.op):
        return Blame((searches.op, searches.op), (searches.code,))
    writes = table.surviving_writes[table.surviving_writes.value != NULL]
    covered = _covered(table, np.unique(searches.code))
    puts, found = _by_prefix(writes, *covered), _by_prefix(table.reads, *covered)

    def has_phantom(some: Ints, start: Ints) -> Bools:
        """Whether each of those searches has one from that row of `puts` to the end of its window."""
        prefix, i, first = searches.code[some], searches.op[some], puts[start]
        owner, rows = spread(found.before(prefix, i), found.before(prefix, i + 1))
        cell = found.value[rows]
        since = writes.before(cell, first.op[owner] + (cell < first.value[owner]))
        seen = writes.before(cell, table.earlier[i][owner]) - since
        unexplained: Bools = end[some] - start > np.bincount(owner, seen, len(some))
        return unexplained

    start, end = (puts.before(searches.code, each[searches.op]) for each in (table.visible, table.earlier))
    some = where(start < end)
    some = some[has_phantom(some, start[some])]
    high = end[some]
    low = np.where(has_phantom(some, high - 1), high - 1, start[some])  # most often it is the very last
    while len(wide := where(high - low > 1)):  # bisects for the last phantom of each
        middle = (low[wide] + high[wide]) // 2
        later = has_phantom(some[wide], middle)
        low[wide[later]], high[wide[~later]] = middle[later], middle[~later]
    i, last = searches.op[some], puts[low]
    blame = Blame((i, last.op), (last.value,), lambda i, j, cell: (i, j, cell, j.write_values[cell]))
    return blame.one_each(joined(table.earlier[last.op], last.value))


def _covered(table: Table, prefixes: Ints) -> tuple[Ints, Ints]:
    """Each prefix with each cell that it covers, by code. Those cells are neighbours in order of name."""
    table.reads, table.writes  # noqa: B018  (a table of a history codes its cells as they are asked for)
    cells = table.cells
    order = sorted(range(NULL + 1, len(cells)), key=cells.__getitem__)
    names, texts = [cells[code] for code in order], [cells[code] for code in prefixes.tolist()]
    owner, rows = spread(
        ints(bisect_left(names, text) for text in texts), ints(_end_of(text, names) for text in texts)
    )
    return prefixes[owner], ints(order)[rows]


def _end_of(prefix: str, names: list[str]) -> int:
    stem = prefix.rstrip(chr(sys.maxunicode))
    return bisect_left(names, stem[:-1] + chr(ord(stem[-1]) + 1)) if stem else len(names)


def _by_prefix(accesses: Accesses, prefix: Ints, cell: Ints) -> Accesses:
    """With each covering prefix in the place of the cell, and the cell in the place of the value."""
    cells = major(accesses.key)
    owner, rows = spread(cells.searchsorted(cell), cells.searchsorted(cell, "right"))
    key = joined(prefix[owner], minor(accesses.key[rows]))
    return Accesses(key, cell[owner])[np.lexsort((cell[owner], key))]
