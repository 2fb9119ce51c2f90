"""The whole state of real objects: all that can be reached from them, whatever the abstraction leaves out."""

import re
from collections import deque
from functools import partial
from hashlib import blake2b
from types import BuiltinFunctionType, CoroutineType, FunctionType, MethodType, ModuleType
from typing import Any

from latticework.spec.immutable import Record

_TOKEN = re.compile(r"-(?<=[0-9a-f]{16}-)([0-9a-f]{8})")  # its count; a search for the dash is far quicker
_SCALARS = frozenset({type(None), bool, int, float, str, bytes})
_CODE = (type, ModuleType, BuiltinFunctionType)


def fingerprint(root: object) -> bytes:
    """Equal for two states that differ only in the tokens that happen to name their operations."""
    return blake2b(anonymous(repr(_told(root, {}))).encode(), digest_size=16).digest()


def anonymous(text: str) -> str:
    """Each token is replaced by its place among them, which is the order in which they were made."""
    parts = _TOKEN.split(text)
    places = {count: str(place) for place, count in enumerate(sorted(set(parts[1::2])))}
    parts[1::2] = map(places.__getitem__, parts[1::2])
    parts[:-1:2] = (before[:-16] for before in parts[:-1:2])
    return "".join(parts)


def _told(value: Any, seen: dict[int, tuple[int, object]]) -> Any:
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind in (tuple, list, deque):
        return [each if type(each) in _SCALARS else _told(each, seen) for each in value]
    if isinstance(value, dict):
        return {
            repr(key): each if type(each) in _SCALARS else _told(each, seen) for key, each in value.items()
        }
    if isinstance(value, set | frozenset):
        return sorted([repr(_told(each, seen)) for each in value])
    if isinstance(value, Record):
        return _told([getattr(value, field) for field in value.__struct_fields__], seen)
    if id(value) in seen:
        return f"object {seen[id(value)][0]}"
    seen[id(value)] = len(seen), value
    return kind.__name__, _told(_parts(value), seen)


def _parts(value: Any) -> Any:
    """A lock has none, as nothing is held between steps."""
    if isinstance(value, _CODE):
        return value.__name__
    if isinstance(value, FunctionType):
        return value.__qualname__, [cell.cell_contents for cell in value.__closure__ or ()]
    if isinstance(value, MethodType):
        return value.__qualname__, value.__self__
    if isinstance(value, CoroutineType) and value.cr_frame:
        return value.__qualname__, value.cr_frame.f_lasti, dict(value.cr_frame.f_locals), value.cr_await
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if hasattr(value, "__slots__"):
        return object.__getstate__(value)
    return getattr(value, "__dict__", None)
