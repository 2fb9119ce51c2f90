"""Refuses a state that an engine could not hold, at the line of its field."""

import inspect
import re
from typing import get_args, get_type_hints

from latticework.machines.place import Place
from latticework.spec.immutable import Record
from latticework.spec.shapes import Misfit, contents, shape_of

TYPES = (
    'use `bool`, `int`, a `NewType("Client", str)` or one of `int`, a `StrEnum`, `X | None`, `frozenset[X]`, '
    "`tuple[X, ...]`, `Map[K, V]` or a `Record`"
)
WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")  # what TLA+ can spell
WORD_HINT = "use ASCII letters, digits and `_`"
_PAIRS = "for a set of pairs or of messages, use `Map[K, frozenset[V]]`, or a `Map` from numbers to records"
# CPython would run these, and Z3 and TLC would not.
_HOOKS = ("__post_init__", "__eq__", "__hash__", "__bool__", "__len__", "__getattribute__")


def check_state(state: Record, at: Place) -> None:
    _check_record(type(state), at, ())
    for name, annotation in get_type_hints(type(state), include_extras=True).items():
        try:
            list(contents(shape_of(annotation), getattr(state, name), f"s.{name}"))
        except Misfit as misfit:
            hint = "mend the default or the type"
            raise _line_of(type(state), name, at).error(f"at first, {misfit}", hint) from None


def _check_record(record: type[Record], at: Place, within: tuple[type, ...]) -> None:
    for name in _HOOKS:
        if inspect.isfunction(getattr(record, name, None)):
            problem = f"a state cannot have a `{name}` of its own"
            raise _line_of(record, name, at).error(problem, "do that in the actions")
    try:
        annotations = get_type_hints(record, include_extras=True)
    except (NameError, TypeError) as fault:
        raise _line_of(record, record.__name__, at).error(str(fault), TYPES) from None
    for name, annotation in annotations.items():
        line = _line_of(record, name, at)
        line.require(WORD.fullmatch(name), f"TLA+ cannot spell `{name}`", WORD_HINT)
        line.require(name != "present", "a field cannot be named `present`", "choose another name")
        for inner in _records(annotation):
            problem = f"a {inner.__name__} cannot hold another"
            line.require(inner not in (*within, record), problem, "keep them side by side in a `Map`")
            _check_record(inner, at, (*within, record))
        try:
            shape_of(annotation)
        except TypeError as fault:
            is_of_pairs = "frozenset[tuple" in str(annotation) or "item of a set" in str(fault)
            raise line.error(f"in `{name}`, {fault}", _PAIRS if is_of_pairs else TYPES) from None


def _records(annotation: object) -> list[type[Record]]:
    """The user's own that it names."""
    if isinstance(annotation, type) and issubclass(annotation, Record):
        return [] if annotation.__module__.startswith("latticework.") else [annotation]
    return [record for part in get_args(annotation) for record in _records(part)]


def _line_of(record: type, name: str, otherwise: Place) -> Place:
    """Where the class declares that name."""
    try:
        lines, first = inspect.getsourcelines(record)
    except (OSError, TypeError):
        return otherwise
    declares = re.compile(rf"\s*(def |class )?{name}\s*[:(]")
    found = (Place(inspect.getfile(record), n) for n, line in enumerate(lines, first) if declares.match(line))
    return next(found, otherwise)
