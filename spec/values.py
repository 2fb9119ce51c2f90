"""JSON values in a form that Python compares as JSON does: 1 equals 1.0, and true does not equal 1."""

import json
from collections.abc import Hashable
from typing import Any

from latticework.spec.immutable import Record


class Json(Record, frozen=True):
    """A boolean, array or object, held as its canonical text."""

    text: str


def freeze(value: Any) -> Hashable:
    """The hashable form of a JSON value. Two values are equal as JSON when their frozen forms are."""
    if isinstance(value, bool | list | tuple | dict):
        return Json(json.dumps(_canonical(value), sort_keys=True, ensure_ascii=False))
    return value  # type: ignore[no-any-return]


def thaw(value: Hashable) -> Any:
    return json.loads(value.text) if isinstance(value, Json) else value


def show(value: Hashable, width: int = 60) -> str:
    """A frozen value as one short line of JSON, for a sentence or a label."""
    text = value.text if isinstance(value, Json) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= width else text[: width - 1] + "…"


def _canonical(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    return value
