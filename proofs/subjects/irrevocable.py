"""What the point of no return promises, that work still gets done, and what goes wrong without each part."""

from collections.abc import Collection
from dataclasses import replace as changed

from latticework.models.machine import Machine
from latticework.models.remedies import irrevocable
from latticework.proofs.claims.code import shallow
from latticework.proofs.lockstep.drivers.irrevocable import IrrevocableDriver
from latticework.proofs.model import Code, Model, Mutant, in_code
from latticework.proofs.scope import Scope
from latticework.runtimes.core import lines, validation
from latticework.runtimes.engine.attempt import Attempt
from latticework.runtimes.engine.leases import Claims
from latticework.runtimes.records import Claim

MACHINE = irrevocable.IRREVOCABLE
SCOPES = (
    {"cells": 1, "ops": 2},
    Scope({"cells": 2, "ops": 2}, without=("abandon", "expire", "retract", "enqueue")),
    Scope({"cells": 2, "ops": 2}, deep_only=True),
    Scope({"cells": 1, "ops": 3}, deep_only=True),
)


def _goes_stale(name: str, bug: str, machine: Machine) -> Mutant:
    return Mutant(name, bug, machine, caught_by="lemma/irrevocable/never-stale-after-a-call/explore")


@in_code(Attempt, "_to_take")
def takes_only_its_writes(attempt: Attempt) -> set[str]:
    """before a call, the cells that were only read are not taken"""
    return set(attempt._writes)


@in_code(Attempt, "_pass_the_point_of_no_return")
def calls_at_once(attempt: Attempt) -> None:
    """a tool is called with nothing taken and nothing validated"""


@in_code(validation, "changed")
def calls_unvalidated(*_: object) -> None:
    """an operation that is already stale makes its call"""


@in_code(Attempt, "_fetch")
def reads_later_cells_freely(attempt: Attempt, unread: Collection[str]) -> None:
    """a cell that is first read after the call is not taken"""
    attempt._read_at, versions = attempt._see(unread)
    attempt._reads |= versions


@in_code(lines, "passes")
def passes_a_holder(own: Claim, first: Claim) -> bool:
    """an operation that has made a call also passes one that holds the cell"""
    return own.stage == "irrevocable"


@in_code(lines, "passes")
def waits_for_waiters(own: Claim, first: Claim) -> bool:
    """an operation that has made a call is refused for one that only waits"""
    return False


@in_code(lines, "stops_a_retraction")
def retracts_under_a_holder(first: Claim, now: float) -> bool:
    """a retraction changes a cell that is held"""
    return False


@in_code(Claims, "evict")
def evicts_silently(claims: Claims, token: str) -> None:
    """the call of an operation that is evicted is forgotten"""
    claims.remove(token)


IRREVOCABLE = Model(
    MACHINE,
    bounds=SCOPES,
    invariants=[
        irrevocable.never_stale_after_a_call,
        irrevocable.holders_are_alone,
        irrevocable.calls_are_on_record,
    ],
    goals=[
        irrevocable.rivals_both_commit,
        irrevocable.loser_has_called_nothing,
        irrevocable.stale_after_its_lease,
    ],
    engines=("explore", "z3-induction"),
    code=Code(IrrevocableDriver, sampled={"cells": 3, "ops": 6}, explored=shallow(SCOPES)),
    mutants=[
        _goes_stale(
            "calls-while-stale",
            "an operation makes its call without validating",
            MACHINE.replacing(irrevocable.is_fresh, of="call"),
        ),
        _goes_stale(
            "writes-a-held-cell",
            "a commit writes a cell that another operation holds",
            MACHINE.replacing(irrevocable.can_write),
        ),
        _goes_stale(
            "retracts-a-held-cell",
            "a retraction changes a cell that is held",
            MACHINE.replacing(irrevocable.spares_holders),
        ),
        _goes_stale(
            "takes-no-later-cell",
            "a cell that is first read after the call is not taken",
            changed(MACHINE, actions=tuple(changed(action, then=()) for action in MACHINE.actions)),
        ),
        takes_only_its_writes,
        calls_at_once,
        calls_unvalidated,
        reads_later_cells_freely,
        passes_a_holder,
        waits_for_waiters,
        retracts_under_a_holder,
        evicts_silently,
    ],
)
