"""What a timeline shows: the events of each operation, from a machine's frames or from a bare history."""

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from latticework.drawing.text import count, fit, fit_apart
from latticework.models.state import State
from latticework.proofs.witness import Frame
from latticework.spec.immutable import replace
from latticework.spec.operation import History, Operation
from latticework.spec.sorts import OpId
from latticework.spec.values import show

Kind = Literal["read", "draft", "issue", "land", "undo", "commit", "abort", "other"]

NAME_ROOM, VALUE_ROOM = 22, 26


@dataclass(frozen=True)
class Line:
    text: str
    about: Hashable = None  # the cell, tool or effect, as a finding would name it


@dataclass(frozen=True)
class Event:
    moment: tuple[float, ...]  # events of one moment share a column
    op: OpId | None  # None for an event of the world
    kind: Kind
    verb: str
    lines: tuple[Line, ...] = ()
    time: float | None = None  # in a history, if it says when
    frame: int | None = None  # in a run


Seen = Mapping[str, set[str]]  # for each cell, the text of every value that is drawn


def of_history(history: History, named: frozenset[Hashable] = frozenset()) -> list[Event]:
    """Effects that went as issued are only counted, unless one of them is `named`."""
    seen: dict[str, set[str]] = defaultdict(set)
    for op in history:
        for cell, value in (*op.read_values.items(), *op.write_values.items()):
            seen[cell].add(show(value, sys.maxsize))
    return [event for op in history for event in _of_operation(op, seen, named)]


def _of_operation(op: Operation, seen: Seen, named: frozenset[Hashable]) -> Iterator[Event]:
    # A write is visible to a read at the same time, so commits come first, bar that of an instant operation.
    end = (op.write_time, 0 if op.read_time < op.write_time else 2)
    yield Event((op.read_time, 1), op.id, "read", *_beginning(op, seen), time=op.read_time)
    routine = op.io == op.co and not op.aborted and named.isdisjoint(op.io)
    # A history does not say when these happened.
    if op.io and not routine:
        yield Event((*end, 0), op.id, "issue", "issues", _effects(op.io))
    if op.co and not routine:
        yield Event((*end, 1), op.id, "land", "lands", _effects(op.co))
    if keys := _names(op.effect_keys & named):
        yield Event((*end, 1, 0), op.id, "land", "makes happen", keys)
    if op.aborted and not op.read_values and not op.write_values:
        yield Event((*end, 2), op.id, "abort", "is aborted", time=op.write_time)
    else:
        counted: tuple[Line, ...] = (Line(f"+ {count(len(op.io), 'effect')}"),) if op.io and routine else ()
        counted += _names(op.basis & named, "rests on {}") + (Line("is flagged"),) * op.flagged
        yield Event((*end, 2), op.id, "commit", "commits", _ending(op, seen) + counted, time=op.write_time)
        if op.aborted:
            yield Event((float("inf"), 0), op.id, "abort", "is retracted")
    if op.compensated:
        yield Event((float("inf"), 1), op.id, "undo", "undoes", _effects(op.compensated))


def of_frames(frames: Sequence[Frame]) -> list[Event]:
    """Read off the changes of state, not the names of actions, so that any protocol's steps are drawn."""
    events = []
    for index, (before, after) in enumerate(pairwise(frames), start=1):
        changes = [
            (op, *change) for op in after.state.ops for change in _changes(op, before.state, after.state)
        ]
        for op, kind, verb, lines in changes or [_other(before.state, after)]:
            events.append(Event((index,), op, kind, verb, lines, frame=index))
    return events


