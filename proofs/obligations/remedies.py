"""What the queue, reducers and sandbox promise, that they do work, and what goes wrong without them."""

from collections.abc import Iterator
from dataclasses import replace as changed
from typing import Any

from latticework.models.machine import Action, Condition, Invariant, Machine
from latticework.models.remedies import queue, reducer, sandbox
from latticework.models.remedies.queue import QUEUE, Queue
from latticework.models.remedies.reducer import REDUCER
from latticework.models.remedies.sandbox import SANDBOX, Sandboxing
from latticework.proofs.explore import reachable, search
from latticework.proofs.obligation import Obligation, Outcome, caught
from latticework.proofs.plan import Plan
from latticework.proofs.witness import of_run
from latticework.spec.immutable import Map, replace
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds, Cell, OpId

USUAL, SMALL = Map(cells=2, ops=3), Map(cells=2, ops=2)
PROMISES: tuple[tuple[Machine, Invariant], ...] = (
    (QUEUE, queue.holders_are_alone),
    (QUEUE, queue.no_deadlock),
    (QUEUE, queue.waits_are_for_earlier_arrivals),
    (REDUCER, reducer.nothing_is_lost),
    (REDUCER, reducer.nothing_shows_early),
    (SANDBOX, reducer.nothing_is_lost),
    (SANDBOX, reducer.nothing_shows_early),
)


def derive(plan: Plan) -> Iterator[Obligation]:
    for machine, promise in PROMISES:
        yield _explored(machine, promise, plan.scope(USUAL, {"ops": 4}))
        yield _proved(machine, promise)
    for machine in (QUEUE, REDUCER, SANDBOX):
        yield _all_commit(machine, plan.scope(SMALL, USUAL))

    hasty = _explored(_without(QUEUE, queue.is_first), queue.holders_are_alone, USUAL)
    yield caught("starts-out-of-turn", "an operation starts without its turn", hasty)
    joins = Action(also_queue, (queue.is_waiting, queue.has_its_lease, queue.is_another_cell))
    piecemeal = _all_commit(QUEUE.extended("queue", actions=[joins]), SMALL)
    yield caught("queues-cell-by-cell", "an operation joins its lines one at a time", piecemeal)
    blind = _explored(_without(SANDBOX, sandbox.has_no_conflict), reducer.nothing_is_lost, USUAL)
    yield caught("merges-blindly", "a merge reports no conflicts", blind)


def also_queue(s: Queue, op: OpId, cell: Cell) -> Queue:
    """Operation {op} also joins the line for {cell}."""
    ahead = s.ahead[op] | {other for other in s.cells if cell in s.cells[other]}
    return replace(queue.lock(s, op, cell), ahead=s.ahead | {op: ahead})


def _without(machine: Machine, guard: Condition) -> Machine:
    def unguarded(action: Action) -> Action:
        return changed(action, guards=tuple(kept for kept in action.guards if kept is not guard))

    return changed(machine, actions=tuple(map(unguarded, machine.actions)))


def _explored(machine: Machine, promise: Invariant, scope: Bounds) -> Obligation:
    broken = f"At the end of this run, it is not true that: {summary(promise)}"
    name = promise.__name__.replace("_", "-")
    return Obligation(
        "lemma",
        machine.name,
        name,
        "explore",
        summary(promise),
        lambda: _in_every_state(machine, promise, scope, broken),
        cost=0.3,
    )


def _proved(machine: Machine, promise: Invariant) -> Obligation:
    def discharge() -> Outcome:
        from latticework.proofs.solver.unbounded import always

        return always(machine, promise, (SMALL, USUAL))

    name = promise.__name__.replace("_", "-")
    return Obligation(
        "lemma", machine.name, name, "z3-induction", summary(promise), discharge, "remedies", 0.1
    )


def _all_commit(machine: Machine, scope: Bounds) -> Obligation:
    finishing = tuple(each for each in machine.actions if each.name in ("start", "commit", "merge"))

    def can_finish(state: Any) -> bool:
        due = _under_way(state)
        onwards = changed(machine, initial=state, actions=finishing)
        return search(onwards, scope, lambda s: due <= s.committed) is not None

    def discharge() -> Outcome:
        return _in_every_state(machine, can_finish, scope, "From here, some operation can never commit.")

    claim = "From any state, all operations under way can commit, with no retry and no lease running out."
    return Obligation("progress", machine.name, "all-commit", "explore", claim, discharge, cost=0.2)


def _in_every_state(machine: Machine, holds: Invariant, scope: Bounds, broken: str) -> Outcome:
    states = 0
    for state, steps in reachable(machine, scope):
        if not holds(state):
            return Outcome("refuted", scope, broken, of_run(machine, steps, broken))
        states += 1
    return Outcome("exhausted", scope, f"It holds in all {states} states.")


def _under_way(s: Any) -> frozenset[OpId]:
    if isinstance(s, Queue):
        return frozenset(s.cells)
    return frozenset(s.open) | frozenset(s.base if isinstance(s, Sandboxing) else ())
