"""Five ways to get transactional effects wrong, each planted in the machine and in the code that ships."""

import dataclasses
from collections.abc import Iterator, Mapping

from latticework.models.machine import Condition, Machine
from latticework.models.outbox import OUTBOX, calls, promises, transactions
from latticework.models.outbox.state import DEDUPLICATED, Outboxes, is_undecided, status_in_turn
from latticework.proofs.effects import explored
from latticework.proofs.effects.scopes import RIVALS, scope
from latticework.proofs.obligation import Obligation, caught
from latticework.spec.anomaly import Anomaly
from latticework.spec.sorts import OpId, Position

BOOKING = scope(effects=1, kinds=2)


def in_the_machine(anomalies: Mapping[str, Anomaly]) -> Iterator[Obligation]:
    def always() -> bool:
        return True

    def forgets_the_key(s: Outboxes, op: OpId, effect: Position) -> bool:
        undone = op in s.ops and effect in s.ops[op].compensated and s.kinds[op][effect] in DEDUPLICATED
        return calls.can_arrive(s, op, effect) or (undone and s.ops[op].co.count(effect) == 1)

    def ignores_errors(s: Outboxes, op: OpId) -> bool:
        return calls.has_worked(s, op) or status_in_turn(s, op) == "done"

    yield caught(
        "no-seal",
        "a transaction commits without being sealed",
        explored.keeps(
            with_guard("commit", transactions.is_sealed, is_undecided), promises.one_branch_wins, [RIVALS]
        ),
    )
    yield caught(
        "no-frontier",
        "a commit does not wait for earlier epochs",
        explored.keeps(
            with_guard("commit", transactions.is_at_the_frontier, always), promises.epoch_order, [scope(2)]
        ),
    )
    yield caught(
        "release-before-commit",
        "an irreversible effect is sent at once",
        explored.keeps(
            with_guard("call", calls.is_let_through, always), promises.held_until_commit, [scope(1, 1)]
        ),
    )
    yield caught(
        "forgets-key",
        "a receiver forgets a key once its effect is undone, and a late copy of the request arrives",
        explored.prevents(
            with_guard("land", calls.can_arrive, forgets_the_key), anomalies["duplicate-effect"], [BOOKING]
        ),
    )
    yield caught(
        "swallows-undo-error",
        "a compensation that fails is taken for done",
        explored.prevents(
            with_guard("confirm", calls.has_worked, ignores_errors), anomalies["leaked-effect"], [BOOKING]
        ),
    )


def with_guard(action: str, old: Condition, new: Condition) -> Machine:
    """The machine with one guard of one action replaced."""
    target = OUTBOX.action(action)
    assert target is not None and old in target.guards
    changed = dataclasses.replace(
        target, guards=tuple(new if each is old else each for each in target.guards)
    )
    return dataclasses.replace(
        OUTBOX, actions=tuple(changed if each is target else each for each in OUTBOX.actions)
    )
