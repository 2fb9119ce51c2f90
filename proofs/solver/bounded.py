"""Outcomes of the `z3-bmc` engine."""

import itertools
from dataclasses import replace
from functools import cache

from latticework.models.base import BASE
from latticework.models.machine import Invariant, Machine, Step
from latticework.proofs import witness
from latticework.proofs.explore import never_enabled
from latticework.proofs.goals import exhibits
from latticework.proofs.obligation import Outcome
from latticework.proofs.scope import of_any_length
from latticework.proofs.solver import bmc
from latticework.proofs.solver.unbounded import starts_alike
from latticework.proofs.solver.unrolling import Run
from latticework.spec.anomaly import Anomaly
from latticework.spec.immutable import Map
from latticework.spec.sorts import AGENT, Bounds

ONE_STEP = "No step within the bounds can be the first to go wrong, so runs of any length are covered."
UNROLLED = "Every run of up to that many steps was searched."
NOTHING = "Nothing within the bounds exhibits it. If it needs more room, raise them with --bounds."


def never(machine: Machine, bounds: Bounds, goal: Invariant, shows: Anomaly | str) -> Outcome:
    """No run meets the goal. `shows` tells the story of one that does."""
    if bmc.excluded(machine, bounds, goal):
        return Outcome("exhausted", of_any_length(bounds), ONE_STEP)
    run = bmc.unroll(machine, bounds, goal)
    if run is None:
        return Outcome("exhausted", bounds, UNROLLED)
    return Outcome("refuted", bounds, witness=witness.of_run(machine, run, shows))


def sometimes(
    machine: Machine, bounds: Bounds, goal: Invariant, shows: Anomaly | str, hint: Run | None = None
) -> Outcome:
    """Some run meets the goal. `hint` is a shortest such run of a machine that this one refines."""
    run = hint if hint is not None and meets(machine, hint, goal) else bmc.search(machine, bounds, goal)
    if run is None:
        return Outcome("refuted", bounds, NOTHING)
    spread = _an_agent_each(run, bounds)
    return Outcome(
        "witnessed",
        bounds,
        witness=witness.of_run(machine, spread if meets(machine, spread, goal) else run, shows),
    )


def _an_agent_each(run: Run, bounds: Bounds) -> Run:
    """The least witness often has one agent do everything. It reads better with a lane for each operation."""
    agents = itertools.cycle(AGENT.elements(bounds) if "agents" in bounds else ())
    return tuple(
        Step(step.action, step.args | {"agent": next(agents)})
        if step.action == "begin" and "agent" in step.args
        else step
        for step in run
    )


def either_way(machine: Machine, bounds: Bounds, goal: Invariant, shows: Anomaly | str) -> Outcome:
    """An open question: `witnessed` if some run meets the goal, and `exhausted` if none does."""
    found = never(machine, bounds, goal, shows)
    return replace(found, verdict="witnessed") if found.witness else found


def vacuous(anomaly: Anomaly, bounds: Bounds) -> Outcome:
    return Outcome(
        "unknown",
        bounds,
        f"Nothing within the bounds exhibits {anomaly.name}, even with no guard. "
        "If it needs more room, raise them with --bounds.",
    )


def meets(machine: Machine, run: Run, goal: Invariant) -> bool:
    return witness.refusal(machine, run) is None and goal(machine.replay(run)[-1])


def refines(concrete: Machine, abstract: Machine, bounds: Bounds) -> Outcome:
    """Every step of the concrete machine is the abstract one's step of that name, or none."""
    if not starts_alike(concrete, abstract):
        return Outcome("refuted", bounds, f"{concrete.name} does not start where {abstract.name} does.")
    view, bad = bmc.unmatched_step(concrete, abstract, bounds)
    if view.excludes_step(bad):
        return Outcome("exhausted", of_any_length(bounds), ONE_STEP)
    run = bmc.ending_with(view, bad, bounds["steps"])
    if run is None:
        return Outcome("exhausted", bounds, UNROLLED)
    found = witness.of_run(
        concrete, run, f"{concrete.name} takes a last step that {abstract.name} cannot match."
    )
    return Outcome("refuted", bounds, witness=replace(found, refusal=witness.refusal(abstract, run)))


def is_stepwise_refinement(concrete: Machine, abstract: Machine, bounds: Bounds) -> bool:
    """One step is enough to show that the concrete machine refines the abstract one."""
    view, bad = bmc.unmatched_step(concrete, abstract, bounds)
    return starts_alike(concrete, abstract) and view.excludes_step(bad)


def every_action_happens(machine: Machine, bounds: Bounds, invariants: tuple[Invariant, ...]) -> Outcome:
    """For each action there is a reachable state where it is enabled and the invariants hold."""
    for action in machine.actions:
        run = _ending_in(machine, Map(bounds), action.name)
        if run is None:
            return Outcome("refuted", bounds, never_enabled(action))
        if broken := [each.__name__ for each in invariants if not each(machine.replay(run)[-2])]:
            return Outcome("refuted", bounds, f"`{broken[0]}` is false in a reachable state.")
    names = ", ".join(action.name for action in machine.actions)
    return Outcome("witnessed", bounds, f"Z3 found a run to each action, and CPython replayed it: {names}.")


@cache
def _ending_in(machine: Machine, bounds: Bounds, action: str) -> Run | None:
    """A run whose last step is of that action. That of the machine without its guards mostly serves."""
    root = machine.root
    hint = _ending_in(root, bounds, action) if root is not machine and root.action(action) else None
    if hint is not None and witness.refusal(machine, hint) is None:
        return hint
    view = bmc.window(machine, bounds)
    taken = view.t.chosen[action]
    run = None if view.excludes_step(taken) else bmc.ending_with(view, taken, bounds["steps"])
    machine.replay(run or ())
    return run


@cache
def shortest(anomaly: Anomaly, bounds: Bounds) -> Run | None:
    """The base machine's shortest run with the anomaly. Every machine that can take it has no shorter one."""
    return bmc.search(BASE, bounds, exhibits(BASE, anomaly))
