"""Calls: to the built-in functions of the subset, to methods of collections, and to helpers."""

import ast
import sys
from functools import cache
from types import FunctionType, ModuleType
from typing import Any, NewType

from latticework.proofs.symbolic import operations
from latticework.proofs.symbolic.comprehensions import Evaluate, gathered
from latticework.proofs.symbolic.constructors import dict_of, lift, scalar, set_of
from latticework.proofs.symbolic.frame import Frame
from latticework.proofs.symbolic.logic import NUMBER, Between, Term
from latticework.proofs.symbolic.operations import items, lookup, mapped, merge, truth, unwrap
from latticework.proofs.symbolic.values import (
    Bool,
    Dict,
    Items,
    Scalar,
    Seq,
    Struct,
    Unsupported,
    Value,
    kind,
)
from latticework.spec import relations
from latticework.spec.anomaly import Anomaly
from latticework.spec.errors import DefinitionError, suggest
from latticework.spec.immutable import Map, Record, replace

CALLS = "you can call `len`, `any`, `all`, `.count`, and your own helpers in the same subset"
MACHINE_CALLS = "you can call `len`, `any`, `all`, `max`, `min`, `range`, `frozenset`, `replace` and helpers"
SUBSET: dict[Any, str] = {each: each.__name__ for each in (len, any, all, bool)}
FOR_MACHINES: dict[Any, str] = {
    each: each.__name__ for each in (frozenset, max, min, sorted, range, Map, replace)
}


def call(evaluate: Evaluate, frame: Frame, node: ast.Call) -> Value:
    if isinstance(node.func, ast.Attribute):
        receiver = unwrap(frame.certain(node.func.value, evaluate(frame, node.func.value)))
        if not isinstance(receiver, ModuleType):
            _by_position(frame, node)
            return _method(frame, receiver, node.func.attr, [evaluate(frame, arg) for arg in node.args])
    callee = evaluate(frame, node.func)
    name = (SUBSET if frame.strict else SUBSET | FOR_MACHINES).get(callee) if callable(callee) else None
    if name in ("frozenset", "max", "min", "sorted"):
        return _of_collection(evaluate, frame, name, node)
    if isinstance(callee, NewType) and len(node.args) == 1 and not frame.strict:
        return evaluate(frame, node.args[0])
    is_record = isinstance(callee, type) and issubclass(callee, Record) and not frame.strict
    if not (name or is_record or _is_helper(callee)):
        hint = CALLS if frame.strict else MACHINE_CALLS
        raise Unsupported(f"`{ast.unparse(node.func)}` is outside the subset", hint)
    args = [evaluate(frame, arg) for arg in node.args]
    named = {keyword.arg or "**": evaluate(frame, keyword.value) for keyword in node.keywords}
    if name:
        _by_position(frame, node)
        if name in ("len", "any", "all"):
            args = [frame.certain(*each) for each in zip(node.args, args, strict=True)]
        return _built_in(frame, name, args, named)
    if is_record:
        return _record(frame, callee, dict(zip(callee.__struct_fields__, args, strict=False)) | named)
    if isinstance(callee, Anomaly):
        found = frame.call(frame, callee.definition, args, named)
        findings = mapped(found, lambda item: item if isinstance(item, tuple) else (item,))
        return Items(findings.exists, findings.total, once=True)
    try:
        return frame.call(frame, callee, args, named)
    except DefinitionError as error:
        if frame.strict and callee.__module__ == relations.__name__:  # the fault is the caller's
            raise Unsupported(f"in `{callee.__name__}`, {error.problem}", "check its arguments") from None
        raise


def _by_position(frame: Frame, node: ast.Call) -> None:
    if frame.strict and node.keywords:
        raise Unsupported(f"`{ast.unparse(node.func)}` takes no argument by name", "leave the name out")


def _is_helper(callee: Any) -> bool:
    if isinstance(callee, FunctionType):
        return (callee.__module__ or "").partition(".")[0] not in sys.stdlib_module_names
    return isinstance(callee, Anomaly)


