"""What is declared of a tool, and how it and its compensation are called."""

import inspect
import re
import string
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, get_args

from latticework.runtimes.gated.ledger import Kind
from latticework.runtimes.values import require_name
from latticework.spec.errors import UsageError, suggest

KEY = "idempotency_key"
RESULT = "result"
Resources = Iterable[str] | Callable[..., Iterable[str]]
Refusals = type[Exception] | tuple[type[Exception], ...]


@dataclass(frozen=True)
class Tool:
    """The defaults are what is assumed of a tool that nobody has declared."""

    name: str
    function: Callable[..., Any]
    kind: Kind = "irreversible"
    undo: Callable[..., Any] | None = None
    resources: Resources = ()
    deduplicates: bool = False
    refusals: Refusals = ()

    @cached_property
    def signature(self) -> inspect.Signature:
        return _signature(self.function)

    def named(self, args: Iterable[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The arguments by name. A call that does not fit is refused here, while that is still harmless."""
        if KEY in kwargs:
            raise UsageError(f"`{KEY}` is given to `{self.name}` by the runtime, not by its caller")
        try:
            bound = self.signature.bind(*args, **kwargs, **self._key(""))
        except TypeError as error:
            raise UsageError(f"this call does not fit tool `{self.name}`: {error}") from None
        bound.apply_defaults()
        return dict(bound.arguments)

    def touched(self, named: dict[str, Any]) -> list[str]:
        if callable(self.resources):
            return resource_names(self.resources(**_wanted(self.resources, named)))
        return resource_names([template.format_map(named) for template in self.resources])

    def sending(self, args: list[Any], kwargs: dict[str, Any], key: str) -> Callable[[], Any]:
        return partial(self.function, *args, **kwargs, **self._key(key))

    def undoing(self, args: list[Any], kwargs: dict[str, Any], key: str, result: Any) -> Callable[[], Any]:
        assert self.undo is not None
        return partial(self.undo, **_wanted(self.undo, self.named(args, kwargs) | {KEY: key, RESULT: result}))

    @property
    def undo_needs_result(self) -> bool:
        return self.undo is not None and RESULT in _required(self.undo)

    def _key(self, key: str) -> dict[str, str]:
        return {KEY: key} if KEY in self.signature.parameters else {}


def require_sound(tool: Tool) -> None:
    """A mistake in a declaration would otherwise show only when something has to be undone."""
    name, parameters = tool.name, set(tool.signature.parameters)
    if tool.kind not in get_args(Kind):
        raise UsageError(f"there is no kind of tool `{tool.kind}`; {suggest(str(tool.kind), get_args(Kind))}")
    if tool.kind == "reversible" and tool.undo is None:
        raise UsageError(f"reversible tool `{name}` needs its compensation, as `undo=`")
    if tool.kind in ("irreversible", "pivot") and tool.undo is not None:
        raise UsageError(f"tool `{name}` has an `undo`, so it is reversible or bufferable, not {tool.kind}")
    refusals = tool.refusals if isinstance(tool.refusals, tuple) else (tool.refusals,)
    if not all(isinstance(each, type) and issubclass(each, Exception) for each in refusals):
        raise UsageError(f"`refusals` of tool `{name}` is an exception class, or a tuple of them")
    if tool.undo is not None:
        _require_known(f"`undo` of tool `{name}`", _required(tool.undo), parameters | {KEY, RESULT})
    wanted = _required(tool.resources) if callable(tool.resources) else _fields(tool.resources)
    _require_known(f"`resources` of tool `{name}`", wanted, parameters - {KEY})


def resource_names(resources: Iterable[str]) -> list[str]:
    if isinstance(resources, str):
        raise UsageError(f"resources are given as a list, as in [{resources!r}]")
    names = list(resources)
    for name in names:
        require_name(name, "a resource")
    return list(dict.fromkeys(names))


def _require_known(place: str, wanted: Iterable[str], known: set[str]) -> None:
    for name in wanted:
        if name not in known:
            hint = suggest(name, sorted(known)) if known else "the tool has no parameters"
            raise UsageError(f"{place} asks for `{name}`, which no call has; {hint}")


def _fields(templates: Iterable[str]) -> list[str]:
    try:
        parts = [field for each in templates for _, field, _, _ in string.Formatter().parse(each)]
    except ValueError as error:
        raise UsageError(f"a resource reads like 'room/{{hotel}}': {error}") from None
    return [re.split(r"[.\[]", field)[0] for field in parts if field is not None]


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    if not callable(function):
        raise UsageError(f"a tool and its `undo` are functions, and {function!r:.60} is not")
    try:
        return inspect.signature(function)
    except ValueError:  # some built-in functions do not say
        return inspect.signature(lambda *args, **kwargs: None)


def _required(function: Callable[..., Any]) -> list[str]:
    parameters = _signature(function).parameters.values()
    if any(each.kind is each.POSITIONAL_ONLY for each in parameters):
        raise UsageError(f"{function!r:.60} is given its arguments by name; wrap it in a lambda")
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [each.name for each in parameters if each.default is each.empty and each.kind not in variadic]


def _wanted(function: Callable[..., Any], known: dict[str, Any]) -> dict[str, Any]:
    """Those of the known values that the function has a parameter for."""
    parameters = _signature(function).parameters
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return known
    return {name: value for name, value in known.items() if name in parameters}
