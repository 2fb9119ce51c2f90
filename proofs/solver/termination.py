"""Termination by a rank. Each question is about one step from any state that the lemmas allow."""

from collections.abc import Callable, Collection
from typing import Any

from latticework.models.machine import Action, Invariant, Machine
from latticework.proofs.obligation import Outcome
from latticework.proofs.scope import of_any_length
from latticework.proofs.solver import bmc
from latticework.proofs.solver.transition import Transition
from latticework.proofs.solver.unrolling import Unrolling
from latticework.proofs.symbolic import steps
from latticework.proofs.symbolic.constructors import lift
from latticework.proofs.symbolic.interpreter import run
from latticework.proofs.symbolic.operations import equal, less
from latticework.proofs.witness import of_run
from latticework.spec.immutable import EMPTY
from latticework.spec.shapes import MapOf, choices
from latticework.spec.sorts import Bounds

Rank = Callable[[Any], tuple[int, ...]]


def terminates(
    machine: Machine, bounds: Bounds, rank: Rank, is_waiting: Invariant, fair: Collection[str]
) -> Outcome:
    """There are finitely many ranks, so no run is endless; and none comes to rest while it is waiting."""
    view, sizes = bmc.window(machine, bounds), of_any_length(bounds)
    t, g = view.t, view.t.g
    if not view.excludes_step(g.any(*(_stalls(t, rank, action) for action in machine.actions))):
        return Outcome("unknown", sizes, "A step may leave the bounds, or fail to raise the rank.")
    possible = [_is_possible(t, action, sizes) for action in machine.actions if action.name in fair]
    can_go_on = g.any(-t.holds(is_waiting), *possible)
    if view.excludes_step(-can_go_on):
        return Outcome(
            "exhausted", sizes, "Every step raises a rank, and until the end a fair one is enabled."
        )
    stuck = Unrolling(view).shortest(-can_go_on, bounds["steps"])
    if stuck is None:
        return Outcome("unknown", sizes, "No run gets stuck, but the lemmas do not show it.")
    sentence = "No fair step is enabled here, so the wait may last for ever."
    return Outcome("refuted", sizes, witness=of_run(machine, stuck, sentence))


def _stalls(t: Transition, rank: Rank, action: Action) -> int:
    """The action is enabled, and leads out of the bounds or to a rank that is no higher."""
    g, state = t.g, t.state.value
    bits = t.arguments[action.name]
    args = {name: each.value for name, each in bits.items()}
    after = steps.successor(g, action, state, args)
    higher = g.false
    for old, new in reversed(list(zip(run(g, rank, state), run(g, rank, after), strict=True))):
        higher = g.any(less(g, old, new, or_equal=False), g.all(equal(g, old, new), higher))
    _, fits = t.state.store(after)
    well_formed = [each.well_formed() for each in bits.values()]
    return g.all(*well_formed, steps.enabled(g, action, state, args), -g.all(fits, higher))


def _is_possible(t: Transition, action: Action, bounds: Bounds) -> int:
    """The action is enabled for some arguments. A mapping, such as what the faulty say, must be empty."""
    cases: list[dict[str, Any]] = [{}]
    for name, shape in action.arguments.items():
        values = [EMPTY] if isinstance(shape, MapOf) else choices(shape, bounds)
        cases = [case | {name: lift(t.g, value, shape)} for case in cases for value in values]
    return t.g.any(*[steps.enabled(t.g, action, t.state.value, case) for case in cases])
