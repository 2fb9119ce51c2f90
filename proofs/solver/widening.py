"""That a machine never has an anomaly, where nobody has chosen bounds or lemmas to suit the claim.

Small bounds can hide a wrong guard. So an induction is tried, and if it fails, larger machines are searched.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from latticework.models.machine import Invariant, Machine
from latticework.proofs.goals import exhibits, free_of
from latticework.proofs.obligation import Outcome
from latticework.proofs.plan import bounds as least_bounds
from latticework.proofs.scope import Scope, of_any_length
from latticework.proofs.solver import bmc, bounded, unbounded
from latticework.proofs.symbolic.steps import state_shape
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import Map
from latticework.spec.shapes import contents
from latticework.spec.sorts import AGENT, CELL, EFFECT, OP, REPLICA, TIME, TOOL, VALUE, Bounds, Sort

# The bounds that count something. The others switch a feature on.
_BOUND_OF = {
    AGENT: "agents",
    CELL: "cells",
    VALUE: "values",
    OP: "ops",
    TOOL: "tools",
    EFFECT: "effects",
    REPLICA: "replicas",
}
# A counterexample to the induction is looked for with all of them raised by each of these in turn.
_RAISES = (0, 1, 3)


@cache
def never(machine: Machine, bounds: Bounds, anomaly: Anomaly) -> Outcome:
    """`proved`, `exhausted`, or `refuted` by a run."""
    goal = exhibits(machine, anomaly)
    found = bounded.never(machine, bounds, goal, anomaly)
    if found.witness:
        return found
    if "steps" not in found.bounds and (proof := unbounded.attempt(machine, free_of(machine, anomaly))):
        return proof
    for by in _RAISES:
        larger = Map(bounds) | {name: bounds[name] + by for name in _BOUND_OF.values()}
        if size := _counterexample_size(machine, larger, goal):
            break
    else:
        return Outcome("exhausted", of_any_length(larger), f"The induction did not close. {bounded.ONE_STEP}")
    searched = []
    for scope in dict.fromkeys(_wider(Map(bounds), size)):
        further = bounded.never(machine, scope, goal, anomaly)
        if further.witness:
            return replace(further, detail="The induction failed, so larger bounds were searched too.")
        searched.append(str(Scope(further.bounds)))
    also = f"The induction failed, so these were searched too: {'; '.join(searched)}."
    return replace(found, detail=f"{found.detail} A lemma may prove it at any size.\n{also}")


def _wider(bounds: Map[str, int], size: Map[str, int]) -> Iterator[Map[str, int]]:
    """The counterexample's size, and then each bound raised.

    The cost multiplies with every feature and step. So these leave out what the counterexample does without,
    and one more operation comes with no more cells and values than it has.
    """
    own = bounds | size
    yield own | {"steps": 2 * (size["ops"] + size["effects"] + 1)}
    usual = own | {name: max(size[name], bounds[name]) for name in ("cells", "values", "ops")}
    usual = usual | {"steps": min(bounds["steps"], 2 * bounds["ops"])}
    if any(size[name] > bounds[name] for name in size):
        yield usual | {"steps": max(bounds["steps"], 2 * usual["ops"])}
    yield from (usual | {name: bounds[name] + 1} for name in size if name != "ops")
    yield own | {"ops": bounds["ops"] + 1, "steps": usual["steps"] + 2}


def _counterexample_size(machine: Machine, bounds: Bounds, goal: Invariant) -> Map[str, int] | None:
    """The least bounds that hold the emptiest step to the goal, from a state in which the lemmas hold."""
    view = bmc.window(machine, bounds)
    bad = view.t.holds(goal)
    if view.excludes_state(bad):
        return None
    steps = (view.breaking([view.invariant, -bad], action.name, -bad) for action in machine.actions)
    before, step = next(filter(None, steps), (machine.initial, None))
    size = {name: least_bounds()[name] for name in _BOUND_OF.values()}
    for state in (before, machine.take(before, step)) if step else ():
        for sort, element in contents(state_shape(machine), state):
            if sort is TIME:  # it takes that many operations to get there
                size["ops"] = max(size["ops"], element)
            elif isinstance(sort, Sort) and (name := _BOUND_OF.get(sort)):
                size[name] = max(size[name], sort.elements(bounds).index(element) + 1)
    return Map(size)
