"""From every reachable state of a machine, every step is tried on the real thing, allowed or not."""

from collections import deque
from contextlib import closing
from typing import Any

from latticework.models.machine import Step
from latticework.proofs.lockstep.pair import Divergence, Pair
from latticework.proofs.model import Model
from latticework.spec.sorts import Bounds


def exhaust(model: Model, bounds: Bounds) -> tuple[int, int, int]:
    """Counts states, steps accepted and steps refused; or raises the divergence with the shortest run."""
    seen = {model.machine.initial}
    queue: deque[tuple[Any, tuple[Step, ...]]] = deque([(model.machine.initial, ())])
    accepted = refused = 0
    while queue:
        state, run = queue.popleft()
        with closing(_at(model, state, run)) as pair:
            tries = [each for action in model.machine.actions for each in pair.candidates(action, bounds)]
            # A refused step must change nothing, so all of them can be tried on one instance.
            for step in (step for step, allowed in tries if not allowed):
                try:
                    pair.take(step)
                except Divergence:
                    _take(model, state, run, step)  # alone, for a shorter run
                    raise
                refused += 1
        for step in (step for step, allowed in tries if allowed):
            after = _take(model, state, run, step)
            accepted += 1
            if after not in seen:
                seen.add(after)
                queue.append((after, (*run, step)))
    return len(seen), accepted, refused


def _take(model: Model, state: Any, run: tuple[Step, ...], step: Step) -> Any:
    with closing(_at(model, state, run)) as pair:
        pair.take(step)
        return pair.state


def _at(model: Model, state: Any, run: tuple[Step, ...]) -> Pair:
    """Real state cannot be copied, so it is made anew. Each step of the run has been compared already."""
    pair = Pair(model)
    for step in run:
        pair.driver.perform(step)
    pair.state, pair.steps = state, run
    return pair
