"""What holds in every state of the outbox machine, besides the absence of anomalies."""

from collections.abc import Iterator

from latticework.models.outbox.state import REVERSIBLE, UNDOABLE, Outboxes, goes_back
from latticework.models.outbox.transactions import stands
from latticework.spec.operation import Operation


def _effects(s: Outboxes) -> Iterator[tuple[Operation, int, str, str]]:
    for op, record in s.ops.items():
        for effect, (kind, status) in enumerate(zip(s.kinds[op], s.status[op], strict=True)):
            yield record, effect, kind, status


def records_are_true(s: Outboxes) -> bool:
    """What is on record as done has happened, as undone has been undone, and as unsent has not happened."""
    return all(
        status == "unsure"
        or (
            (effect in op.co) == (status in ("done", "undone"))
            and (status != "undone" or effect in op.compensated)
        )
        for op, effect, _, status in _effects(s)
    )


def held_until_commit(s: Outboxes) -> bool:
    """Only reversible effects land before the commit, and irreversible ones only for what stands."""
    return all(
        (kind in REVERSIBLE or (op.id in s.log and s.phase[op.id] != "aborting"))
        and (kind in UNDOABLE or stands(s, op.id))
        for op, effect, kind, _ in _effects(s)
        if effect in op.co
    )


def exactly_once(s: Outboxes) -> bool:
    """Each effect of a settled operation that stands has happened once and stays, unless it was dropped."""
    return all(
        op.co.count(effect) == 1 and effect not in op.compensated
        for op, effect, _, status in _effects(s)
        if s.phase[op.id] == "settled" and not op.aborted and status != "dropped"
    )


def undone_last_first(s: Outboxes) -> bool:
    """Effects are undone in the reverse of the order in which they landed, and only for an abort."""
    return all(
        op.compensated == op.co[::-1][: len(op.compensated)] and (op.aborted or goes_back(s, op.id))
        for op in s.ops.values()
        if op.compensated
    )


def epoch_order(s: Outboxes) -> bool:
    """Commits on one resource follow epoch order, and none comes while an earlier epoch is at work there."""
    return all(
        i not in s.lined and (not stands(s, i) or s.ops[i].write_time < s.ops[j].write_time)
        for j in s.ops
        if stands(s, j)
        for i in s.ops
        if i < j and s.resources[i] & s.resources[j]  # type: ignore[operator]
    )


def one_branch_wins(s: Outboxes) -> bool:
    """No two branches of one race stand."""
    races = [s.race[op] for op in s.ops if stands(s, op)]
    return len(races) == len(set(races))


PROMISES = (
    records_are_true,
    held_until_commit,
    exactly_once,
    undone_last_first,
    epoch_order,
    one_branch_wins,
)
