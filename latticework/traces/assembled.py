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


class Loose(NamedTuple):
    """When an operation may have committed."""

    start: int
    end: int
    unsure_until: int = -(2**63)  # of the commits up to then, it is not known which its reads came after


@dataclass(frozen=True)
class Assembled:
    name: str
    records: Iterable[Mapping[str, Any]]
    places: Sequence[Place]  # where each record comes from
    timestamps: bool  # the times are nanoseconds since 1970
    warnings: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    loose: Mapping[int, Loose] = EMPTY  # by record, if no tie can say that its order is unknown
    overlap: bool = False  # commits tie because they overlap, and not because the clock is coarse