def _built_in(frame: Frame, name: str, args: list[Value], named: dict[str, Value]) -> Value:
    g = frame.g
    match name, args:
        case "len", [collection]:
            return operations.size(g, collection)
        case "bool", [value]:
            return Bool(truth(g, value))
        case "any", [collection]:
            return Bool(items(g, collection).exists(lambda item: truth(g, item)))
        case "all", [collection]:
            return Bool(g.negate(items(g, collection).exists(lambda item: g.negate(truth(g, item)))))
        case "range", [high] | [_, high]:
            between = Between(scalar(args[0]).term if len(args) == 2 else g.constant(0), scalar(high).term)
            return Items(
                lambda body: g.exists(between, lambda n: body(Scalar(n, NUMBER))),
                lambda body: g.total(between, lambda n: body(Scalar(n, NUMBER))),
            )
        case "Map", [] | [Dict()]:
            return args[0] if args else dict_of(g, [])
        case "replace", [old] if isinstance(record := unwrap(old), Struct):
            for field in sorted(named.keys() - set(fields := record.type.__struct_fields__)):
                raise Unsupported(f"{kind(record)} has no field `{field}`", suggest(field, fields))
            return Struct(record.type, lambda field: named[field] if field in named else record.field(field))
    raise Unsupported(f"`{name}` cannot take these arguments", CALLS)


def _of_collection(evaluate: Evaluate, frame: Frame, name: str, node: ast.Call) -> Value:
    g = frame.g
    if name == "sorted":
        unordered = items(g, evaluate(frame, node.args[0]))
        return Items(unordered.exists, unordered.total)
    if len(node.args) > 2 or (len(node.args) == 2 and node.keywords):
        raise Unsupported(f"`{name}` cannot take these arguments", "give it one collection, or two numbers")
    if len(node.args) == 2:
        one, other = (evaluate(frame, arg) for arg in node.args)
        first_is_less = operations.less(g, one, other, or_equal=False)
        return merge(g, first_is_less, other, one) if name == "max" else merge(g, first_is_less, one, other)
    members = gathered(evaluate, frame, node.args[0]) if node.args else set_of(g, [])
    if name == "frozenset":
        return members
    if (sort := members.sort) is None:
        return lift(g, None)

    def key(x: Term) -> Term:
        match node.keywords:
            case [ast.keyword("key", ast.Lambda(ast.arguments(args=[argument]), body))]:
                x = scalar(evaluate(frame.bind(ast.Name(argument.arg), Scalar(x, sort)), body)).term
            case [_, *_]:
                raise Unsupported(f"`{name}` takes only `key=lambda ...`", "test for emptiness first")
        if name == "min" and not (g.finite or x.sort.numeric):
            raise Unsupported("`min` takes numbers", "of names, take the `max`")
        return x if name == "max" else g.subtract(g.constant(0), x)

    return Scalar(g.best(sort, members.has, key), sort)


def _record(frame: Frame, cls: Any, given: dict[str, Value]) -> Struct:
    defaults = dict(zip(reversed(cls.__struct_fields__), reversed(cls.__struct_defaults__), strict=False))
    return Struct(cls, cache(lambda name: given[name] if name in given else lift(frame.g, defaults[name])))


def _method(frame: Frame, receiver: Value, name: str, args: list[Value]) -> Value:
    g = frame.g
    match receiver, name, args:
        case Seq(), "count", [item]:
            return operations.occurrences(g, receiver, item)
        case Items(view=True), "count", _:
            raise Unsupported(f"{kind(receiver)} has no `.count`", "count with len([... for ... if ...])")
        case Items(once=False), "count", [item]:
            one, zero = g.constant(1), g.constant(0)
            return Scalar(
                receiver.total(lambda each: g.pick(operations.equal(g, each, item), one, zero)), NUMBER
            )
        case Dict(), "get", [key]:
            return lookup(g, receiver, key)
        case Dict(), "get", [key, default]:
            found = receiver.get(scalar(key).term) if unwrap(key) is not None else None
            return merge(g, operations.contains(g, receiver, key), found, default)
        case Dict(), "keys", []:
            return receiver.keys
        case Dict(), "values", []:
            return _view(mapped(items(g, receiver), lambda key: receiver.get(key.term)))
        case Dict(), "items", []:
            return _view(mapped(items(g, receiver), lambda key: (key, receiver.get(key.term))))
    hint = CALLS if frame.strict else "make a changed copy with `|` or `-`, and write a method as a function"
    raise Unsupported(f"`.{name}()` of {kind(receiver)} is outside the subset", hint)


def _view(listed: Items) -> Items:
    return Items(listed.exists, listed.total, view=True)
