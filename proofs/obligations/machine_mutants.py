"""Bugs planted in the guards and machines are caught by the ordinary obligations."""

from collections.abc import Iterator
from dataclasses import replace

from latticework.models import guards
from latticework.models.machine import Condition
from latticework.proofs import everyday as claims
from latticework.proofs import machine_mutants as mutants
from latticework.proofs.obligation import Obligation, caught
from latticework.proofs.obligations import progress
from latticework.proofs.plan import Plan, bounds
from latticework.spec.levels import Guard
from latticework.spec.sentence import summary

# Within the ordinary bounds, so what is caught here is caught there; smaller, so that it is caught sooner.
MEMORY = bounds(agents=2, cells=1, values=2, ops=4, steps=8)
WORLD = bounds(tools=1, effects=2, steps=8)


def derive(plan: Plan) -> Iterator[Obligation]:
    anomalies, rows = plan.catalogue.anomalies, plan.rows
    for bug, row, right, name in mutants.LET_THROUGH:
        machine = mutants.swapped(rows[row].machine, right, bug)
        yield _caught(
            bug, claims.prevents(machine, anomalies[name], WORLD if name in ("A2", "A6") else MEMORY)
        )
    off_by_one = mutants.swapped(rows["L1"].machine, guards.validate_reads, mutants.window_off_by_one)
    yield _caught(mutants.window_off_by_one, claims.prevents(off_by_one, anomalies["A1"], None))
    idle = mutants.swapped(rows["L1"].machine, guards.validate_reads, mutants.refuses_every_write)
    yield _caught(mutants.refuses_every_write, progress.does(idle, progress.handoff, MEMORY))
    yield _caught(
        mutants.commits_without_a_lease,
        claims.refines("refines", mutants.EXPIRED_LEASE, rows["L1"].machine, MEMORY),
    )
    inhabited = replace(claims.admits(mutants.NEVER_RETRACTS, anomalies["A3"], MEMORY), kind="inhabited")
    yield caught("machine-never-aborts", "the base machine never aborts anything", inhabited)


def _caught(bug: Guard | Condition, ordinary: Obligation) -> Obligation:
    function = bug.allows if isinstance(bug, Guard) else bug
    sentence = summary(function)
    return caught(
        f"guard-{function.__name__.replace('_', '-')}", sentence[0].lower() + sentence[1:-1], ordinary
    )
