"""Prints a first-order formula of `symbolic.definitions` as TLA+ over the records of Operations.tla.

A formula quantifies over whole sorts, and TLC only over finite sets. But every loop of a definition ran over
a finite collection, so each variable's set can be read off the formula under its quantifier.
"""

import itertools
from dataclasses import dataclass, replace

from latticework.proofs.symbolic.first_order import Node
from latticework.proofs.symbolic.simplify import parts, simplify
from latticework.proofs.tlc.layout import below, beside, bullets, fits
from latticework.spec.immutable import EMPTY, Map

_NAMES = {"Op": ("id",), "Cell": ("cell",), "Effect": ("e",), "Number": ("n",), "record": ("i", "j", "k")}
_SETS = {"read_values": "ReadSet", "write_values": "WriteSet"}
_SYMBOLS = {"and": "/\\", "or": "\\/", "add": "+", "subtract": "-"}


@dataclass(frozen=True)
class _Scope:
    names: Map[Node, str] = EMPTY
    records: frozenset[Node] = frozenset()  # ids that are bound as the operations of `h` that have them
    known: frozenset[Node] = frozenset()  # formulas that are true wherever this scope is evaluated

    def knowing(self, *formulas: Node) -> "_Scope":
        return replace(self, known=self.known | set(formulas))


@dataclass(frozen=True)
class _Binding:
    name: str
    among: str
    scope: _Scope
    rest: tuple[Node, ...]  # the conjuncts that being among that set does not already say


def tla(formula: Node) -> str:
    return _formula(simplify(formula), _Scope())


def _formula(node: Node, scope: _Scope, holds: bool = True) -> str:
    """The formula, or its negation unless `holds`."""
    if member := _membership(node, scope):
        return beside(_term(member[0], scope), r" \in " if holds else r" \notin ", member[1])
    match node.kind, node.args:
        case "constant", _:
            return "TRUE" if node.label == holds else "FALSE"
        case "not", (inner,):
            return _formula(inner, scope, not holds)
        case "and" | "or", _:
            text = _junction(node.kind, node.args, scope)
            return text if holds else beside("~(", text, ")")
        case "equal", (left, right):
            return beside(_term(left, scope), " = " if holds else " /= ", _term(right, scope))
        case "less", (left, right):
            return beside(_term(left, scope), " < " if holds else " >= ", _term(right, scope))
        case "leaf", _ if node.label[-1] == "present":
            value = _leaf(Node("leaf", node.args, None, node.label[:-1]), scope)
            return beside(value, " /= NULL" if holds else " = NULL")
        case "leaf", _:
            return beside("" if holds else "~", _leaf(node, scope))
    return _quantified(node, scope, holds)


def _junction(kind: str, operands: tuple[Node, ...], scope: _Scope) -> str:
    texts = []
    for operand in operands:
        texts.append(_formula(operand, scope))
        scope = scope.knowing(operand) if kind == "and" else scope
    if len(texts) == 1:
        return texts[0]
    closed = (f"({text})" if _is_open(each) else text for each, text in zip(operands, texts, strict=True))
    line = f" {_SYMBOLS[kind]} ".join(closed)
    return line if fits(line) else bullets(_SYMBOLS[kind], texts)


def _is_open(formula: Node) -> bool:
    """Its text would run on into whatever follows it."""
    inner = formula.args[0] if formula.kind == "not" else formula
    return formula.kind in ("and", "or") or inner.kind.startswith("exists")


def _quantified(node: Node, scope: _Scope, holds: bool) -> str:
    bound = _bind(node, node.args[1], scope)
    if not bound.rest:
        return beside(bound.among, " /= {}" if holds else " = {}")
    if holds:
        return below(
            beside(rf"\E {bound.name} \in ", bound.among, " :"), _junction("and", bound.rest, bound.scope)
        )
    *given, last = bound.rest
    body = _formula(last, bound.scope.knowing(*given), holds=False)
    if given:
        premise = _junction("and", tuple(given), bound.scope)
        premise = beside("(", premise, ")") if _is_open(given[-1]) or "\n" in premise else premise
        body = below(beside(premise, " =>"), body)
    return below(beside(rf"\A {bound.name} \in ", bound.among, " :"), body)


def _bind(binder: Node, condition: Node, scope: _Scope) -> _Binding:
    """Names the binder's variable, and finds a set that holds every value of it that meets the condition."""
    variable = binder.args[0]
    conjuncts = () if condition.kind == "constant" and condition.label else parts(condition, "and")
    if binder.kind.endswith("between"):
        low, high = (_term(each, scope) for each in binder.args[2:])
        inner = _naming(variable, scope)
        return _Binding(inner.names[variable], beside("(", low, " .. ", high, " - 1)"), inner, conjuncts)
    for exact in conjuncts:
        if among := _set_of(variable, exact, scope):
            inner = _naming(variable, scope, record=among == "h").knowing(exact)
            return _Binding(
                inner.names[variable], among, inner, tuple(c for c in conjuncts if c is not exact)
            )
    among = _covering(variable, condition, scope)
    assert among, "the interpreter made a loop over no collection"
    inner = _naming(variable, scope)
    return _Binding(inner.names[variable], among, inner, conjuncts)


