"""What the queue, reducers and sandbox promise, that they do work, and what goes wrong without them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from latticework.models.machine import Action, Condition, Invariant, Machine
from latticework.models.remedies import queue, reducer, sandbox
from latticework.proofs.explore import reachable, search
from latticework.proofs.obligation import Obligation, Outcome, caught
from latticework.proofs.plan import Plan
from latticework.proofs.witness import of_run
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds, Cell, OpId


def derive(plan: Plan) -> Iterator[Obligation]:
    usual = {"cells": 2, "ops": 3}
    scope = plan.scope(usual, {"ops": 4})
    promises: list[tuple[Machine, Invariant]] = [
        (queue.QUEUE, queue.holders_are_alone),
        (queue.QUEUE, queue.no_deadlock),
        (queue.QUEUE, queue.nobody_is_overtaken),
        (reducer.REDUCER, reducer.nothing_is_lost),
        (reducer.REDUCER, reducer.nothing_shows_early),
        (sandbox.SANDBOX, reducer.nothing_is_lost),
        (sandbox.SANDBOX, reducer.nothing_shows_early),
    ]
    for machine, promise in promises:
        yield _always(machine, promise, scope)
    for machine in (queue.QUEUE, reducer.REDUCER, sandbox.SANDBOX):
        yield _all_commit(machine)

    careless = _without(queue.QUEUE, queue.is_first)
    yield caught(
        "starts-out-of-turn",
        "an operation starts without its turn",
        _always(careless, queue.holders_are_alone, usual),
    )
    piecemeal = queue.QUEUE.extended(
        "queue", actions=[Action(also_queue, (queue.is_waiting, queue.is_another_cell))]
    )
    bug = "an operation joins its lines one at a time"
    yield caught("queues-cell-by-cell", bug, _always(piecemeal, queue.no_deadlock, usual))
    blind = _without(sandbox.SANDBOX, sandbox.has_no_conflict)
    yield caught(
        "merges-blindly", "a merge reports no conflicts", _always(blind, reducer.nothing_is_lost, usual)
    )


def also_queue(s: queue.Queue, op: OpId, cell: Cell) -> queue.Queue:
    """Operation {op} also joins the line for {cell}."""
    return queue.joined(s, op, frozenset({cell}))


def _without(machine: Machine, guard: Condition) -> Machine:
    actions = (
        replace(each, guards=tuple(kept for kept in each.guards if kept is not guard))
        for each in machine.actions
    )
    return replace(machine, actions=tuple(actions))


def _always(machine: Machine, promise: Invariant, scope: Bounds) -> Obligation:
    def discharge() -> Outcome:
        states = 0
        for state, steps in reachable(machine, scope):
            if not promise(state):
                broken = f"This does not hold at the end of the run: {summary(promise)}"
                return Outcome("refuted", scope, broken, of_run(machine, steps, broken))
            states += 1
        return Outcome("exhausted", scope, f"It holds in all {states} states.")

    name = promise.__name__.replace("_", "-")
    return Obligation("lemma", machine.name, name, "explore", summary(promise), discharge, cost=0.3)


def _all_commit(machine: Machine) -> Obligation:
    """From every state, whatever has begun and has a lease can still commit, with no one giving up."""
    scope = {"cells": 2, "ops": 2}

    def discharge() -> Outcome:
        finishing = replace(
            machine,
            actions=tuple(each for each in machine.actions if each.name in ("start", "commit", "merge")),
        )
        states = 0
        for state, steps in reachable(machine, scope):
            due = _under_way(state)
            if search(replace(finishing, initial=state), scope, lambda s: due <= s.committed) is None:  # noqa: B023
                stuck = "From here, some operation under way can never commit."
                return Outcome("refuted", scope, stuck, of_run(machine, steps, stuck))
            states += 1
        return Outcome("exhausted", scope, f"It holds in all {states} states.")

    claim = "From any state, all operations under way can commit, with no retry and no lease running out."
    return Obligation("progress", machine.name, "all-commit", "explore", claim, discharge, cost=0.2)


def _under_way(s: Any) -> frozenset[OpId]:
    if isinstance(s, queue.Queue):
        return (s.waiting | s.running) - s.expired
    return frozenset(s.open) | frozenset(s.base if isinstance(s, sandbox.Sandboxing) else ())
