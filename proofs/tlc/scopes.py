"""The bounds of TLC's searches. States multiply, so each search has only the features that it needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from latticework.proofs.plan import Plan, Row, bounds
from latticework.spec.immutable import EMPTY, Map
from latticework.spec.levels import ALSO_PREVENTED
from latticework.spec.sorts import Bounds


@dataclass(frozen=True)
class _Tuned:
    """Each of these changes the one before it."""

    least: Bounds  # where the explorer soon finds the anomaly on L0
    inherited: Bounds  # for a row that has the mechanism from a lower level
    introduced: Bounds  # for a row whose level adds it
    deep: Bounds


# When deep, three anomalies share this search.
_THREE_OPS = Map(agents=2, cells=1, values=2, ops=3)
_TUNED = {
    "A1": _Tuned(bounds(agents=2, ops=2), Map(values=2), Map(cells=2), _THREE_OPS),
    "lost-update": _Tuned(bounds(ops=2), Map(agents=2, values=2), Map(cells=2), _THREE_OPS),
    "write-skew": _Tuned(
        bounds(cells=2, ops=2), EMPTY, Map(agents=2, values=2), Map(agents=2, cells=3, values=1)
    ),
    "A3": _Tuned(bounds(ops=2), Map(values=2), Map(values=1, ops=3), _THREE_OPS),
    "A6": _Tuned(bounds(cells=0, effects=2), Map(effects=3), Map(cells=1), Map(effects=4)),
    "A2": _Tuned(bounds(cells=0, tools=1), Map(tools=2), Map(cells=1), Map(cells=0, ops=2)),
    "leaked-effect": _Tuned(bounds(cells=0, effects=1), Map(ops=2), EMPTY, Map(effects=2)),
    "duplicate-effect": _Tuned(bounds(cells=0, effects=1), Map(effects=3), EMPTY, Map(effects=4)),
}


def for_claim(plan: Plan, row: Row, anomaly: str) -> Map[str, int] | None:
    """Where the row is searched for the anomaly; None for an anomaly that has no bounds tuned for it."""
    if (tuned := _TUNED.get(anomaly)) is None:
        return None
    adds = plan.catalogue.levels[row.level].adds
    introduces = anomaly in adds or any(anomaly in ALSO_PREVENTED.get(name, ()) for name in adds)
    usual = Map(tuned.least) | tuned.inherited
    if introduces:
        # A second value makes over four times the states, so only the level itself gets one.
        usual = usual | tuned.introduced | (Map(values=1) if row.is_runtime else {})
    return plan.scope(usual, tuned.deep)


def for_witness(anomaly: str, scope: Bounds) -> Map[str, int]:
    """A part of the scope. What a machine does there, it also does in the whole of it."""
    return Map({name: min(size, scope[name]) for name, size in _TUNED[anomaly].least.items()})


def for_agreement(plan: Plan, row: Row) -> list[Map[str, int]]:
    """Small enough for the explorer, and between them the rows take every action."""
    scopes = [
        plan.scope(bounds(cells=2, ops=2), Map(agents=2, values=2)),
        plan.scope(bounds(agents=2 if row.name == "L0" else 1, values=2, ops=2), Map(agents=1, ops=3)),
        plan.scope(bounds(effects=2), Map(effects=3)),
        plan.scope(bounds(agents=2, cells=0, tools=2), Map(agents=1, cells=1, ops=2, tools=1)),
    ]
    if not row.is_runtime:
        scopes.append(plan.scope(bounds(ops=2, drafts=1), Map(values=2, replicas=1)))
    if row.name == "L0":
        scopes.append(plan.scope(bounds(ops=2, replicas=1), Map(replicas=2, drafts=1)))
    return list(dict.fromkeys(scopes))


def counted(scopes: Sequence[Bounds], states: Iterable[int]) -> str:
    """As in `614 states at ops=1, effects=2`, leaving out the features that are off."""
    sizes = (", ".join(f"{name}={size}" for name, size in scope.items() if size) for scope in scopes)
    return "; ".join(f"{number:,} states at {size}" for number, size in zip(states, sizes, strict=True))
