"""Which write each read of a cell saw. Spans overlap, so where the times do not tell, the results may.

A result need not look like what was written: a tool may number the lines, and by default a write is known
only by its arguments. So a read that can have seen only one write says how that write looks in its view.
Nothing is learnt from a guess.
"""

from bisect import bisect_right
from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from operator import attrgetter

import msgspec

from latticework.traces.spans.calls import UNKNOWN, Call

FIRST = "the first contents"  # as the agent that wrote them
UNSEEN = "a writer outside the spans"


class Version(msgspec.Struct, gc=False, eq=False):
    write: Call
    looks: tuple[tuple[Hashable, Hashable], ...] = ()  # each view in which it has been read, with the result
    rival: Call | None = None  # the next write to begin that changes the value
    unsure_until: int | None = None  # if other writes of the cell overlap it, when the last of them ends

    def gives(self, read: Call) -> bool:
        is_as_stated = self.write.is_stated and self.write.value == read.result
        return is_as_stated or (read.view, read.result) in self.looks


class Sighting(msgspec.Struct, frozen=True, gc=False):
    read: Call
    version: Version
    unsure_until: int | None = None  # of the writes up to then, it is not known which came before the read
    is_stale: bool = False  # it had been replaced before the read began


class Cell:
    def __init__(self, name: str, first: Call, writes: Sequence[Call]) -> None:
        """`first` stands for whoever wrote what the cell held before the spans began."""
        self._name, self._writes = name, [Version(each) for each in sorted(writes, key=attrgetter("start"))]
        self._starts = [each.write.start for each in self._writes]
        self._begun = 0  # of those writes
        self._current = [Version(first)]  # begun, and not known to have been replaced
        self._replaced: dict[tuple[Hashable, Hashable], Version] = {}  # by view and result; None is any view
        self.versions = [*self._current, *self._writes]
        ends = list(accumulate((each.write.end for each in self._writes), max))
        for place, version in enumerate(self._writes):
            last = bisect_right(self._starts, version.write.end) - 1
            if last > place or (place and ends[place - 1] >= version.write.start):
                version.unsure_until = ends[last]

    def sightings(self, reads: Sequence[Call]) -> list[Sighting]:
        """It also completes the versions."""
        found = [self._sighting(read) for read in sorted(reads, key=attrgetter("start"))]
        self.versions.sort(key=attrgetter("write.start"))
        for version, later in reversed(list(pairwise(self.versions))):
            version.rival = later.rival if later.write.value == version.write.value else later.write
        return found

    def _possible(self, read: Call) -> list[Version]:
        """What the cell may have held during the read, going by the times. Reads must come in order."""
        begun = bisect_right(self._starts, read.start)
        versions, self._begun = self._current + self._writes[self._begun : begun], begun
        ended = [each.write.start for each in versions if each.write.end < read.start]
        self._keep(versions, since=max(ended, default=versions[0].write.start))
        coming = self._writes[begun : bisect_right(self._starts, read.end)]
        return [each for each in self._current + coming if each.write is not read]

    def _keep(self, versions: Sequence[Version], since: int) -> None:
        self._current = [each for each in versions if each.write.end >= since]
        for version in versions:
            if version.write.end < since:
                self._replaced |= dict.fromkeys(version.looks, version)
                if version.write.is_stated:
                    self._replaced[None, version.write.value] = version

    def _sighting(self, read: Call) -> Sighting:
        possible = self._possible(read)
        fitting = possible if read.result is UNKNOWN else [each for each in possible if each.gives(read)]
        if not fitting:
            fitting = [each for each in possible if read.view not in dict(each.looks)]
            old = self._replaced.get((read.view, read.result)) or self._replaced.get((None, read.result))
            if old and all(each.write.is_stated and each.write.value != old.write.value for each in fitting):
                return Sighting(read, old, is_stale=True)
        version = fitting[-1] if fitting else self._unseen(read)
        if len(fitting) <= 1 and read.result is not UNKNOWN:
            _learn(version, read)
        if len(fitting) <= 1 and version.unsure_until is None:
            return Sighting(read, version)
        return Sighting(read, version, max(read.end, *(each.write.end for each in possible)))

    def _unseen(self, read: Call) -> Version:
        name = f"{self._name} before {read.id}"
        version = Version(Call(name, read.place, read.start, read.start, UNSEEN, writes=(self._name,)))
        self.versions.append(version)
        self._keep([*self._current, version], since=read.start)
        return version


def _learn(version: Version, read: Call) -> None:
    if version.write.agent in (FIRST, UNSEEN) and not version.looks:
        version.write.value = read.result
    if read.view not in dict(version.looks):
        version.looks += ((read.view, read.result),)
