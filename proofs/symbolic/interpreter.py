"""Runs a Python function on symbolic values. A loop becomes a quantifier, and an `if` a choice."""

import ast
import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from latticework.proofs.symbolic.constructors import lift
from latticework.proofs.symbolic.expressions import certain, condition, evaluate
from latticework.proofs.symbolic.facts import entail
from latticework.proofs.symbolic.frame import Frame
from latticework.proofs.symbolic.logic import Formula, Logic, either
from latticework.proofs.symbolic.operations import items, merge, reusable, truth
from latticework.proofs.symbolic.values import Bool, Items, Maybe, Unsupported, Value
from latticework.spec.source import error_at, syntax

STATEMENTS = "use `for`, `if`, plain assignments, `continue`, and `yield` or `return`"
_COPY = "a state is never changed: end with `return replace(s, field=...)`"
MACHINE_STATEMENTS: dict[type, str] = {
    ast.Expr: _COPY,
    ast.AugAssign: _COPY,
    ast.Assert: "a condition on a step is a guard, and one on every state is an invariant",
}
Block = Sequence[ast.stmt]


def run(g: Logic, function: Callable[..., Any], *args: Value, strict: bool = False) -> Value:
    try:
        return _call(Frame(g, None, {}, strict, (), _call), function, list(args), {})
    except Unsupported as error:
        raise error_at(function, error.problem, error.hint) from None


def holds(g: Logic, function: Callable[..., Any], *args: Value, strict: bool = False) -> Formula:
    """The truth of what the function returns."""
    try:
        return truth(g, run(g, function, *args, strict=strict))
    except Unsupported as error:
        raise error_at(function, error.problem, error.hint) from None


_signature = cache(inspect.signature)


@cache
def _body(function: Any) -> Block:
    return syntax(function).body


def _call(caller: Frame, function: Any, args: list[Value], named: dict[str, Value]) -> Value:
    if function in caller.callers:
        raise Unsupported(
            f"`{function.__name__}` calls itself", "recursion is outside the subset; use nested loops"
        )
    if function.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        raise Unsupported(f"`{function.__name__}` takes `*` arguments", "give each parameter a name")
    signature = _signature(function)
    names = dict(zip(signature.parameters, map(reusable, args), strict=False))
    if caller.strict or named or len(args) != len(signature.parameters):
        try:
            given = signature.bind(*args, **named).arguments
        except TypeError as error:
            raise Unsupported(f"`{function.__name__}`: {error}", "check its parameters") from None
        names = {
            name: reusable(given.get(name, lift(caller.g, p.default)))
            for name, p in signature.parameters.items()
        }
    frame = Frame(caller.g, function, names, caller.strict, (*caller.callers, function), _call, caller.facts)
    if not inspect.isgeneratorfunction(function):
        return _returned(frame, _body(function))

    def uncounted(_: Any) -> Any:
        raise Unsupported("cannot count what a generator yields", "count with len([... for ...])")

    return Items(lambda body: _reaches(frame, _body(function), ast.Yield, body), uncounted, once=True)


def _assign(frame: Frame, statement: ast.stmt) -> Frame:
    """The frame after a statement that has no control flow."""
    match statement:
        case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
            return frame.bind(target, reusable(evaluate(frame, value)))
        case ast.Pass() | ast.Expr(ast.Constant()):
            return frame
    words = ast.unparse(statement).splitlines()[0]
    hint = STATEMENTS if frame.strict else MACHINE_STATEMENTS.get(type(statement), STATEMENTS)
    raise Unsupported(f"`{words}` is outside the subset", hint)


def _returned(frame: Frame, block: Block) -> Value:
    """What the block returns."""
    g = frame.g
    for place, statement in enumerate(block):
        rest = block[place + 1 :]
        try:
            match statement:
                case ast.Return(value):
                    return _answer(
                        frame, statement, reusable(evaluate(frame, value)) if value else lift(g, None)
                    )
                case ast.If(test, then, otherwise):
                    taken = condition(frame, test)
                    if frame.skips_dead_code and taken in (g.true, g.false):
                        return _returned(frame, [*(then if taken == g.true else otherwise), *rest])
                    yes, no = frame.given(taken), frame.given(g.negate(taken))
                    return merge(g, taken, _returned(yes, [*then, *rest]), _returned(no, [*otherwise, *rest]))
                case ast.For(orelse=[]):
                    early = _reaches(frame, [statement], ast.Return, lambda _: g.true)
                    answer = _early_answer(g, statement)
                    return merge(g, early, answer, _returned(frame.given(g.negate(early)), rest))
            frame = _assign(frame, statement)
        except Unsupported as error:
            raise frame.error(statement, error.problem, error.hint) from None
    return _answer(frame, None, lift(g, None))


