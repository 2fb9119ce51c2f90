"""What the interpreter needs of a logic. `circuit` is the bounded one, `first_order` the unbounded one."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol

from latticework.spec.sorts import Sort

# Each logic has its own representation. Both are hashable.
Formula = Any
Term = Any

# Lengths, counts and sums: numbers of no particular sort.
NUMBER = Sort("Number", lambda bounds: (), numeric=True)


class Between(NamedTuple):
    """The integers from `low` up to, but not including, `high`."""

    low: Term
    high: Term


Domain = Sort | Between


class Logic(Protocol):
    true: Formula
    false: Formula
    finite: bool

    def all(self, *formulas: Formula) -> Formula: ...
    def any(self, *formulas: Formula) -> Formula: ...
    def negate(self, formula: Formula) -> Formula: ...
    def constant(self, value: Hashable, sort: Sort = NUMBER) -> Term: ...
    def pick(self, condition: Formula, then: Term, otherwise: Term) -> Term: ...
    def equal(self, left: Term, right: Term) -> Formula: ...
    def less(self, left: Term, right: Term) -> Formula: ...
    def add(self, left: Term, right: Term) -> Term: ...
    def subtract(self, left: Term, right: Term) -> Term: ...
    def exists(self, domain: Domain, body: Callable[[Term], Formula]) -> Formula: ...

    def total(self, domain: Domain, body: Callable[[Term], Term]) -> Term:
        """The sum of a body that is never negative."""

    def best(self, sort: Sort, member: Callable[[Term], Formula], key: Callable[[Term], Term]) -> Term:
        """A member with the greatest key. Arbitrary if there is no member."""


def either(g: Logic, condition: Formula, then: Formula, otherwise: Formula) -> Formula:
    if then == otherwise:
        return then
    return g.any(g.all(condition, then), g.all(g.negate(condition), otherwise))


def same(g: Logic, left: Formula, right: Formula) -> Formula:
    return g.true if left == right else either(g, left, right, g.negate(right))


def both(g: Logic, first: Formula, second: Callable[[], Formula]) -> Formula:
    """`first and second()`, without the work of `second` where `first` is plainly false."""
    return g.false if first == g.false else g.all(first, second())


def every(g: Logic, domain: Domain, body: Callable[[Term], Formula]) -> Formula:
    return g.negate(g.exists(domain, lambda x: g.negate(body(x))))
