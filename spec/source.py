"""Finds the text and the syntax tree of a function."""

import ast
import linecache
from collections.abc import Callable
from functools import cache
from types import CodeType, FunctionType
from typing import Any, TypeVar

from latticework.spec.errors import DefinitionError

F = TypeVar("F", bound=Callable[..., Any])


def error_at(function: Callable[..., Any], problem: str, hint: str, line: int = 0) -> DefinitionError:
    code = function.__code__
    return DefinitionError(code.co_filename, line or code.co_firstlineno, problem, hint)


def plain(function: F) -> F:
    """The function, if it is one whose text can be found."""
    if not isinstance(function, FunctionType):
        raise TypeError(f"a function written with `def` is needed here, not a {type(function).__name__}")
    return function


def syntax(function: Callable[..., Any]) -> ast.FunctionDef:
    """The function's `def`, with the line numbers of its file."""
    code = function.__code__
    found = _functions("".join(linecache.getlines(code.co_filename))).get(code.co_firstlineno)
    if found is None or found.name != code.co_name:
        raise error_at(
            function, f"cannot read the text of `{code.co_name}`", "write it with `def`, in a file"
        )
    return found


def text(function: Callable[..., Any]) -> str:
    """The function as it stands in its file, decorators included."""
    code: CodeType = function.__code__
    return "".join(
        linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : syntax(function).end_lineno]
    )


@cache
def _functions(source: str) -> dict[int, ast.FunctionDef]:
    return {
        min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)]): node
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.FunctionDef)
    }
