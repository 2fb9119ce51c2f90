"""Which fields a trace must carry for an anomaly to be checked. It follows from the definition."""

from collections.abc import Callable
from functools import cache

from latticework.proofs.goals import fires
from latticework.proofs.symbolic.constructors import lift
from latticework.proofs.symbolic.first_order import FirstOrder, Node
from latticework.proofs.symbolic.interpreter import holds
from latticework.proofs.symbolic.logic import Formula, Logic
from latticework.proofs.symbolic.operations import items, mapped
from latticework.proofs.symbolic.simplify import simplify
from latticework.proofs.symbolic.usage import fields_used
from latticework.proofs.symbolic.values import Dict, Struct, Value
from latticework.proofs.symbolic.variables import variable
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import Map
from latticework.spec.operation import DEFAULTS, FIELDS, History, Operation
from latticework.spec.shapes import shape_of
from latticework.spec.sorts import OpId

Ops = Map[OpId, Operation]
CanFire = Callable[[Anomaly, frozenset[str]], bool]  # with those fields missing


@cache
def lacking(anomaly: Anomaly, missing: frozenset[str]) -> tuple[str, ...]:
    """The fields to log before the anomaly can fire. Empty if it can fire with them at their defaults."""
    if not missing & fields_used(anomaly):
        return ()
    return needed(anomaly, missing, by_its_form if anomaly.ships else by_z3(anomaly))


def needed(anomaly: Anomaly, missing: frozenset[str], can_fire: CanFire) -> tuple[str, ...]:
    wanted = [field for field in DEFAULTS if field in missing & fields_used(anomaly)]
    if can_fire(anomaly, missing):
        return ()
    for field in reversed(wanted.copy()):
        if can_fire(anomaly, missing - set(wanted) | {field}):
            wanted.remove(field)
    return tuple(wanted)


def by_its_form(anomaly: Anomaly, missing: frozenset[str]) -> bool:
    """The defaults do not make its formula plainly false. For what ships, a test holds that Z3 agrees."""
    formula = simplify(_formula(anomaly, missing))
    return formula.kind != "constant" or bool(formula.label)


def by_z3(anomaly: Anomaly) -> CanFire:
    """Small histories settle it, unless the anomaly needs larger ones whatever is logged."""
    return _can_fire_in_small if _can_fire_in_small(anomaly, frozenset()) else _may_fire


def _can_fire_in_small(anomaly: Anomaly, missing: frozenset[str]) -> bool:
    from latticework.proofs.plan import bounds
    from latticework.proofs.solver.sat import Gates, Solver
    from latticework.proofs.symbolic.bits import Bits
    from latticework.proofs.symbolic.circuit import Circuit

    g = Circuit(bounds(agents=3, cells=3, values=3, ops=4, tools=2, effects=3, replicas=2, drafts=1))
    table = Bits(g, shape_of(Ops))
    gates = Gates(g)
    return Solver(gates).possible(gates[g.all(table.well_formed(), _fires(g, anomaly, table.value, missing))])


def _may_fire(anomaly: Anomaly, missing: frozenset[str]) -> bool:
    from latticework.proofs.solver.quantified import Translation, contradictory

    return not contradictory(Translation(), [_formula(anomaly, missing)], 1_000_000)


def _formula(anomaly: Anomaly, missing: frozenset[str]) -> Node:
    g = FirstOrder()
    formula: Node = _fires(g, anomaly, variable(g, g.leaf, shape_of(Ops), ("h",)), missing)
    return formula


def _fires(g: Logic, anomaly: Anomaly, table: Dict, missing: frozenset[str]) -> Formula:
    """The anomaly fires on the table, with the missing fields at their defaults."""
    blank = lift(g, Operation(0, "", 0, 0))

    def as_read(op: Struct) -> Struct:
        def field(name: str) -> Value:
            if name not in missing:
                return op.field(name)
            return field(like) if (like := FIELDS[name].like) else blank.field(name)

        return Struct(Operation, field)

    def has_it(h: History) -> bool:
        return all(op.read_time <= op.write_time for op in h) and fires(anomaly, h)

    return holds(g, has_it, mapped(items(g, table), lambda key: as_read(table.get(key.term))))
