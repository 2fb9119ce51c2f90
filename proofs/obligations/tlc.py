"""Everything that TLC checks, in as few runs as suit two cores."""

from collections import defaultdict
from collections.abc import Iterator

from latticework.models.guards import GUARDS
from latticework.proofs.obligation import Obligation, caught
from latticework.proofs.plan import Plan, Row
from latticework.proofs.tlc import agreement, claims, definitions
from latticework.proofs.tlc.batch import Claim, batch
from latticework.proofs.tlc.machines import Twin, has_twin, is_written, twin_of
from latticework.proofs.tlc.mutants import MUTANTS, Mutant
from latticework.proofs.tlc.source import written


def derive(plan: Plan) -> Iterator[Obligation]:
    batches: dict[str, list[Claim]] = defaultdict(list)
    for row in filter(has_twin, plan.rows.values()):
        for claim in _claims_about(plan, row):
            batches[_batch_of(plan, claim)].append(claim)
    for name, members in batches.items():
        yield from batch(plan, name, members)
    for mutant in MUTANTS:
        yield _caught(plan, mutant)


def _batch_of(plan: Plan, claim: Claim) -> str:
    row = claim.row
    if row.name == "L0":
        return "L0"  # the worker that has Z3's witnesses at hand
    if plan.deep or not is_written(row):
        return f"tlc: {row.name}"
    if claim.kind != "prevents":
        return "tlc agreement"  # small searches, whose checks of every step would slow the large ones
    return "tlc runtimes" if row.is_runtime else "tlc levels"


def _claims_about(plan: Plan, row: Row) -> Iterator[Claim]:
    anomalies = plan.catalogue.anomalies
    for name in row.prevents:
        yield claims.prevents(plan, row, anomalies[name])
    yield agreement.same_count(plan, row)
    if is_written(row):
        yield agreement.replays(plan, row)
    if row.is_runtime:
        yield claims.refines(plan, row)
        yield agreement.accepts_real_runs(plan, row)
    if row.name == "L0":
        for anomaly in anomalies.values():
            yield claims.inhabited(plan, row, anomaly)
            if text := written(anomaly.name):
                yield definitions.same_anomaly(plan, row, anomaly, text)
        for name, guards in GUARDS.items():
            for guard in guards:
                yield definitions.same_guard(plan, row, guard, anomalies[name])


def _caught(plan: Plan, mutant: Mutant) -> Obligation:
    def mutated(plan: Plan, row: Row) -> Twin:
        return twin_of(plan, row).edited(mutant.module, mutant.old, mutant.new)

    about = _claims_about(plan, plan.rows[mutant.caught_by[1]])
    (claim,) = (each for each in about if (each.kind, each.subject, each.object) == mutant.caught_by)
    (ordinary,) = batch(plan, "", [claim], mutated)
    return caught(mutant.name, mutant.bug, ordinary)
