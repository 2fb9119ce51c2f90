"""No level or runtime is safe by doing nothing."""

from collections.abc import Callable
from functools import cache, partial

from latticework.models.levels import of_history
from latticework.models.machine import Machine
from latticework.models.state import State, history
from latticework.proofs.claims.progress import Enabled
from latticework.proofs.claims.reachability import Sometimes
from latticework.proofs.solver import bmc
from latticework.proofs.solver.unrolling import Run
from latticework.spec.operation import History, Operation
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds, OpId

Work = Callable[[History], bool]


def handoff(h: History) -> bool:
    """One operation writes, a second reads that and writes in turn, and both stand."""
    return any(i.id in j.preds and j.write_set and not i.aborted and not j.aborted for i in h for j in h)


def works_alone(op: Operation) -> bool:
    return not op.aborted and bool(op.write_set) and op.write_set == op.read_set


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
    """Nothing that the open operation read has been written since or retracted, and its tool is on offer."""
    record = s.ops[op]
    overtaken = any(
        other.write_time > record.read_time and other.write_set & record.read_set for other in history(s)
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
