"""The kinds of thing that a history speaks of, and the finite stand-ins that bounded engines use."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

Bounds = Mapping[str, int]


@dataclass(frozen=True, eq=False)
class Sort:
    """A type of the logic. Annotating a Python type with one tells every engine what to range over."""

    name: str
    elements: Callable[[Bounds], Sequence[Hashable]]
    numeric: bool = False


class Sized(Sort):
    """A sort of a user's model. The bound of the same name says how many there are."""


class Enumerated(Sort):
    """The members of a `StrEnum`, which are the same at any size."""


def names(name: str) -> Sized:
    return Sized(name, _numbered(name.lower(), name))


def numbers(name: str) -> Sized:
    """As far below 0 as above, since a Python `int` can be negative. The simplest come first."""
    return Sized(name, lambda bounds: (*range(bounds[name] + 1), *range(-1, -bounds[name] - 1, -1)), True)


def around(sort: Sort, bounds: Bounds) -> range:
    """The numbers that one step may compute from those of the sort, whether or not they are within bounds."""
    return range(-2 * bounds[sort.name] - 1, 2 * bounds[sort.name] + 2)


def _numbered(prefix: str, bound: str) -> Callable[[Bounds], list[str]]:
    return lambda bounds: [f"{prefix}{n + 1}" for n in range(bounds[bound])]


def agent_name(number: int) -> str:
    """A first name, as `a1` would look like the anomaly A1. They come in alphabetical order."""
    named = ("ann", "bob", "cy", "dee", "eve", "fay", "gus", "hal", "ivy", "jo")
    return named[number] if number < len(named) else f"jo{number + 1}"


def _values(bounds: Bounds) -> list[str]:
    return ["xyz"[n] if n < 3 else f"z{n - 2}" for n in range(bounds["values"])]


def _tools(bounds: Bounds) -> list[str]:
    # Two signatures a name, so that two tools are enough to change one.
    return [f"t{n // 2 + 1}@v{n % 2 + 1}" for n in range(bounds["tools"])]


OP = Sort("Op", lambda bounds: range(bounds["ops"]))
AGENT = Sort("Agent", lambda bounds: [agent_name(n) for n in range(bounds["agents"])])
CELL = Sort("Cell", _numbered("c", "cells"))
VALUE = Sort("Value", _values)
TOOL = Sort("Tool", _tools)
REPLICA = Sort("Replica", _numbered("r", "replicas"))
TIME = Sort("Time", lambda bounds: range(bounds["ops"] + 1), numeric=True)
# A machine names an effect by its place in the order of issue.
EFFECT = Sort("Effect", lambda bounds: range(bounds["effects"]), numeric=True)

OpId = Annotated[int | str, OP]
Agent = Annotated[str, AGENT]
Cell = Annotated[str, CELL]
Value = Annotated[Hashable, VALUE]
Tool = Annotated[str, TOOL]
Replica = Annotated[str, REPLICA]
Time = Annotated[float, TIME]
Effect = Annotated[Hashable, EFFECT]
Position = Annotated[int, EFFECT]
