"""Where to look: the fields that a detector and its definition touch, and a smallest witness."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from random import Random
from typing import Any

from msgspec.structs import astuple

from latticework.proofs.detectors.histories import (
    STYLE_BYTES,
    VARIED,
    Ops,
    bytes_per_operation,
    drawn,
    minimised,
    places,
)
from latticework.spec.anomaly import Anomaly, Detector
from latticework.spec.immutable import Map, replace
from latticework.spec.operation import Operation
from latticework.spec.sorts import Bounds

# Ever wider bounds in which to look for the anomaly, and how many histories to try in each.
LADDER = (
    (Map(ops=4, agents=2, cells=1, values=2, effects=3), 300),
    (Map(ops=5, agents=2, cells=2, values=2, effects=3), 1500),
    (Map(ops=8, agents=4, cells=3, values=3, effects=4), 10_000),
)
WIDEST = LADDER[-1][0]


@dataclass(frozen=True)
class Focus:
    fields: tuple[str, ...]  # besides the times, which always vary
    witness: Ops  # empty if none was found
    bounds: Map[str, int]  # within which it lies


@cache
def focus(anomaly: Anomaly, detector: Detector) -> Focus:
    for bounds, tries in LADDER:
        if firing := list(islice(filter(anomaly.fires, _samples(bounds, tries)), 12)):
            break
    witness = min((minimised(each, bounds, anomaly.fires) for each in firing), key=_size, default=())
    fields = _touched(anomaly, detector, [*firing, *_samples(LADDER[1][0], 50)])
    return Focus(fields, witness, bounds | {"ops": len(witness)})


def with_a_twin(ops: Ops) -> Iterator[Ops]:
    """The history with one more operation: a copy of each in turn, which then bears on the anomaly too."""
    spare = 1 + max((int(op.id) for op in ops), default=0)
    for place, op in enumerate(ops):
        if not place or replace(ops[place - 1], id=op.id) != op:
            yield (*ops[:place], replace(op, id=spare), *ops[place:])


def _samples(bounds: Bounds, count: int) -> Iterator[Ops]:
    random, width = Random(0), bytes_per_operation(bounds)
    for _ in range(count):
        yield drawn(
            bounds, random.randbytes(STYLE_BYTES), [random.randbytes(width) for _ in range(bounds["ops"])]
        )


def _size(ops: Ops) -> tuple[int, int, int]:
    """Last comes the number of times, as each one more leaves the search less room for other changes."""
    every = places(ops, WIDEST, VARIED)
    times = {time for op in ops for time in (op.read_time, op.write_time)}
    return len(ops), sum(slot.get(ops[place]) != slot.options[0] for place, slot in every), len(times)


def _touched(anomaly: Anomaly, detector: Detector, histories: list[Ops]) -> tuple[str, ...]:
    """Watched as they run, since a detector may be any Python, and may heed a field that it should not."""
    names = set()

    class Watched(Operation, frozen=True):
        def __getattribute__(self, name: str) -> Any:
            names.add(name)
            return super().__getattribute__(name)

    watched = [tuple(Watched(*astuple(op)) for op in ops) for ops in histories]
    names.clear()  # of what making them has looked at
    for ops in watched:
        list(anomaly(ops))
        with suppress(Exception):  # the engines report it, with a history
            list(detector(ops))
    return tuple(field for field in VARIED if field in names)
