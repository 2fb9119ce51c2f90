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
    if len(searches.op):  # the times come last, as CrossHair follows each of their orders
        searches = searches[table.surviving[searches.op]]
        writes = table.surviving_writes[table.surviving_writes.value != NULL]
        searches = searches[_with_a_rival(table, searches.op, writes.op)]
    if not len(searches.op):
        return Blame((searches.op, searches.op), (searches.code,))
    reads, prefixes = table.reads, np.unique(searches.code)
    by_name, low_name, high_name = _covered(table.cells, prefixes)
    puts = _by_prefix(writes, prefixes, by_name, low_name, high_name)
    found = np.sort(joined(reads.op, by_name.argsort()[reads.cell - 1]))  # by operation, and then by name

    def has_phantom(some: Ints, start: Ints) -> Bools:
        """Whether each of those searches has one from that row of `puts` to the end of its window."""
        prefix, i, first = prefixes.searchsorted(searches.code[some]), searches.op[some], puts[start]
        owner, rows = spread(*(found.searchsorted(joined(i, each[prefix])) for each in (low_name, high_name)))
        cell = by_name[minor(found[rows])]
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


def _with_a_rival(table: Table, searchers: Ints, writers: Ints) -> Bools:
    """Whether something commits inside the window of each, unless no write at all could be its phantom."""
    if not (len(searchers) and len(writers)) or writers.min() >= searchers.max():
        return np.zeros(len(searchers), bool)
    overlapped: Bools = (table.visible < table.earlier)[searchers]
    return overlapped


def _covered(cells: list[str], prefixes: Ints) -> tuple[Ints, Ints, Ints]:
    """The cells' codes in order of name, and where those under each prefix begin and end among them."""
    order = sorted(range(NULL + 1, len(cells)), key=cells.__getitem__)
    names, texts = [cells[code] for code in order], [cells[code] for code in prefixes.tolist()]
    return (
        ints(order),
        ints(bisect_left(names, each) for each in texts),
        ints(_end_of(each, names) for each in texts),
    )


def _end_of(prefix: str, names: list[str]) -> int:
    stem = prefix.rstrip(chr(sys.maxunicode))
    return bisect_left(names, stem[:-1] + chr(ord(stem[-1]) + 1)) if stem else len(names)


def _by_prefix(writes: Accesses, prefixes: Ints, by_name: Ints, low: Ints, high: Ints) -> Accesses:
    """With each covering prefix in the place of the cell, and the cell in the place of the value."""
    owner, rows = spread(low, high)
    covered = np.sort(joined(prefixes[owner], by_name[rows]))
    prefix, cell, cells = major(covered), minor(covered), writes.cell
    owner, rows = spread(cells.searchsorted(cell), cells.searchsorted(cell, "right"))
    key = joined(prefix[owner], writes.op[rows])
    order = key.argsort(kind="stable")  # which leaves the writes of one operation in order of cell
    return Accesses(key[order], cell[owner[order]])
