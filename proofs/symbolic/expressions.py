"""Evaluates a Python expression to a symbolic value."""

import ast
from collections.abc import Mapping
from types import ModuleType

from latticework.proofs.symbolic import calls, comprehensions, operations
from latticework.proofs.symbolic.constructors import dict_of, lift, scalar, sequence_of, set_of
from latticework.proofs.symbolic.frame import Frame
from latticework.proofs.symbolic.logic import Formula
from latticework.proofs.symbolic.operations import contains, equal, less, merge, number, truth, unwrap
from latticework.proofs.symbolic.values import (
    Bool,
    Dict,
    Maybe,
    Scalar,
    Seq,
    Struct,
    Unsupported,
    Value,
    kind,
)
from latticework.spec.errors import suggest
from latticework.spec.sorts import OP, Enumerated, Sized

EXPRESSIONS = "use comparisons, `and`, `or`, `not`, `in`, set operators, `len`, `.count`, `any` and `all`"
SYMBOLS = {ast.BitOr: "|", ast.BitAnd: "&", ast.Sub: "-", ast.Add: "+"}
_Side = tuple[ast.expr, Value]  # of a comparison


def evaluate(frame: Frame, node: ast.expr) -> Value:
    try:
        return _evaluate(frame, node)
    except Unsupported as error:
        raise frame.error(node, error.problem, error.hint) from None


def certain(frame: Frame, node: ast.expr) -> Value:
    return frame.certain(node, evaluate(frame, node))


def condition(frame: Frame, node: ast.expr) -> Formula:
    return truth(frame.g, evaluate(frame, node))


def _evaluate(frame: Frame, node: ast.expr) -> Value:
    g = frame.g
    match node:
        case ast.Name(name):
            return frame.resolve(name)
        case ast.Attribute(owner, name):
            return _attribute(frame, certain(frame, owner), name)
        case ast.Subscript(_, ast.Slice()) | ast.Starred() if not frame.strict:
            hint = "a tuple grows by `(*items, x)`; for a queue, keep the place of its head in an `int`"
            raise Unsupported(f"`{ast.unparse(node)}` is outside the subset", hint)
        case ast.Subscript(owner, index):
            return _index(frame, certain(frame, owner), evaluate(frame, index))
        case ast.Call():
            return calls.call(evaluate, frame, node)
        case ast.Compare(first, symbols, rest):
            sides = [(side, evaluate(frame, side)) for side in (first, *rest)]
            return Bool(
                g.all(*[_compare(frame, *each) for each in zip(symbols, sides, sides[1:], strict=False)])
            )
        case ast.BoolOp(symbol, operands):
            return _logical(frame, isinstance(symbol, ast.And), operands)
        case ast.UnaryOp(ast.Not(), operand):
            return Bool(g.negate(condition(frame, operand)))
        case ast.UnaryOp(ast.USub(), operand):
            return operations.combine(g, "-", number(g, 0), certain(frame, operand))
        case ast.BinOp(left, symbol, right) if type(symbol) in SYMBOLS:
            return operations.combine(g, SYMBOLS[type(symbol)], certain(frame, left), certain(frame, right))
        case ast.IfExp(test, then, otherwise):
            taken = condition(frame, test)
            if frame.skips_dead_code and taken in (g.true, g.false):
                return evaluate(frame, then if taken == g.true else otherwise)
            yes, no = frame.given(taken), frame.given(g.negate(taken))
            return merge(g, taken, evaluate(yes, then), evaluate(no, otherwise))
        case ast.Constant(None | int() as value):
            return lift(g, value)
        case ast.Constant(str() as text):
            if frame.strict:
                hint = "a definition holds for any agents, cells, values and tools, so it cannot name one"
                raise Unsupported(f"the text {text!r} is outside the subset", hint)
            return text
        case ast.GeneratorExp() | ast.ListComp():
            return comprehensions.listed(evaluate, frame, node)
        case ast.Tuple([ast.Starred(start), *rest]) if not frame.strict:
            return sequence_of(g, [evaluate(frame, part) for part in rest], unwrap(evaluate(frame, start)))
        case ast.Tuple(parts):
            return tuple(evaluate(frame, part) for part in parts) or sequence_of(g, [])
        case ast.Set(parts) if not frame.strict:
            return set_of(g, [evaluate(frame, part) for part in parts])
        case ast.SetComp() if not frame.strict:
            return comprehensions.gathered(evaluate, frame, node)
        case ast.Dict(keys, values) if not frame.strict:
            if None in keys:
                raise Unsupported("`**` is outside the subset", "write `mapping | {key: value}`")
            pairs = zip(filter(None, keys), values, strict=True)
            return dict_of(g, [(evaluate(frame, key), evaluate(frame, value)) for key, value in pairs])
        case ast.DictComp() if not frame.strict:
            return comprehensions.keyed(evaluate, frame, node)
    raise Unsupported(f"`{ast.unparse(node)}` is outside the subset", EXPRESSIONS)


