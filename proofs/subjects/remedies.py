"""What the queue, reducers and sandbox promise, that they do work, and what goes wrong without them."""

from collections.abc import Callable
from dataclasses import replace as changed
from functools import partial
from typing import Any

from latticework.models.machine import Action, Machine
from latticework.models.remedies import queue, reducer, sandbox
from latticework.models.remedies.queue import Queue
from latticework.proofs.claims.code import explored
from latticework.proofs.claims.progress import CanFinish
from latticework.proofs.driver import Driver
from latticework.proofs.lockstep import mutants as bugs
from latticework.proofs.lockstep.drivers.merges import MergeDriver
from latticework.proofs.lockstep.drivers.queue import QueueDriver
from latticework.proofs.model import Claim, Code, Model, Mutant
from latticework.proofs.scope import Scope
from latticework.runtimes.core.protocols import RUNTIMES
from latticework.spec.immutable import replace
from latticework.spec.sorts import Cell, OpId

SMALL, USUAL = {"cells": 2, "ops": 2}, {"cells": 2, "ops": 3}
EXPLORED = (SMALL, {"cells": 1, "ops": 3}, Scope({"cells": 2, "ops": 4}, deep_only=True))


def all_commit(before: Any, s: Any) -> bool:
    """From any state, all operations under way can commit, with no retry and no lease running out."""
    under_way = before.cells if isinstance(before, Queue) else (*before.open, *getattr(before, "base", ()))
    return all(op in s.committed for op in under_way)


def also_queue(s: Queue, op: OpId, cell: Cell) -> Queue:
    """Operation {op} also joins the line for {cell}."""
    ahead = s.ahead[op] | {other for other in s.cells if cell in s.cells[other]}
    return replace(queue.lock(s, op, cell), ahead=s.ahead | {op: ahead})


def _under_each_runtime(driver: Callable[..., Driver], without: tuple[str, ...] = ()) -> list[Claim]:
    scope = Scope({**SMALL, "steps": 3}, deep={"steps": 6}, without=without)
    return [
        explored(Code(partial(driver, runtime=name), SMALL, scope, f"under-{name}", f" under `{name}`"))
        for name in RUNTIMES
    ]


ALL_COMMIT = CanFinish(all_commit, using=("start", "commit", "merge"), within=Scope(SMALL, deep=USUAL))
# A contribution needs the lock as a write does.
REDUCING = Code(
    partial(QueueDriver, reduces=True), SMALL, SMALL, "reducers", ", with reducers for its writes,"
)

_remedy = partial(
    Model,
    bounds=Scope(USUAL, deep={"ops": 4}),
    engines=("explore", "z3-induction"),
    small=(SMALL, USUAL),
)

QUEUE = _remedy(
    queue.QUEUE,
    invariants=[queue.holders_are_alone, queue.no_deadlock, queue.waits_are_for_earlier_arrivals],
    claims=[ALL_COMMIT, explored(REDUCING), *_under_each_runtime(QueueDriver, without=("lock",))],
    code=Code(QueueDriver, sampled={"cells": 3, "ops": 10}, explored=EXPLORED),
    mutants=[
        Mutant(
            "starts-out-of-turn",
            "an operation starts without its turn",
            queue.QUEUE.replacing(queue.is_first),
            caught_by="lemma/queue/holders-are-alone/explore",
        ),
        Mutant(
            "queues-cell-by-cell",
            "an operation joins its lines one at a time",
            queue.QUEUE.extended(
                "queue",
                actions=[Action(also_queue, (queue.is_waiting, queue.has_its_lease, queue.is_another_cell))],
            ),
            caught_by="progress/queue/all-commit/explore",
        ),
        bugs.jumps_the_queue,
        changed(bugs.reduces_without_the_lock, caught_by="refines/queue/reducers/explore"),
    ],
)


def _merging(machine: Machine, *mutants: Mutant) -> Model:
    return _remedy(
        machine,
        invariants=[reducer.nothing_is_lost, reducer.nothing_shows_early],
        claims=[ALL_COMMIT, *_under_each_runtime(partial(MergeDriver, machine))],
        code=Code(partial(MergeDriver, machine), sampled={"cells": 2, "ops": 10}, explored=EXPLORED),
        mutants=mutants,
    )


REDUCER = _merging(reducer.REDUCER)
SANDBOX = _merging(
    sandbox.SANDBOX,
    Mutant(
        "merges-blindly",
        "a merge reports no conflicts",
        sandbox.SANDBOX.replacing(sandbox.has_no_conflict),
        caught_by="lemma/sandbox/nothing-is-lost/explore",
    ),
    bugs.merges_by_overwriting,
)
