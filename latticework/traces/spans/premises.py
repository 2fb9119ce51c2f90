"""Which of its run's reads each write rests on.

It rests on all of them, but to list all would be quadratic in a long run. So a read is listed for the first
write after it, for a write of its own cell, and again once somebody else has begun to change that cell.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from heapq import heappop, heappush
from operator import itemgetter

from latticework.traces.spans.calls import Call
from latticework.traces.spans.versions import Sighting, Version

Reads = dict[str, Sighting]  # by cell


def premises(
    calls: Iterable[Call], seen: Mapping[Call, Reads], written: Mapping[tuple[Call, str], Version]
) -> dict[Call, Reads]:
    """For each call that commits."""
    runs, found = defaultdict(list), {}
    for call in calls:
        runs[call.agent].append(call)
    for own in runs.values():
        run = _Run()
        events = [(call.start, False, call) for call in own if call.commits]
        for _, is_end, call in sorted(
            [*events, *((call.end, True, call) for call in own)], key=itemgetter(0)
        ):
            if not is_end:
                found[call] = run.begin(call) | seen.get(call, {})
            elif call.commits:
                found[call] = run.changed_before(call) | found[call]
                made = {cell: written[call, cell] for cell in call.writes if cell in found[call]}
                rewritten = {cell: Sighting(call, each, each.unsure_until) for cell, each in made.items()}
                run.learn(seen.get(call, {}) | rewritten)
            else:
                run.learn(seen.get(call, {}))
                run.unlisted |= seen.get(call, {})
    return found


class _Run:
    def __init__(self) -> None:
        self.unlisted: Reads = {}
        self._known: Reads = {}
        self._threats: list[tuple[int, str]] = []  # a heap of when a change of a known cell begins

    def learn(self, reads: Reads) -> None:
        self._known |= reads
        for cell, sighting in reads.items():
            if rival := sighting.version.rival:
                heappush(self._threats, (rival.start, cell))

    def begin(self, call: Call) -> Reads:
        reads, self.unlisted = self.unlisted, {}
        return reads | {cell: self._known[cell] for cell in call.writes if cell in self._known}

    def changed_before(self, call: Call) -> Reads:
        """A read that is stale for certain is listed for this call, and so for no later one."""
        reads, again = {}, set()
        while self._threats and self._threats[0][0] <= call.end:
            threat = heappop(self._threats)
            sighting = self._known[cell := threat[1]]
            if (rival := sighting.version.rival) and rival.start == threat[0]:  # or it has been read anew
                if is_premise := sighting.read.end <= call.start and rival.agent != call.agent:
                    reads[cell] = sighting
                if not is_premise or rival.end >= call.start:
                    again.add(threat)
        for threat in again:
            heappush(self._threats, threat)
        return reads
