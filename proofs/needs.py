"""How large a machine an anomaly needs in order to fire."""

from latticework.models.base import BASE
from latticework.proofs.plan import BOUND_NAMES, bounds
from latticework.proofs.solver.bounded import shortest
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import Map
from latticework.spec.sorts import Bounds


def smallest_bounds(anomaly: Anomaly, within: Bounds) -> Map[str, int] | None:
    """The least bounds that hold Z3's shortest witness, or None if it finds none."""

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