def _attribute(frame: Frame, owner: Value, name: str) -> Value:
    match unwrap(owner):
        case Struct(cls, field):
            if name in cls.__struct_fields__:
                return field(name)
            derived = {
                each: found for each in dir(cls) if isinstance(found := getattr(cls, each, 0), property)
            }
            if name in derived:
                return frame.call(frame.relaxed(), derived[name].fget, [unwrap(owner)], {})
            known = (*cls.__struct_fields__, *derived)
            raise Unsupported(f"{kind(owner)} has no field `{name}`", suggest(name, known))
        case ModuleType() | type() as namespace if hasattr(namespace, name):
            return lift(frame.g, getattr(namespace, name))
    ids = kind(owner) == "an operation's id"
    hint = "`preds` holds ids: loop over the history and test `other.id in op.preds`"
    raise Unsupported(f"{kind(owner)} has no field `{name}`", hint if ids else "only an operation has fields")


def _index(frame: Frame, owner: Value, index: Value) -> Value:
    match unwrap(owner):
        case Dict() as mapping:
            return operations.lookup(frame.g, mapping, index)
        case Seq(sort, length, at, _) if sort and not frame.strict:
            g, place = frame.g, scalar(index).term
            if isinstance(sort, Sized | Enumerated):  # our own machines never count from the end
                place = g.pick(g.less(place, g.constant(0)), g.add(length, place), place)
            return Scalar(at(place), sort)
        case Mapping() as bounds if isinstance(index, str):
            return lift(frame.g, bounds[index])
    raise Unsupported(f"cannot index {kind(owner)}", "only `read_values` and `write_values` take an index")


def _compare(frame: Frame, symbol: ast.cmpop, first: _Side, second: _Side) -> Formula:
    g, left, right = frame.g, first[1], second[1]
    match symbol:
        case ast.In() | ast.NotIn():
            holds = contains(g, frame.certain(*second), left)
        case ast.Eq() | ast.NotEq():
            holds = equal(g, left, right)
        case ast.Is() | ast.IsNot():
            if not any(map(_has_identity, (unwrap(left), unwrap(right)))):
                raise Unsupported("`is` compares only with None, or two operations", "write `==` or `!=`")
            holds = equal(g, left, right)
        case _:
            if frame.strict and any(_is_unordered(unwrap(side)) for side in (left, right)):
                raise Unsupported(f"{kind(left)} has no order", "compare it with `==` or `!=`")
            left, right = frame.certain(*first), frame.certain(*second)
            low, high = (left, right) if isinstance(symbol, ast.Lt | ast.LtE) else (right, left)
            holds = less(g, low, high, isinstance(symbol, ast.LtE | ast.GtE))
    return g.negate(holds) if isinstance(symbol, ast.NotIn | ast.NotEq | ast.IsNot) else holds


def _has_identity(value: Value) -> bool:
    is_member = isinstance(value, Scalar) and isinstance(value.sort, Enumerated)
    return value is None or is_member or isinstance(value, Struct | Bool)


def _is_unordered(value: Value) -> bool:
    return isinstance(value, Scalar) and not value.sort.numeric and value.sort is not OP


def _logical(frame: Frame, conjunction: bool, operands: list[ast.expr]) -> Bool | Maybe:
    g = frame.g
    formulas: list[Formula] = []
    passed: list[Formula] = []  # for each operand so far, that the next one is looked at
    exact, is_none = True, g.false
    for operand in operands:
        value = evaluate(frame, operand)
        exact = exact and isinstance(value, Bool) and value.exact
        formulas.append(truth(g, value))
        if frame.strict and isinstance(value, Maybe) and (conjunction or operand is operands[-1]):
            is_none = g.any(is_none, g.all(*passed, g.negate(value.present)))
        if frame.skips_dead_code and formulas[-1] == (g.false if conjunction else g.true):
            break
        passed.append(formulas[-1] if conjunction else g.negate(formulas[-1]))
        frame = frame.given(passed[-1])
    result = Bool(g.all(*formulas) if conjunction else g.any(*formulas), exact)
    return result if is_none == g.false else Maybe(g.negate(is_none), result)