def _answer(frame: Frame, statement: ast.Return | None, value: Value) -> Value:
    """A guard or a lemma must say yes or no. None would pass for no, and a forgotten `return` for caution."""
    is_condition = frame.strict and len(frame.callers) == 1
    if not is_condition or not isinstance(value, Maybe) or entail(frame.facts, value.present):
        return value
    name = frame.function.__name__
    if statement:
        hint = "return True or False on every path, in its helpers too; or write `bool(...)` if None means no"
        raise frame.error(statement, f"`{name}` can return None here", hint)
    line = syntax(frame.function).end_lineno or 0
    problem = f"`{name}` can come to its end without a `return`, and so return None"
    raise error_at(frame.function, problem, "end it with `return True` or `return False`", line)


def _early_answer(g: Logic, loop: ast.For) -> Bool:
    """Which item a loop meets first is not known, so it must give the same answer for all of them."""
    answers = {ast.unparse(node) for node in ast.walk(loop) if isinstance(node, ast.Return)}
    if answers not in ({"return True"}, {"return False"}):
        raise Unsupported(
            "a loop in a helper can only `return True`, or only `return False`", "use `any` or `all`"
        )
    return Bool(g.true if answers == {"return True"} else g.false)


def _reaches(frame: Frame, block: Block, goal: type, accept: Callable[[Value], Formula]) -> Formula:
    """Whether the block comes to a `yield`, or to a `return`, of something that is accepted."""
    g = frame.g
    for place, statement in enumerate(block):
        rest = block[place + 1 :]
        try:
            match statement:
                case ast.Expr(ast.Yield(ast.expr() as value)) if goal is ast.Yield:
                    yielded = frame.narrowed(evaluate(frame, value))
                    return g.any(accept(yielded), _reaches(frame, rest, goal, accept))
                case ast.Return() if goal is ast.Return:
                    return g.true
                case ast.Continue():
                    return g.false
                case ast.If():
                    return _branches(frame, statement, rest, goal, accept)
                case ast.For(orelse=[]):
                    return g.any(_loop(frame, statement, goal, accept), _reaches(frame, rest, goal, accept))
            frame = _assign(frame, statement)
        except Unsupported as error:
            raise frame.error(statement, error.problem, error.hint) from None
    return g.false


def _branches(
    frame: Frame, choice: ast.If, rest: Block, goal: type, accept: Callable[[Value], Formula]
) -> Formula:
    g, taken = frame.g, condition(frame, choice.test)
    if frame.skips_dead_code and taken in (g.true, g.false):
        return _reaches(frame, [*(choice.body if taken == g.true else choice.orelse), *rest], goal, accept)
    then = _reaches(frame.given(taken), [*choice.body, *rest], goal, accept)
    return either(
        g, taken, then, _reaches(frame.given(g.negate(taken)), [*choice.orelse, *rest], goal, accept)
    )


def _loop(frame: Frame, loop: ast.For, goal: type, accept: Callable[[Value], Formula]) -> Formula:
    for name in _assigned(loop):
        if name.id in frame.names and name.id != "_":
            hint = "give it a new name; to gather something over a loop, use `any`, `all` or `len([...])`"
            raise frame.error(name, f"the loop changes `{name.id}`, which was set outside it", hint)
    source = items(frame.g, certain(frame, loop.iter))
    return source.exists(lambda item: _reaches(frame.bind(loop.target, item), loop.body, goal, accept))


@cache
def _assigned(loop: ast.For) -> list[ast.Name]:
    """The names that the loop sets. A comprehension's own do not count."""
    targets = [
        target
        for node in ast.walk(loop)
        if isinstance(node, ast.For | ast.AnnAssign | ast.Assign)
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
    ]
    return [node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
