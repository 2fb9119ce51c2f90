"""Asks Z3 where an anomaly is to be found, so that TLC need not search widely for it."""

from typing import Any

from latticework.models.machine import Machine, Step
from latticework.proofs.needs import smallest_bounds
from latticework.proofs.plan import Plan, bounds
from latticework.proofs.solver import bounded
from latticework.proofs.witness import refusal
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import Map

# Each further step makes a breadth-first search many times longer, so TLC is led to within this many.
FREE_STEPS = 4


def shortest(plan: Plan, anomaly: Anomaly) -> tuple[Step, ...] | None:
    """A shortest run of L0 with the anomaly."""
    return bounded.shortest(anomaly, plan.z3_bounds)


def least_bounds(plan: Plan, anomaly: Anomaly) -> Map[str, int]:
    """Bounds that just hold that run, or small ones if there is none."""
    return smallest_bounds(anomaly, plan.z3_bounds) or bounds(agents=2, values=2, ops=2)


def lead_up(plan: Plan, anomaly: Anomaly, machine: Machine) -> tuple[Any, ...]:
    """The states of that run but for its last steps, as far as the machine goes along with it."""
    steps = (shortest(plan, anomaly) or ())[:-FREE_STEPS]
    refused = refusal(machine, steps)
    return tuple(machine.replay(steps[: refused.frame - 1] if refused else steps)[1:])
