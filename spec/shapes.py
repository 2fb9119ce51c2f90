"""Reads type annotations as shapes, which tell each engine what a state or an argument can be."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from latticework.spec.immutable import Map, Record
from latticework.spec.sorts import Bounds, Sort


@dataclass(frozen=True)
class Flag:
    """`bool`"""


@dataclass(frozen=True)
class OptionalOf:
    """`X | None`"""

    inner: "Shape"


@dataclass(frozen=True)
class SetOf:
    """`frozenset[X]`"""

    sort: Sort


@dataclass(frozen=True)
class SequenceOf:
    """`tuple[X, ...]`. A bounded engine gives it room for every element of its sort, and one more."""

    sort: Sort


@dataclass(frozen=True)
class MapOf:
    """`Map[K, V]`"""

    key: Sort
    value: "Shape"


@dataclass(frozen=True)
class RecordOf:
    """A subclass of `Record`."""

    type: type[Record]
    fields: tuple[tuple[str, "Shape"], ...]


Shape = Sort | Flag | OptionalOf | SetOf | SequenceOf | MapOf | RecordOf


@cache
def shape_of(annotation: Any) -> Shape:
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return args[1] if isinstance(args[1], Sort) else shape_of(args[0])
    if annotation is bool:
        return Flag()
    if origin in (Union, UnionType) and len(args) == 2 and args[1] is NoneType:
        return OptionalOf(shape_of(args[0]))
    if origin is frozenset:
        return SetOf(_sort_of(args[0]))
    if origin is tuple and args[1:] == (...,):
        return SequenceOf(_sort_of(args[0]))
    if origin is Map:
        return MapOf(_sort_of(args[0]), shape_of(args[1]))
    if isinstance(annotation, type) and issubclass(annotation, Record):
        hints = get_type_hints(annotation, include_extras=True)
        return RecordOf(
            annotation, tuple((name, shape_of(hints[name])) for name in annotation.__struct_fields__)
        )
    raise TypeError(f"a machine cannot hold a {annotation}; annotate it with a Sort")


def choices(shape: Shape, bounds: Bounds) -> Sequence[Any]:
    """Every argument of that shape within the bounds, the simplest first."""
    match shape:
        case Sort():
            return shape.elements(bounds)
        case Flag():
            return (False, True)
        case OptionalOf(inner):
            return (None, *choices(inner, bounds))
        case SetOf(sort):
            return [frozenset(keys) for keys in _subsets(sort.elements(bounds))]
        case MapOf(key, value):
            return [
                Map(zip(keys, values, strict=True))
                for keys in _subsets(key.elements(bounds))
                for values in itertools.product(choices(value, bounds), repeat=len(keys))
            ]
    raise TypeError("an action cannot take a sequence or a record")


def _subsets(items: Sequence[Any]) -> list[tuple[Any, ...]]:
    return [subset for size in range(len(items) + 1) for subset in itertools.combinations(items, size)]


def _sort_of(annotation: Any) -> Sort:
    shape = shape_of(annotation)
    if not isinstance(shape, Sort):
        raise TypeError(f"keys and elements are annotated with a Sort, and {annotation} is not")
    return shape
