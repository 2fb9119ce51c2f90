"""Anomalies, guards and lemmas as first-order formulas over an unknown history.

Translating one is also how it is checked against the subset. The unknowns are named as in `variables.py`:
`h` is a map from ids to operations, `op` an operation, `ids` a set of ids and `effect` an effect.
"""

import inspect
from collections.abc import Callable
from typing import Any

from latticework.models.machine import is_about_states, parameters
from latticework.models.state import State
from latticework.proofs.symbolic.first_order import FirstOrder, Node
from latticework.proofs.symbolic.interpreter import holds, run
from latticework.proofs.symbolic.operations import items, mapped
from latticework.proofs.symbolic.values import Maybe, Struct, Unsupported, Value, kind
from latticework.proofs.symbolic.variables import variable
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import Map
from latticework.spec.levels import GUARD_ARGUMENTS, Guard, Lemma
from latticework.spec.operation import Operation
from latticework.spec.sentence import placeholders, with_fields
from latticework.spec.shapes import shape_of
from latticework.spec.sorts import OpId, Position
from latticework.spec.source import error_at

UNKNOWNS: dict[str, Any] = {
    "h": Map[OpId, Operation],
    "op": Operation,
    "ids": frozenset[OpId],
    "effect": Position,
}


def _arguments(g: FirstOrder, function: Callable[..., Any], names: tuple[str, ...]) -> list[Value]:
    if len(parameters(function)) != len(names):
        hint = f"write `def {function.__name__}({', '.join(names)}):`"
        raise error_at(function, f"`{function.__name__}` takes the wrong number of arguments", hint)
    unknowns = {name: variable(g, g.leaf, shape_of(UNKNOWNS[name]), (name,)) for name in names}
    if table := unknowns.get("h"):
        unknowns["h"] = mapped(items(g, table), lambda key: table.get(key.term))
    return list(unknowns.values())


def anomaly_formula(anomaly: Anomaly, *, explained: bool = False) -> Node:
    """True of the histories `h` in which the anomaly fires. `explained` checks its docstring too."""
    g, definition = FirstOrder(), anomaly.definition
    if not inspect.isgeneratorfunction(definition):
        hint = "an anomaly is a generator: `yield` the operation to blame, and what the docstring names"
        raise error_at(definition, f"`{definition.__name__}` never yields", hint)

    places = placeholders(anomaly) if explained else {}
    shown = with_fields(anomaly) if explained else ()

    def blames_an_operation(yielded: Value) -> Node:
        finding = yielded if isinstance(yielded, tuple) else (yielded,)
        if any(isinstance(finding[place], Maybe) for place in (0, *(places[name] for name in shown))):
            problem = "the operation to blame, or one whose field the docstring shows, may be None"
            raise Unsupported(problem, "test it with `is not None` first")
        if not isinstance(finding[0], Struct):
            problem = f"the first thing yielded is {kind(finding[0])}"
            raise Unsupported(problem, "yield the operation to blame first")
        for name in shown:
            if not isinstance(item := finding[places[name]], Struct):
                problem = f"the docstring shows a field of `{name}`, which is {kind(item)}"
                raise Unsupported(problem, "only an operation has fields")
        return g.true

    findings = run(g, definition, *_arguments(g, definition, ("h",)), strict=True)
    formula: Node = findings.exists(blames_an_operation)
    return formula


def _condition(function: Callable[..., Any], names: tuple[str, ...]) -> Node:
    g = FirstOrder()
    if inspect.isgeneratorfunction(function):
        raise error_at(function, f"`{function.__name__}` yields", "`return` whether the condition holds")
    formula: Node = holds(g, function, *_arguments(g, function, names), strict=True)
    return formula


def guard_formula(guard: Guard) -> Node:
    """True where the guard allows its action. Its unknowns are those of `GUARD_ARGUMENTS`."""
    return _condition(guard.allows, GUARD_ARGUMENTS[guard.action])


def lemma_formula(lemma: Lemma) -> Node:
    if not is_about_states(lemma):
        return _condition(lemma, ("h",))
    g = FirstOrder()
    formula: Node = holds(g, lemma, variable(g, g.leaf, shape_of(State), ("s",)))
    return formula
