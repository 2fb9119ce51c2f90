"""An unknown value of a given shape, made of leaves: unknown functions from keys to a truth value or a term.

A leaf's path is the variable's name, then the field names, and a last part for what is asked of it:

| shape    | leaves                                                                        |
|----------|-------------------------------------------------------------------------------|
| sort     | the path itself                                                               |
| flag     | the path itself                                                               |
| optional | `present`, and the inner shape at the same path                               |
| set      | `has`, with the element as one more key                                       |
| sequence | `length`; `at`, keyed by the place from 0; `count`, keyed by the element      |
| map      | `keys` then `has`; and the values under `get`, with the key as one more key   |

In a map from ids to records, a record's `id` is its key and has no leaf.
"""

from collections.abc import Callable
from functools import cache
from typing import Protocol

from latticework.proofs.symbolic.first_order import Path
from latticework.proofs.symbolic.logic import Between, Logic, Term
from latticework.proofs.symbolic.values import Bool, Dict, Maybe, Scalar, Seq, Set, Struct, Value
from latticework.spec.shapes import Flag, MapOf, OptionalOf, RecordOf, SequenceOf, SetOf, Shape
from latticework.spec.sorts import Sort


class Leaves(Protocol):
    def __call__(self, path: Path, keys: tuple[Term, ...], sort: Sort | None) -> Term: ...


class Length(Sort):
    """The sort of a sequence's length and counts, which are never negative."""


@cache
def places(sort: Sort) -> Sort:
    """The lengths that a bounded sequence over the sort can have."""
    return Length("Number", lambda bounds: range(len(sort.elements(bounds)) + 2), numeric=True)


def is_keyed_by_id(shape: MapOf) -> bool:
    return isinstance(shape.value, RecordOf) and ("id", shape.key) in shape.value.fields


def variable(g: Logic, leaf: Leaves, shape: Shape, path: Path, keys: tuple[Term, ...] = ()) -> Value:
    match shape:
        case Sort():
            return Scalar(leaf(path, keys, shape), shape)
        case Flag():
            return Bool(leaf(path, keys, None))
        case OptionalOf(inner):
            return Maybe(leaf((*path, "present"), keys, None), variable(g, leaf, inner, path, keys))
        case SetOf(sort):
            return Set(sort, lambda x: leaf((*path, "has"), (*keys, x), None))
        case SequenceOf(sort):
            return _sequence(g, leaf, sort, path, keys)
        case RecordOf(cls, fields):
            shapes = dict(fields)
            return Struct(cls, cache(lambda name: variable(g, leaf, shapes[name], (*path, name), keys)))
        case MapOf(sort, inner):

            def get(key: Term) -> Value:
                value = variable(g, leaf, inner, (*path, "get"), (*keys, key))
                if not is_keyed_by_id(shape):
                    return value
                return Struct(
                    value.type, lambda name: Scalar(key, sort) if name == "id" else value.field(name)
                )

            return Dict(variable(g, leaf, SetOf(sort), (*path, "keys"), keys), cache(get))


def _sequence(g: Logic, leaf: Leaves, sort: Sort, path: Path, keys: tuple[Term, ...]) -> Seq:
    length = leaf((*path, "length"), keys, places(sort))
    zero, one = g.constant(0), g.constant(1)

    def at(place: Term) -> Term:
        return leaf((*path, "at"), (*keys, place), sort)

    def counted(x: Term) -> Term:
        return g.total(Between(zero, length), lambda k: g.pick(g.equal(at(k), x), one, zero))

    # First-order logic cannot count, so there the counts are unknowns of their own, which `append` keeps
    # up to date. That allows more states than there are, and so loses no counterexample.
    count: Callable[[Term], Term] = (
        cache(counted) if g.finite else lambda x: leaf((*path, "count"), (*keys, x), places(sort))
    )
    return Seq(sort, length, at, count)
