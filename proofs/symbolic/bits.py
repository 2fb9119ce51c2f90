"""A bounded value as a table of bits: making an unknown one, storing one, and reading one back."""

import itertools
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from latticework.proofs.symbolic.circuit import Cases, Circuit
from latticework.proofs.symbolic.first_order import Path
from latticework.proofs.symbolic.operations import optional, unwrap
from latticework.proofs.symbolic.values import Scalar, Value
from latticework.proofs.symbolic.variables import is_keyed_by_id, places, variable
from latticework.spec.immutable import Map
from latticework.spec.shapes import Flag, MapOf, OptionalOf, RecordOf, SequenceOf, SetOf, Shape
from latticework.spec.sorts import Sized, Sort, around

Keys = tuple[Any, ...]
# A truth value has one bit, under True. A term has a bit for each element of its sort.
Address = tuple[Path, Keys, Any]
# A leaf's path, keys and sort, its value, and the condition under which it is part of the whole.
Entry = tuple[Path, Keys, Sort | None, Any, int]
# The sort of a set's numbers that are beyond the bounds. It has no bits, so a value with any does not fit.
_NOTHING = Sort("Nothing", lambda bounds: ())


def entries(
    g: Circuit, shape: Shape, value: Value, path: Path, keys: Keys = (), used: int = 1
) -> Iterator[Entry]:
    """Every leaf of the value, laid out as in `variables.py`. The leaves of a None are unused."""
    inner = unwrap(value)
    match shape:
        case Sort():
            yield path, keys, shape, inner.term if inner else (), used
        case Flag():
            yield path, keys, None, inner.formula if inner else g.false, used
        case OptionalOf(content):
            present = optional(g, value).present if inner else g.false
            yield (*path, "present"), keys, None, present, used
            yield from entries(g, content, inner, path, keys, g.all(used, present))
        case SetOf(sort):
            for x in sort.elements(g.bounds):
                yield (*path, "has"), (*keys, x), None, inner.has(g.constant(x)) if inner else g.false, used
            if inner and sort.numeric and isinstance(sort, Sized):
                beyond = set(around(sort, g.bounds)) - set(sort.elements(g.bounds))
                yield (
                    path,
                    keys,
                    _NOTHING,
                    g.cases((x, inner.has(g.constant(x))) for x in sorted(beyond)),
                    used,
                )
        case SequenceOf(sort):
            length = inner.length if inner else ()
            yield (*path, "length"), keys, places(sort), length, used
            for k in places(sort).elements(g.bounds)[:-1]:
                filled = g.all(used, g.less(g.constant(k), length))
                yield (*path, "at"), (*keys, k), sort, inner.at(g.constant(k)) if inner else (), filled
        case RecordOf(_, fields):
            for name, field in fields:
                yield from entries(g, field, inner and inner.field(name), (*path, name), keys, used)
        case MapOf(sort, content):
            yield from entries(g, SetOf(sort), inner and inner.keys, (*path, "keys"), keys, used)
            if is_keyed_by_id(shape) and isinstance(content, RecordOf):
                content = RecordOf(content.type, tuple(field for field in content.fields if field[0] != "id"))
            for x in sort.elements(g.bounds):
                has = inner.keys.has(g.constant(x)) if inner else g.false
                item = None if has == g.false else inner.get(g.constant(x))
                yield from entries(g, content, item, (*path, "get"), (*keys, x), g.all(used, has))


class Bits:
    """An unknown value of a shape, with an input of the circuit for each of its bits."""

    def __init__(self, g: Circuit, shape: Shape) -> None:
        self.g, self.shape = g, shape
        self.inputs: dict[Address, int] = {
            (path, keys, case): g.input()
            for path, keys, sort, _, _ in entries(g, shape, None, ())
            for case in (sort.elements(g.bounds) if sort else (True,))
        }
        self.value = variable(g, cache(self._leaf), shape, ())

    def _leaf(self, path: Path, keys: tuple[Cases, ...], sort: Sort | None) -> Any:
        g = self.g
        rows = [
            (tuple(key for key, _ in row), g.all(*[has for _, has in row]))
            for row in itertools.product(*keys)
        ]

        def bit(case: Any) -> int:
            return g.any(
                *[g.all(chosen, self.inputs.get((path, row, case), g.false)) for row, chosen in rows]
            )

        return g.cases((case, bit(case)) for case in sort.elements(g.bounds)) if sort else bit(True)

    def simplest_last(self) -> list[int]:
        """The inputs, in the order in which a simple value would rather leave them unset."""
        inputs = list(reversed(self.inputs.items()))
        return [bit for _, bit in sorted(inputs, key=lambda each: each[0][0][-2:] != ("keys", "has"))]

    def well_formed(self) -> int:
        """Each term that is part of the value has exactly one of its bits set."""
        g = self.g
        terms = [
            ([has for _, has in term], used)
            for _, _, sort, term, used in entries(g, self.shape, self.value, ())
            if sort and sort is not _NOTHING
        ]
        return g.all(*[g.all(g.at_most_one(bits), g.any(-used, *bits)) for bits, used in terms])

    def store(self, value: Value) -> tuple[dict[Address, int], int]:
        """The bits that would hold another value, and whether it fits. Unused bits are arbitrary."""
        g = self.g
        stored, overflows = {}, []
        for path, keys, sort, leaf, used in entries(g, self.shape, value, ()):
            cases = dict(leaf) if sort else {True: leaf}
            for case in sort.elements(g.bounds) if sort else (True,):
                stored[path, keys, case] = cases.pop(case, g.false)
            overflows += [g.all(used, has) for has in cases.values()]
        return stored, -g.any(*overflows)

    def read(self, is_set: Callable[[int], bool]) -> Any:
        """The plain Python value that an assignment of the inputs spells."""

        def leaf(path: Path, keys: tuple[Cases, ...], sort: Sort | None) -> Any:
            row = tuple(key[0][0] for key in keys)
            if sort is None:
                return self.g.true if is_set(self.inputs[path, row, True]) else self.g.false
            cases = (case for case in sort.elements(self.g.bounds) if is_set(self.inputs[path, row, case]))
            return self.g.constant(next(cases, None))

        return _plain(self.g, self.shape, variable(self.g, leaf, self.shape, ()))


def _plain(g: Circuit, shape: Shape, value: Value) -> Any:
    match shape:
        case Sort():
            return value.term[0][0]
        case Flag():
            return value.formula == g.true
        case OptionalOf(inner):
            return _plain(g, inner, value.value) if value.present == g.true else None
        case SetOf(sort):
            return frozenset(x for x in sort.elements(g.bounds) if value.has(g.constant(x)) == g.true)
        case SequenceOf(sort):
            return tuple(
                _plain(g, sort, Scalar(value.at(g.constant(k)), sort)) for k in range(value.length[0][0])
            )
        case RecordOf(cls, fields):
            return cls(*[_plain(g, field, value.field(name)) for name, field in fields])
        case MapOf(sort, inner):
            keys = sorted(_plain(g, SetOf(sort), value.keys))
            return Map({key: _plain(g, inner, value.get(g.constant(key))) for key in keys})
