"""Python's values, made symbolic. A collection is a function from keys, so one form serves both logics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from latticework.proofs.symbolic.logic import Formula, Term
from latticework.spec.sorts import Sort

# One of the classes below, a Python tuple of values, or a plain object such as a function.
Value = Any


class Unsupported(Exception):
    """Something outside the subset. The interpreter adds the file and the line."""

    def __init__(self, problem: str, hint: str) -> None:
        self.problem, self.hint = problem, hint


@dataclass(frozen=True, slots=True)
class Bool:
    formula: Formula
    exact: bool = True  # False where only the truth is known, as of `a or b` on other types


@dataclass(frozen=True, slots=True)
class Scalar:
    term: Term
    sort: Sort


@dataclass(frozen=True, slots=True)
class Maybe:
    """`value` where `present` holds, and None elsewhere."""

    present: Formula
    value: Value


@dataclass(frozen=True, slots=True)
class Set:
    sort: Sort | None  # None for the empty set
    has: Callable[[Term], Formula]


@dataclass(frozen=True, slots=True)
class Dict:
    keys: Set
    get: Callable[[Term], Value]  # meaningful for keys only


@dataclass(frozen=True, slots=True)
class Seq:
    sort: Sort | None  # None for the empty sequence
    length: Term
    at: Callable[[Term], Term]
    count: Callable[[Term], Term]


@dataclass(frozen=True, slots=True)
class Struct:
    type: Any
    field: Callable[[str], Value]


@dataclass(frozen=True, slots=True)
class Items:
    """Anything else that can be looped over. Order is not kept, and nothing in the subset can observe it."""

    exists: Callable[[Callable[[Value], Formula]], Formula]
    total: Callable[[Callable[[Value], Term]], Term]
    once: bool = False  # a generator, which CPython uses up
    view: bool = False  # the `.values()` or `.items()` of a map, which has none of a list's methods


def kind(value: Value) -> str:
    """The value's type, in the words of an error message."""
    match value:
        case Maybe(_, inner):
            return "None" if inner is None else kind(inner)
        case Scalar(_, sort):
            name = "operation's id" if sort.name == "Op" else sort.name.lower()
            return f"an {name}" if name[0] in "aeio" else f"a {name}"
        case Struct(cls, _):
            return "an operation" if cls.__name__ == "Operation" else f"a {cls.__name__}"
        case Items(once=once, view=view):
            return "a generator" if once else "a view of a map" if view else "a list"
    names = {Bool: "a truth value", Set: "a set", Dict: "a map", Seq: "a sequence"}
    return names.get(type(value), f"a {type(value).__name__}")
