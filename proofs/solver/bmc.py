"""Bounded model checking: is there a run of up to `bounds["steps"]` steps that ends badly?

Every bad run has a first bad step. So Z3 is first asked about that step alone, from any state within the
bounds. If there is no such step there is no such run, and nothing need be unrolled.
"""

from functools import lru_cache

from latticework.models.machine import Invariant, Machine
from latticework.proofs.scope import of_any_length
from latticework.proofs.solver.transition import Transition
from latticework.proofs.solver.unrolling import Run, Unrolling
from latticework.proofs.solver.window import Window
from latticework.proofs.symbolic.steps import simulated
from latticework.spec.sorts import Bounds


@lru_cache(maxsize=8)
def _window(machine: Machine, sizes: Bounds) -> Window:
    return Window(Transition(machine, sizes))


_unrolling = lru_cache(maxsize=4)(Unrolling)


def window(machine: Machine, bounds: Bounds) -> Window:
    return _window(machine, of_any_length(bounds))


def excluded(machine: Machine, bounds: Bounds, goal: Invariant) -> bool:
    """One step is enough to show that no run within the bounds, however long, meets the goal."""
    view = window(machine, bounds)
    return view.excludes_state(view.t.holds(goal))


def unroll(machine: Machine, bounds: Bounds, goal: Invariant) -> Run | None:
    """`search` without the short cut."""
    view = window(machine, bounds)
    run = _unrolling(view).shortest(view.t.holds(goal), bounds["steps"])
    if run is not None and not goal(machine.replay(run)[-1]):
        raise AssertionError(f"Z3's run does not meet `{goal.__name__}` when CPython replays it: {run}")
    return run


def search(machine: Machine, bounds: Bounds, goal: Invariant) -> Run | None:
    """A shortest run to a state that meets the goal, or None if no run within the bounds does."""
    return None if excluded(machine, bounds, goal) else unroll(machine, bounds, goal)


def ending_with(view: Window, bad: int, limit: int) -> Run | None:
    """A shortest run whose last step makes the literal true."""
    return _unrolling(view).shortest(bad, limit, of_step=True)


def unmatched_step(concrete: Machine, abstract: Machine, bounds: Bounds) -> tuple[Window, int]:
    """The literal that is true of a step of the concrete machine which the abstract one cannot match."""
    view = window(concrete, bounds)
    t = view.t
    failures = [
        t.g.all(taken, -simulated(t.g, abstract, action, t.state.value, args))
        for action in concrete.actions
        for taken, args in t.cases(action)
    ]
    return view, t.g.any(*failures)
