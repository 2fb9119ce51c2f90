"""Arbitrary histories, as slots that each hold one of a few options.

All that is assumed of a history is what the trace reader gives: distinct ids, commit order, and no commit
before its read. Times may tie, and a window may be empty. A predecessor is any other operation,
and in a drawn history also the operation itself.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, product
from operator import attrgetter
from typing import Any

from latticework.spec.immutable import Map, replace
from latticework.spec.operation import MAPS, SHAPES, Operation
from latticework.spec.shapes import Flag, MapOf, SequenceOf, SetOf, choices
from latticework.spec.sorts import EFFECT, OP, TIME, Bounds, OpId

Ops = tuple[Operation, ...]

ABSENT = object()  # the option of a cell that is not in a map
TIMES, LISTS, FLAGS, LINKS = (
    tuple(field for field in SHAPES if SHAPES[field] == shape)
    for shape in (TIME, SequenceOf(EFFECT), Flag(), SetOf(OP))
)
VARIED = tuple(field for field in SHAPES if field not in ("id", *TIMES))


@dataclass(frozen=True)
class Slot:
    """A field of an operation, one cell of a map, or one member of a set."""

    field: str
    options: tuple[Any, ...]  # the plainest first
    key: Any = None

    def get(self, op: Operation) -> Any:
        held = getattr(op, self.field)
        if self.key is None:
            return held
        return held.get(self.key, ABSENT) if self.field in MAPS else self.key in set(held)

    def put(self, op: Operation, option: Any) -> Operation:
        if self.key is not None:
            held = getattr(op, self.field)
            if self.field in MAPS:
                option = Map({c: v for c, v in (held | {self.key: option}).items() if v is not ABSENT})
            else:
                option = held | {self.key} if option else held - {self.key}
        return replace(op, **{self.field: option})


def slots(bounds: Bounds, others: Iterable[OpId]) -> list[Slot]:
    """Every slot of an operation but its times. `others` are the ids that may be its predecessors."""
    links = (Slot(field, (False, True), other) for other in others for field in LINKS)
    return [*_own_slots(Map(bounds)), *links]


@cache
def _own_slots(bounds: Bounds) -> list[Slot]:
    return [slot for field in VARIED if field not in LINKS for slot in _slots_of(field, bounds)]


def _slots_of(field: str, bounds: Bounds) -> list[Slot]:
    # Two of any other sort.
    sizes = defaultdict(lambda: 2, agents=bounds["agents"], cells=bounds["cells"], keys=2)
    match SHAPES[field]:
        case MapOf(key):
            # The first value is 0, which trips a detector that mistakes a false value for an unwritten cell.
            values = (ABSENT, *range(bounds["values"]), None)
            return [Slot(field, values, cell) for cell in key.elements(sizes)]
        case SetOf(sort):
            # A search may also be under the prefix that all cells share.
            members = [*sort.elements(sizes), *["c"] * (field == "searched")]
            return [Slot(field, (False, True), member) for member in members]
        case SequenceOf(sort):
            lists = (product(sort.elements(sizes), repeat=length) for length in range(bounds["effects"] + 1))
            return [Slot(field, tuple(chain.from_iterable(lists)))]
        case shape:
            return [Slot(field, tuple(choices(shape, sizes)))]


def places(ops: Ops, bounds: Bounds, fields: Collection[str]) -> list[tuple[int, Slot]]:
    """The slots of those fields, each with the place of its operation."""
    return [
        (place, slot)
        for place, op in enumerate(ops)
        for slot in slots(bounds, (other.id for other in ops if other is not op))
        if slot.field in fields
    ]


def put(ops: Ops, place: int, slot: Slot, option: Any) -> Ops:
    return (*ops[:place], slot.put(ops[place], option), *ops[place + 1 :])


def blank(size: int) -> Ops:
    # Ids are not places, as they are not in a real trace.
    return tuple(Operation((place + 1) % size, "ann", 0, 0) for place in range(size))


def in_commit_order(ops: Iterable[Operation]) -> Ops:
    return tuple(sorted(ops, key=attrgetter("write_time")))


def ranked(ops: Ops, step: int = 1, start: int = 0) -> Ops:
    """The same order of events, on evenly spaced times."""
    times = sorted({time for op in ops for time in (op.read_time, op.write_time)})
    rank = {time: start + step * place for place, time in enumerate(times)}
    return tuple(replace(op, read_time=rank[op.read_time], write_time=rank[op.write_time]) for op in ops)


STYLE_BYTES = 8


def bytes_per_operation(bounds: Bounds) -> int:
    return 2 + len(slots(bounds, range(bounds["ops"])))


def drawn(bounds: Bounds, style: bytes, rows: Sequence[bytes]) -> Ops:
    """The history that random bytes stand for, an operation to a row.

    The style fixes how few agents, cells, values and times there are, and how often a slot is left plain.
    Faults of an index show in long runs of like operations, which evenly random histories do not have.
    """
    few = {
        name: 1 + byte % bounds[name]
        for name, byte in zip(("agents", "cells", "values"), style, strict=False)
    }
    bounds, span = Map(bounds) | few, 2 + style[3] % (2 * len(rows))
    plain = {"aborted": 4 + style[4] % 5, "preds": 4 + style[5] % 4, "write_values": style[6] % 5}  # eighths
    ops = []
    for op, row in zip(blank(len(rows)), rows, strict=True):
        began, ended = sorted((row[0] % span, row[1] % span))
        op = replace(op, read_time=began if style[7] % 4 else 0, write_time=ended)
        ids = [*(id for id in range(len(rows)) if id != op.id), op.id]
        for slot, byte in zip(slots(bounds, ids), row[2:], strict=False):
            if len(slot.options) > 1 and byte % 8 >= plain.get(slot.field, 2):
                op = slot.put(op, slot.options[1 + byte // 8 % (len(slot.options) - 1)])
        ops.append(replace(op, basis=op.basis & op.read_set))
    return in_commit_order(ops)


def minimised(ops: Ops, bounds: Bounds, holds: Callable[[Ops], bool]) -> Ops:
    """A history of which that still holds, and from which no one step to a simpler history keeps it."""
    while simpler := next(filter(holds, _simpler(ops, bounds)), None):
        ops = simpler
    return ops


def _simpler(ops: Ops, bounds: Bounds) -> Iterator[Ops]:
    for gone in ops:
        yield tuple(replace(op, preds=op.preds - {gone.id}) for op in ops if op is not gone)
    for place, op in enumerate(ops):
        if op.id in op.preds:
            yield put(ops, place, Slot("preds", (), op.id), False)
    for place, slot in places(ops, bounds, VARIED):
        for option in slot.options[: slot.options.index(slot.get(ops[place]))]:
            yield put(ops, place, slot, option)
    if ranked(ops) != ops:
        yield ranked(ops)
    for place, op in enumerate(ops):
        for time in range(int(op.read_time)):
            yield put(ops, place, Slot("read_time", ()), time)
    if {op.id for op in ops} != set(range(len(ops))):
        ids: dict[OpId, OpId] = {op.id: place for place, op in enumerate(ops)}
        yield tuple(replace(op, id=ids[op.id], preds=frozenset(map(ids.__getitem__, op.preds))) for op in ops)
