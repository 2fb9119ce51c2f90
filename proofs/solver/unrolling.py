"""Every run of a machine from its initial state, one copy of its circuit for each step."""

import z3

from latticework.models.machine import Step
from latticework.proofs.solver.sat import Copy, Literal, Solver
from latticework.proofs.solver.window import Window

Run = tuple[Step, ...]


class Unrolling:
    """One solver serves every query about a machine, and keeps what it learns."""

    def __init__(self, window: Window) -> None:
        self.t, self.gates, self.solver = window.t, window.gates, Solver(window.gates)
        t, gates = self.t, self.gates
        self.copies: list[Copy] = []
        self.moved: list[Literal] = [self.solver.name(gates[t.g.true])]  # the run has that many steps
        self._state = {t.state.inputs[address]: gates[bit] for address, bit in t.initial.items()}
        self._after = {bit: t.g.input() for bit in self._state}
        updates = [gates.same(self._after[t.state.inputs[address]], bit) for address, bit in t.next.items()]
        self._step = gates.all([gates[t.legal], gates[window.invariant], *updates])

    def _at(self, depth: int) -> Copy:
        """The state after that many steps, and the choice of the next one."""
        while len(self.copies) <= depth:
            after = {bit: self.gates.fresh() for bit in self._after}
            choices = {bit: self.gates.fresh() for bit in self.t.choices}
            copy = Copy(self.gates, self._state | choices | {self._after[bit]: after[bit] for bit in after})
            self.solver.add(copy.of(self._step))
            self.moved.append(self.solver.name(copy[self.t.moves]))
            self.solver.add(z3.Implies(self.moved[-1], self.moved[-2]))
            self.copies.append(copy)
            self._state = after
        return self.copies[depth]

    def shortest(self, bad: int, limit: int, *, of_step: bool = False) -> Run | None:
        """The first of the shortest runs whose last state, or else last step, makes the literal true."""
        for length in range(of_step, limit + 1):
            happens = self.solver.name(self._at(length - of_step)[bad])
            assumptions = [self.moved[length], happens]
            if self.solver.satisfiable(assumptions):
                return self._simplest(assumptions, self.copies[:length])
            self.solver.add(z3.Not(z3.And(*assumptions)))
        return None

    def _simplest(self, assumptions: list[Literal], copies: list[Copy]) -> Run:
        """Avoids deletes and later actions, then takes the earlier ones first, with the least arguments."""
        t, run = self.t, []
        names = list(reversed(t.chosen))
        with self.solver.narrowing(assumptions) as settle:
            for copy in copies:
                settle(copy[t.deletes])
            for name in names:
                settle(z3.Or(*[copy[t.chosen[name]] for copy in copies], self.gates.context))
            actions = [next(name for name in names if settle(copy[t.chosen[name]])) for copy in copies]
            for copy, action in zip(copies, actions, strict=True):
                values = {bit: settle(copy[bit]) for bit in t.argument_bits(action)}
                run.append(t.step(action, values.__getitem__))
        return tuple(run)
