"""A trace that is put together from other files, such as spans or the logs of several workers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from latticework.spec.immutable import EMPTY


class Place(NamedTuple):
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True)
class Assembled:
    name: str
    records: Iterable[Mapping[str, Any]]
    places: Sequence[Place]  # where each record comes from
    timestamps: bool  # the times are nanoseconds since 1970
    warnings: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    # By record, from when to when it may have committed, if no tie can say that its order is unknown.
    loose: Mapping[int, tuple[int, int]] = EMPTY
    overlap: bool = False  # commits tie because they overlap, and not because the clock is coarse
