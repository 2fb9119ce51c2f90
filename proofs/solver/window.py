"""Any one step from any state within the bounds, reachable or not."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import z3

from latticework.models.machine import Step
from latticework.proofs.solver.sat import Copy, Gates, Solver
from latticework.proofs.solver.transition import Transition


class Window:
    def __init__(self, t: Transition) -> None:
        self.t, self.gates, self.solver = t, Gates(t.g), Solver()
        self.first = Copy(self.gates, {t.state.inputs[at]: self.gates[bit] for at, bit in t.initial.items()})
        self.after = Copy(self.gates, {t.state.inputs[at]: self.gates[bit] for at, bit in t.next.items()})
        self.solver.add(self.gates[t.legal])

    def _keeps(self, assumed: int, claim: int) -> bool:
        """The claim holds at first, and after any step from a state where `assumed` holds."""
        broken = z3.And(self.gates[assumed], z3.Not(self.after[claim]))
        return not self.solver.possible(z3.Or(z3.Not(self.first[claim]), broken))

    @cached_property
    def invariant(self) -> int:
        """As many of the machine's lemmas as every step keeps. None is trusted: a mutant's may be false."""
        g = self.t.g
        lemmas = [self.t.state.well_formed(), *map(self.t.holds, self.t.machine.lemmas)]
        while (kept := [lemma for lemma in lemmas if self._keeps(g.all(*lemmas), lemma)]) != lemmas:
            lemmas = kept
        return g.all(*lemmas)

    def excludes_state(self, bad: int) -> bool:
        """No step can be the first to make the literal true, so no run of any length does."""
        return self._keeps(self.t.g.all(self.invariant, -bad), -bad)

    def excludes_step(self, bad: int) -> bool:
        return not self.solver.possible(self.gates[self.t.g.all(self.invariant, bad)])

    def breaking(self, assumed: Sequence[int], action: str, claim: int) -> tuple[Any, Step] | None:
        """The emptiest state where all that is assumed holds, and a step of the action that breaks the claim."""
        t, gates = self.t, self.gates
        before = t.g.all(t.state.well_formed(), t.chosen[action], *assumed)
        assumptions = [self.solver.name(z3.And(gates[before], z3.Not(self.after[claim])))]
        if not self.solver.satisfiable(assumptions):
            return None
        with self.solver.narrowing(assumptions) as settle:
            values = {bit: settle(gates[bit]) for bit in (*t.state.simplest_last(), *t.argument_bits(action))}
        return t.state.read(values.__getitem__), t.step(action, values.__getitem__)
