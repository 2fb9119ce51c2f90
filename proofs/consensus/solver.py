"""Z3 on a group of one size. Each question is about one step from any state that the lemmas allow."""

from typing import Any

from latticework.models.agreement.group import Consensus
from latticework.models.machine import Action, Invariant, Machine
from latticework.models.shapes import MapOf, choices
from latticework.proofs.obligation import Outcome
from latticework.proofs.solver import bmc, bounded
from latticework.proofs.solver.transition import Transition
from latticework.proofs.solver.unrolling import Unrolling
from latticework.proofs.symbolic import steps
from latticework.proofs.symbolic.constructors import lift
from latticework.proofs.symbolic.interpreter import run
from latticework.proofs.symbolic.operations import equal, less
from latticework.proofs.witness import of_run
from latticework.spec.immutable import EMPTY, Map
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds


def _longest(bounds: Bounds) -> int:
    """The steps in phase king's longest run. The coordinator's are shorter."""
    return 3 * (bounds["faulty"] + 1) * bounds["members"] + 1


def always(machine: Machine, bounds: Map[str, int], promise: Invariant) -> Outcome:
    def is_broken(s: Any) -> bool:
        return not promise(s)

    sentence = f"This does not hold: {summary(promise)}"
    return bounded.never(machine, bounds | {"steps": _longest(bounds)}, is_broken, sentence)


def terminates(group: Consensus, bounds: Map[str, int]) -> Outcome:
    """There are finitely many ranks, so no run is endless; and none comes to rest while the group waits."""
    view = bmc.window(group.machine, bounds)
    t, g = view.t, view.t.g
    if not view.excludes_step(g.any(*(_stalls(t, group, action) for action in group.machine.actions))):
        return Outcome("unknown", bounds, "A step may leave the bounds, or fail to raise the rank.")
    fair = [_is_possible(t, action, bounds) for action in group.machine.actions if action.name in group.fair]
    can_go_on = g.any(-t.holds(group.is_waiting), *fair)
    if view.excludes_step(-can_go_on):
        detail = "Every step raises a rank, and until the decision one is enabled that needs no faulty agent."
        return Outcome("exhausted", bounds, detail)
    stuck = Unrolling(view).shortest(-can_go_on, _longest(bounds))
    if stuck is None:
        return Outcome("unknown", bounds, "No run gets stuck, but the lemmas do not show it.")
    sentence = "If the agents stay silent, the group waits here for ever."
    return Outcome("refuted", bounds, witness=of_run(group.machine, stuck, sentence))


def _stalls(t: Transition, group: Consensus, action: Action) -> int:
    """The action is enabled, and leads out of the bounds or to a rank that is no higher."""
    g, state = t.g, t.state.value
    bits = t.arguments[action.name]
    args = {name: each.value for name, each in bits.items()}
    after = steps.successor(g, action, state, args)
    higher = g.false
    for old, new in reversed(list(zip(run(g, group.rank, state), run(g, group.rank, after), strict=True))):
        higher = g.any(less(g, old, new, or_equal=False), g.all(equal(g, old, new), higher))
    _, fits = t.state.store(after)
    well_formed = [each.well_formed() for each in bits.values()]
    return g.all(*well_formed, steps.enabled(g, action, state, args), -g.all(fits, higher))


def _is_possible(t: Transition, action: Action, bounds: Bounds) -> int:
    """The action is enabled for some agent, with no message from the faulty."""
    cases: list[dict[str, Any]] = [{}]
    for name, shape in action.arguments.items():
        values = [EMPTY] if isinstance(shape, MapOf) else choices(shape, bounds)
        cases = [case | {name: lift(t.g, value, shape)} for case in cases for value in values]
    return t.g.any(*[steps.enabled(t.g, action, t.state.value, case) for case in cases])
