"""The bounds of the outbox machine. Faults multiply its states, so each search has only what it needs."""

from collections.abc import Iterable

from latticework.proofs.plan import Plan
from latticework.spec.immutable import Map

Scope = Map[str, int]


def scope(ops: int = 1, effects: int = 0, kinds: int = 1, resources: int = 1, branches: int = 0) -> Scope:
    return Map(ops=ops, effects=effects, kinds=kinds, resources=resources, branches=branches)


EVERY_KIND = scope(effects=1, kinds=5)
IN_A_ROW = scope(effects=2, kinds=2)
RIVALS = scope(ops=2, branches=1)
TWO_RESOURCES = scope(ops=2, resources=2)

_WIDER = (scope(effects=2, kinds=5), scope(ops=2, effects=1), TWO_RESOURCES)


def small(plan: Plan) -> tuple[Scope, ...]:
    """For the explorer, and for liveness."""
    return _chosen(plan, (EVERY_KIND, IN_A_ROW, RIVALS, *(_WIDER if plan.deep else ())))


def wide(plan: Plan) -> tuple[Scope, ...]:
    """For TLC's invariants."""
    deep = (scope(effects=3, kinds=5), scope(ops=2, effects=1, kinds=3), scope(ops=3, branches=1))
    return _chosen(plan, (*_WIDER, *(deep if plan.deep else ())))


def told(scopes: Iterable[Scope]) -> str:
    return "; ".join(", ".join(f"{name}={size}" for name, size in each.items() if size) for each in scopes)


def _chosen(plan: Plan, scopes: Iterable[Scope]) -> tuple[Scope, ...]:
    return tuple(dict.fromkeys(plan.scope(each) for each in scopes))
