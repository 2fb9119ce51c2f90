"""Values are held as JSON text, so that no caller ever shares an object with the store."""

import math
import re
from collections.abc import Collection, Iterable
from typing import Any

import msgspec

from latticework.spec.errors import UsageError
from latticework.spec.values import freeze

NULL = "null"
LONGEST_NAME = 512  # characters; at four bytes each, this still fits a PostgreSQL index
# After a prefix, it names the line for all cells under that. Unicode keeps it out of text.
EVERYTHING = "\uffff"
LARGEST = 128_000_000  # bytes of JSON that one operation may read and write; `check` reads any such record
DEEPEST = 100  # levels of nesting; far more, and a value could be stored but never exported


def plain(value: Any) -> Any:
    """Frameworks hand out subclasses of these, such as the text of a chat message."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    raise TypeError


_encode = msgspec.json.Encoder(enc_hook=plain).encode
decode = msgspec.json.Decoder().decode


def encode(value: Any) -> str:
    try:
        text = _encode(value).decode()
        if len(text) <= 2 * DEEPEST:
            if type(value) is int:
                return text
        elif text.count("[") + text.count("{") > DEEPEST and _is_too_deep(value):
            raise RecursionError
        # The encoder also takes sets, dates, NaN and huge integers, which do not come back as they went in.
        if decode(text) == value:
            return text
    except RecursionError:
        raise UsageError(f"the value is not JSON of at most {DEEPEST} levels, or holds itself") from None
    except (TypeError, ValueError, msgspec.MsgspecError) as error:
        _require_json(value, "the value")
        raise UsageError(f"the value is not JSON: {error}") from None
    _require_json(value, "the value")
    return text


def require_fits(texts: Collection[str], what: str) -> None:
    """Counts a float such as 1e300 by its digits, as an export spells them out."""
    if sum(map(len, texts)) * 64 > LARGEST:  # or no way of writing them is too long
        size = sum(
            len(text.encode()) + sum(map(int, re.findall(r"e(\d{2,3})[,\]}]", text))) for text in texts
        )
        if size > LARGEST:
            raise UsageError(
                f"{what} comes to {size:,} bytes of JSON, and one operation may read and write {LARGEST:,}. "
                "Keep large data elsewhere, and its name in a cell."
            )


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST + 1):
        containers = [each for each in level if isinstance(each, dict | list | tuple)]
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    return bool(containers)


def _require_json(value: Any, place: str) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            if not isinstance(key, str):
                raise UsageError(f"{place} is not JSON: its key {key!r} is not a string")
            _require_json(item, f"{place}[{key!r}]")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            _require_json(item, f"{place}[{index}]")
    elif isinstance(value, float) and not math.isfinite(value):
        raise UsageError(f"{place} is not JSON: it is {value}")
    elif not isinstance(value, str | int | float | None):
        raise UsageError(f"{place} is not JSON: it is of type {type(value).__name__}")


def same(one: str, other: str) -> bool:
    """Equal as JSON: key order is irrelevant, 1 equals 1.0, and true does not equal 1."""
    if one == other:
        return True
    left, right = decode(one), decode(other)
    return bool(left == right and freeze(left) == freeze(right))


def require_name(name: str, what: str) -> None:
    """Refuses what some store could not hold, so that a program behaves alike on all of them."""
    if type(name) is str and 0 < len(name) <= LONGEST_NAME and name.isprintable():
        return
    if not isinstance(name, str) or not 0 < len(name) <= LONGEST_NAME:
        raise UsageError(f"{what} is named by a string of 1 to {LONGEST_NAME} characters, not {name!r:.60}")
    if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in name):
        raise UsageError(f"the name of {what} cannot hold a NUL or a lone surrogate: {name!r:.60}")


def distinct_names(names: Iterable[str], noun: str = "cell") -> list[str]:
    """Each once, in the order given."""
    if isinstance(names, str):
        raise UsageError(f"{noun}s are given as a list, as in [{names!r}]")
    listed = list(names)
    for name in listed:
        require_name(name, f"a {noun}")
    return list(dict.fromkeys(listed))
