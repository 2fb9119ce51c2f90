"""The keys of a record in a trace file, and what each may hold: the fields of `Operation`, and a few more."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

import msgspec

from latticework.spec.operation import DEFAULTS, FIELDS, SHAPES, TRACE_VERSION
from latticework.spec.shapes import Flag, MapOf, OptionalOf, SequenceOf, SetOf, Shape
from latticework.spec.sorts import AGENT, EFFECT, OP, TIME, VALUE


@dataclass(frozen=True)
class Key:
    type: Any  # for msgspec. A key may also be null, which is as if it were left out
    expected: str  # the same in words
    meaning: str = ""


_VERSION = Annotated[int, msgspec.Meta(ge=TRACE_VERSION, le=TRACE_VERSION)]
_ATOMS: dict[Shape, Key] = {
    OP: Key(int | str, "an integer or a string"),
    AGENT: Key(str | int, "a string or an integer"),
    TIME: Key(float | int | str, "a number or an ISO 8601 timestamp"),
    VALUE: Key(Any, ""),
    EFFECT: Key(Any, ""),
    Flag(): Key(bool, "true or false"),
}


def _key(shape: Shape) -> Key:
    match shape:
        case OptionalOf(inner):
            return replace(key := _key(inner), expected=f"{key.expected} or null")
        case MapOf():
            return Key(dict[str, Any], "an object from cells to values")
        case SetOf(sort) | SequenceOf(sort):
            item, things = _key(sort), "ids" if sort is OP else f"{sort.name.lower()}s"
            each = item.expected and f", each {item.expected}"
            return Key(list[item.type], f"a list of {things}{each}")  # type: ignore[name-defined]
    return _ATOMS.get(shape, Key(str, "a string"))


def _keys() -> Iterator[tuple[str, Key]]:
    for name, field in FIELDS.items():
        key = _key(shape := SHAPES[name])
        yield name, replace(key, meaning=field.meaning + (f" Default: {field.like}." if field.like else ""))
        if field.alias:
            yield field.alias, replace(key, meaning=f"Another name for {name}.")
        if field.keys and isinstance(shape, MapOf):
            meaning = f"The cells of {name} that count. Default: all."
            yield field.keys, replace(_key(SetOf(shape.key)), meaning=meaning)
    yield (
        "verbatim",
        replace(_key(Flag()), meaning='Whether "NULL" in its cells is that string, and not null.'),
    )
    yield "trace_version", Key(_VERSION, f"the integer {TRACE_VERSION}", "The version of this format.")


KEYS = dict(_keys())
REQUIRED = tuple(name for name in FIELDS if name not in (*DEFAULTS, "id"))
# A record that says null here does carry the field.
NULL_MEANS_NONE = tuple(name for name, shape in SHAPES.items() if isinstance(shape, OptionalOf))

_OTHER_WORDS = {"reads": "read_values", "writes": "write_values", "predecessors": "preds"}
_SPELLINGS = {name.replace("_", ""): name for name in KEYS} | _OTHER_WORDS


def meant_by(unknown: str) -> str | None:
    """The key of which this name looks like a misspelling."""
    word = "".join(filter(str.isalnum, unknown[:40].lower()))
    swapped = [each for each in _SPELLINGS if len(each) > 3 and sorted(each) == sorted(word)]
    close = swapped or difflib.get_close_matches(word, _SPELLINGS, n=1, cutoff=0.82)
    return _SPELLINGS[close[0]] if close else None
