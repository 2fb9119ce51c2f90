"""What an anomaly needs in order to fire: which fields of a trace, and how large a machine."""

from functools import cache

from latticework.models.base import BASE
from latticework.models.shapes import shape_of
from latticework.proofs.goals import fires
from latticework.proofs.plan import BOUND_NAMES, Z3_BOUNDS, bounds
from latticework.proofs.symbolic.bits import Bits
from latticework.proofs.symbolic.circuit import Circuit
from latticework.proofs.symbolic.constructors import lift
from latticework.proofs.symbolic.first_order import FirstOrder
from latticework.proofs.symbolic.interpreter import holds
from latticework.proofs.symbolic.logic import Formula, Logic
from latticework.proofs.symbolic.operations import items, mapped
from latticework.proofs.symbolic.usage import fields_used
from latticework.proofs.symbolic.values import Dict, Struct, Value
from latticework.proofs.symbolic.variables import variable
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import Map
from latticework.spec.operation import History, Operation
from latticework.spec.sorts import Bounds, OpId

ROOMY = bounds(agents=3, cells=3, values=3, ops=4, tools=2, effects=3, replicas=2, drafts=1)
Table = Map[OpId, Operation]
OPTIONAL = frozenset(Operation.__struct_fields__) - {"id", "agent", "read_time", "write_time"}
DEFAULTS_TO = {"write_registry": "read_registry", "co": "io"}


@cache
def lacking(anomaly: Anomaly, missing: frozenset[str]) -> tuple[str, ...]:
    """The fields to log before the anomaly can fire. Empty if it can fire with them at their defaults."""
    wanted = [
        field for field in Operation.__struct_fields__ if field in missing & OPTIONAL & fields_used(anomaly)
    ]
    if not wanted:
        return ()
    # Small histories settle it, unless the anomaly needs larger ones whatever is logged.
    can_fire = _can_fire_in_small if _can_fire_in_small(anomaly, frozenset()) else _may_fire
    if can_fire(anomaly, missing):
        return ()
    for field in reversed(wanted.copy()):
        if can_fire(anomaly, missing - set(wanted) | {field}):
            wanted.remove(field)
    return tuple(wanted)


def _can_fire_in_small(anomaly: Anomaly, missing: frozenset[str]) -> bool:
    from latticework.proofs.solver.sat import Gates, Solver  # a trace with every field never loads Z3

    g = Circuit(ROOMY)
    table = Bits(g, shape_of(Table))
    gates = Gates(g)
    return Solver(gates).possible(gates[g.all(table.well_formed(), _fires(g, anomaly, table.value, missing))])


def _may_fire(anomaly: Anomaly, missing: frozenset[str]) -> bool:
    from latticework.proofs.solver.quantified import Translation, contradictory

    g = FirstOrder()
    table = variable(g, g.leaf, shape_of(Table), ("h",))
    return not contradictory(Translation(), [_fires(g, anomaly, table, missing)], 1_000_000)


def _fires(g: Logic, anomaly: Anomaly, table: Dict, missing: frozenset[str]) -> Formula:
    """The anomaly fires on the table, with the missing fields at their defaults."""
    blank = lift(g, Operation(0, "", 0, 0))

    def as_read(op: Struct) -> Struct:
        def field(name: str) -> Value:
            if name not in missing & OPTIONAL:
                return op.field(name)
            return field(DEFAULTS_TO[name]) if name in DEFAULTS_TO else blank.field(name)

        return Struct(Operation, field)

    def has_it(h: History) -> bool:
        return all(op.read_time <= op.write_time for op in h) and fires(anomaly, h)

    return holds(g, has_it, mapped(items(g, table), lambda key: as_read(table.get(key.term))))


def smallest_bounds(anomaly: Anomaly, within: Bounds = Z3_BOUNDS) -> Map[str, int] | None:
    """The least bounds that hold Z3's shortest witness, or None if it finds none."""
    from latticework.proofs.solver.bounded import shortest

    run = shortest(anomaly, Map(within))
    if run is None:
        return None

    def holds_run(sizes: Bounds) -> bool:
        moves = zip(BASE.replay(run), run, strict=False)
        return all(any(step == each for each, _ in BASE.successors(state, sizes)) for state, step in moves)

    sizes = Map({name: within[name] for name in BOUND_NAMES})
    for name, least in bounds().items():
        sizes = next(less for n in range(least, sizes[name] + 1) if holds_run(less := sizes | {name: n}))
    return sizes
