"""Asks Z3 where an anomaly is to be found, so that TLC need not search widely for it."""

from typing import Any

from latticework.models.base import BASE
from latticework.models.machine import Machine, Step
from latticework.proofs.plan import BOUND_NAMES, Plan, bounds
from latticework.proofs.solver import bounded
from latticework.proofs.witness import refusal
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import Map
from latticework.spec.sorts import Bounds

# Each further step makes a breadth-first search many times longer, so TLC is led to within this many.
FREE_STEPS = 4


def shortest(plan: Plan, anomaly: Anomaly) -> tuple[Step, ...] | None:
    """A shortest run of L0 with the anomaly."""
    return bounded.shortest(anomaly, plan.z3_bounds)


def least_bounds(plan: Plan, anomaly: Anomaly) -> Map[str, int]:
    """Bounds that just hold that run, or small ones if there is none."""
    run = shortest(plan, anomaly)
    if run is None:
        return bounds(agents=2, values=2, ops=2)

    def holds_run(sizes: Bounds) -> bool:
        moves = zip(BASE.replay(run), run, strict=False)
        return all(any(step == each for each, _ in BASE.successors(state, sizes)) for state, step in moves)

    sizes = Map({name: plan.z3_bounds[name] for name in BOUND_NAMES})
    for name, least in bounds().items():
        sizes = next(less for n in range(least, sizes[name] + 1) if holds_run(less := sizes | {name: n}))
    return sizes


def lead_up(plan: Plan, anomaly: Anomaly, machine: Machine) -> tuple[Any, ...]:
    """The states of that run but for its last steps, as far as the machine goes along with it."""
    steps = (shortest(plan, anomaly) or ())[:-FREE_STEPS]
    refused = refusal(machine, steps)
    return tuple(machine.replay(steps[: refused.frame - 1] if refused else steps)[1:])
