"""What Python's operators mean on symbolic values."""

from collections.abc import Callable
from functools import cache

from latticework.proofs.symbolic.logic import NUMBER, Between, Formula, Logic, Term, both, either, every, same
from latticework.proofs.symbolic.values import (
    Bool,
    Dict,
    Items,
    Maybe,
    Scalar,
    Seq,
    Set,
    Struct,
    Unsupported,
    Value,
    kind,
)
from latticework.spec.operation import Operation
from latticework.spec.sorts import OP, VALUE, Sort


def number(g: Logic, value: int) -> Scalar:
    return Scalar(g.constant(value), NUMBER)


def optional(g: Logic, value: Value, present: Formula = None) -> Maybe:
    """The value as one that may be None, and is None unless `present` holds."""
    present = g.true if present is None else present
    return (
        Maybe(g.all(present, value.present), value.value)
        if isinstance(value, Maybe)
        else Maybe(present, value)
    )


def unwrap(value: Value) -> Value:
    return value.value if isinstance(value, Maybe) else value


def common_sort(left: Sort | None, right: Sort | None) -> Sort | None:
    if left is None or right is None or left is right:
        return left or right
    if left.numeric and right.numeric:
        return right if left is NUMBER else left
    raise _mismatch(Scalar(None, left), Scalar(None, right))


def _mismatch(left: Value, right: Value) -> Unsupported:
    kinds = {kind(left), kind(right)}
    ids = kinds == {"an operation", "an operation's id"}
    hint = "`preds` holds ids, so write `other.id in op.preds`" if ids else "both sides must be of one kind"
    return Unsupported(f"{kind(left)} is mixed with {kind(right)}", hint)


def key_of(g: Logic, value: Value, sort: Sort) -> Maybe:
    """The value as a term of that sort, for looking it up."""
    key = optional(g, value)
    if key.value is None:
        return key
    if not isinstance(key.value, Scalar):
        raise _mismatch(key.value, Scalar(None, sort))
    common_sort(key.value.sort, sort)
    return Maybe(key.present, key.value.term)


def items(g: Logic, value: Value) -> Items:
    """What a loop over the value runs through."""
    zero = g.constant(0)
    match unwrap(value):
        case Items() as same_items:
            return same_items
        case Dict(keys, _):
            return items(g, keys)
        case Set(None, _) | Seq(None, _, _, _):
            return items(g, ())
        case Set(Sort() as sort, has):
            return Items(
                lambda body: g.exists(sort, lambda x: both(g, has(x), lambda: body(Scalar(x, sort)))),
                lambda body: g.total(sort, lambda x: g.pick(has(x), body(Scalar(x, sort)), zero)),
            )
        case Seq(Sort() as sort, length, at, count):
            return Items(
                items(g, Set(sort, lambda x: g.less(zero, count(x)))).exists,
                lambda body: g.total(Between(zero, length), lambda k: body(Scalar(at(k), sort))),
            )
        case tuple(parts):
            return Items(lambda body: g.any(*map(body, parts)), lambda body: _sum(g, [*map(body, parts)]))
    raise Unsupported(
        f"cannot loop over {kind(value)}", "loop over the history, a field that is a collection, or a tuple"
    )


def _sum(g: Logic, terms: list[Term]) -> Term:
    return g.add(terms[0], _sum(g, terms[1:])) if terms else g.constant(0)


def mapped(source: Items, change: Callable[[Value], Value]) -> Items:
    return Items(
        lambda body: source.exists(lambda item: body(change(item))),
        lambda body: source.total(lambda item: body(change(item))),
    )


def reusable(value: Value) -> Value:
    if isinstance(inner := unwrap(value), Items) and inner.once:
        raise Unsupported("a generator can only be looped over where it is made", "use a list: [... for ...]")
    return value


def truth(g: Logic, value: Value) -> Formula:
    match reusable(value):
        case Bool(formula):
            return formula
        case Maybe(present, inner):
            return g.false if inner is None else g.all(present, truth(g, inner))
        case Scalar(term, sort) if sort.numeric:
            return g.negate(g.equal(term, g.constant(0)))
        case Scalar(_, sort) if sort is VALUE:
            raise Unsupported('a value such as 0 or "" is false too', "write `is not None`")
        case Scalar(_, sort) if sort is OP:
            raise Unsupported("the truth of an id depends on whether it is 0", "compare it with another id")
        case Scalar() | Struct():
            return g.true
        case Seq(_, length, _, _):
            return g.less(g.constant(0), length)
        case Set() | Dict() | Items() | tuple():
            return items(g, value).exists(lambda _: g.true)
    raise Unsupported(f"{kind(value)} is used as a condition", "call it, or compare it with something")


