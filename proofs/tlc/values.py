"""TLA+ values as TLC prints them, read into immutable Python values and written back.

A set is a frozenset, a sequence a tuple, a function a `Map` and a record a `Fields`. TLC prints a function
whose domain is 1..n, or empty, as a sequence, and one whose domain is a set of names as a record.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from latticework.spec.immutable import Map


class Fields(Map[str, Any]):
    """A record."""

    __slots__ = ()


@dataclass(frozen=True)
class ModelValue:
    name: str


@dataclass(frozen=True)
class Opaque:
    """A value that TLC printed without listing it, such as `Nat` or `[S -> T]`."""

    text: str


_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|-\d+|\w+|<<|>>|\|->|:>|@@|\.\.|\S', re.DOTALL)
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t", "\r": "\\r", "\f": "\\f"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
_WIDEST_INTERVAL = 100_000


def parse(text: str) -> Any:
    tokens = _TOKEN.findall(text)[::-1]
    try:
        value = _value(tokens)
    except (ValueError, IndexError):
        return Opaque(text.strip())
    return Opaque(text.strip()) if tokens else value


def _value(tokens: list[str]) -> Any:
    """Takes one value off the end of `tokens`, which are in reverse order."""
    token = tokens.pop()
    if token == "{":
        return frozenset(_value(tokens) for _ in _items(tokens, ",", "}"))
    if token == "<<":
        return tuple(_value(tokens) for _ in _items(tokens, ",", ">>"))
    if token == "[":
        return Fields((tokens.pop(), _after("|->", tokens)) for _ in _items(tokens, ",", "]"))
    if token == "(":
        return Map((_value(tokens), _after(":>", tokens)) for _ in _items(tokens, "@@", ")"))
    if token[0] == '"':
        return re.sub(r"\\.", lambda escape: _UNESCAPES.get(escape[0], escape[0]), token[1:-1])
    if token.lstrip("-").isdigit():
        return _interval(int(token), _after("..", tokens)) if tokens[-1:] == [".."] else int(token)
    if not re.fullmatch(r"\w+", token) or token in ("Nat", "Int", "STRING"):
        raise ValueError(token)
    return {"TRUE": True, "FALSE": False}.get(token, ModelValue(token))


def _items(tokens: list[str], separator: str, end: str) -> Iterable[None]:
    """Pauses once at the start of each item, for the caller to take it."""
    if tokens[-1] != end:
        yield None
        while tokens[-1] == separator:
            tokens.pop()
            yield None
    if tokens.pop() != end:
        raise ValueError(end)


def _after(symbol: str, tokens: list[str]) -> Any:
    if tokens.pop() != symbol:
        raise ValueError(symbol)
    return _value(tokens)


def _interval(low: int, high: int) -> frozenset[int]:
    if high - low > _WIDEST_INTERVAL:
        raise ValueError(high)
    return frozenset(range(low, high + 1))


def write(value: Any) -> str:
    """The value as a TLA+ expression. Functions need the TLC module."""
    match value:
        case bool():
            return "TRUE" if value else "FALSE"
        case int():
            return str(value)
        case str():
            return '"' + "".join(_ESCAPES.get(character, character) for character in value) + '"'
        case ModelValue(text) | Opaque(text):
            return text
        case frozenset() | set():
            return "{" + ", ".join(map(write, ordered(value))) + "}"
        case Fields() if value:
            return "[" + ", ".join(f"{name} |-> {write(item)}" for name, item in value.items()) + "]"
        case Mapping() if value:
            return "(" + " @@ ".join(f"{write(key)} :> {write(value[key])}" for key in ordered(value)) + ")"
        case tuple() | list() | Mapping():
            return "<<" + ", ".join(map(write, value)) + ">>"
    raise TypeError(f"TLA+ has no value like {value!r}")


def ordered(values: Iterable[Any]) -> list[Any]:
    """In an order that is the same on every run: numbers by size, and the rest by their text."""
    return sorted(values, key=lambda value: (0, value) if isinstance(value, int) else (1, write(value)))


def as_function(value: Any) -> Mapping[Any, Any]:
    """A function, whichever of its three forms TLC printed it in."""
    return value if isinstance(value, Mapping) else Map(enumerate(value, start=1))
