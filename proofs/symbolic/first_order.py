"""The unbounded logic: formulas with quantifiers, as plain trees. Z3 reads them, and so does TLA+."""

import itertools
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from latticework.proofs.symbolic.logic import NUMBER, Between, Domain
from latticework.spec.sorts import Sort

Path = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Node:
    """A formula if `sort` is None, and a term otherwise. Equal nodes of one logic are the same object.

    | kind                                 | args                    | label                        |
    |--------------------------------------|-------------------------|------------------------------|
    | and, or, not, equal, less, add,      | the operands            |                              |
    |   subtract, pick                     |                         |                              |
    | constant                             |                         | an integer, True or False    |
    | variable                             |                         | a number of its own          |
    | leaf                                 | its keys                | its path; see `variables.py` |
    | exists, total                        | variable, body          |                              |
    | exists_between, total_between        | variable, body, low, high |                            |
    | best                                 | variable, member, key   |                              |
    """

    kind: str
    args: tuple["Node", ...]
    sort: Sort | None
    label: Any = None


def walk(root: Node) -> Iterator[Node]:
    seen, stack = {root}, [root]
    while stack:
        node = stack.pop()
        yield node
        stack += [arg for arg in dict.fromkeys(node.args) if arg not in seen]
        seen.update(node.args)


class FirstOrder:
    finite = False

    def __init__(self) -> None:
        self._nodes: dict[Hashable, Node] = {}
        self._numbers = itertools.count()
        self.true = self._node("constant", (), None, True)
        self.false = self._node("constant", (), None, False)

    def _node(self, kind: str, args: tuple[Node, ...], sort: Sort | None, label: Any = None) -> Node:
        key = (kind, args, sort, label)
        if key not in self._nodes:
            self._nodes[key] = Node(*key)
        return self._nodes[key]

    def leaf(self, path: Path, keys: tuple[Node, ...], sort: Sort | None) -> Node:
        return self._node("leaf", keys, sort, path)

    def variable(self, sort: Sort) -> Node:
        return self._node("variable", (), sort, next(self._numbers))

    def _join(self, kind: str, formulas: tuple[Node, ...], unit: Node, zero: Node) -> Node:
        # Operands keep their order, since TLC evaluates from the left and an early one may guard a later one.
        flat = (part for each in formulas for part in (each.args if each.kind == kind else (each,)))
        parts = tuple(part for part in dict.fromkeys(flat) if part is not unit)
        if zero in parts:
            return zero
        return unit if not parts else parts[0] if len(parts) == 1 else self._node(kind, parts, None)

    def all(self, *formulas: Node) -> Node:
        return self._join("and", formulas, self.true, self.false)

    def any(self, *formulas: Node) -> Node:
        return self._join("or", formulas, self.false, self.true)

    def negate(self, formula: Node) -> Node:
        if formula.kind == "constant":
            return self.false if formula.label else self.true
        return formula.args[0] if formula.kind == "not" else self._node("not", (formula,), None)

    def constant(self, value: Hashable, sort: Sort = NUMBER) -> Node:
        if not (sort.numeric and isinstance(value, int)):
            return self.leaf(("element", sort.name, str(value)), (), sort)
        return self._node("constant", (), NUMBER, int(value))

    def pick(self, condition: Node, then: Node, otherwise: Node) -> Node:
        if condition is self.true or then is otherwise:
            return then
        if condition is self.false:
            return otherwise
        return self._node("pick", (condition, then, otherwise), then.sort)

    def equal(self, left: Node, right: Node) -> Node:
        return self.true if left is right else self._node("equal", (left, right), None)

    def less(self, left: Node, right: Node) -> Node:
        if left.kind == right.kind == "constant":
            return self.true if left.label < right.label else self.false
        return self.false if left is right else self._node("less", (left, right), None)

    def add(self, left: Node, right: Node) -> Node:
        return self._node("add", (left, right), NUMBER)

    def subtract(self, left: Node, right: Node) -> Node:
        if left.kind == right.kind == "constant":
            return self.constant(left.label - right.label)
        return self._node("subtract", (left, right), NUMBER)

    def _bind(self, kind: str, domain: Domain, body: Callable[[Node], Node], sort: Sort | None) -> Node:
        if isinstance(domain, Between):
            x = self.variable(NUMBER)
            return self._node(f"{kind}_between", (x, body(x), *domain), sort)
        x = self.variable(domain)
        return self._node(kind, (x, body(x)), sort)

    def exists(self, domain: Domain, body: Callable[[Node], Node]) -> Node:
        node = self._bind("exists", domain, body, None)
        return self.false if node.args[1] is self.false else node

    def total(self, domain: Domain, body: Callable[[Node], Node]) -> Node:
        return self._bind("total", domain, body, NUMBER)

    def best(self, sort: Sort, member: Callable[[Node], Node], key: Callable[[Node], Node]) -> Node:
        x = self.variable(sort)
        return self._node("best", (x, member(x), key(x)), sort)
