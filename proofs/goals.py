"""Questions about a state, in the subset, so that Z3 can search for an answer and CPython can check it."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from latticework.models.machine import Invariant, Machine
from latticework.spec.anomaly import Anomaly
from latticework.spec.operation import History


def fires(anomaly: Anomaly, h: History) -> bool:
    return any(True for _ in anomaly(h))


def exhibits(machine: Machine, anomaly: Anomaly, *, without: Iterable[Anomaly] = ()) -> Invariant:
    """The history has the anomaly, and none of the others."""
    history, others = machine.history, tuple(without)
    assert history is not None

    def goal(s: Any) -> bool:
        return fires(anomaly, history(s)) and not any(fires(other, history(s)) for other in others)

    return goal


def free_of(machine: Machine, anomaly: Anomaly) -> Invariant:
    return _free_of(machine.history, anomaly)


@cache  # one function for all machines, so that they can share proofs about it
def _free_of(history: Callable[[Any], History], anomaly: Anomaly) -> Invariant:
    def invariant(s: Any) -> bool:
        return not fires(anomaly, history(s))

    invariant.__name__, invariant.__doc__ = f"no {anomaly.name}", f"The history is free of {anomaly.name}."
    return invariant


def negated(condition: Invariant) -> Invariant:
    def opposite(s: Any) -> bool:
        return not condition(s)

    opposite.__name__ = f"not {condition.__name__}"
    return opposite