def size(g: Logic, value: Value) -> Scalar:
    value = unwrap(reusable(value))
    return Scalar(
        value.length if isinstance(value, Seq) else items(g, value).total(lambda _: g.constant(1)), NUMBER
    )


def contains(g: Logic, container: Value, item: Value) -> Formula:
    match unwrap(container):
        case Dict(keys, _):
            return contains(g, keys, item)
        case Seq() as sequence:
            return g.less(g.constant(0), occurrences(g, sequence, item).term)
        case Set(Sort() as sort, has):
            key = key_of(g, item, sort)
            return both(g, key.present, lambda: has(key.value))
    return items(g, container).exists(lambda each: equal(g, each, item))


def occurrences(g: Logic, sequence: Seq, item: Value) -> Scalar:
    key = key_of(g, item, sequence.sort) if sequence.sort else Maybe(g.false, None)
    zero = g.constant(0)
    return Scalar(zero if key.value is None else g.pick(key.present, sequence.count(key.value), zero), NUMBER)


def lookup(g: Logic, mapping: Dict, item: Value) -> Maybe:
    key = key_of(g, item, mapping.keys.sort) if mapping.keys.sort else Maybe(g.false, None)
    if key.value is None:
        return key
    return optional(g, mapping.get(key.value), g.all(key.present, mapping.keys.has(key.value)))


def subset(g: Logic, left: Set, right: Set) -> Formula:
    common_sort(left.sort, right.sort)
    return g.negate(items(g, left).exists(lambda item: g.negate(right.has(item.term))))


def equal(g: Logic, left: Value, right: Value) -> Formula:
    if any(isinstance(side, Bool) and not side.exact for side in (unwrap(left), unwrap(right))):
        hint = "wrap it in `bool(...)`, or choose with `a if a is not None else b`"
        raise Unsupported("only the truth of this value is known, so it cannot be compared", hint)
    match left, right:
        case (Maybe(), _) | (_, Maybe()):
            a, b = optional(g, left), optional(g, right)
            neither = g.all(g.negate(a.present), g.negate(b.present))
            if a.value is None or b.value is None:
                return neither
            return g.any(neither, g.all(a.present, b.present, equal(g, a.value, b.value)))
        case Bool(p), Bool(q):
            return same(g, p, q)
        case Scalar(x, one), Scalar(y, other):
            if not (g.finite and NUMBER in (one, other)):  # within bounds, ids are 0, 1, 2 and so on
                common_sort(one, other)
            return g.equal(x, y)
        case Set(), Set():
            return g.all(subset(g, left, right), subset(g, right, left))
        case Dict(), Dict():
            differ = items(g, left).exists(
                lambda k: g.negate(equal(g, lookup(g, left, k), lookup(g, right, k)))
            )
            return g.all(equal(g, left.keys, right.keys), g.negate(differ))
        case Seq(), Seq():
            lengths = g.equal(left.length, right.length)
            if left.sort is None or right.sort is None:
                return lengths
            places = Between(g.constant(0), left.length)
            return g.all(lengths, every(g, places, lambda k: g.equal(left.at(k), right.at(k))))
        case Struct(), Struct() if left.type is right.type:
            # Within one history an id names one operation.
            names = ("id",) if left.type is Operation else left.type.__struct_fields__
            return g.all(*[equal(g, left.field(name), right.field(name)) for name in names])
        case tuple(), tuple() if len(left) == len(right):
            return g.all(*[equal(g, a, b) for a, b in zip(left, right, strict=True)])
    if kind(left) == kind(right):
        raise Unsupported(f"cannot compare {kind(left)} of this form", "say it with `any` or `all`")
    raise _mismatch(left, right)


