"""The arguments of a tool's call by name, for the templates and functions that are declared over them."""

import inspect
import re
import string
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from latticework.spec.errors import UsageError, suggest


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    if not callable(function):
        raise UsageError(f"a tool and its `undo` are functions, and {function!r:.60} is not")
    try:
        return inspect.signature(function)
    except ValueError:  # some built-in functions do not say
        return inspect.signature(lambda *args, **kwargs: None)


def by_name(
    tool: str, signature: inspect.Signature, args: Iterable[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """A call that does not fit is refused here, while that is still harmless."""
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise UsageError(f"this call does not fit tool `{tool}`: {error}") from None
    bound.apply_defaults()
    return dict(bound.arguments)


def fields(place: str, templates: Iterable[str]) -> list[str]:
    """The arguments that the templates name."""
    try:
        parts = [field for each in templates for _, field, _, _ in string.Formatter().parse(each)]
    except ValueError as error:
        raise UsageError(f"{place} reads like 'room/{{hotel}}': {error}") from None
    return [re.split(r"[.\[]", field)[0] for field in parts if field is not None]


def required(function: Callable[..., Any]) -> list[str]:
    parameters = signature_of(function).parameters.values()
    if any(each.kind is each.POSITIONAL_ONLY for each in parameters):
        raise UsageError(f"{function!r:.60} is given its arguments by name; wrap it in a lambda")
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [each.name for each in parameters if each.default is each.empty and each.kind not in variadic]


def wanted(function: Callable[..., Any], known: dict[str, Any]) -> dict[str, Any]:
    """Those of the known values that the function has a parameter for."""
    signature = signature_of(function)
    if keywords(signature):
        return known
    return {name: value for name, value in known.items() if name in signature.parameters}


def keywords(signature: inspect.Signature) -> str | None:
    """The name of its `**` parameter."""
    return next((each.name for each in signature.parameters.values() if each.kind is each.VAR_KEYWORD), None)


def require_known(place: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            hint = suggest(name, sorted(known)) if known else "the tool has no parameters"
            raise UsageError(f"{place} asks for `{name}`, which no call has; {hint}")
