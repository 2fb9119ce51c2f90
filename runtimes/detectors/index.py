"""A history with what several detectors need of it, each thing worked out once.

The busiest loops of this package call `get` on a `Map`, which is faster than a subscript.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import pairwise
from typing import Self

from latticework.runtimes.contracts import ensure, require
from latticework.runtimes.detectors.sweep import Sweep, swept
from latticework.spec.anomaly import Detector, Finding, detector
from latticework.spec.operation import History, Operation
from latticework.spec.sorts import OpId, Time


class Index(tuple[Operation, ...]):
    """The operations in commit order.

    `as_stored` has the same ones in the order in which they lie in memory. A pass that needs no order takes
    that one: on a large trace whose lines were shuffled, it is several times faster.
    """

    as_stored: History

    def __new__(cls, ops: Iterable[Operation], as_stored: History | None = None) -> Self:
        made = super().__new__(cls, ops)
        made.as_stored = made[:] if as_stored is None else as_stored
        return made

    @cached_property
    def sweep(self) -> Sweep:
        return swept(self)

    @cached_property
    def write_times(self) -> dict[OpId, Time]:
        return {op.id: op.write_time for op in self.as_stored}

    @cached_property
    def unsettled(self) -> list[tuple[Operation, OpId]]:
        """Each operation with each predecessor that had not committed when it read, or that is not here."""
        write_time = self.write_times.get
        return [
            (i, pred)
            for i in self.as_stored
            for pred in i.preds
            if (ended := write_time(pred)) is None or ended > i.read_time
        ]

    @cached_property
    def aborted(self) -> list[Operation]:
        return [op for op in self.as_stored if op.aborted]

    @cached_property
    def not_as_issued(self) -> list[Operation]:
        return [op for op in self.as_stored if op.co is not op.io and op.co != op.io]


def index(h: History) -> Index:
    return h if isinstance(h, Index) else Index(h)


def _is_history(h: History) -> bool:
    ordered = all(i.write_time <= j.write_time for i, j in pairwise(h))
    return ordered and len({op.id for op in h}) == len(h) and all(op.read_time <= op.write_time for op in h)


def _blames_members(h: History, result: list[Finding]) -> bool:
    ids = {op.id for op in h} if result else ()
    return all(finding[0].id in ids for finding in result)


def indexed(anomaly: str) -> Callable[[Callable[[History], list[Finding]]], Detector]:
    """Declare a detector under the contract that all of these share."""
    given = require(
        _is_history, "ids are distinct, commits are in order, and no operation commits before it reads"
    )
    gives = ensure(_blames_members, "each finding blames an operation of the history")
    return lambda find: detector(anomaly)(given(gives(find)))
