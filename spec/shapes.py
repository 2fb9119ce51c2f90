"""Reads type annotations as shapes, which tell each engine what a state or an argument can be."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, NewType, Union, get_args, get_origin, get_type_hints

from latticework.spec.immutable import Map, Record
from latticework.spec.sorts import Bounds, Enumerated, Sized, Sort, names, numbers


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
    if annotation is int:
        return numbers("int")
    if isinstance(annotation, NewType) and annotation.__supertype__ in (str, int):
        return (names if annotation.__supertype__ is str else numbers)(annotation.__name__)
    if isinstance(annotation, type) and issubclass(annotation, StrEnum):
        return Enumerated(annotation.__name__, lambda _: list(annotation))
    if origin in (Union, UnionType) and len(args) == 2 and NoneType in args:
        return OptionalOf(shape_of(next(each for each in args if each is not NoneType)))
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
    raise TypeError(f"a machine cannot hold a {getattr(annotation, '__name__', annotation)}")


def parts(shape: Shape) -> Iterator[Shape]:
    """The shape, and every shape within it."""
    yield shape
    match shape:
        case OptionalOf(inner) | SetOf(inner) | SequenceOf(inner):
            yield from parts(inner)
        case MapOf(key, inner):
            yield key
            yield from parts(inner)
        case RecordOf(_, fields):
            yield from (part for _, field in fields for part in parts(field))


class Misfit(TypeError):
    """A value is not of the type that its place is annotated with."""


def contents(shape: Shape, value: Any, place: str = "s") -> Iterator[tuple[Sort | SequenceOf, Any]]:
    """Each name, number and sequence in the value, with its shape. Raises `Misfit`."""
    if isinstance(shape, SequenceOf) and isinstance(value, tuple):
        yield shape, value
    match shape, value:
        case (Flag(), bool()) | (OptionalOf(), None):
            pass
        case Sort(), _ if not isinstance(shape, Sized | Enumerated) or _is_of(shape, value):
            yield shape, value
        case OptionalOf(inner), _:
            yield from contents(inner, value, place)
        case (SetOf(sort), frozenset()) | (SequenceOf(sort), tuple()):
            yield from (each for item in value for each in contents(sort, item, f"an item of {place}"))
        case MapOf(key, inner), Map():
            for name, item in value.items():
                yield from contents(key, name, f"a key of {place}")
                yield from contents(inner, item, f"{place}[{name!r}]")
        case RecordOf(cls, fields), _ if type(value) is cls:
            for name, field in fields:
                yield from contents(field, getattr(value, name), f"{place}.{name}")
        case _:
            raise Misfit(f"{place} is {value!r}, where a `{spelling(shape)}` belongs")


def _is_of(sort: Sort, value: Any) -> bool:
    if isinstance(sort, Enumerated):
        return isinstance(value, StrEnum) and value in sort.elements({})
    return type(value) is (int if sort.numeric else str)


def is_within(shape: Shape, value: Any, bounds: Bounds) -> bool:
    """Whether the bounded engines have room for the value. Raises `Misfit`."""
    return all([_has_room(part, item, bounds) for part, item in contents(shape, value)])  # noqa: C419


def _has_room(shape: Sort | SequenceOf, item: Any, bounds: Bounds) -> bool:
    if isinstance(shape, SequenceOf):
        return len(item) <= len(shape.sort.elements(bounds)) + 1
    return not (shape.numeric and isinstance(shape, Sized)) or abs(item) <= bounds[shape.name]


def spelling(shape: Shape) -> str:
    """The annotation that has this shape."""
    match shape:
        case Sort(name):
            return name
        case Flag():
            return "bool"
        case OptionalOf(inner):
            return f"{spelling(inner)} | None"
        case SetOf(sort):
            return f"frozenset[{sort.name}]"
        case SequenceOf(sort):
            return f"tuple[{sort.name}, ...]"
        case MapOf(key, inner):
            return f"Map[{key.name}, {spelling(inner)}]"
        case RecordOf(cls, _):
            return cls.__name__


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
        raise TypeError(f"a key, or an item of a set, is a name or a number, and not a `{spelling(shape)}`")
    return shape
