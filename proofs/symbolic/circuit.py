"""The bounded logic: everything is a circuit of AND gates, so that a query is plain SAT.

A formula is a literal: a gate's number, negated for NOT. A term lists each value that it can have beside
the literal under which it has it. Arithmetic is Python's own on those values, so nothing can overflow.
"""

import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from latticework.proofs.symbolic.logic import NUMBER, Between, Domain
from latticework.spec.sorts import Bounds, Sort

Cases = tuple[tuple[Any, int], ...]


class Circuit:
    finite = True
    true = 1
    false = -1

    def __init__(self, bounds: Bounds) -> None:
        self.bounds = bounds
        self.gates: list[tuple[int, ...] | None] = [None, ()]  # None is an input; gate 1 is the empty AND
        self._numbers: dict[tuple[int, ...], int] = {}

    def input(self) -> int:
        self.gates.append(None)
        return len(self.gates) - 1

    def evaluate(self, inputs: Mapping[int, bool], wanted: Iterable[int]) -> Callable[[int], bool]:
        """The value of each wanted literal. An input that is not given is false."""
        values: list[bool] = []
        for number, parts in enumerate(self.gates[: max(map(abs, wanted)) + 1]):
            if parts is None:
                values.append(inputs.get(number, False))
            else:
                values.append(all(values[abs(part)] == (part > 0) for part in parts))
        return lambda literal: values[abs(literal)] == (literal > 0)

    def conjuncts(self, formula: int) -> list[int]:
        parts = self.gates[formula] if formula > 0 else None
        return [formula] if parts is None else [each for part in parts for each in self.conjuncts(part)]

    def substituting(self, inputs: Mapping[int, int]) -> Callable[[int], int]:
        """Puts other literals in the place of these inputs. A gate that does not use them stays as it is."""
        made = dict(inputs)

        def substitute(literal: int) -> int:
            gate = abs(literal)
            if gate not in made:
                parts = self.gates[gate] or ()
                new = tuple(map(substitute, parts))
                made[gate] = gate if new == parts else self.all(*new)
            return made[gate] if literal > 0 else -made[gate]

        return substitute

    def all(self, *formulas: int) -> int:
        parts = set(formulas)
        parts.discard(1)
        if -1 in parts:
            return -1
        if len(parts) < 2:
            return parts.pop() if parts else 1
        if any(-part in parts for part in parts):
            return -1
        key = tuple(sorted(parts))
        if key not in self._numbers:
            self._numbers[key] = len(self.gates)
            self.gates.append(key)
        return self._numbers[key]

    def any(self, *formulas: int) -> int:
        return -self.all(*[-formula for formula in formulas])

    def negate(self, formula: int) -> int:
        return -formula

    def at_most_one(self, formulas: Sequence[int]) -> int:
        return self.all(*[-self.all(one, other) for n, one in enumerate(formulas) for other in formulas[:n]])

    def constant(self, value: Hashable, sort: Sort = NUMBER) -> Cases:
        return ((value, 1),)

    def cases(self, pairs: Iterable[tuple[Any, int]]) -> Cases:
        """The term that has each value under any of the literals paired with it."""
        ways: dict[Any, list[int]] = {}
        for value, condition in pairs:
            if condition != -1:
                ways.setdefault(value, []).append(condition)
        return tuple((value, self.any(*conditions)) for value, conditions in ways.items())

    def pick(self, condition: int, then: Cases, otherwise: Cases) -> Cases:
        if condition == 1 or then == otherwise:
            return then
        if condition == -1:
            return otherwise
        branches = ((condition, then), (-condition, otherwise))
        return self.cases((value, self.all(taken, has)) for taken, term in branches for value, has in term)

    def equal(self, left: Cases, right: Cases) -> int:
        if left == right:
            return 1
        other = dict(right)
        return self.any(*[self.all(has, other[value]) for value, has in left if value in other])

    def less(self, left: Cases, right: Cases) -> int:
        return self.any(*[self.all(has, self.any(*[c for b, c in right if a < b])) for a, has in left])

    def _combine(self, how: Callable[[Any, Any], Any], left: Cases, right: Cases) -> Cases:
        return self.cases((how(a, b), self.all(has, also)) for a, has in left for b, also in right)

    def add(self, left: Cases, right: Cases) -> Cases:
        return self._combine(operator.add, left, right)

    def subtract(self, left: Cases, right: Cases) -> Cases:
        return self._combine(operator.sub, left, right)

    def _members(self, domain: Domain) -> list[tuple[Cases, int]]:
        if not isinstance(domain, Between):
            return [(self.constant(value), 1) for value in domain.elements(self.bounds)]
        low, high = domain
        numbers = range(min((n for n, _ in low), default=0), max((n for n, _ in high), default=0))
        return [(x, self.all(-self.less(x, low), self.less(x, high))) for x in map(self.constant, numbers)]

    def exists(self, domain: Domain, body: Callable[[Cases], int]) -> int:
        return self.any(*[self.all(inside, body(x)) for x, inside in self._members(domain)])

    def total(self, domain: Domain, body: Callable[[Cases], Cases]) -> Cases:
        total = zero = self.constant(0)
        for x, inside in self._members(domain):
            total = self.add(total, self.pick(inside, body(x), zero))
        return total

    def best(self, sort: Sort, member: Callable[[Cases], int], key: Callable[[Cases], Cases]) -> Cases:
        members = [(x, member(x), key(x)) for x, _ in self._members(sort)]
        # Comparing each member with the set of all keys, and not with each other member, spares the solver
        # the proof that a finite order has a maximum, which takes it exponential time.
        keys = self.cases(
            (value, self.all(inside, has)) for _, inside, mine in members for value, has in mine
        )
        chosen: Cases = ()
        for x, inside, mine in reversed(members):
            chosen = self.pick(self.all(inside, -self.less(mine, keys)), x, chosen)
        return chosen
