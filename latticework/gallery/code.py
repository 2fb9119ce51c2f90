"""Shows Python and TLA+ as they stand in their files."""

import ast
import keyword
import re
from collections.abc import Callable, Iterable
from functools import cache
from types import FunctionType
from typing import Any

from latticework.drawing.markup import Markup, tag
from latticework.models.base import BASE
from latticework.models.ledger import flag
from latticework.models.levels import level_guards
from latticework.proofs.plan import Plan
from latticework.proofs.tlc import launch
from latticework.spec.source import syntax, text

Function = Callable[..., Any]

_PYTHON = re.compile(
    rf'(?P<string>""".*?"""|"[^"\n]*")|(?P<comment>#[^\n]*)|(?P<word>\b(?:{"|".join(keyword.kwlist)})\b)',
    re.DOTALL,
)
_TLA = re.compile(
    r'(?P<string>"[^"\n]*")|(?P<comment>\\\*[^\n]*|\(\*.*?\*\))'
    r"|(?P<word>\\[A-Za-z]+|\b(?:LET|IN|IF|THEN|ELSE|DOMAIN|CHOOSE|EXCEPT|UNCHANGED|EXTENDS|MODULE)\b)",
    re.DOTALL,
)
_DEFINITION = re.compile(r"^(?:\\\*.*\n)*(?P<name>\w+)(?:\(.*?\))? ==.*\n(?: .*\n)*", re.MULTILINE)


def python(*functions: Function) -> Markup:
    """The functions, and after them the helpers that they call."""
    return _coloured(_PYTHON, "\n\n".join(text(each) for each in _with_helpers(functions)))


def tla(source: str) -> Markup:
    """The text, and after it the definitions of ours that it uses."""
    known, used = _definitions(), [source]
    defined = set(re.findall(r"^\s*(?:LET )?(\w+)(?:\(.*?\))? ==", source, re.MULTILINE))
    for each in used:
        plain = _TLA.sub(" ", each)
        for name in re.findall(r"(?<![.\w])\w+", plain):
            if name in known and name not in defined:
                defined.add(name)
                used.append(known[name])
    return _coloured(_TLA, "\n\n".join(each.strip("\n") for each in used))


@cache
def _definitions() -> dict[str, str]:
    """By name, each with the comment above it."""
    modules = "".join(launch.source(name) for name in ("Operations", "Anomalies"))
    return {found["name"]: found[0] for found in _DEFINITION.finditer(modules)}


def guards(plan: Plan, name: str) -> list[Function]:
    """What a row has that the base machine has not. A machine that is no row has none to show."""
    if name in plan.catalogue.levels:
        ledger = [flag] if "A7" in plan.catalogue.excluded(name) else []
        return [*(guard.allows for guard in level_guards(name, plan.catalogue.levels)), *ledger]
    if name not in plan.rows:
        return []
    base = {guard for action in BASE.actions for guard in action.guards}
    own = (
        guard for action in plan.rows[name].machine.actions for guard in action.guards if guard not in base
    )
    # A guard that was attached or renamed is a wrapper, whose text says nothing.
    return [guard for guard in dict.fromkeys(own) if guard.__name__ == guard.__code__.co_name]


def _with_helpers(functions: Iterable[Function]) -> list[Function]:
    found = list(functions)
    for function in found:
        for statement in syntax(function).body:
            for node in ast.walk(statement):
                if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                    helper = function.__globals__.get(node.func.id)
                    if isinstance(helper, FunctionType) and helper not in found:
                        found.append(helper)
    return found


def _coloured(tokens: re.Pattern[str], source: str) -> Markup:
    source = source.strip("\n").expandtabs(4)
    parts: list[str] = []
    done = 0
    for token in tokens.finditer(source):
        parts += [source[done : token.start()], tag(f"span.{token.lastgroup}", token[0])]
        done = token.end()
    return tag("pre", parts, source[done:], tabindex=0)
