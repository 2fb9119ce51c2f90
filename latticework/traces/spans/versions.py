"""Which write each read of a cell saw. Spans overlap, so where the times do not tell, the results do.

A result need not look like what was written: a tool may number the lines, and by default a write is known
only by its arguments. So the first read of a write in each view says how that write looks in that view.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise, takewhile
from operator import attrgetter

import msgspec

from latticework.traces.spans.calls import UNKNOWN, Call

FIRST = "the first contents"  # as the agent that wrote them
UNSEEN = "a writer outside the spans"


class Version(msgspec.Struct, gc=False, eq=False):
    write: Call
    views: tuple[Hashable, ...] = ()  # in which it has been read
    rival: Call | None = None  # the next write to begin that changes the value


class Sighting(msgspec.Struct, frozen=True, gc=False):
    read: Call
    version: Version
    is_stale: bool = False  # it had been replaced before the read began
    is_guess: bool = False  # a write was under way, and the result does not tell whether it came first


class Cell:
    def __init__(self, name: str, first: Call, writes: Sequence[Call]) -> None:
        """`first` stands for whoever wrote what the cell held before the spans began."""
        self._name, self._settled = name, Version(first)
        self._writes = [Version(each) for each in sorted(writes, key=attrgetter("start"))]
        self.versions = [self._settled, *self._writes]
        self._begun = 0  # of those writes
        self._under_way: list[Version] = []
        self._known: dict[tuple[Hashable, Hashable], Version] = {}  # by view and result; None is every view

    def sightings(self, reads: Sequence[Call]) -> list[Sighting]:
        """It also completes the versions."""
        found = [self._sighting(read) for read in sorted(reads, key=attrgetter("start"))]
        self.versions.sort(key=attrgetter("write.start"))
        for version, later in reversed(list(pairwise(self.versions))):
            version.rival = later.rival if later.write.value == version.write.value else later.write
        return found

    def _begun_by(self, time: int) -> Iterator[Version]:
        coming = map(self._writes.__getitem__, range(self._begun, len(self._writes)))
        return takewhile(lambda each: each.write.start <= time, coming)

    def _advance(self, time: int) -> None:
        begun = list(self._begun_by(time))
        self._begun += len(begun)
        begun, self._under_way = self._under_way + begun, []
        for version in begun:
            if version.write.end >= time:
                self._under_way.append(version)
            else:
                self._settled = max(self._settled, version, key=attrgetter("write.start"))
                if version.write.is_stated:
                    self._known[None, version.write.value] = version

    def _sighting(self, read: Call) -> Sighting:
        self._advance(read.start)
        settled = self._settled
        racing = [each for each in (*self._under_way, *self._begun_by(read.end)) if each.write is not read]
        if read.result is UNKNOWN:
            return Sighting(read, racing[-1] if racing else settled, is_guess=bool(racing))
        alike = [each for each in racing if each.write.is_stated and each.write.value == read.result]
        alike += filter(None, (self._known.get((view, read.result)) for view in (read.view, None)))
        latest = max(alike, key=attrgetter("write.start"), default=None)
        if latest and latest.write.end >= settled.write.start:
            return Sighting(read, self._learn(latest, read), is_guess=_may_be_replaced(latest, racing))
        unread = [each for each in (settled, *racing) if read.view not in each.views]
        if latest and (settled.write.is_stated or settled not in unread):
            return Sighting(read, latest, is_stale=True)
        if fitting := [each for each in unread if not each.write.is_stated] or unread:
            is_guess = len(fitting) > 1 or _may_be_replaced(fitting[-1], racing)
            return Sighting(read, self._learn(fitting[-1], read), is_guess=is_guess)
        name = f"{self._name} before {read.id}"
        self._settled = Version(Call(name, read.place, read.start, read.start, UNSEEN, writes=(self._name,)))
        self.versions.append(self._settled)
        return Sighting(read, self._learn(self._settled, read))

    def _learn(self, version: Version, read: Call) -> Version:
        if version.write.agent in (FIRST, UNSEEN) and not version.views:
            version.write.value = read.result
        if read.view not in version.views:
            version.views += (read.view,)
        self._known[read.view, read.result] = version
        return version


def _may_be_replaced(seen: Version, racing: Sequence[Version]) -> bool:
    """By a write that ties with it, and so passes for one that came before the read."""
    return any(each is not seen and each.write.start <= seen.write.end for each in racing)
