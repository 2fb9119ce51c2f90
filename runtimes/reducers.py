"""Reducers, which fold a contribution into a cell's value, and merges, which join a sandbox's with it."""

from collections.abc import Callable, Iterable
from typing import Any

from latticework.runtimes.values import decode, encode
from latticework.spec.errors import UsageError
from latticework.spec.values import freeze, show

Reducer = Callable[[Any, Any], Any]  # (current, contribution) -> new
Merge = Callable[[Any, Any, Any], Any]  # (base, ours, theirs) -> new


def append(current: Any, item: Any) -> list[Any]:
    return [*_list(current), item]


def add(current: Any, amount: Any) -> float:
    return _number(current) + _number(amount)


def merge_appends(base: Any, ours: Any, theirs: Any) -> list[Any]:
    """Their list, and then what we appended."""
    kept = len(_list(base))
    if freeze(_list(ours)[:kept]) != freeze(_list(base)):
        raise UsageError("`merge_appends` needs a sandbox that only appended, and this one changed the list")
    return [*_list(theirs), *_list(ours)[kept:]]


def merge_sums(base: Any, ours: Any, theirs: Any) -> float:
    """Their number, plus what we added."""
    return _number(theirs) + _number(ours) - _number(base)


def fold(text: str, contributions: Iterable[tuple[Reducer, str]]) -> str:
    for reducer, contribution in contributions:
        text = encode(reducer(decode(text), decode(contribution)))
    return text


def _list(value: Any) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise UsageError(f"only a list can be appended to, and {show(freeze(value))} is not one")
    return value or []


def _number(value: Any) -> float:
    if value is not None and type(value) not in (int, float):
        raise UsageError(f"only numbers can be added, and {show(freeze(value))} is not one")
    return value or 0
