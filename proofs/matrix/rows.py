"""Every anomaly can happen, and every level and runtime either prevents it or admits it.

Each level includes the next, strictly, and each protocol machine refines its level.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations

from latticework.models.base import BASE
from latticework.models.guards import GUARDS
from latticework.models.ledger import flagged_history
from latticework.models.levels import level_guards
from latticework.models.one_store import ONE_STORE
from latticework.models.protocols.unguarded import UNGUARDED
from latticework.proofs.claims.refinement import Refines
from latticework.proofs.claims.tla import AcceptsRealRuns, Replays, SameCountInCrowds
from latticework.proofs.matrix import work
from latticework.proofs.matrix.cells import ClaimedCell, Implies, InheritedCell, OpenCell, admits
from latticework.proofs.matrix.strict import StrictLevel
from latticework.proofs.matrix.tlc import InhabitedInTla, PreventsInTla
from latticework.proofs.model import Claim, Model
from latticework.proofs.plan import THREE_EFFECTS, Plan, Row, bounds
from latticework.proofs.tlc import definitions, scopes
from latticework.proofs.tlc.batch import seconds
from latticework.proofs.tlc.source import written
from latticework.proofs.tlc.twins import generated_level
from latticework.runtimes.core.protocols import LEVELS
from latticework.spec.levels import GENERATORS


def with_rows(declared: Sequence[Model], plan: Plan) -> list[Model]:
    """The rows, each with what was declared of its machine and what the matrix claims; then the others."""
    own = {
        row.name: next((model for model in declared if model.machine == row.machine), Model(row.machine))
        for row in plan.rows.values()
    }
    others = [model for model in declared if model is not own.get(model.name)]
    return [*(_row(plan, row, own) for row in plan.rows.values()), *others]


def _row(plan: Plan, row: Row, own: Mapping[str, Model]) -> Model:
    model = own[row.name]
    tla = (
        model.tla
        if row.is_built_in or row.is_runtime
        else generated_level(row.machine, level_guards(row.name, plan.catalogue.levels))
    )
    claims = [*_cells(plan, row), *_chain(plan, row, own), *_work(row), *(_in_tla(plan, row) if tla else ())]
    return replace(
        model,
        claims=[*claims, *model.claims],
        tla=tla and replace(tla, bounds=scopes.for_comparing(row), batch=_batch(plan, row, "comparisons")),
        engines=("z3-bmc", "z3-induction"),
    )


def _cells(plan: Plan, row: Row) -> Iterator[Claim]:
    anomalies, claimed = plan.catalogue.anomalies, (*row.prevents, *row.incidental)
    if row.machine is BASE:
        for anomaly in anomalies.values():
            yield admits(anomaly, kind="inhabited", sentence=f"The base machine can exhibit {anomaly.name}.")
        yield from (Implies(plan, one, other) for one, other in permutations(anomalies.values(), 2))
    for anomaly in anomalies.values():
        if anomaly.name == "stale-read" and anomaly.name in row.incidental:
            yield InheritedCell(anomaly, ONE_STORE, engines=["z3-induction"], batch=ONE_STORE.name)
        elif anomaly.name in claimed:
            within = (plan.z3_bounds, THREE_EFFECTS) if anomaly.name == "A6" else ()
            yield ClaimedCell(anomaly, plan, row, within=within)
        elif row.machine is BASE or (anomaly.name in GENERATORS and row.is_built_in):
            yield admits(anomaly)
        else:
            yield OpenCell(plan, row, anomaly)
    yield work.every_action(plan, row)


def _chain(plan: Plan, row: Row, own: Mapping[str, Model]) -> Iterator[Claim]:
    if row.is_runtime:
        level = own[row.level].machine
        changed = "<<base, ledger>>" if level.history is flagged_history else "base"
        yield Refines(level, tla=f"[{row.level}Next(b)]_{changed}" if own[row.name].tla else "")
        return
    levels = plan.catalogue.levels
    if below := levels[row.name].above:
        yield Refines(own[below].machine, kind="includes", subject=below, name=row.name)
    runtime = own.get(LEVELS[row.name].name) if row.name in LEVELS else None
    for upper in (name for name, level in levels.items() if level.above == row.name):
        yield StrictLevel(row.machine, own[upper].machine, plan, runtime)


def _work(row: Row) -> Iterator[Claim]:
    weakest = UNGUARDED.machine if row.is_runtime else BASE
    yield work.does(work.handoff, weakest)
    if row.is_built_in:  # a user's level may forbid overlap, tools or effects on purpose
        yield work.does(work.side_by_side, weakest)
        if not row.is_runtime:
            yield work.NO_CONFLICT


def _in_tla(plan: Plan, row: Row) -> Iterator[Claim]:
    anomalies, batch = plan.catalogue.anomalies, _batch(plan, row, "runtimes" if row.is_runtime else "levels")
    for name in row.prevents:
        yield PreventsInTla(
            plan, row, anomalies[name], within=scopes.for_claim(plan, row, name) or (), batch=batch
        )
    if row.is_built_in:
        yield SameCountInCrowds(seconds(plan), batch=batch)
        yield Replays(
            "retract a write over another, and bring the other back",
            tla=r"\A record \in History : record.aborted => record.preds = {} \/ WriteSet(record) = {}",
            within=bounds(ops=2),
        )
    if row.is_runtime:
        scope = bounds(agents=2, cells=2, values=2, ops=4, tools=2, effects=2, deletes=1, searches=1, bases=1)
        yield AcceptsRealRuns(40 if plan.deep else 3, within=scope)
    if row.machine is BASE:
        for anomaly in anomalies.values():
            yield InhabitedInTla(plan, anomaly)
            if text := written(anomaly.name):
                yield definitions.SameAnomaly(plan, anomaly, text)
        for name, guards in GUARDS.items():
            for guard in guards:
                yield definitions.SameGuard(plan, guard, anomalies[name])


def _batch(plan: Plan, row: Row, shared: str) -> str:
    """As few runs of TLC as suit two cores. Comparisons check each step, which would slow large searches."""
    if row.machine is BASE:
        return row.name  # the worker that has Z3's witnesses at hand
    return f"{row.name} by tlc" if plan.deep or not row.is_built_in else f"tlc {shared}"
