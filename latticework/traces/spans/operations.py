"""From calls to operations: a read by one tool and a later write by another, in one run, are one."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter

from latticework.runtimes.recording.timeline import Read, Record, Span, current_together
from latticework.spec.values import thaw
from latticework.traces.assembled import Loose
from latticework.traces.spans.calls import Call
from latticework.traces.spans.moments import set_moments
from latticework.traces.spans.premises import Reads, premises
from latticework.traces.spans.versions import FIRST, UNSEEN, Cell, Sighting, Version

UNTOLD = "its first contents"  # as a value that no read shows by itself


@dataclass(frozen=True)
class Operations:
    made: list[tuple[Call, Record]]  # each with the call that it is named after
    loose: dict[Call, Loose]  # whose order with another is unknown, though they do not tie
    unseen: list[Call]  # writes that show only by a read


def operations(calls: Sequence[Call]) -> Operations:
    seen, versions = _sightings(calls)
    written = {(each.write, cell): each for cell in versions for each in versions[cell]}
    rests_on = premises(calls, seen, written)
    inferred = [write for write, _ in written if write.agent in (FIRST, UNSEEN) and write.value is not None]
    commits: dict[Call, Reads] = rests_on | {write: {} for write in inferred}
    loose = {call: Loose(call.start, call.end) for call in set_moments(commits)}
    used = {each.read for reads in rests_on.values() for each in reads.values()}
    commits |= {call: reads for call, reads in seen.items() if call not in used and not call.commits}
    for call, reads in commits.items():
        if unsure := list(_unsure_until(call, reads)):
            loose[call] = Loose(call.start, call.end, max(unsure))
    spans = dict(chain.from_iterable(map(_spans, versions.values())))
    made = [(call, record) for call, reads in commits.items() for record in _records(call, reads, spans)]
    return Operations(made, loose, [write for write in inferred if write.agent == UNSEEN])


def _sightings(calls: Sequence[Call]) -> tuple[dict[Call, Reads], dict[str, list[Version]]]:
    readers, writers = defaultdict(list), defaultdict(list)
    for call in calls:
        for cell in call.reads:
            readers[cell].append(call)
        for cell in call.writes:
            writers[cell].append(call)
    seen: defaultdict[Call, Reads] = defaultdict(dict)
    versions, start = {}, min(call.start for call in calls)
    for number, name in enumerate(sorted(readers.keys() | writers.keys()), start=1):
        reads, time = readers.pop(name, []), start - number  # apart, so that they do not tie
        place = (reads or writers[name])[0].place
        first = Call(
            f"first {name}", place, time, time, FIRST, writes=(name,), value=UNTOLD if reads else None
        )
        contents = Cell(name, first, writers.pop(name, []))
        for sighting in contents.sightings(reads):
            seen[sighting.read][name] = sighting
        versions[name] = contents.versions
    return seen, versions


def _unsure_until(call: Call, reads: Reads) -> Iterator[int]:
    for each in reads.values():
        if each.unsure_until is not None:
            yield each.unsure_until
        elif call.commits and each.version.write.time > call.time:  # in this order it reads the future
            yield each.version.write.time


def _spans(versions: Sequence[Version]) -> Iterator[tuple[Version, Span]]:
    """Each version of a cell lasts until a later moment changes it."""
    until, later = math.inf, None
    for version in sorted(versions, key=attrgetter("write.time"), reverse=True):
        write = version.write
        if later and later.time > write.time and later.value != write.value:
            until = later.time
        yield version, Span(write.value, write.time, until)
        later = write


def _read(sighting: Sighting, span: Span) -> Read:
    time = sighting.read.start
    return Read(Span(span.value, time, time + 1) if sighting.is_stale else span, max(time, span.since))


def _records(call: Call, sightings: Reads, spans: dict[Version, Span]) -> Iterator[Record]:
    reads = {cell: _read(each, spans[each.version]) for cell, each in sightings.items()}
    blind = [cell for cell in call.writes if cell not in reads]
    for number, (time, cells) in enumerate(current_together(reads) if reads else [(call.start, [])]):
        writes = [*(() if number else blind), *(cell for cell in cells if cell in call.writes)]
        commit = call.time if call.commits else time  # a read that led to nothing takes an instant
        yield {
            "id": f"{call.id}+{number}" if number else call.id,
            "agent": call.agent,
            "read_time": min(time, commit),
            "write_time": commit,
            "read_values": {cell: thaw(reads[cell].span.value) for cell in cells},
            "write_values": dict.fromkeys(writes, thaw(call.value)),
            "effect_keys": () if number else call.effects,
            "verbatim": True,
        }
