"""The simple things that can be said of a state, read off its shape, and a lemma made of them, as Python.

A lemma says that some literals are never all true, whatever their variables stand for.
"""

import hashlib
import keyword
import linecache
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

from latticework.models.machine import Invariant
from latticework.proofs.symbolic.variables import is_keyed_by_id
from latticework.spec.shapes import Flag, MapOf, OptionalOf, RecordOf, SequenceOf, SetOf, Shape, parts
from latticework.spec.sorts import Enumerated, Sort

WIDTH = 88


class Variable(NamedTuple):
    name: str
    sort: Sort


@dataclass(frozen=True)
class Literal:
    text: str
    opposite: str = field(compare=False)
    variables: frozenset[Variable] = field(compare=False)
    # What must be true first, or CPython would raise. Without that it is false, and so is its opposite.
    needs: tuple["Literal", ...] = field(compare=False)
    loop: tuple[Variable, str] | None = field(default=None, compare=False)  # it says that this is in that

    def __invert__(self) -> "Literal":
        return Literal(self.opposite, self.text, self.variables, self.needs)

    @property
    def whole(self) -> str:
        return " and ".join(each.text for each in (*self.needs, self))

    @cached_property
    def fields(self) -> frozenset[str]:
        """Those of the state, and of the records in it, that it reads."""
        return frozenset(re.findall(r"\w+", "".join(re.findall(r"(?:\bs|])((?:\.\w+)+)", self.text))))


Cube = tuple[Literal, ...]


@dataclass(frozen=True)
class _Place:
    """An expression: a variable, or a way into the state."""

    text: str
    shape: Shape
    variables: frozenset[Variable] = frozenset()
    needs: tuple[Literal, ...] = ()

    def saying(self, text: str, opposite: str, other: "_Place | None" = None) -> Literal:
        other = other or self
        needs = tuple(dict.fromkeys((*self.needs, *other.needs)))
        return Literal(text, opposite, self.variables | other.variables, needs)

    def within(self, text: str, shape: Shape, given: Literal | None = None) -> "_Place":
        if given is None:
            return _Place(text, shape, self.variables, self.needs)
        return _Place(text, shape, given.variables, (*self.needs, given))


def variable_sorts(shape: Shape) -> list[Sort]:
    """A lemma is a loop, so its variables are of the sorts that the state has collections of."""
    return list(dict.fromkeys(sort for part in parts(shape) if (sort := _item_sort(part))))


def variables(sort: Sort, count: int) -> list[Variable]:
    name = "number" if sort.name == "int" else sort.name.lower()
    if keyword.iskeyword(name) or name in ("s", "all", "bool", "states", "domains", sort.name):
        name += "_"
    return [Variable(prefix + name, sort) for prefix in ("", "other_", "third_")[:count]]


def literals(shape: Shape, given: Sequence[Variable], constants: Iterable[int]) -> list[Literal]:
    """All that can be said with these variables, the simplest first."""
    places = [
        *(_Place(each.name, each.sort, frozenset({each})) for each in given),
        *_places(_Place("s", shape), given),
    ]
    atoms = [
        *(atom for place in places for atom in _about(place, places, sorted(constants))),
        *(atom for pair in combinations(filter(_sort, places), 2) for atom in _between(*pair)),
    ]
    return sorted((each for atom in atoms for each in (atom, ~atom)), key=lambda each: len(each.needs))


def _item_sort(shape: Shape) -> Sort | None:
    match shape:
        case SetOf(sort) | SequenceOf(sort) | MapOf(sort, _):
            return sort
    return None


def _sort(place: _Place) -> Sort | None:
    shape = place.shape.inner if isinstance(place.shape, OptionalOf) else place.shape
    return shape if isinstance(shape, Sort) else None


def _places(place: _Place, given: Sequence[Variable]) -> Iterator[_Place]:
    yield place
    match place.shape:
        case OptionalOf(inner) if not isinstance(inner, Sort):
            yield from _places(_present(place), given)
        case RecordOf(_, fields):
            for name, inner in fields:
                yield from _places(place.within(f"{place.text}.{name}", inner), given)
        case MapOf(sort, inner) as shape:
            if is_keyed_by_id(shape) and isinstance(inner, RecordOf):
                inner = RecordOf(inner.type, tuple(each for each in inner.fields if each[0] != "id"))
            for key in (each for each in given if each.sort is sort):
                has = _member(_Place(key.name, sort, frozenset({key})), place)
                yield from _places(place.within(f"{place.text}[{key.name}]", inner, has), given)


def _present(place: _Place) -> _Place:
    if not isinstance(place.shape, OptionalOf):
        return place
    is_there = place.saying(f"{place.text} is not None", f"{place.text} is None")
    return place.within(place.text, place.shape.inner, is_there)


