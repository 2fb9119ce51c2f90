"""Generator expressions, and list, set and dict comprehensions."""

import ast
from collections.abc import Callable
from functools import cache

from latticework.proofs.symbolic.constructors import as_set
from latticework.proofs.symbolic.frame import Frame
from latticework.proofs.symbolic.logic import Formula, Term, both
from latticework.proofs.symbolic.operations import items, truth, unwrap
from latticework.proofs.symbolic.values import Dict, Items, Scalar, Set, Unsupported, Value

Evaluate = Callable[[Frame, ast.expr], Value]
Comprehension = ast.GeneratorExp | ast.ListComp | ast.SetComp


def _passes(evaluate: Evaluate, frame: Frame, loop: ast.comprehension) -> Formula:
    passed = frame.g.true
    for condition in loop.ifs:
        passed = frame.g.all(passed, truth(frame.g, evaluate(frame.given(passed), condition)))
        if frame.skips_dead_code and passed == frame.g.false:
            break
    return passed


def _source(evaluate: Evaluate, frame: Frame, loop: ast.comprehension) -> Items:
    return items(frame.g, frame.certain(loop.iter, evaluate(frame, loop.iter)))


def listed(evaluate: Evaluate, frame: Frame, node: Comprehension) -> Items:
    g = frame.g

    def exists(outer: Frame, loops: list[ast.comprehension], body: Callable[[Value], Formula]) -> Formula:
        if not loops:
            return body(outer.narrowed(evaluate(outer, node.elt)))

        def each(item: Value) -> Formula:
            inner = outer.bind(loops[0].target, item)
            passed = _passes(evaluate, inner, loops[0])
            return both(g, passed, lambda: exists(inner.given(passed), loops[1:], body))

        return _source(evaluate, outer, loops[0]).exists(each)

    def total(outer: Frame, loops: list[ast.comprehension], body: Callable[[Value], Term]) -> Term:
        if not loops:
            return body(outer.narrowed(evaluate(outer, node.elt)))

        def each(item: Value) -> Term:
            inner = outer.bind(loops[0].target, item)
            passed = _passes(evaluate, inner, loops[0])
            if inner.skips_dead_code and passed == g.false:
                return g.constant(0)
            return g.pick(passed, total(inner.given(passed), loops[1:], body), g.constant(0))

        return _source(evaluate, outer, loops[0]).total(each)

    if frame.strict:  # CPython builds a list even if nothing then looks at it
        exists(frame, node.generators, lambda _: g.true)
    return Items(
        lambda body: exists(frame, node.generators, body),
        lambda body: total(frame, node.generators, body),
        once=isinstance(node, ast.GeneratorExp),
    )


def _only_filters(element: ast.expr, loops: list[ast.comprehension]) -> bool:
    """The comprehension is `x for x in ... if ...`."""
    return len(loops) == 1 and isinstance(element, ast.Name) and element.id == ast.unparse(loops[0].target)


def _filtered(evaluate: Evaluate, frame: Frame, loop: ast.comprehension, source: Set) -> Set:
    if (sort := source.sort) is None:
        return source

    def has(x: Term) -> Formula:
        inner = frame.bind(loop.target, Scalar(x, sort))
        return both(frame.g, source.has(x), lambda: _passes(evaluate, inner, loop))

    return Set(sort, cache(has))


def gathered(evaluate: Evaluate, frame: Frame, node: ast.expr) -> Set:
    """The expression's items as a set. A mere filter needs no quantifier, which helps Z3."""
    if not isinstance(node, Comprehension):
        return as_set(frame.g, evaluate(frame, node))
    if _only_filters(node.elt, node.generators):
        source = unwrap(evaluate(frame, node.generators[0].iter))
        if isinstance(source, Set | Dict):
            return _filtered(evaluate, frame, node.generators[0], as_set(frame.g, source))
    return as_set(frame.g, listed(evaluate, frame, node))


def keyed(evaluate: Evaluate, frame: Frame, node: ast.DictComp) -> Dict:
    if not _only_filters(node.key, node.generators):
        raise Unsupported("the key must be the loop's own variable", "write {k: ... for k in ...}")
    loop = node.generators[0]
    keys = _filtered(evaluate, frame, loop, as_set(frame.g, evaluate(frame, loop.iter)))
    if (sort := keys.sort) is None:
        return Dict(keys, lambda _: None)
    return Dict(keys, cache(lambda k: evaluate(frame.bind(loop.target, Scalar(k, sort)), node.value)))
