"""Gives each commit a moment within its span. Those whose order matters and is unknown get the same one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter

import networkx as nx

from latticework.traces.spans.calls import Call

_start, _end = attrgetter("start"), attrgetter("end")


def set_moments(cells_read: Mapping[Call, Iterable[str]]) -> set[Call]:
    """Gives the calls whose unknown order no tie can tell: a overlaps b, and b c, but a is before c."""
    users = defaultdict(list)
    for call in sorted(cells_read, key=_start):
        call.time = call.end
        for cell in {*cells_read[call], *call.writes}:
            users[cell].append(call)
    overlapping = nx.Graph(pair for cell, calls in users.items() for pair in _overlapping(cell, calls))
    loose = set()
    for calls in nx.connected_components(overlapping):
        moment, ordered = -1, sorted(calls, key=_end)
        for call in ordered:
            moment = call.time = moment if call.start <= moment else call.end
        if moment != ordered[0].end:
            loose |= calls
    return loose


def _overlapping(cell: str, calls: Sequence[Call]) -> Iterator[tuple[Call, Call]]:
    """Of the pairs that overlap and have a writer, enough to connect them all. The calls are by start."""
    writer = None
    readers: list[Call] = []
    for call in calls:
        if writer and writer.end >= call.start:
            yield writer, call
        if cell in call.writes:
            readers = [each for each in readers if each.end >= call.start]
            yield from ((each, call) for each in readers)
            writer, readers = max(writer or call, call, key=_end), sorted(readers, key=_end)[-1:]
        else:
            readers.append(call)
