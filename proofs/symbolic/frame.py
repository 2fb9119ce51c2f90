"""One call being interpreted: its function, its local names, and where to lay the blame."""

import ast
import builtins
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from latticework.proofs.symbolic.constructors import lift
from latticework.proofs.symbolic.facts import entail
from latticework.proofs.symbolic.logic import Formula, Logic
from latticework.proofs.symbolic.values import Maybe, Unsupported, Value, kind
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
    facts: tuple[Formula, ...] = ()  # if strict: the tests that were passed on the way here

    @property
    def skips_dead_code(self) -> bool:
        """Checking against the subset looks at all code, unless a test may be keeping a None from it."""
        return not self.strict or any(isinstance(v, Maybe) and v.value is None for v in self.names.values())

    def error(self, node: ast.stmt | ast.expr, problem: str, hint: str) -> DefinitionError:
        return error_at(self.function, problem, hint, node.lineno)

    def bind(self, target: ast.expr, value: Value) -> "Frame":
        if isinstance(target, ast.Name):
            names = {**self.names, target.id: value}
            return Frame(self.g, self.function, names, self.strict, self.callers, self.call, self.facts)
        if not isinstance(target, ast.Tuple):
            raise self.error(target, "only a plain name can be assigned to", "records cannot be changed")
        value = self.certain(target, value, "what is unpacked")
        if not isinstance(value, tuple) or len(value) != len(target.elts):
            raise self.error(target, f"cannot unpack {kind(value)} here", "use one name for each item")
        frame = self
        for part, item in zip(target.elts, value, strict=True):
            frame = frame.bind(part, item)
        return frame

    def given(self, fact: Formula) -> "Frame":
        """The frame of code that runs only where the fact holds."""
        return replace(self, facts=(*self.facts, fact)) if self.strict else self

    def narrowed(self, value: Value) -> Value:
        """The value as one that is never None, if the facts show that. It can then leave them behind."""
        if self.strict and isinstance(value, tuple):
            return tuple(map(self.narrowed, value))
        if self.strict and isinstance(value, Maybe) and value.value is not None:
            return self.narrowed(value.value) if entail(self.facts, value.present) else value
        return value

    def certain(self, node: ast.expr, value: Value, called: str = "") -> Value:
        """The value of the node, for a use in which CPython would raise on None."""
        if not isinstance(value := self.narrowed(value), Maybe):
            return value
        if self.strict:
            problem = f"{called or f'`{ast.unparse(node)}`'} may be None here, and CPython would raise"
            raise self.error(
                node, problem, "test it with `is not None` first, or give it a value on every path"
            )
        return value if value.value is None else value.value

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
