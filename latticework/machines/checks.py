"""Refuses, with its line, whatever in a user's machine an engine could not read or would read wrongly."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from string import Formatter
from types import FunctionType
from typing import Any

from latticework.models.machine import Action, Machine, parameters
from latticework.proofs.claims.liveness import LeadsTo
from latticework.proofs.lockstep.driver import Driver
from latticework.proofs.model import Model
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
from latticework.spec.errors import DefinitionError, suggest
from latticework.spec.immutable import Record
from latticework.spec.sentence import summary
from latticework.spec.shapes import (
    Flag,
    MapOf,
    Misfit,
    OptionalOf,
    RecordOf,
    SequenceOf,
    SetOf,
    Shape,
    contents,
    parts,
    spelling,
)
from latticework.spec.sorts import Enumerated, Sized, Sort
from latticework.spec.source import error_at

TYPES = (
    'use `bool`, `int`, a `NewType("Client", str)` or one of `int`, a `StrEnum`, `X | None`, `frozenset[X]`, '
    "`tuple[X, ...]`, `Map[K, V]` or a `Record`"
)
_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


@dataclass(frozen=True)
class Place:
    """The line that declares a model or a protocol."""

    file: str
    line: int

    def require(self, holds: Any, problem: str, hint: str) -> None:
        if not holds:
            raise DefinitionError(self.file, self.line, problem, hint)


def check_model(model: Model, at: Place) -> None:
    machine = model.machine
    check_machine(machine, at)
    said = (model.invariants, model.goals, model.claims)
    at.require(
        all(isinstance(each, list | tuple) for each in said), "a list is needed", "write `invariants=[f]`"
    )
    hint = "give it `invariants`, `goals`, `claims` or a `driver`"
    at.require(any(said) or model.driver, f"the model claims nothing of {machine.name}", hint)
    for function in (*model.invariants, *model.goals):
        _check_condition(machine, function, at, {})
    for name, count in Counter(each.__name__ for each in (*model.invariants, *model.goals)).items():  # type: ignore[union-attr]
        at.require(count == 1, f"`{name}` is listed twice", "each invariant and goal needs a name of its own")
    for claim in model.claims:
        at.require(
            isinstance(claim, LeadsTo), "`claims` holds only `LeadsTo`", "list a function in `invariants`"
        )
        assert isinstance(claim, LeadsTo)
        _check_progress(machine, claim, at)
    for name in ("tla", "code", "mutants", "small"):
        hint = "TLA+ is generated, and real code is named by `driver=`"
        at.require(not getattr(model, name), f"`{name}` is only for Latticework's own models", hint)
    if model.driver:
        _check_driver(machine, model.driver, at)


def check_machine(machine: Any, at: Place) -> None:
    at.require(
        isinstance(machine, Machine), "this needs a machine", 'write `Machine("name", State(), [...])`'
    )
    hint = "write `State()`, of a class `State(Record)` whose fields have defaults"
    at.require(isinstance(machine.initial, Record), "the first state is not a `Record`", hint)
    at.require(machine.actions, f"{machine.name} has no actions", "list a function from a state to the next")
    with _typed(lambda problem: DefinitionError(at.file, at.line, f"in the state, {problem}", TYPES)):
        shape = steps.state_shape(machine)
    try:
        list(contents(shape, machine.initial))
    except Misfit as misfit:
        raise DefinitionError(
            at.file, at.line, f"at first, {misfit}", "mend the default or the type"
        ) from None
    for action in machine.actions:
        _check_action(machine, action, at)
    for lemma in machine.lemmas:
        _check_condition(machine, lemma, at, {})
    fields = [name for part in parts(shape) if isinstance(part, RecordOf) for name, _ in part.fields]
    at.require("present" not in fields, "a field cannot be named `present`", "choose another name")
    actions, sorts = [each.name for each in machine.actions], [each.name for each in steps.sorts(machine)]
    for what, names in (("actions", actions), ("types", [each.lower() for each in sorts])):
        for name, count in Counter(names).items():
            at.require(count == 1, f"two {what} are named `{name}`", "rename one")
    for sort in (each for each in steps.sorts(machine) if not isinstance(each, Enumerated)):
        if machine.history:
            hint = "over the base machine, use the types of `latticework.base`, `bool` or a `StrEnum`"
            at.require(not isinstance(sort, Sized), f"the base machine has no bound for `{sort.name}`", hint)
        else:
            hint = 'make your own, as in `Job = NewType("Job", str)`'
            at.require(isinstance(sort, Sized), f"`{sort.name}` is a type of the base machine", hint)
    for name in (*fields, *sorts):
        at.require(_WORD.fullmatch(name), f"TLA+ cannot spell `{name}`", "use ASCII letters, digits and `_`")


@contextmanager
def _typed(error: Callable[[str], DefinitionError]) -> Iterator[None]:
    try:
        yield
    except (TypeError, NameError) as fault:
        raise error(str(fault)) from None


def _check_function(function: Any, at: Place) -> None:
    is_plain = isinstance(function, FunctionType) and function.__name__ != "<lambda>"
    at.require(
        is_plain,
        f"a function is needed in the place of {getattr(function, '__name__', 'this')}",
        "write it with `def`",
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
    if not all(map(_WORD.fullmatch, (function.__name__, *parameters(function)))):
        raise error_at(
            function, "TLA+ cannot spell this name, or a parameter's", "use ASCII letters, digits and `_`"
        )


def _check_arguments(function: Any, at: Place) -> Action:
    """A function of the state, and of arguments whose types say what they range over."""
    _check_function(function, at)
    name = function.__name__
    if parameters(function)[:1] != ("s",):
        raise error_at(function, f"the first parameter of `{name}` is the state", "name it `s`")
    for each in parameters(function)[1:]:
        if each not in function.__annotations__ or each in ("bounds", "before"):
            raise error_at(
                function, f"`{each}` needs a type, and a name other than `bounds` or `before`", TYPES
            )
    with _typed(lambda problem: error_at(function, f"in `{name}`, {problem}", TYPES)):
        for shape in (action := Action(function)).arguments.values():
            if any(isinstance(part, RecordOf | SequenceOf) for part in parts(shape)):
                raise TypeError("an argument cannot be a tuple or a `Record`; take its parts one by one")
    return action


def _check_action(machine: Machine, action: Action, at: Place) -> None:
    update = action.update
    _check_arguments(update, at)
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
    for guard in action.guards:
        _check_condition(machine, guard, at, action.arguments, action.name)
    for more in action.then:
        _check_function(more, at)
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
            raise error_at(function, problem, suggest(name, known))


def _check_condition(
    machine: Machine, function: Any, at: Place, given: dict[str, Shape], owner: str = ""
) -> None:
    _check_function(function, at)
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


def _check_progress(machine: Machine, claim: LeadsTo, at: Place) -> None:
    given = _check_arguments(claim.when, at).arguments
    for each in (claim.when, claim.then):
        _check_condition(machine, each, at, given, claim.when.__name__)
    _check_arguments(claim.then, at)
    for each in claim.fair:
        names = [action.name for action in machine.actions]
        at.require(
            each.__name__ in names,
            f"{machine.name} has no action `{each.__name__}`",
            suggest(each.__name__, names),
        )


def _check_driver(machine: Machine, driver: Any, at: Place) -> None:
    is_driver = isinstance(driver, type) and issubclass(driver, Driver)
    at.require(is_driver, "`driver` is not a subclass of `Driver`", "give the class, and not an instance")
    hint = "add one that returns a dict from fields of the state to what the real code holds"
    at.require(not inspect.isabstract(driver), f"{driver.__name__} has no method `abstract`", hint)
    for action in machine.actions:
        name, method = action.name, getattr(driver, action.name, None)
        at.require(not hasattr(Driver, name), f"every driver has a `{name}` of its own", "rename the action")
        wanted = f"def {name}({', '.join(['self', *action.arguments])}):"
        at.require(callable(method), f"{driver.__name__} does not say how to `{name}`", f"add `{wanted}`")
        if isinstance(method, FunctionType):
            if inspect.iscoroutinefunction(method):
                raise error_at(method, f"`{name}` is async", "call `asyncio.run(...)` in a plain method")
            with _typed(lambda problem: error_at(method, f"`{name}`: {problem}", f"write `{wanted}`")):  # noqa: B023
                inspect.signature(method).bind(None, **action.arguments)
    kinds = driver.refusals
    are_errors = isinstance(kinds, tuple) and all(
        isinstance(e, type) and issubclass(e, Exception) for e in kinds
    )
    at.require(are_errors, "`refusals` is not a tuple of exception classes", "write `refusals = (Busy,)`")
    guards = {guard.__name__ for action in machine.actions for guard in action.guards}
    at.require(
        isinstance(driver.assumed, list | tuple), "`assumed` is not a list", "write `assumed = [guard]`"
    )
    for each in driver.assumed:
        _check_function(each, at)
        at.require(
            each.__name__ in guards,
            f"`{each.__name__}` is no guard of {machine.name}",
            suggest(each.__name__, guards),
        )
