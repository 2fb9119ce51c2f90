"""The explorer: visits every reachable state of a machine, breadth first, in CPython."""

from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from latticework.models.machine import Action, Invariant, Machine, Step
from latticework.proofs.obligation import Outcome
from latticework.proofs.scope import of_any_length
from latticework.proofs.witness import of_run
from latticework.spec.anomaly import Anomaly
from latticework.spec.sorts import Bounds

Visit = tuple[Any, tuple[Step, ...]]  # a state, and a shortest run that ends in it


def reachable(machine: Machine, bounds: Bounds) -> Iterator[Visit]:
    seen = {machine.initial}
    queue: deque[Visit] = deque([(machine.initial, ())])
    while queue:
        state, steps = queue.popleft()
        yield state, steps
        for step, after in machine.successors(state, bounds):
            if after not in seen:
                seen.add(after)
                queue.append((after, (*steps, step)))


@lru_cache(maxsize=8)
def _finished(machine: Machine, bounds: Bounds) -> list[Visit]:
    """Empty until some search has gone through all the states."""
    return []


def remembered(machine: Machine, bounds: Bounds) -> Iterator[Visit]:
    """`reachable`, for the several claims that are about the same states."""
    finished, visits = _finished(machine, of_any_length(bounds)), []
    for visit in finished or reachable(machine, bounds):
        visits.append(visit)
        yield visit
    finished[:] = visits


def count(machine: Machine, bounds: Bounds) -> int:
    return sum(1 for _ in reachable(machine, bounds))


def search(machine: Machine, bounds: Bounds, goal: Invariant) -> tuple[Step, ...] | None:
    """A shortest run to a state that meets the goal, or None if no state within the bounds does."""
    return next((steps for state, steps in reachable(machine, bounds) if goal(state)), None)


def always(machine: Machine, bounds: Bounds, holds: Invariant, shows: Anomaly | str) -> Outcome:
    """`shows` tells the story of a run to a state where it does not hold."""
    bounds, states = of_any_length(bounds), 0
    for state, steps in remembered(machine, bounds):
        if not holds(state):
            return Outcome("refuted", bounds, witness=of_run(machine, steps, shows))
        states += 1
    return Outcome("exhausted", bounds, f"It holds in all {states:,} states.")


def every_action_happens(machine: Machine, bounds: Bounds) -> Outcome:
    bounds, idle = of_any_length(bounds), machine.actions
    for state, _ in reachable(machine, bounds):
        idle = tuple(action for action in idle if next(action.enabled(state, bounds), None) is None)
        if not idle:
            names = ", ".join(action.name for action in machine.actions)
            return Outcome("witnessed", bounds, f"The explorer found a run to each action: {names}.")
    return Outcome("refuted", bounds, never_enabled(idle[0]))


def never_enabled(action: Action) -> str:
    guards = ", ".join(f"`{guard.__name__}`" for guard in action.guards)
    return f"`{action.name}` is never enabled. Its guards: {guards or 'none'}."
