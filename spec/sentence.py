"""Turns a finding into the sentence that its anomaly's docstring spells."""

import ast
import inspect
from collections.abc import Callable
from functools import cache
from string import Formatter
from typing import Any

from latticework.spec.anomaly import Anomaly, Finding
from latticework.spec.errors import suggest
from latticework.spec.operation import Operation
from latticework.spec.source import error_at, syntax
from latticework.spec.values import show

FIELDS = (*Operation.__struct_fields__, "read_set", "write_set")


def summary(function: Callable[..., Any]) -> str:
    """The first paragraph of a docstring, on one line."""
    return paragraphs(function.__doc__)[0]


def paragraphs(docstring: str | None) -> list[str]:
    """Each on one line. There is always a first, which may be empty."""
    return [" ".join(each.split()) for each in inspect.cleandoc(docstring or "").split("\n\n")]


def describe(item: Any) -> str:
    """An operation, value or collection, in few words."""
    if isinstance(item, Operation):
        return f"operation {_name(item.id)} ({_name(item.agent)})"
    if isinstance(item, dict):
        return "{" + _few([f"{show(key)}: {show(item[key])}" for key in sorted(item)]) + "}"
    if isinstance(item, frozenset | set):
        return "{" + _few(sorted(map(describe, item))) + "}"
    if isinstance(item, tuple):
        return "[" + _few([describe(part) for part in item]) + "]"
    return show(item)


def explain(anomaly: Anomaly, finding: Finding) -> str:
    places = placeholders(anomaly)
    sentence = ""
    for literal, field, _, _ in Formatter().parse(summary(anomaly.definition)):
        sentence += literal
        if field is not None:
            name, _, attribute = field.partition(".")
            item = finding[places[name]]
            sentence += describe(getattr(item, attribute) if attribute else item)
    return sentence[:1].upper() + sentence[1:]


@cache
def placeholders(anomaly: Anomaly) -> dict[str, int]:
    """Where in a finding each name of the docstring stands. Refuses a docstring that cannot be filled."""
    function = anomaly.definition
    tree = syntax(function)
    line = tree.body[0].lineno
    if not summary(function):
        hint = 'start it with a sentence such as """{op} wrote {cell} without reading it."""'
        raise error_at(function, f"`{tree.name}` has no docstring", hint, tree.lineno)
    try:
        fields = [field for _, field, _, _ in Formatter().parse(summary(function)) if field is not None]
    except ValueError as error:
        raise error_at(function, f"bad docstring: {error}", "write a plain brace twice", line) from None
    yielded = _yielded_names(tree)
    for field in fields:
        name, dot, attribute = field.partition(".")
        if name not in yielded:
            hint = suggest(name, yielded) if yielded else "yield it by that name, at one place in every yield"
            raise error_at(function, f"the docstring names {{{field}}}, which is not yielded", hint, line)
        if dot and attribute not in FIELDS:
            problem = f"the docstring names {{{field}}}, but an operation has no `{attribute}`"
            raise error_at(function, problem, suggest(attribute, FIELDS), line)
    return yielded


def with_fields(anomaly: Anomaly) -> set[str]:
    """The names whose fields the docstring shows, and which must therefore be operations."""
    fields = (field or "" for _, field, _, _ in Formatter().parse(summary(anomaly.definition)))
    return {field.partition(".")[0] for field in fields if "." in field}


def _yielded_names(tree: ast.FunctionDef) -> dict[str, int]:
    """The names that stand at the same place in every yield."""
    yields = [node.value for node in ast.walk(tree) if isinstance(node, ast.Yield)]
    rows = [value.elts if isinstance(value, ast.Tuple) else [value] for value in yields]
    named = [
        {(item.id, place) for place, item in enumerate(row) if isinstance(item, ast.Name)} for row in rows
    ]
    return dict(sorted(set.intersection(*named))) if named else {}


def _name(name: int | str) -> str:
    return show(name, 42).strip('"')


def _few(items: list[str]) -> str:
    return ", ".join(items if len(items) <= 8 else [*items[:7], f"… {len(items) - 7} more"])
