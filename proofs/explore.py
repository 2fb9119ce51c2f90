"""The explorer: visits every reachable state of a machine, breadth first, in CPython."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from latticework.models.machine import Machine, Step
from latticework.spec.sorts import Bounds


def reachable(machine: Machine, bounds: Bounds) -> Iterator[tuple[Any, tuple[Step, ...]]]:
    """Each reachable state once, with a shortest run that ends in it."""
    seen = {machine.initial}
    queue: deque[tuple[Any, tuple[Step, ...]]] = deque([(machine.initial, ())])
    while queue:
        state, steps = queue.popleft()
        yield state, steps
        for step, after in machine.successors(state, bounds):
            if after not in seen:
                seen.add(after)
                queue.append((after, (*steps, step)))


def count(machine: Machine, bounds: Bounds) -> int:
    return sum(1 for _ in reachable(machine, bounds))


def search(machine: Machine, bounds: Bounds, goal: Callable[[Any], bool]) -> tuple[Step, ...] | None:
    """A shortest run to a state that meets the goal, or None if no state within the bounds does."""
    return next((steps for state, steps in reachable(machine, bounds) if goal(state)), None)
