"""Builds symbolic values: from plain Python values, and from the items of a comprehension."""

from collections.abc import Iterable
from enum import StrEnum
from functools import cache
from typing import Any

from latticework.proofs.symbolic.logic import NUMBER, Formula, Logic
from latticework.proofs.symbolic.operations import append, combine, equal, items, unwrap
from latticework.proofs.symbolic.values import (
    Bool,
    Dict,
    Maybe,
    Scalar,
    Seq,
    Set,
    Struct,
    Unsupported,
    Value,
    kind,
)
from latticework.spec.immutable import Record
from latticework.spec.shapes import MapOf, OptionalOf, SequenceOf, SetOf, Shape, shape_of
from latticework.spec.sorts import Sort


def lift(g: Logic, value: Any, shape: Shape | None = None) -> Value:
    """A plain value as a symbolic one. With no shape, a function or a module stays as it is."""
    match value, shape:
        case None, _:
            return Maybe(g.false, None)
        case _, OptionalOf(inner):
            return lift(g, value, inner)
        case bool(), _:
            return Bool(g.true if value else g.false)
        case _, Sort():
            return Scalar(g.constant(value, shape), shape)
        case StrEnum(), None:
            return lift(g, value, shape_of(type(value)))
        case int(), _:
            return Scalar(g.constant(value), NUMBER)
        case Record(), _:
            fields = dict(shape_of(type(value)).fields)  # type: ignore[union-attr]
            return Struct(type(value), cache(lambda name: lift(g, getattr(value, name), fields[name])))
        case _, SetOf(sort):
            return set_of(g, [lift(g, item, sort) for item in sorted(value)])
        case _, MapOf(key, inner):
            return dict_of(g, [(lift(g, k, key), lift(g, value[k], inner)) for k in sorted(value)])
        case _, SequenceOf(sort):
            return sequence_of(g, [lift(g, item, sort) for item in value])
        case frozenset(), _ if not value:
            return set_of(g, [])
        case dict(), _ if not value:
            return dict_of(g, [])
        case frozenset(), None if all(isinstance(item, StrEnum) for item in value):
            return set_of(g, [lift(g, item) for item in sorted(value)])
        case tuple(), _:
            return tuple(lift(g, item) for item in value) or sequence_of(g, [])
    return value


def scalar(value: Value) -> Scalar:
    found = unwrap(value)
    if not isinstance(found, Scalar):
        raise Unsupported(f"{kind(value)} cannot be used here", "use an id, an agent, a cell or a number")
    return found


def _single(g: Logic, value: Value) -> Set:
    element = scalar(value)
    return Set(element.sort, lambda x: g.equal(x, element.term))


def set_of(g: Logic, elements: Iterable[Value]) -> Set:
    result = Set(None, lambda _: g.false)
    for element in elements:
        result = combine(g, "|", result, _single(g, element))
    return result


def dict_of(g: Logic, pairs: Iterable[tuple[Value, Value]]) -> Dict:
    result = Dict(set_of(g, []), lambda _: None)
    for key, value in pairs:
        result = combine(g, "|", result, Dict(_single(g, key), lambda _, value=value: value))  # type: ignore[misc]
    return result


def sequence_of(g: Logic, elements: Iterable[Value], start: Seq | None = None) -> Seq:
    zero = g.constant(0)
    result = start or Seq(None, zero, lambda _: zero, lambda _: zero)
    for element in elements:
        result = append(g, result, scalar(element))
    return result


def as_set(g: Logic, value: Value) -> Set:
    """`frozenset(value)`"""
    value = unwrap(value)
    if isinstance(value, Set | Dict):
        return value if isinstance(value, Set) else value.keys
    source, sorts = items(g, value), []

    def note_sort(item: Value) -> Formula:
        if unwrap(item) is not None:
            sorts.append(scalar(item).sort)
        return g.false

    source.exists(note_sort)
    if not sorts:
        return set_of(g, [])
    if sorts[0] is NUMBER:
        raise Unsupported("a set of plain numbers has no bound", "keep them in a list")
    return Set(sorts[0], cache(lambda x: source.exists(lambda item: equal(g, item, Scalar(x, sorts[0])))))