def _naming(variable: Node, scope: _Scope, record: bool = False) -> _Scope:
    sort = "record" if record else variable.sort.name if variable.sort else ""
    usual = _NAMES.get(sort, (sort.lower(),))
    names = itertools.chain(usual, (f"{usual[0]}{number}" for number in itertools.count(2)))
    name = next(name for name in names if name not in scope.names.values())
    return _Scope(
        scope.names | {variable: name}, scope.records | ({variable} if record else set()), scope.known
    )


def _set_of(variable: Node, formula: Node, scope: _Scope) -> str | None:
    """S, if the formula says just that the variable is in S. An operation's id is among `h`."""
    if formula.kind == "leaf" and formula.label == ("h", "keys", "has"):
        return "h" if formula.args == (variable,) else None
    member = _membership(formula, scope)
    return member[1] if member and member[0] is variable else None


def _covering(variable: Node, formula: Node, scope: _Scope) -> str | None:
    """A set that has every value of the variable that makes the formula true, and perhaps others."""
    if formula.kind not in ("and", "or"):
        return _set_of(variable, formula, scope)
    sets = [_covering(variable, part, scope) or "" for part in formula.args]
    if formula.kind == "and":
        return next(filter(None, sets), None)
    return "(" + r" \cup ".join(dict.fromkeys(sets)) + ")" if all(sets) else None


def _membership(formula: Node, scope: _Scope) -> tuple[Node, str] | None:
    """x and S, if the formula says that x is in a set, or that it occurs in a sequence."""
    is_count = formula.kind == "less" and _is(0, formula.args[0])
    leaf = formula.args[1] if is_count else formula
    if leaf.kind == "leaf" and leaf.label[-1] == ("count" if is_count else "has"):
        return leaf.args[-1], _collection(leaf, scope)
    return None


def _collection(leaf: Node, scope: _Scope) -> str:
    if leaf.label[0] == "ids":
        return "ids"
    record, (field, *_, asked), _keys = _owner(leaf, scope)
    if field in _SETS:
        return f"{_SETS[field]}({record})"
    return f"Items({record}.{field})" if asked == "count" else f"{record}.{field}"


def _owner(leaf: Node, scope: _Scope) -> tuple[str, tuple[str, ...], tuple[Node, ...]]:
    """The operation that a leaf is about, and the path and the keys within that operation."""
    if leaf.label[0] == "h":
        return scope.names[leaf.args[0]], leaf.label[2:], leaf.args[1:]
    return leaf.label[0], leaf.label[1:], leaf.args


def _leaf(leaf: Node, scope: _Scope) -> str:
    """Total: where the interpreter never looks at the value, TLC must not fail on it either."""
    record, path, keys = _owner(leaf, scope)
    field, key = ".".join((record, *path[:1])), _term(keys[0], scope) if keys else ""
    match path[1:]:
        case ("get",):
            has = (*leaf.label[:-1], "keys", "has")
            if any(fact.label == has and fact.args == leaf.args for fact in scope.known):
                return beside(field, "[", key, "]")
            return beside(f"Get({field}, ", key, ", NULL)")
        case ("length",):
            return f"Len({field})"
        case ("count",):
            return beside(f"Count({field}, ", key, ")")
        case ("at",):
            return beside(f"Get({field}, ", key, " + 1, 0)")
    return field


def _term(node: Node, scope: _Scope) -> str:
    match node.kind, node.args:
        case "constant", _:
            return str(node.label) if node.label >= 0 else f"({node.label})"
        case "variable", _:
            return scope.names[node] + (".id" if node in scope.records else "")
        case "leaf", _:
            return _leaf(node, scope)
        case "add" | "subtract", (left, right):
            return beside("(", _term(left, scope), f" {_SYMBOLS[node.kind]} ", _term(right, scope), ")")
        case "pick", (condition, then, otherwise):
            test, known = _formula(simplify(condition), scope), scope.knowing(*parts(condition, "and"))
            return beside("(IF ", test, " THEN ", _term(then, known), " ELSE ", _term(otherwise, scope), ")")
        case "total" | "total_between", _:
            return _total(node, scope)
    raise AssertionError(f"the subset has no `{node.kind}`")


def _total(node: Node, scope: _Scope) -> str:
    body = node.args[1]
    conditions: list[Node] = []
    while body.kind == "pick" and _is(0, body.args[2]):
        conditions += parts(body.args[0], "and")
        body = body.args[1]
    if _is(0, body):
        return "0"
    bound = _bind(node, Node("and", tuple(conditions), None), scope)
    among = bound.among
    if bound.rest:
        among = beside(rf"{{{bound.name} \in ", among, " : ", _junction("and", bound.rest, bound.scope), "}")
    if _is(1, body):
        return beside("Cardinality(", among, ")")
    return beside(
        rf"Sum([{bound.name} \in ", among, " |-> ", _term(body, bound.scope.knowing(*conditions)), "])"
    )


def _is(number: int, term: Node) -> bool:
    return term.kind == "constant" and term.label == number