def less(g: Logic, left: Value, right: Value, or_equal: bool) -> Formula:
    match unwrap(left), unwrap(right):
        case Set() as a, Set() as b:
            return g.all(subset(g, a, b), g.true if or_equal else g.negate(subset(g, b, a)))
        case Scalar(x, one), Scalar(y, other):
            common_sort(one, other)
            return g.negate(g.less(y, x)) if or_equal else g.less(x, y)
    raise Unsupported(f"cannot order {kind(left)} and {kind(right)}", "order times, counts and sets only")


def combine(g: Logic, symbol: str, left: Value, right: Value) -> Value:
    """`left | right`, and likewise `&`, `-` and `+`."""
    match symbol, unwrap(left), unwrap(right):
        case "|", Set(one, p), Set(other, q):
            return Set(common_sort(one, other), lambda x: g.any(p(x), q(x)))
        case "&", Set(one, p), Set(other, q):
            return Set(common_sort(one, other), lambda x: g.all(p(x), q(x)))
        case "-", Set(one, p), Set(other, q):
            return Set(common_sort(one, other), lambda x: g.all(p(x), g.negate(q(x))))
        case "|", Dict() as old, Dict() as new:
            get = cache(lambda k: merge(g, new.keys.has(k), new.get(k), old.get(k)))
            return Dict(combine(g, "|", old.keys, new.keys), get)
        case "-", Dict() as old, Set() as keys:
            return Dict(combine(g, "-", old.keys, keys), old.get)
        case "+" | "-", Scalar(x, one), Scalar(y, other) if one.numeric and other.numeric:
            term = g.add(x, y) if symbol == "+" else g.subtract(x, y)
            return Scalar(term, common_sort(one, other) or NUMBER)
    hint = "`&`, `|` and `-` take sets such as `op.read_set`; `+` and `-` take numbers"
    raise Unsupported(f"cannot apply `{symbol}` to {kind(left)} and {kind(right)}", hint)


def append(g: Logic, sequence: Seq, item: Scalar) -> Seq:
    zero, one = g.constant(0), g.constant(1)

    def at(k: Term) -> Term:
        return g.pick(g.equal(k, sequence.length), item.term, sequence.at(k)) if sequence.sort else item.term

    def count(x: Term) -> Term:
        return g.add(sequence.count(x), g.pick(g.equal(x, item.term), one, zero))

    return Seq(common_sort(sequence.sort, item.sort), g.add(sequence.length, one), at, count)


def merge(g: Logic, condition: Formula, then: Value, otherwise: Value) -> Value:
    """`then if condition else otherwise`. A bare None stands for a value that nothing will look at."""
    if otherwise is None or then is otherwise or (condition == g.true and then is not None):
        return then
    if then is None or condition == g.false:
        return otherwise
    a, b = then, otherwise
    match a, b:
        case (Maybe(), _) | (_, Maybe()):
            a, b = optional(g, a), optional(g, b)
            return Maybe(either(g, condition, a.present, b.present), merge(g, condition, a.value, b.value))
        case Bool(), Bool():
            return Bool(either(g, condition, a.formula, b.formula), a.exact and b.exact)
        case (Bool(), _) | (_, Bool()):
            return Bool(either(g, condition, truth(g, a), truth(g, b)), exact=False)
        case Scalar(), Scalar():
            return Scalar(g.pick(condition, a.term, b.term), common_sort(a.sort, b.sort) or NUMBER)
        case Set(), Set():
            return Set(common_sort(a.sort, b.sort), lambda x: either(g, condition, a.has(x), b.has(x)))
        case Dict(), Dict():
            return Dict(
                merge(g, condition, a.keys, b.keys), lambda k: merge(g, condition, a.get(k), b.get(k))
            )
        case Seq(), Seq():
            return Seq(
                common_sort(a.sort, b.sort),
                g.pick(condition, a.length, b.length),
                lambda k: (
                    g.pick(condition, a.at(k), b.at(k)) if a.sort and b.sort else (a if a.sort else b).at(k)
                ),
                lambda x: g.pick(condition, a.count(x), b.count(x)),
            )
        case Struct(), Struct() if a.type is b.type:
            return Struct(a.type, cache(lambda name: merge(g, condition, a.field(name), b.field(name))))
        case tuple(), tuple() if len(a) == len(b):
            return tuple(merge(g, condition, x, y) for x, y in zip(a, b, strict=True))
    raise Unsupported(
        f"one branch gives {kind(a)} and the other {kind(b)}", "give the same kind of thing in both"
    )
