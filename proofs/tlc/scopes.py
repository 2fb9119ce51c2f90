"""The bounds of TLC's searches of a row. States multiply, so each has only the features that it needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from latticework.proofs.plan import Plan, Row, bounds
from latticework.proofs.scope import Scope
from latticework.spec.immutable import EMPTY, Map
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
    "A7": _Tuned(bounds(ops=2, effects=1, bases=1), EMPTY, EMPTY, Map(values=2)),
    "phantom-read": _Tuned(bounds(ops=2, searches=1), EMPTY, Map(deletes=1), Map(cells=2)),
    "released-cascade": _Tuned(bounds(ops=2, effects=1), EMPTY, EMPTY, Map(agents=2)),
    "leaked-effect": _Tuned(bounds(cells=0, effects=1), Map(ops=2), EMPTY, Map(effects=2)),
    "duplicate-effect": _Tuned(bounds(cells=0, effects=1), Map(effects=3), EMPTY, Map(effects=4)),
}


def for_claim(plan: Plan, row: Row, anomaly: str) -> Scope | None:
    """Where the row is searched for the anomaly; None for an anomaly that has no bounds tuned for it."""
    if (tuned := _TUNED.get(anomaly)) is None:
        return None
    below = plan.catalogue.levels[row.level].above
    inherited = plan.catalogue.prevented(below) if below else ()
    introduces = anomaly in plan.catalogue.prevented(row.level) and anomaly not in inherited
    usual = Map(tuned.least) | tuned.inherited
    if introduces:
        # A second value makes over four times the states, so only the level itself gets one.
        usual = usual | tuned.introduced | (Map(values=1) if row.is_runtime else {})
    return Scope(usual, tuned.deep)


def for_witness(anomaly: str, scope: Bounds) -> Map[str, int]:
    """A part of the scope. What a machine does there, it also does in the whole of it."""
    return Map({name: min(size, scope[name]) for name, size in _TUNED[anomaly].least.items()})


def for_comparing(row: Row) -> list[Scope]:
    """Small enough for the explorer, and between them the rows take every action."""
    scopes = [
        Scope(bounds(cells=2, ops=2), Map(agents=2, values=2)),
        Scope(bounds(agents=2 if row.name == "L0" else 1, values=2, ops=2), Map(agents=1, ops=3)),
        Scope(bounds(ops=2, deletes=1), Map(ops=3)),
        Scope(bounds(effects=2), Map(effects=3)),
        Scope(bounds(agents=2, cells=0, tools=2), Map(agents=1, cells=1, ops=2, tools=1)),
    ]
    if not row.is_runtime:
        scopes.append(Scope(bounds(ops=2, drafts=1), Map(values=2, replicas=1)))
    adds_actions = row.name in ("L0", "locking", "pinned", "gated")  # the others have theirs from these
    if adds_actions or row.name in ("L1", "ssi"):
        scopes.append(Scope(bounds(ops=2, searches=1), Map(deletes=1)))
    if adds_actions or row.name == "causal":
        scopes.append(Scope(bounds(ops=2, merges=1), Map(ops=3)))
    if row.name == "flagging":
        scopes.append(Scope(bounds(ops=2, effects=1, bases=1), Map(deletes=1)))
    if row.name == "L0":
        scopes.append(Scope(bounds(ops=2, replicas=1), Map(replicas=2, drafts=1)))
    if adds_actions:
        scopes.append(Scope(bounds(bases=1, effects=1), Map(cells=2)))
        scopes.append(Scope(bounds(cells=0, ops=2, keys=1), Map(keys=2)))
    return scopes


def counted(scopes: Sequence[Bounds], states: Iterable[int]) -> str:
    """As in `614 states at ops=1, effects=2`."""
    return "; ".join(f"{n:,} states at {Scope(each)}" for n, each in zip(states, scopes, strict=True))
