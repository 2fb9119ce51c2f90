"""Any Python object as JSON, as a digest, and as a copy."""

import copy
import dataclasses
import hashlib
import json
import math
from collections.abc import Mapping, Set
from datetime import date
from typing import Any, TypeVar

T = TypeVar("T")

LONGEST_VALUE = 10_000  # characters of JSON; a trace holds the digest of anything longer

_ATOMS = frozenset({str, int, float, bool, type(None)})
_text = json.JSONEncoder(sort_keys=True).encode


def _is_flat(value: Any) -> bool:
    return type(value) is dict and _ATOMS.issuperset(map(type, value.values()))


def copied(value: T) -> T:
    """A deep copy. What cannot be copied, such as a lock or a client, is shared."""
    if _is_flat(value):
        return dict(value)  # type: ignore[call-overload, no-any-return]
    try:
        return copy.deepcopy(value)
    except TypeError:
        if isinstance(value, Mapping):
            return {key: copied(item) for key, item in value.items()}  # type: ignore[return-value]
        return list(map(copied, value)) if isinstance(value, list) else value  # type: ignore[return-value]


def as_json(value: Any, within: tuple[int, ...] = ()) -> Any:
    """The value as JSON. A framework's store may take any object, so this refuses none."""
    if type(value) is int or (type(value) is str and value.isascii()):
        return value
    if isinstance(value, float):
        return repr(value) if not math.isfinite(value) else int(value) if value.is_integer() else value
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()  # a lone surrogate cannot be written
    if value is None or isinstance(value, int):
        return value
    if id(value) in within:
        return "..."
    within = (*within, id(value))
    if isinstance(value, dict | Mapping):
        return {as_json(k if isinstance(k, str) else repr(k)): as_json(v, within) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item, within) for item in value]
    if isinstance(value, Set):
        return sorted((as_json(item, within) for item in value), key=_text)
    if hasattr(type(value), "model_fields"):  # pydantic's
        return as_json(dict(value), within)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {
            field.name: as_json(getattr(value, field.name), within) for field in dataclasses.fields(value)
        }
    if repr(value) == object.__repr__(value) and hasattr(value, "__dict__"):
        return as_json(vars(value), within)  # its repr is an address, which differs from copy to copy
    return value.isoformat() if isinstance(value, date) else as_json(repr(value))


def digest(value: Any) -> str:
    """Equal for values that are equal as JSON."""
    return hashlib.sha256(_text(as_json(value)).encode()).hexdigest()[:32]


def traced(value: Any) -> Any:
    """The value as a trace holds it."""
    held = as_json(value)
    length = len(_text(held))
    return held if length <= LONGEST_VALUE else f"{length:,} characters with digest {digest(held)}"


def is_traced_from(original: str | None, held: Any) -> bool:
    """Whether a trace holds this for the value that has this digest, or with None, for no value."""
    if original is None or held is None:
        return original is held
    return digest(held) == original or (isinstance(held, str) and held.endswith(f" digest {original}"))
