"""From every reachable state, every step is tried on the real thing, allowed or not.

A state is the machine's together with the whole of the real thing's. The machine's alone would not do: what
the abstraction leaves out would be reached by one run only.
"""

from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, NamedTuple

from latticework.models.machine import Step
from latticework.proofs.lockstep.pair import Divergence, Pair
from latticework.proofs.lockstep.whole import fingerprint
from latticework.proofs.model import Model
from latticework.spec.sorts import Bounds

Run = tuple[Step, ...]
Look = Callable[[object], bytes]


class Exhausted(NamedTuple):
    states: int
    accepted: int
    refused: int
    is_cut: bool  # some run of more than `steps` steps leads to a state that was not gone through


def exhaust(model: Model, bounds: Bounds) -> Exhausted:
    """Raises the divergence with the shortest run, if there is one.

    Real counters can grow without end, so past `steps` steps only a new state of the machine counts.
    """
    initial = model.machine.initial
    with closing(Pair(model)) as pair:
        seen = {initial: {fingerprint(pair.driver)}}
    queue: deque[tuple[Any, Run]] = deque([(initial, ())])
    accepted, refused, is_cut = 0, 0, False
    while queue:
        state, run = queue.popleft()
        is_long = len(run) + 1 >= bounds.get("steps", len(run) + 2)
        # Once the search is known to be cut, the real state at the end of a long run decides nothing.
        look = (lambda driver: b"") if is_long and is_cut else fingerprint
        allowed, forbidden, leave_a_mark = _try_refusals(model, bounds, state, run, look)
        accepted, refused = accepted + len(allowed), refused + len(forbidden)
        for step in (*allowed, *leave_a_mark):
            after, whole = _take(model, state, run, step, look)
            if whole in seen.get(after, ()):
                continue
            if after in seen and is_long:
                is_cut = True
            else:
                seen.setdefault(after, set()).add(whole)
                queue.append((after, (*run, step)))
    return Exhausted(sum(map(len, seen.values())), accepted, refused, is_cut)


def _try_refusals(model: Model, bounds: Bounds, state: Any, run: Run, look: Look) -> tuple[Run, Run, Run]:
    """The steps that are allowed, those that are not, and those again if refusing them changed anything."""
    with closing(_at(model, state, run)) as pair:
        tries = [each for action in model.machine.actions for each in pair.candidates(action, bounds)]
        forbidden = tuple(step for step, allowed in tries if not allowed)
        before = look(pair.driver) if forbidden else b""
        for step in forbidden:  # a refusal seldom changes anything, so all are tried on one instance
            try:
                pair.take(step)
            except Divergence:
                _take(model, state, run, step, look)  # alone, for a shorter run
                raise
        changed = forbidden and look(pair.driver) != before
    return tuple(step for step, allowed in tries if allowed), forbidden, forbidden if changed else ()


def _take(model: Model, state: Any, run: Run, step: Step, look: Look) -> tuple[Any, bytes]:
    with closing(_at(model, state, run)) as pair:
        pair.take(step)
        return pair.state, look(pair.driver)


def _at(model: Model, state: Any, run: Run) -> Pair:
    """Real state cannot be copied, so it is made anew. Each step of the run has been compared already."""
    pair = Pair(model)
    for step in run:
        with suppress(*pair.driver.refusals):
            pair.driver.perform(step)
    pair.state, pair.steps = state, run
    return pair
