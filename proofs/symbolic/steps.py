"""One step of a machine, and one step of a refinement, in either logic."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from latticework.models.machine import Action, Invariant, Machine, parameters
from latticework.proofs.symbolic.first_order import FirstOrder, walk
from latticework.proofs.symbolic.interpreter import holds, run
from latticework.proofs.symbolic.logic import Formula, Logic
from latticework.proofs.symbolic.operations import equal, items, unwrap
from latticework.proofs.symbolic.values import Value
from latticework.proofs.symbolic.variables import variable
from latticework.spec.shapes import MapOf, RecordOf, Shape, parts, shape_of
from latticework.spec.sorts import Sort

Arguments = Mapping[str, Value]


def state_shape(machine: Machine) -> Shape:
    return shape_of(machine.initial.__class__)


def sorts(machine: Machine) -> list[Sort]:
    """Those of its state and of its actions' arguments."""
    shapes = (
        state_shape(machine),
        *(each for action in machine.actions for each in action.arguments.values()),
    )
    return list(dict.fromkeys(part for shape in shapes for part in parts(shape) if isinstance(part, Sort)))


def unknowns(g: FirstOrder, action: Action) -> dict[str, Value]:
    return {name: variable(g, g.leaf, shape, (action.name, name)) for name, shape in action.arguments.items()}


def constants(machine: Machine, claims: Iterable[Invariant], compared: bool = False) -> set[int]:
    """The numbers that the machine and the claims name; if `compared`, not those that they only add."""
    g, shape = FirstOrder(), state_shape(machine)
    state = variable(g, g.leaf, shape, ("s",))
    formulas = [holds(g, claim, state) for claim in claims]
    for action in machine.actions:
        args = unknowns(g, action)
        formulas += (
            enabled(g, action, state, args),
            identical(g, shape, successor(g, action, state, args), state),
        )
    users = (
        node
        for each in formulas
        for node in walk(each)
        if not compared or node.kind in ("less", "equal", "pick")
    )
    return {arg.label for node in users for arg in node.args if arg.kind == "constant" and arg.sort}


def _given(function: Callable[..., Any], scope: Arguments) -> list[Value]:
    return [scope[name] for name in parameters(function)]


def enabled(g: Logic, action: Action, state: Value, args: Arguments, bounds: Any = None) -> Formula:
    """The action's guards hold, and in a bounded search its limits too."""
    scope = {**args, "s": state, "bounds": bounds}
    conditions = (*action.guards, *(action.limits if bounds else ()))
    return g.all(*[holds(g, condition, *_given(condition, scope)) for condition in conditions])


def successor(g: Logic, action: Action, state: Value, args: Arguments) -> Value:
    after = state
    for update in (action.update, *action.then):
        after = run(g, update, *_given(update, {**args, "s": after, "before": state}))
    return after


def simulated(g: Logic, abstract: Machine, action: Action, state: Value, args: Arguments) -> Formula:
    """The abstract machine takes the step of the same name to the same place, or stays where it is.

    The abstraction keeps the fields that the abstract state has, and forgets the rest.
    """
    after, twin = successor(g, action, state, args), abstract.action(action.name)
    if twin is None:
        return identical(g, state_shape(abstract), after, state)
    same_place = identical(g, state_shape(abstract), after, successor(g, twin, state, args))
    return g.all(enabled(g, twin, state, args), same_place)


def identical(g: Logic, shape: Shape, left: Value, right: Value) -> Formula:
    """Equal in every field, where `equal` would compare two operations by their ids."""
    if left is right:
        return g.true
    match shape:
        case RecordOf(_, fields):
            a, b = unwrap(left), unwrap(right)
            return g.all(*[identical(g, field, a.field(name), b.field(name)) for name, field in fields])
        case MapOf(_, RecordOf() as record) if left.keys.sort and right.keys.sort:
            differs = items(g, left).exists(
                lambda key: g.negate(identical(g, record, left.get(key.term), right.get(key.term)))
            )
            return g.all(equal(g, left.keys, right.keys), g.negate(differs))
    return equal(g, left, right)
