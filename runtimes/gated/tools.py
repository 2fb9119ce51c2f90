"""What is declared of a tool, and how it and its compensation are called."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, get_args

from latticework.runtimes.engine.arguments import (
    by_name,
    fields,
    require_known,
    required,
    signature_of,
    wanted,
)
from latticework.runtimes.engine.keying import Refusals, require_refusals
from latticework.runtimes.gated.ledger import Kind
from latticework.runtimes.values import distinct_names
from latticework.spec.errors import UsageError, suggest

KEY = "idempotency_key"
RESULT = "result"
Resources = Iterable[str] | Callable[..., Iterable[str]]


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
        return signature_of(self.function)

    def named(self, args: Iterable[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The arguments by name. A call that does not fit is refused here, while that is still harmless."""
        if KEY in kwargs:
            raise UsageError(f"`{KEY}` is given to `{self.name}` by the runtime, not by its caller")
        return by_name(self.name, self.signature, args, kwargs | self._key(""))

    def touched(self, named: dict[str, Any]) -> list[str]:
        if callable(self.resources):
            return distinct_names(self.resources(**wanted(self.resources, named)), "resource")
        return distinct_names([template.format_map(named) for template in self.resources], "resource")

    def sending(self, args: list[Any], kwargs: dict[str, Any], key: str) -> Callable[[], Any]:
        return partial(self.function, *args, **kwargs, **self._key(key))

    def undoing(self, args: list[Any], kwargs: dict[str, Any], key: str, result: Any) -> Callable[[], Any]:
        assert self.undo is not None
        return partial(self.undo, **wanted(self.undo, self.named(args, kwargs) | {KEY: key, RESULT: result}))

    @property
    def undo_needs_result(self) -> bool:
        return self.undo is not None and RESULT in required(self.undo)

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
    require_refusals(name, tool.refusals)
    if tool.undo is not None:
        require_known(f"`undo` of tool `{name}`", required(tool.undo), parameters | {KEY, RESULT})
    names = required(tool.resources) if callable(tool.resources) else fields("a resource", tool.resources)
    require_known(f"`resources` of tool `{name}`", names, parameters - {KEY})
