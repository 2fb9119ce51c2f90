"""Five ways to get transactional effects wrong, each planted in the machine and in the code that ships."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from latticework.models.machine import Condition, Machine
from latticework.models.outbox import OUTBOX, calls, promises, transactions
from latticework.models.outbox.state import DEDUPLICATED, Outboxes, is_undecided, status_in_turn
from latticework.proofs.effects import explored
from latticework.proofs.effects.scopes import RIVALS, scope
from latticework.proofs.obligation import Obligation, Outcome, caught
from latticework.runtimes.gated import core
from latticework.runtimes.gated.ledger import Item, Ledger
from latticework.runtimes.gated.transaction import GatedTransaction
from latticework.spec.anomaly import Anomaly
from latticework.spec.sorts import OpId, Position

BOOKING = scope(effects=1, kinds=2)
_after_success, _after_failure = core.after_success, core.after_failure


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


def in_the_code(refinement: Callable[[int], Obligation]) -> Iterator[Obligation]:
    """`refinement` gives the lock-step obligation that begins with one of its searches, which saves time."""

    def forgets_the_key(ledger: Ledger, item: Item, move: core.Move, result: str | None) -> Ledger:
        undone = move == "undo"
        return (
            core.changed(ledger, item, status="held")
            if undone
            else _after_success(ledger, item, move, result)
        )

    def swallows(ledger: Ledger, item: Item, error: str, never_arrived: bool) -> Ledger:
        if item.status == "done":
            return core.changed(ledger, item, status="undone")
        return _after_failure(ledger, item, error, never_arrived)

    bugs: list[tuple[str, str, object, str, Callable[..., Any], int]] = [
        (
            "no-seal",
            "an effect can be added after the seal",
            GatedTransaction,
            "_require_unsealed",
            lambda _: None,
            0,
        ),
        (
            "no-frontier",
            "a commit does not wait for earlier epochs",
            core,
            "earliest_ahead",
            lambda *_: None,
            2,
        ),
        (
            "release-before-commit",
            "an irreversible effect is sent at once",
            core,
            "may_go",
            lambda *_: True,
            0,
        ),
        (
            "forgets-key",
            "an effect that was undone counts as never sent",
            core,
            "after_success",
            forgets_the_key,
            0,
        ),
        (
            "swallows-undo-error",
            "a compensation that fails is taken for done",
            core,
            "after_failure",
            swallows,
            0,
        ),
        ("repeats-in-doubt", "any effect in doubt is sent again", core, "may_repeat", lambda _: True, 0),
    ]
    for name, bug, owner, function, replacement, first in bugs:
        yield caught(name, bug, _patched(refinement(first), owner, function, replacement))


def _patched(
    ordinary: Obligation, owner: object, function: str, replacement: Callable[..., Any]
) -> Obligation:
    def discharge() -> Outcome:
        from unittest.mock import patch

        with patch.object(owner, function, replacement):
            return ordinary.discharge()

    return dataclasses.replace(ordinary, discharge=discharge, cost=0.3)
