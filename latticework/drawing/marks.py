"""Chooses what to mark. It goes by what a finding names, never by the anomaly, so a new one draws too."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from latticework.drawing.events import Event, Kind
from latticework.spec.anomaly import Finding
from latticework.spec.operation import Operation
from latticework.spec.relations import missed


@dataclass(frozen=True)
class Edge:
    source: Event
    label: str
    target: Event


@dataclass(frozen=True)
class Marks:
    named: frozenset[Hashable] = frozenset()  # the cells, tools and effects to pick out
    marked: frozenset[Event] = frozenset()
    edges: tuple[Edge, ...] = ()


# An end of an edge, as the events that could stand for it, the best first.
End = list[Event]
Candidate = tuple[End, str, End]


def operations(finding: Finding) -> list[Operation]:
    return list({item.id: item for item in finding if isinstance(item, Operation)}.values())


def marks_of(finding: Finding, events: Sequence[Event]) -> Marks:
    ops = operations(finding)
    if not ops:
        return Marks()
    named = frozenset(names(finding))
    if len(ops) == 1 and not named:
        named = frozenset(_first_swap(ops[0]))
    candidates = _between(ops, named, events) if len(ops) > 1 else _within(ops[0], named, events)
    edges = tuple(edge for candidate in candidates if (edge := _edge(*candidate)))[:2]
    ids = {op.id for op in ops}
    marked = {end for edge in edges for end in (edge.source, edge.target)}
    marked |= {event for event in events if event.op in ids and event.kind == "abort"}
    if not edges:
        marked |= {event for event in events if event.op in ids and _mentions(event, named)}
    return Marks(named, frozenset(marked or _find(events, ops[0], "commit")), edges)


def names(items: Any) -> Iterator[Hashable]:
    """Everything in a finding but its operations."""
    for item in items:
        if isinstance(item, tuple | list | frozenset | set | dict):
            yield from names(item)
        elif item is not None and not isinstance(item, Operation):
            yield item


def _first_swap(op: Operation) -> tuple[Hashable, ...]:
    """The first effect to land out of turn, and the one whose turn it was."""
    return next(((landed, due) for landed, due in zip(op.co, op.io, strict=False) if landed != due), ())


def _mentions(event: Event, named: frozenset[Hashable]) -> bool:
    return any(line.about in named for line in event.lines)


def _find(events: Sequence[Event], op: Operation, kind: Kind, *about: Hashable) -> End:
    own = [event for event in events if event.op == op.id and event.kind == kind]
    return [event for event in own if not about or _mentions(event, frozenset(about))]


def _edge(sources: End, label: str, targets: End) -> Edge | None:
    return next((Edge(one, label, other) for one in sources for other in targets if one != other), None)


def _between(ops: list[Operation], named: frozenset[Hashable], events: Sequence[Event]) -> list[Candidate]:
    misses: list[Candidate] = []
    untold = set(named)  # two that race for one cell miss each other, but only the one to blame is at fault
    for i, j in permutations(ops, 2):
        if cells := {c for c in i.read_set & untold if missed(i, j, c) and j.write_time > i.read_time}:
            read, commit = _find(events, i, "read", *cells), _find(events, j, "commit")
            late = cells & i.basis and j.write_time > i.write_time
            misses.append((commit, "supersedes", read) if late else (read, "misses", commit))
            untold -= cells
    i, *others = ops
    landed = [event for event in _find(events, i, "land") if _mentions(event, named.intersection(i.co))]
    outlived = [(landed, "outlives", _find(events, j, "abort")) for j in others]
    return misses or [*(_relation(i, j, named, events) for j in others), *outlived]


def _relation(i: Operation, j: Operation, named: frozenset[Hashable], events: Sequence[Event]) -> Candidate:
    commit, theirs = _find(events, i, "commit") + _find(events, i, "abort"), _find(events, j, "commit")
    if keys := i.effect_keys & j.effect_keys & named:
        return _find(events, i, "land", *keys), "repeats", _find(events, j, "land", *keys)
    unseen = [c for c in (j.write_set - i.read_set) & named if c in i.searched]
    if prefixes := [each for each in i.searched if any(c.startswith(each) for c in unseen)]:
        return _find(events, i, "read", *prefixes), "misses", theirs
    if i.read_time != j.read_time and (cells := [c for c in i.read_set & named if missed(i, j, c)]):
        return _find(events, i, "read", *cells), "misses", theirs
    if cells := [c for c in i.read_set & j.read_set & named if i.read_values[c] != j.read_values[c]]:
        return _find(events, i, "read", *cells), "differs from", _find(events, j, "read", *cells)
    if i.write_set & j.write_set & named and i.write_time > j.write_time:
        return commit, "overwrites", theirs
    if j.id in i.preds:
        reads = _find(events, i, "read", *j.write_set) + _find(events, i, "read")
        return reads, "builds on", _find(events, j, "draft") + theirs + _find(events, j, "abort")
    return commit, "conflicts with", theirs + _find(events, j, "abort")


def _within(op: Operation, named: frozenset[Hashable], events: Sequence[Event]) -> Iterator[Candidate]:
    end = _find(events, op, "commit")
    if (tool := op.planned_tool) in named and tool not in op.write_registry:
        changes = [event for event in events if event.op is None and _mentions(event, frozenset([tool]))]
        during = [event for event in changes if end and event.moment < end[0].moment]
        yield _find(events, op, "read", tool), "loses its tool", during[-1:] + end
    if (swap := _first_swap(op)) and named == frozenset(swap):
        early, due = swap
        late = _find(events, op, "land", due) + _find(events, op, "issue", due)
        yield _find(events, op, "land", early), "overtakes", late
        return
    for effect in dict.fromkeys(each for each in (*op.io, *op.co) if each in named):
        issued, landed = _find(events, op, "issue", effect), _find(events, op, "land", effect)
        if op.co.count(effect) > max(1, op.io.count(effect)):
            yield landed[::-1], "repeats", landed + issued
        elif effect not in op.co:
            yield issued, "never lands", end
        elif op.aborted and effect not in op.compensated:
            yield landed, "outlives", _find(events, op, "abort")
