"""Hands a circuit to Z3, as many copies of it as there are steps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import z3

from latticework.proofs.symbolic.circuit import Circuit

Literal = Any  # a Z3 Boolean


class Undecided(Exception):
    """Z3 gave up."""


class Gates:
    """The circuit's gates as Z3 expressions, each made once.

    They have a Z3 context of their own, since a query pays for every expression that its context holds.
    """

    def __init__(self, circuit: Circuit) -> None:
        self.circuit, self.context = circuit, z3.Context()
        self._made: dict[int, Literal] = {one: z3.BoolVal(one > 0, self.context) for one in (1, -1)}

    def __getitem__(self, literal: int) -> Literal:
        # The C calls are several times faster than z3.And and z3.Not, which check every operand's sort.
        if literal not in self._made:
            context = self.context
            if literal < 0:
                made = z3.Z3_mk_not(context.ref(), self[-literal].ast)
            elif (parts := self.circuit.gates[literal]) is None:
                self._made[literal] = self.fresh()
                return self._made[literal]
            else:
                made = z3.Z3_mk_and(context.ref(), len(parts), _array([self[part] for part in parts]))
            self._made[literal] = z3.BoolRef(made, context)
        return self._made[literal]

    def fresh(self) -> Literal:
        return z3.FreshBool(ctx=self.context)

    def same(self, left: int, right: int) -> Literal:
        context = self.context
        return z3.BoolRef(z3.Z3_mk_eq(context.ref(), self[left].ast, self[right].ast), context)

    def all(self, parts: Sequence[Literal]) -> Literal:
        context = self.context
        return z3.BoolRef(z3.Z3_mk_and(context.ref(), len(parts), _array(parts)), context)


class Copy:
    """The circuit with other expressions in the place of its inputs."""

    def __init__(self, gates: Gates, inputs: Mapping[int, Literal]) -> None:
        self.gates, self.inputs = gates, inputs
        self._old, self._new = _array([gates[each] for each in inputs]), _array(list(inputs.values()))

    def __getitem__(self, literal: int) -> Literal:
        return self.inputs[literal] if literal in self.inputs else self.of(self.gates[literal])

    def of(self, expression: Literal) -> Literal:
        context = self.gates.context
        made = z3.Z3_substitute(context.ref(), expression.ast, len(self.inputs), self._old, self._new)
        return z3.BoolRef(made, context)


class Solver:
    def __init__(self, gates: Gates) -> None:
        self._gates = gates
        # On these circuits the general core, propagating eagerly, is several times faster than `QF_FD`.
        self._solver = z3.SimpleSolver(ctx=gates.context)
        self._solver.set(relevancy=0)

    def add(self, fact: Literal) -> None:
        z3.Z3_solver_assert(fact.ctx_ref(), self._solver.solver, fact.ast)

    def name(self, expression: Literal) -> Literal:
        """A variable that stands for the expression, so that it can be assumed."""
        variable = self._gates.fresh()
        self.add(variable == expression)
        return variable

    def satisfiable(self, assumptions: Sequence[Literal]) -> bool:
        answer = self._solver.check(*assumptions)
        if answer == z3.unknown:
            raise Undecided(self._solver.reason_unknown())
        return bool(answer == z3.sat)

    @contextmanager
    def supposing(self, fact: Literal) -> Iterator[None]:
        """What is added inside leaves nothing behind to slow later queries."""
        self._solver.push()
        try:
            self.add(fact)
            yield
        finally:
            self._solver.pop()

    def possible(self, expression: Literal) -> bool:
        with self.supposing(expression):
            return self.satisfiable([])

    def assignment(self) -> Callable[[Literal], bool]:
        """The values that satisfied the last query."""
        model = self._solver.model()
        return lambda variable: bool(z3.is_true(model.eval(variable, model_completion=True)))

    @contextmanager
    def narrowing(self, assumptions: Sequence[Literal]) -> Iterator[Callable[[Literal], bool]]:
        """Settles expressions one by one: each is made false if it still can be, and its value is returned.

        The result depends only on what is satisfiable, not on how the solver searches, so it is the same
        on every run and in every release of Z3. The last query must have been of these assumptions, and met.
        """
        value_of = self.assignment()

        def settle(expression: Literal) -> bool:
            nonlocal value_of
            is_set = value_of(expression)
            if is_set and self.satisfiable([z3.Not(expression)]):
                value_of, is_set = self.assignment(), False
            self.add(expression if is_set else z3.Not(expression))
            return is_set

        with self.supposing(self._gates.all(assumptions)):
            yield settle


def _array(expressions: Sequence[Literal]) -> Any:
    return (z3.Ast * len(expressions))(*[expression.ast for expression in expressions])
