"""Refuses an action, a guard or a claim that is outside the subset, or gives the wrong kind of answer."""

import inspect
from collections.abc import Sequence
from string import Formatter
from types import FunctionType
from typing import Any

from latticework.machines.place import Place
from latticework.machines.states import TYPES, WORD, WORD_HINT
from latticework.models.machine import Action, Machine, parameters
from latticework.proofs.symbolic import steps
from latticework.proofs.symbolic.first_order import FirstOrder
from latticework.proofs.symbolic.interpreter import holds, run
from latticework.proofs.symbolic.operations import common_sort, unwrap
from latticework.proofs.symbolic.values import (
    Bool,
    Dict,
    Maybe,
    Scalar,
    Seq,
    Set,
    Struct,
    Unsupported,
    Value,
    kind,
)
from latticework.proofs.symbolic.variables import variable
from latticework.spec.errors import suggest
from latticework.spec.sentence import summary
from latticework.spec.shapes import (
    Flag,
    MapOf,
    OptionalOf,
    RecordOf,
    SequenceOf,
    SetOf,
    Shape,
    parts,
    spelling,
)
from latticework.spec.sorts import Sort
from latticework.spec.source import error_at

_FOR_ALL = "take only `s`, and loop over a collection of the state: `all(... for client in s.clients)`"


def check_function(function: Any, at: Place) -> None:
    is_plain = isinstance(function, FunctionType) and function.__name__ != "<lambda>"
    hint = "write it with a plain `def`, and list its name; an action with guards is `Action(f, [guard])`"
    at.require(
        is_plain, f"a function is needed in the place of {getattr(function, '__name__', 'this')}", hint
    )
    code = function.__code__
    if (
        code.co_kwonlyargcount
        or inspect.iscoroutinefunction(function)
        or inspect.isgeneratorfunction(function)
    ):
        raise error_at(
            function, f"`{function.__name__}` is not a plain function", "take plain parameters, and `return`"
        )
    if not all(map(WORD.fullmatch, (function.__name__, *parameters(function)))):
        raise error_at(function, "TLA+ cannot spell this name, or a parameter's", WORD_HINT)


def check_arguments(function: Any, at: Place) -> Action:
    """A function of the state, and of arguments whose types say what they range over."""
    check_function(function, at)
    name = function.__name__
    if parameters(function)[:1] != ("s",):
        raise error_at(function, f"the first parameter of `{name}` is the state", "name it `s`")
    for each in parameters(function)[1:]:
        if each not in function.__annotations__ or each in ("bounds", "before"):
            raise error_at(
                function, f"`{each}` needs a type, and a name other than `bounds` or `before`", TYPES
            )
    try:
        for shape in (action := Action(function)).arguments.values():
            if any(isinstance(part, RecordOf | SequenceOf) for part in parts(shape)):
                raise TypeError("an argument cannot be a tuple or a `Record`; take its parts one by one")
    except (TypeError, NameError) as fault:
        raise error_at(function, f"in `{name}`, {fault}", TYPES) from None
    return action


def check_action(machine: Machine, action: Action, at: Place) -> None:
    update = action.update
    check_arguments(update, at)
    try:
        named = [field for _, field, _, _ in Formatter().parse(summary(update)) if field is not None]
    except ValueError as error:
        raise error_at(update, f"bad docstring: {error}", "write a plain brace twice") from None
    for name in named:
        if name not in action.arguments:
            hint = suggest(name, action.arguments) if action.arguments else "write a plain brace twice"
            raise error_at(update, f"the docstring names {{{name}}}, which is no argument", hint)
    if machine.root is not machine and machine.root.history and action in machine.root.actions:
        return
    is_plain = isinstance(action.then, tuple) and (machine.history or not action.limits)
    at.require(is_plain, f"`{action.name}` has more than its guards", "write `Action(f, [guard, another])`")
    for guard in action.guards:
        check_condition(machine, guard, at, action.arguments, action.name)
    for more in action.then:
        check_function(more, at)
        _check_parameters(more, ["s", "before", *action.arguments], action.name)
    g, shape = FirstOrder(), steps.state_shape(machine)
    after = steps.successor(g, action, variable(g, g.leaf, shape, ("s",)), steps.unknowns(g, action))
    try:
        if not isinstance(after, Struct):
            raise Unsupported(
                f"`{action.name}` does not always return a state", "end with `return replace(s, ...)`"
            )
        if not machine.history:  # whose actions are ours, and return its own part of a larger state
            _check_value(g, shape, after, "s")
    except Unsupported as error:
        raise error_at(update, error.problem, error.hint) from None


def _check_parameters(function: Any, known: Sequence[str], owner: str) -> None:
    for name in parameters(function):
        if name not in known:
            why = f"`{owner}` lacks" if owner else "it is not given"
            problem = f"`{function.__name__}` takes `{name}`, which {why}"
            raise error_at(function, problem, suggest(name, known) if owner else _FOR_ALL)


def check_condition(
    machine: Machine, function: Any, at: Place, given: dict[str, Shape], owner: str = ""
) -> None:
    check_function(function, at)
    _check_parameters(function, ["s", *given], owner)
    if not owner and parameters(function)[:1] != ("s",):
        raise error_at(function, f"the first parameter of `{function.__name__}` is the state", "name it `s`")
    g, shapes = FirstOrder(), {"s": steps.state_shape(machine), **given}
    args = [variable(g, g.leaf, shapes[name], (name,)) for name in parameters(function)]
    holds(g, function, *args)
    # A list of truth values is true whatever is in it, and a forgotten `return` is false.
    if not isinstance(answer := run(g, function, *args), Bool):
        what = "None" if isinstance(answer, Maybe) else kind(answer)
        hint = "return True or False on every path: use `all(...)`, `is not None` or `bool(...)`"
        raise error_at(function, f"`{function.__name__}` can return {what}", hint)


def _check_value(g: FirstOrder, shape: Shape, value: Value, place: str) -> None:
    """Looks at all of the value, which is worked out only then. The explorer sees whether it can be None."""
    match shape, unwrap(value):
        case _, None:
            pass
        case OptionalOf(inner), found:
            _check_value(g, inner, found, place)
        case Flag(), Bool(exact=True):
            pass
        case (Sort() as sort, Scalar(sort=other)) | (SequenceOf(sort), Seq(sort=other)):
            common_sort(sort, other)
        case SetOf(sort), Set(other, has):
            common_sort(sort, other)
            has(g.variable(sort))
        case MapOf(sort, inner), Dict(keys, get):
            _check_value(g, SetOf(sort), keys, place)
            _check_value(g, inner, get(g.variable(sort)), f"a value of {place}")
        case RecordOf(cls, fields), Struct(actual, field) if actual is cls:
            for name, inner in fields:
                _check_value(g, inner, field(name), f"{place}.{name}")
        case _, found:
            hint = "for one of a few fixed words, use a `StrEnum`" if isinstance(found, str) else TYPES
            raise Unsupported(f"{place} is set to {kind(found)}, where a `{spelling(shape)}` belongs", hint)
