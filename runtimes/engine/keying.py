"""From a call's arguments to its effect key.

One effect with two keys would be repeated, and of two effects with one key the second would never happen.
So only values that print alike in every process go in a key, and no two of them run together.
"""

import string
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from latticework.runtimes.engine import arguments
from latticework.runtimes.unfinished import as_json
from latticework.runtimes.values import encode, require_name
from latticework.spec.errors import UsageError

Key = str | Callable[..., str]
Refusals = type[Exception] | tuple[type[Exception], ...]

_FORMATTER = string.Formatter()
_NAMING = (str, int, float, Decimal, UUID, date, PurePath)
LONGEST_ARGUMENT = 2000  # characters that are kept of one, in case of a doubt


@dataclass(frozen=True)
class KeyedCall:
    key: str
    name: str
    arguments: str = "[[],{}]"  # JSON, to show to a person
    refusals: Refusals = ()


class Keying:
    """A tool's `key=`: a template over its arguments, or a function of those that it names.

    A template such as "mail/{user[id]}/{day}" takes strings, numbers, UUIDs, dates, paths and enums of these.
    17, 17.0 and "17" are one key. Anything else, None and "" included, is refused before the call.
    """

    def __init__(self, name: str, function: Callable[..., Any], key: Key, refusals: Refusals = ()) -> None:
        self.name, self.key, self.refusals = name, key, refusals
        self._signature, self._place = arguments.signature_of(function), f"`key` of tool `{name}`"
        self._keywords = arguments.keywords(self._signature)
        require_refusals(name, refusals)
        if callable(key):
            names = arguments.required(key)
        elif isinstance(key, str) and key:
            names = arguments.fields(self._place, [key])
            _require_apart(self._place, key)
        else:
            raise UsageError(
                f"{self._place} reads like 'refund/{{order}}', or is a function; not {key!r:.60}"
            )
        if not self._keywords:
            arguments.require_known(self._place, names, self._signature.parameters)

    def call(self, args: Iterable[Any], kwargs: Mapping[str, Any]) -> KeyedCall:
        args = list(args)
        key = self.of(arguments.by_name(self.name, self._signature, args, kwargs))
        shown = [list(map(_shown, args)), {name: _shown(value) for name, value in kwargs.items()}]
        return KeyedCall(key, self.name, encode(shown), self.refusals)

    def of(self, named: dict[str, Any]) -> str:
        """The key, given the arguments by name."""
        if self._keywords:
            named = named | named[self._keywords]
        if callable(self.key):
            arguments.require_known(self._place, arguments.required(self.key), named)
            key = self.key(**arguments.wanted(self.key, named))
        else:
            key = filled(self._place, self.key, named)
        require_name(key, f"an effect of `{self.name}`")
        return key


def filled(place: str, template: str, named: Mapping[str, Any]) -> str:
    key, last = "", ""  # the last value is escaped only if another follows it
    between = ""
    for literal, field, spec, conversion in _FORMATTER.parse(template):
        between += literal
        if field is not None:
            key += _escaped(last, between[:1]) + between
            last, between = _text(place, field, spec or "", conversion, named), ""
    return key + last + between


def _text(place: str, field: str, spec: str, conversion: str | None, named: Mapping[str, Any]) -> str:
    try:
        value = _FORMATTER.get_field(field, (), named)[0]
        value = value.value if isinstance(value, Enum) else value
        if not isinstance(value, _NAMING) or value == "":
            raise ValueError(f"it is {value!r:.60}, which names nothing; use a string or a number")
        if isinstance(value, float | Decimal) and value % 1 == 0:  # a model may send 17.0 for 17
            value = int(value)
        return format(_FORMATTER.convert_field(value, conversion), spec)
    except (LookupError, AttributeError, TypeError, ValueError, ArithmeticError) as error:
        cause = f"there is no {error}" if isinstance(error, KeyError) else error
        raise UsageError(f"{place} cannot take `{field}` from this call: {cause}") from None


def require_refusals(tool: str, refusals: Refusals) -> None:
    classes = refusals if isinstance(refusals, tuple) else (refusals,)
    if not all(isinstance(each, type) and issubclass(each, Exception) for each in classes):
        raise UsageError(f"`refusals` of tool `{tool}` is an exception class, or a tuple of them")


def _require_apart(place: str, template: str) -> None:
    between = None  # the text since the last field
    for literal, field, _, _ in _FORMATTER.parse(template):
        between = None if between is None else between + literal
        if field is not None:
            if between is not None and (not between or between[0].isalnum() or between[0] == "%"):
                raise UsageError(f"{place} needs a sign such as `/` between two values, to tell them apart")
            between = ""


def _escaped(text: str, separator: str) -> str:
    """As in a URL."""
    if not text:
        return text
    return text.replace("%", "%25").replace(separator, "".join(f"%{byte:02X}" for byte in separator.encode()))


def _shown(value: Any) -> Any:
    text = as_json([[value]])  # as deep as it will be stored
    return value if text is not None and len(text) <= LONGEST_ARGUMENT else ascii(value)[:LONGEST_ARGUMENT]
