"""One step of a machine as a circuit: from any state within the bounds, by any action."""

from collections.abc import Callable

from latticework.models.machine import Action, Machine, Step
from latticework.proofs.symbolic import steps
from latticework.proofs.symbolic.bits import Bits
from latticework.proofs.symbolic.circuit import Circuit
from latticework.proofs.symbolic.constructors import lift
from latticework.proofs.symbolic.interpreter import holds
from latticework.proofs.symbolic.values import Scalar, Value
from latticework.spec.immutable import Map
from latticework.spec.shapes import MapOf, OptionalOf, Shape
from latticework.spec.sorts import Bounds


class Transition:
    def __init__(self, machine: Machine, bounds: Bounds) -> None:
        self.machine = machine
        self.g = g = Circuit(bounds)
        self.state = Bits(g, steps.state_shape(machine))
        self.initial, _ = self.state.store(lift(g, machine.initial))
        self.chosen = {action.name: g.input() for action in machine.actions}
        # Actions share an argument of one name and shape, and so share the gates that look it up.
        shared: dict[tuple[str, Shape], Bits] = {}
        self.arguments = {
            action.name: {
                name: shared.setdefault((name, shape), shared.get((name, shape)) or Bits(g, shape))
                for name, shape in action.arguments.items()
            }
            for action in machine.actions
        }
        self.choices = [
            *self.chosen.values(),
            *(bit for each in shared.values() for bit in each.inputs.values()),
        ]

        rules = [g.at_most_one(list(self.chosen.values()))]
        # For each way to take a step: the condition that it is taken, and the bits that it changes.
        self.updates: list[tuple[int, dict[int, int]]] = []
        for action in machine.actions:
            well_formed = [bits.well_formed() for bits in self.arguments[action.name].values()]
            rules.append(g.any(-self.chosen[action.name], g.all(*well_formed)))
            for taken, args in self.cases(action):
                stored, fits = self.state.store(steps.successor(g, action, self.state.value, args))
                rules.append(
                    g.any(-taken, g.all(steps.enabled(g, action, self.state.value, args, bounds), fits))
                )
                pairs = ((self.state.inputs[address], bit) for address, bit in stored.items())
                self.updates.append((taken, {old: new for old, new in pairs if old != new}))
        self.legal = g.all(*rules)
        self.moves = g.any(*self.chosen.values())
        self.deletes = g.any(
            *(
                g.all(self.chosen[action], _maps_to_none(g, bits))
                for action, arguments in self.arguments.items()
                for bits in arguments.values()
            )
        )
        self.next = {address: self._next(bit) for address, bit in self.state.inputs.items()}

    def _next(self, bit: int) -> int:
        g = self.g
        writers = [(taken, changes[bit]) for taken, changes in self.updates if bit in changes]
        return g.any(g.all(bit, *[-taken for taken, _ in writers]), *[g.all(*each) for each in writers])

    def cases(self, action: Action) -> list[tuple[int, dict[str, Value]]]:
        """The action once for each value of its first argument, with the condition that it is taken so.

        With the operation known, what a step leaves alone needs no gates, which makes the circuit a
        fraction of the size.
        """
        chosen = self.chosen[action.name]
        args = {name: bits.value for name, bits in self.arguments[action.name].items()}
        name, first = next(iter(args.items()), ("", None))
        if not isinstance(first, Scalar):
            return [(chosen, args)]
        g = self.g
        return [(g.all(chosen, has), args | {name: lift(g, value, first.sort)}) for value, has in first.term]

    def holds(self, condition: Callable[..., bool]) -> int:
        return int(holds(self.g, condition, self.state.value))

    def argument_bits(self, action: str) -> list[int]:
        return [bit for bits in self.arguments[action].values() for bit in bits.simplest_last()]

    def step(self, action: str, is_set: Callable[[int], bool]) -> Step:
        return Step(action, Map({name: bits.read(is_set) for name, bits in self.arguments[action].items()}))


def _maps_to_none(g: Circuit, bits: Bits) -> int:
    if not (isinstance(bits.shape, MapOf) and isinstance(bits.shape.value, OptionalOf)):
        return g.false
    keys = map(g.constant, bits.shape.key.elements(g.bounds))
    return g.any(*[g.all(bits.value.keys.has(key), -bits.value.get(key).present) for key in keys])
