"""The immutable containers that records and machine states are made of."""

from collections.abc import Mapping, Set
from typing import Any, NoReturn, TypeVar

import msgspec
from msgspec.structs import replace

__all__ = ["Map", "Record", "replace"]

K = TypeVar("K")
V = TypeVar("V")


class Record(msgspec.Struct, frozen=True):
    """Named fields that compare and hash by value. `replace(record, field=...)` makes a changed copy."""


class Map(dict[K, V]):
    """A hashable mapping in which an absent key reads as None, as an unwritten cell does."""

    __slots__ = ()

    def __missing__(self, key: K) -> None:
        return None

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __or__(self, other: Mapping[K, V]) -> "Map[K, V]":  # type: ignore[override]
        return Map({**self, **other})

    def __sub__(self, keys: Set[K]) -> "Map[K, V]":
        return Map({key: value for key, value in self.items() if key not in keys})

    def __reduce__(self) -> tuple[Any, ...]:
        return Map, (dict(self),)

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("a Map cannot be changed; `mapping | {key: value}` makes a changed copy")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse


EMPTY: Map[Any, Any] = Map()
