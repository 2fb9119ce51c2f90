"""Along random runs of a machine, its circuit allows each step that CPython does, and ends in the same state.

Replaying Z3's witnesses shows that the circuit allows nothing more. This is the other half, on which a
verdict of `exhausted` rests.
"""

from collections.abc import Iterator
from random import Random
from typing import Any

from latticework.models.machine import Machine, Step
from latticework.proofs import witness
from latticework.proofs.obligation import Outcome
from latticework.proofs.solver import bmc
from latticework.proofs.solver.transition import Transition
from latticework.proofs.symbolic.bits import Bits
from latticework.proofs.symbolic.constructors import lift
from latticework.spec.immutable import Map
from latticework.spec.sorts import Bounds


def agree(machine: Machine, bounds: Bounds, runs: int) -> Outcome:
    t, chance, scope = bmc.window(machine, bounds).t, Random(0), Map(bounds) | {"runs": runs}
    for _ in range(runs):
        run = list(_wander(machine, bounds, chance))
        if (length := _first_difference(t, run)) is not None:
            sentence = "The circuit refuses the last step, or ends it in another state than CPython does."
            return Outcome("refuted", scope, witness=witness.of_run(machine, run[:length], sentence))
    return Outcome("sampled", scope)


def _wander(machine: Machine, bounds: Bounds, chance: Random) -> Iterator[Step]:
    """Picks the action first, so that one with few arguments is not drowned out."""
    state = machine.initial
    for _ in range(2 * bounds["steps"]):
        options = (
            (action, list(action.enabled(state, bounds)))
            for action in chance.sample(machine.actions, len(machine.actions))
        )
        if (found := next(((action, args) for action, args in options if args), None)) is None:
            return
        step = Step(found[0].name, chance.choice(found[1]))
        state = machine.take(state, step)
        yield step


def _first_difference(t: Transition, run: list[Step]) -> int | None:
    state = {t.state.inputs[address]: bit > 0 for address, bit in t.initial.items()}
    for length, (step, after) in enumerate(zip(run, t.machine.replay(run)[1:], strict=True), start=1):
        inputs = state | {t.chosen[step.action]: True}
        for name, bits in t.arguments[step.action].items():
            inputs |= _spelt(t, bits, step.args[name])
        value = t.g.evaluate(inputs, [t.legal, *t.next.values()])
        state = {t.state.inputs[address]: value(bit) for address, bit in t.next.items()}
        if not value(t.legal) or t.state.read(state.__getitem__) != after:
            return length
    return None


def _spelt(t: Transition, bits: Bits, value: Any) -> dict[int, bool]:
    stored, _ = bits.store(lift(t.g, value, bits.shape))
    return {bits.inputs[address]: bit > 0 for address, bit in stored.items()}
