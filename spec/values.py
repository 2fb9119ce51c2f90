"""JSON values in a form that Python compares as JSON does: 1 equals 1.0, and true does not equal 1."""

import json
from collections.abc import Hashable, Sequence
from itertools import compress, count, permutations
from operator import ne
from typing import Any

import msgspec

from latticework.spec.immutable import Record

_encode = msgspec.json.Encoder(order="sorted").encode


class Json(Record, frozen=True, gc=False):
    """A boolean, array or object, held as its canonical text."""

    text: str


def freeze(value: Any) -> Hashable:
    """The hashable form of a JSON value. Two values are equal as JSON when their frozen forms are."""
    if not isinstance(value, bool | list | tuple | dict) and value == value:  # NaN has to equal itself
        return value  # type: ignore[no-any-return]
    return _as_json(value)


def freeze_canonical(value: Any) -> Hashable:
    """As `freeze`, but quicker. Its strings are valid, and its floats are finite and came from `number`."""
    return Json(_encode(value).decode()) if isinstance(value, (bool, list, dict)) else value


def _as_json(value: Any) -> Json:
    canonical = _canonical(value)
    try:
        return Json(_encode(canonical).decode())
    except (UnicodeEncodeError, TypeError):  # half a surrogate pair, or a key that is not a string
        return Json(json.dumps(canonical, sort_keys=True, separators=(",", ":"), default=_constant))


def number(text: str | float) -> float:
    """A number in its canonical form, in which 1.0 is 1."""
    value = float(text)
    return int(value) if value.is_integer() else value


def thaw(value: Hashable) -> Any:
    return json.loads(value.text) if isinstance(value, Json) else value


class Excerpt(Record, frozen=True):
    """Stands for a long value in a sentence: its text from some point on."""

    text: str


def show(value: Hashable, width: int = 60) -> str:
    """A frozen value as one short line of JSON, for a sentence or a label."""
    text = f"…{value.text}" if isinstance(value, Excerpt) else _text(value)
    return text if len(text) <= width else text[: width - 1] + "…"


def told_apart(items: Sequence[Any]) -> tuple[Any, ...]:
    """The items, with each long value that `show` would confuse with another begun near their difference."""
    texts = {item: _text(item) for item in items if isinstance(item, str | Json)}
    excerpts = {
        one: Excerpt(texts[one][shared_start(texts[one], texts[other]) - 15 :])
        for one, other in permutations(texts, 2)
        if show(one) == show(other)
    }
    return tuple(excerpts.get(item, item) if isinstance(item, str | Json) else item for item in items)


def shared_start(one: Sequence[Any], other: Sequence[Any]) -> int:
    """How many items the two have in common before they first differ."""
    return next(compress(count(), map(ne, one, other)), min(len(one), len(other)))


def _text(value: Hashable) -> str:
    return json.dumps(thaw(value), ensure_ascii=False)


def _canonical(value: Any) -> Any:
    if isinstance(value, float):
        # msgspec would write NaN and the infinities as null.
        return number(value) if value - value == 0 else msgspec.Raw(json.dumps(value))
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    return value


def _constant(value: Any) -> float:
    if isinstance(value, msgspec.Raw):
        return float(bytes(value))
    raise TypeError(f"a {type(value).__name__} is not a JSON value")
