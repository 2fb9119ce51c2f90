"""Any one step from any state within the bounds, reachable or not."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from latticework.models.machine import Step
from latticework.proofs.solver.sat import Gates, Solver
from latticework.proofs.solver.transition import Transition


class Window:
    def __init__(self, t: Transition) -> None:
        self.t, self.gates = t, Gates(t.g)
        self.solver = Solver(self.gates)
        self._at_first = t.g.substituting({t.state.inputs[at]: bit for at, bit in t.initial.items()})
        self._after = [(taken, t.g.substituting(changes)) for taken, changes in t.updates]
        self.well_formed = t.state.well_formed()
        self.solver.add(self.gates[t.legal])

    def breaks(self, claim: int) -> list[int]:
        """For each way to take a step, the literal that it is taken and leaves a true claim false.

        Most of a claim is the very same gates after the step, and is dropped here. Z3 would have to find
        that out case by case, which with 9 operations takes it minutes.
        """
        g, parts = self.t.g, self.t.g.conjuncts(claim)
        return [
            g.all(taken, -g.all(*[after(part) for part in parts if after(part) != part]))
            for taken, after in self._after
        ]

    def _none_of(self, cases: Iterable[int]) -> bool:
        """Z3 is far quicker on the cases one by one than on their disjunction."""
        return not any(self.solver.possible(self.gates[case]) for case in cases if case != self.t.g.false)

    def _keeps(self, claim: int) -> bool:
        """The claim holds at first, and after any step from a state where it does."""
        return self._at_first(claim) == self.t.g.true and self._none_of(self.breaks(claim))

    @cached_property
    def invariant(self) -> int:
        """As many of the machine's lemmas as every step keeps. None is trusted: a mutant's may be false."""
        g = self.t.g
        lemmas = [self.well_formed, *map(self.t.holds, self.t.machine.lemmas)]
        while True:
            with self.solver.supposing(self.gates[g.all(*lemmas)]):
                kept = [lemma for lemma in lemmas if self._keeps(lemma)]
            if kept == lemmas:
                return g.all(*lemmas)
            lemmas = kept

    def allows(self, state: int) -> bool:
        """Some state, reachable or not, makes the literal true."""
        return self.solver.possible(self.gates[self.t.g.all(self.well_formed, state)])

    def excludes_state(self, bad: int) -> bool:
        """No step can be the first to make the literal true, so no run of any length does."""
        with self.solver.supposing(self.gates[self.t.g.all(self.invariant, -bad)]):
            return self._keeps(-bad)

    def excludes_step(self, bad: int) -> bool:
        with self.solver.supposing(self.gates[self.invariant]):
            return self._none_of(-each for each in self.t.g.conjuncts(-bad))

    def breaking(self, assumed: Sequence[int], action: str, claim: int) -> tuple[Any, Step] | None:
        """The emptiest state that meets the assumptions, and a step of the action that breaks the claim."""
        return self.emptiest(self.t.g.all(self.t.chosen[action], self.t.g.any(*self.breaks(claim)), *assumed))

    def emptiest(self, condition: int) -> tuple[Any, Step] | None:
        """The emptiest state, and a step from it, that make the literal true."""
        t, gates = self.t, self.gates
        with self.solver.supposing(gates[t.g.all(self.well_formed, t.moves, condition)]):
            if not self.solver.satisfiable([]):
                return None
            with self.solver.narrowing([]) as settle:
                values = {bit: settle(gates[bit]) for bit in t.state.simplest_last()}
                action = next(name for name in reversed(t.chosen) if settle(gates[t.chosen[name]]))
                values |= {bit: settle(gates[bit]) for bit in t.argument_bits(action)}
        return t.state.read(values.__getitem__), t.step(action, values.__getitem__)
