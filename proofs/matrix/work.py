"""No level or runtime is safe by doing nothing."""

from collections.abc import Callable
from functools import cache, partial

from latticework.models.levels import of_history
from latticework.models.machine import Machine
from latticework.models.state import State, history, watched
from latticework.proofs.claims.progress import Enabled, EveryActionHappens
from latticework.proofs.claims.reachability import Sometimes
from latticework.proofs.goals import free_of
from latticework.proofs.obligation import Outcome
from latticework.proofs.plan import Z3_BOUNDS, Plan, Row
from latticework.proofs.scope import Scope
from latticework.proofs.solver import bmc, bounded
from latticework.proofs.solver.unrolling import Run
from latticework.spec.immutable import Map
from latticework.spec.operation import History, Operation
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds, OpId

Work = Callable[[History], bool]


def handoff(h: History) -> bool:
    """One operation writes, a second reads that and writes in turn, and both stand."""
    return any(i.id in j.preds and stores(i) and stores(j) for i in h for j in h)


def stores(op: Operation) -> bool:
    """It stands, and did more than delete."""
    return not op.aborted and any(value is not None for value in op.write_values.values())


def works_alone(op: Operation) -> bool:
    return stores(op) and op.write_set == op.read_set


def side_by_side(h: History) -> bool:
    """Two agents overlap on different cells, one of them with a tool and an effect, and both commit."""
    return any(
        works_alone(i) and works_alone(j) and i.agent != j.agent and not i.read_set & j.read_set
        for i in h
        for j in h
        if i.read_time < j.write_time and j.read_time < i.write_time
        if i.planned_tool in i.read_registry and i.co and i.co == i.io
    )


def has_no_conflict(s: State, op: OpId) -> bool:
    """Nothing that the open operation saw has been written since or retracted, and its tool is on offer."""
    record = s.ops[op]
    overtaken = any(
        other.write_time > record.read_time and other.write_set & watched(record) for other in history(s)
    )
    supported = all(pred in s.log and not s.ops[pred].aborted for pred in record.preds)
    return (
        op in s.open
        and not overtaken
        and supported
        and (record.planned_tool is None or record.planned_tool in s.registry)
    )


NO_CONFLICT = Enabled(
    "commit",
    has_no_conflict,
    name="no-conflict",
    sentence="{machine} lets every operation that has no conflict commit.",
)


def does(work: Work, weakest: Machine) -> Sometimes:
    """For a machine that refines `weakest`."""
    sentence = f"{{machine}} does useful work. {summary(work)}"
    return Sometimes(of_history(work), hint=partial(_shortest, weakest, work), sentence=sentence)


@cache
def _shortest(weakest: Machine, work: Work, bounds: Bounds) -> Run | None:
    return bmc.search(weakest, bounds, of_history(work))


def every_action(plan: Plan, row: Row) -> EveryActionHappens:
    anomalies = plan.catalogue.anomalies
    # A claim that is false has an obligation of its own to say so. Only an induction assumes it.
    claimed = (*row.prevents, *row.incidental) if row.has_lemmas else ()
    return EveryActionHappens(
        tuple(free_of(row.machine, anomalies[name]) for name in claimed),
        kind="inhabited",
        name="invariant",
        sentence="Each action of {machine} can happen, in a state where its invariant holds.",
        engines=["z3-bmc"],
        within=Scope(_roomy(plan), fixed=True),
    )


def unless_stuck(plan: Plan, row: Row, found: Outcome) -> Outcome:
    """What a user's level is found to prevent, unless that may be because some action never happens.

    This does not wait for `every_action`, which a run of a few cells leaves out.
    """
    if row.is_built_in or found.verdict not in ("proved", "exhausted", "sampled"):
        return found
    actions = bounded.every_action_happens(row.machine, _roomy(plan), ())
    if actions.ok:
        return found
    return Outcome("unknown", actions.bounds, f"{row.name} may be safe by doing nothing. {actions.detail}")


def _roomy(plan: Plan) -> Map[str, int]:
    """Smaller bounds than the usual ones could leave an action out, which is no fault of a guard."""
    return Map({name: max(size, plan.z3_bounds[name]) for name, size in Z3_BOUNDS.items()})