def _member(item: _Place, place: _Place) -> Literal:
    said = place.saying(f"{item.text} in {place.text}", f"{item.text} not in {place.text}", item)
    loop = next(((each, place.text) for each in item.variables if each.name == item.text), None)
    return Literal(said.text, said.opposite, said.variables, said.needs, loop)


def _about(place: _Place, places: Sequence[_Place], constants: Sequence[int]) -> Iterator[Literal]:
    text, sort = place.text, _sort(place)
    if isinstance(place.shape, OptionalOf):
        yield _present(place).needs[-1]
    if isinstance(place.shape, Flag):
        yield place.saying(text, f"not {text}")
    if items := _item_sort(place.shape):
        yield from (_member(item, place) for item in places if _sort(item) is items)
        yield place.saying(f"bool({text})", f"not {text}")
    if isinstance(sort, Enumerated):
        for member in sort.elements({}):
            name = f"{sort.name}.{member.name}"  # type: ignore[attr-defined]
            yield place.saying(f"{text} == {name}", f"{text} != {name}")
    elif sort and sort.numeric:
        for constant in constants:
            yield from _between(place, _Place(str(constant), sort))


def _between(one: _Place, other: _Place) -> Iterator[Literal]:
    if (sort := _sort(one)) is _sort(other) and sort:
        a, b = one.text, other.text
        if sort.numeric:
            yield _present(one).saying(f"{a} > {b}", f"{a} <= {b}", _present(other))
            yield _present(one).saying(f"{a} < {b}", f"{a} >= {b}", _present(other))
        yield one.saying(f"{a} == {b}", f"{a} != {b}", other)


def is_emptiness(literal: Literal) -> bool:
    """With such a literal, a lemma says that something exists. Those are harder to keep, and to prove."""
    return literal.opposite.startswith("bool(")


def with_needs(cube: Cube) -> Cube:
    return tuple(dict.fromkeys(each for literal in cube for each in (*literal.needs, literal)))


def unbound(cube: Cube) -> set[Variable]:
    """The variables that have no collection to loop over."""
    return {each for literal in cube for each in literal.variables} - _bound(_in_order(cube))


def _bound(said: Iterable[Literal]) -> set[Variable]:
    return {each.loop[0] for each in said if each.loop}


def _in_order(cube: Cube) -> list[Literal]:
    """The literals and their needs, each as soon as its variables have loops. Some may never have."""
    waiting = list(with_needs(cube))
    ordered: list[Literal] = []
    while True:
        bound = _bound(ordered)
        tests = [each for each in waiting if each.variables <= bound]
        loops = [each for each in waiting if each.loop and each.variables - bound == {each.loop[0]}]
        ready = [each for each in tests + loops if not set(each.needs) & set(waiting)]
        if not ready:
            return ordered
        waiting.remove(ready[0])
        ordered.append(ready[0])


def expression(cube: Cube) -> str:
    """That the literals are never all true."""
    *given, last = _in_order(cube)
    unless, clauses = [], []
    for place, each in enumerate(given):
        if each.loop and each.loop[0] not in _bound(given[:place]):
            clauses.append(f"for {each.loop[0].name} in {each.loop[1]}")
        elif clauses:
            clauses.append(f"if {each.text}")
        else:
            unless.append(each.opposite)
    then = f"not {last.loop[1]}" if last.loop and last.loop[0] not in _bound(given) else last.opposite
    line = " or ".join([*unless, f"all({then} {' '.join(clauses)})" if clauses else then])
    if len(line) <= WIDTH or not clauses:
        return line
    return " or ".join(
        [*unless, "all(" + "".join(f"\n        {each}" for each in (then, *clauses)) + "\n    )"]
    )


def namespace(shape: Shape) -> dict[str, Any]:
    """The names that a lemma about such a state can use."""
    enums = (each for each in parts(shape) if isinstance(each, Enumerated))
    records = {each.type.__name__: each.type for each in parts(shape) if isinstance(each, RecordOf)}
    return {"__name__": "inferred", **records, **{each.name: type(each.elements({})[0]) for each in enums}}


def source(name: str, state: str, cube: Cube) -> str:
    return f"def {name}(s: {state}) -> bool:\n    return {expression(cube)}\n"


def defined(name: str, text: str, names: Mapping[str, Any]) -> Invariant:
    """The function that the text defines. So what is proved is the very text that the user is shown."""
    file = f"<lemma {hashlib.sha256(text.encode()).hexdigest()[:16]}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    exec(compile(text, file, "exec"), scope := dict(names))
    lemma: Invariant = scope[name]
    return lemma
