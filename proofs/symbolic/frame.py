"""One call being interpreted: its function, its local names, and where to lay the blame."""

import ast
import builtins
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from latticework.proofs.symbolic.constructors import lift
from latticework.proofs.symbolic.logic import Logic
from latticework.proofs.symbolic.values import Unsupported, Value, kind
from latticework.spec.errors import DefinitionError, suggest
from latticework.spec.source import error_at


@dataclass(frozen=True, slots=True)
class Frame:
    g: Logic
    function: Any
    names: Mapping[str, Value]
    # Definitions, guards and lemmas of histories keep to the documented subset, on which CPython never
    # raises. Machines may also build values.
    strict: bool
    callers: tuple[Any, ...]
    call: Callable[["Frame", Any, list[Value], dict[str, Value]], Value]  # runs a helper's statements

    @property
    def skips_dead_code(self) -> bool:
        """Checking a function against the subset has to look at all of it."""
        return not self.strict

    def error(self, node: ast.stmt | ast.expr, problem: str, hint: str) -> DefinitionError:
        return error_at(self.function, problem, hint, node.lineno)

    def bind(self, target: ast.expr, value: Value) -> "Frame":
        if isinstance(target, ast.Name):
            return Frame(
                self.g, self.function, {**self.names, target.id: value}, self.strict, self.callers, self.call
            )
        if not isinstance(target, ast.Tuple):
            raise self.error(target, "only a plain name can be assigned to", "records cannot be changed")
        if not isinstance(value, tuple) or len(value) != len(target.elts):
            raise self.error(target, f"cannot unpack {kind(value)} here", "use one name for each item")
        frame = self
        for part, item in zip(target.elts, value, strict=True):
            frame = frame.bind(part, item)
        return frame

    def relaxed(self) -> "Frame":
        return replace(self, strict=False)

    def resolve(self, name: str) -> Value:
        if name in self.names:
            return self.names[name]
        code = self.function.__code__
        if name in code.co_varnames or name in code.co_cellvars:
            hint = "a name that is set in a loop or in one branch can be used only there"
            raise Unsupported(f"`{name}` may have no value here", hint)
        if name in code.co_freevars:
            return lift(self.g, self.function.__closure__[code.co_freevars.index(name)].cell_contents)
        for scope in (self.function.__globals__, vars(builtins)):
            if name in scope:
                return lift(self.g, scope[name])
        raise Unsupported(f"`{name}` is not defined", suggest(name, self.names))
