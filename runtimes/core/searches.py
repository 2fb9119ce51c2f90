"""A scan reads every cell under a prefix, also those that are not there. Validation then needs nothing new.

The cells that it finds join the reads. All the others count as read empty, those that appear later too.
"""

from collections.abc import Iterable

from latticework.runtimes.core.overlaps import line_of
from latticework.runtimes.errors import Phantom, StaleRead
from latticework.runtimes.records import UNWRITTEN, Version, Versions
from latticework.runtimes.values import NULL
from latticework.spec.immutable import EMPTY, Record, replace


class Searches(Record, frozen=True):
    prefixes: tuple[str, ...] = ()
    emptied: Versions = EMPTY  # the cells under them that were empty, but had been written before

    def covers(self, cell: str) -> bool:
        return cell.startswith(self.prefixes)

    def as_listed(self, cells: Iterable[str]) -> Versions:
        """Those of the cells that are covered, as they were seen if they were not found."""
        return {cell: self.emptied.get(cell, UNWRITTEN) for cell in cells if self.covers(cell)}

    def since_listed(self, versions: Versions) -> Versions:
        """A cell that is read after a scan has covered it is stale if it has changed since the scan."""
        listed = self.as_listed(versions).items()
        return {**versions, **{cell: replace(versions[cell], changes=was.changes) for cell, was in listed}}

    def seen(self, reads: Versions, current: Iterable[str]) -> Versions:
        """What the operation relies on, given all the cells that are under its prefixes now."""
        return {**self.as_listed(current), **reads} if self.prefixes else reads

    def lines_for(self, cells: Iterable[str]) -> set[str]:
        """The lines in which one stands to hold the prefixes and these cells."""
        return {*map(line_of, self.prefixes), *(cell for cell in cells if not self.covers(cell))}

    def explained(self, stale: StaleRead, reads: Versions) -> StaleRead:
        """The agent has never heard of a cell that its scan did not find, so it is told of the prefix."""
        if stale.cell in reads:
            return stale
        prefix = next(prefix for prefix in self.prefixes if stale.cell.startswith(prefix))
        return Phantom(prefix, stale.cell, stale.current, stale.writer, stale.retracted)

    def with_prefix(self, prefix: str, listed: Versions) -> "Searches":
        emptied = {cell: each for cell, each in listed.items() if each.value == NULL and is_used(each)}
        prefixes = self.prefixes if prefix in self.prefixes else (*self.prefixes, prefix)
        return Searches(prefixes, {**self.emptied, **emptied})


NO_SEARCHES = Searches()


def is_used(version: Version) -> bool:
    """A cell that was only ever locked is as good as unwritten."""
    return bool(version.writer or version.changes)


def found(listed: Versions) -> Versions:
    return {cell: version for cell, version in listed.items() if version.value != NULL}
