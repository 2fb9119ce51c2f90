"""What an anomaly needs in order to fire: which fields of a trace, and how large a machine."""

from functools import cache

from latticework.models.base import BASE
from latticework.models.shapes import shape_of
from latticework.proofs.goals import fires
from latticework.proofs.plan import BOUND_NAMES, Z3_BOUNDS, bounds
from latticework.proofs.symbolic.bits import Bits
from latticework.proofs.symbolic.circuit import Circuit
from latticework.proofs.symbolic.definitions import anomaly_formula
from latticework.proofs.symbolic.first_order import walk
from latticework.proofs.symbolic.interpreter import holds
from latticework.proofs.symbolic.operations import equal, items, truth
from latticework.proofs.symbolic.values import Dict, Struct
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import Map
from latticework.spec.operation import Operation
from latticework.spec.sorts import Bounds, OpId

ROOMY = bounds(agents=3, cells=3, values=3, ops=4, tools=2, effects=3, replicas=2, drafts=1)
Table = Map[OpId, Operation]
OPTIONAL = frozenset(Operation.__struct_fields__) - {"id", "agent", "read_time", "write_time"}
DEFAULTS_TO = {"write_registry": "read_registry", "co": "io"}


@cache
def fields_used(anomaly: Anomaly) -> frozenset[str]:
    leaves = (node.label for node in walk(anomaly_formula(anomaly)) if node.kind == "leaf")
    return frozenset(path[2] for path in leaves if path[:2] == ("h", "get"))


@cache
def lacking(anomaly: Anomaly, missing: frozenset[str]) -> tuple[str, ...]:
    """The fields to log before the anomaly can fire. Empty if it can fire with all of them at their defaults."""
    wanted = [
        field for field in Operation.__struct_fields__ if field in missing & OPTIONAL & fields_used(anomaly)
    ]
    if not wanted:
        return ()
    # Imported here, so that a trace with every field that is needed never loads the solver.
    from latticework.proofs.solver.sat import Gates, Solver

    g = Circuit(ROOMY)
    table, gates, solver = Bits(g, shape_of(Table)), Gates(g), Solver()

    def has_it(ops: Table) -> bool:
        h = sorted(ops.values(), key=lambda op: op.write_time)
        return all(op.read_time <= op.write_time for op in h) and fires(anomaly, h)

    solver.add(gates[g.all(table.well_formed(), holds(g, has_it, table.value))])
    neutral = {field: _at_default(g, table.value, field) for field in missing & OPTIONAL}

    def can_fire(logged: list[str]) -> bool:
        return solver.possible(gates[g.all(*[bit for field, bit in neutral.items() if field not in logged])])

    if can_fire([]):
        return ()
    for field in reversed(wanted.copy()):
        if can_fire([other for other in wanted if other != field]):
            wanted.remove(field)
    return tuple(wanted)


def _at_default(g: Circuit, table: Dict, field: str) -> int:
    """No operation carries the field: it is empty, or the same as the field that it defaults to."""

    def is_carried(op: Struct) -> int:
        value = op.field(field)
        return int(
            -equal(g, value, op.field(DEFAULTS_TO[field])) if field in DEFAULTS_TO else truth(g, value)
        )

    return -int(items(g, table).exists(lambda key: is_carried(table.get(key.term))))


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