def _changes(op: OpId, before: State, after: State) -> list[tuple[Kind, str, tuple[Line, ...]]]:
    """The one thing of most note that a step did to an operation, if it did anything."""
    old, new = before.ops.get(op), after.ops[op]
    if old is None:
        return [
            ("commit", "commits", _ending(new, {})) if op in after.log else ("read", *_beginning(new, {}))
        ]
    if new.aborted and not old.aborted:
        return [("abort", "gives up" if op in before.open else "is retracted", ())]
    if op in after.log and op not in before.log:
        return [("commit", "commits", _ending(new, {}))]
    added = replace(
        new,
        read_values={cell: new.read_values[cell] for cell in new.read_set - old.read_set},
        write_values={cell: new.write_values[cell] for cell in new.write_set - old.write_set},
    )
    possible: list[tuple[Kind, str, tuple[Line, ...]]] = [
        ("read", "searches", _found(new, new.searched - old.searched)),
        ("other", "rests on", _names(new.basis) if new.basis != old.basis else ()),
        ("land", "makes happen", _names(new.effect_keys - old.effect_keys)),
        ("read", "reads", _cells(added.read_values, "=", {})),
        ("draft", "drafts", _cells(added.write_values, "←", {})),
        ("issue", "issues", _effects(new.io[len(old.io) :])),
        ("land", "lands", _effects(new.co[len(old.co) :])),
        ("undo", "undoes", _effects(new.compensated[len(old.compensated) :])),
    ]
    return [change for change in possible if change[2]][:1]


def _other(before: State, frame: Frame) -> tuple[OpId | None, Kind, str, tuple[Line, ...]]:
    old, new = before.registry, frame.state.registry
    if old != new:
        changes = [("−", tool) for tool in sorted(old - new)] + [("+", tool) for tool in sorted(new - old)]
        return None, "other", "tools change", tuple(Line(f"{s} {fit(t, NAME_ROOM)}", t) for s, t in changes)
    action, args = (frame.step.action, dict(frame.step.args)) if frame.step else ("step", {})
    op = args.pop("op") if args.get("op") in frame.state.ops else None
    plain = {name: value for name, value in args.items() if isinstance(value, str | int)}
    lines = tuple(Line(fit(f"{name} {value}", VALUE_ROOM), value) for name, value in plain.items())
    return op, "other", action.replace("_", " "), lines


def _beginning(op: Operation, seen: Seen) -> tuple[str, tuple[Line, ...]]:
    lines = _cells(op.read_values, "=", seen) + _names(op.searched, "searches {}…")
    if op.replica is not None:
        lines += (Line(f"on {fit(op.replica, NAME_ROOM)}", op.replica),)
    if op.planned_tool is not None:
        lines += (Line(f"plans {fit(op.planned_tool, VALUE_ROOM)}", op.planned_tool),)
    return "reads" if op.read_values or op.searched else "begins", lines


def _ending(op: Operation, seen: Seen) -> tuple[Line, ...]:
    lines = _cells(op.write_values, "←", seen)
    if op.planned_tool is not None and op.planned_tool not in op.write_registry:
        lines += (Line(f"{fit(op.planned_tool, VALUE_ROOM)} is gone", op.planned_tool),)
    return lines


def _found(op: Operation, cells: frozenset[str]) -> tuple[Line, ...]:
    there = {cell: op.read_values[cell] for cell in cells & op.read_set}
    return _cells(there, "=", {}) + _names(cells - op.read_set, "no {}")


def _names(names: frozenset[str], wording: str = "{}") -> tuple[Line, ...]:
    return tuple(Line(wording.format(fit(name, NAME_ROOM)), name) for name in sorted(names))


def _cells(values: Mapping[str, Hashable], sign: str, seen: Seen) -> tuple[Line, ...]:
    texts = {cell: show(values[cell], sys.maxsize) for cell in sorted(values)}
    return tuple(
        Line(f"{fit(cell, NAME_ROOM)} {sign} {fit_apart(text, seen.get(cell, set()), VALUE_ROOM)}", cell)
        for cell, text in texts.items()
    )


def _effects(effects: Sequence[Hashable]) -> tuple[Line, ...]:
    return tuple(
        Line(f"effect {each}" if isinstance(each, int) else fit(show(each, sys.maxsize), 34), each)
        for each in effects
    )
