"""Transactional effects: what the row of `gated` does not say, and all about the outbox machine behind it."""

from collections.abc import Iterator
from dataclasses import replace

from latticework.models.outbox import OUTBOX
from latticework.models.outbox.promises import PROMISES
from latticework.models.outbox.state import Outboxes
from latticework.models.outbox.transactions import stands
from latticework.proofs import everyday as claims
from latticework.proofs import witness
from latticework.proofs.effects import explored, mutants, scopes, tlc
from latticework.proofs.effects.explored import ASSUMING
from latticework.proofs.obligation import Obligation, Outcome, caught
from latticework.proofs.plan import Plan
from latticework.proofs.tlc import batch

# By anomaly, the invariant of Outbox.tla that excludes it.
INVARIANTS = {
    "leaked-effect": "NoLeakedEffect",
    "duplicate-effect": "NoDuplicateEffect",
    "A6": "NoEffectReordering",
}
FAIR = "Faults end, workers keep working, and an agent that never finishes loses its lease."


def derive(plan: Plan) -> Iterator[Obligation]:
    anomalies, small = plan.catalogue.anomalies, scopes.small(plan)
    yield _strict(plan)
    for name in INVARIANTS:
        yield explored.prevents(OUTBOX, anomalies[name], small)
    for promise in PROMISES:
        yield explored.keeps(OUTBOX, promise, small)
    yield explored.refines_gated(OUTBOX, small)
    yield explored.does(OUTBOX, survives_a_crash, scopes.EVERY_KIND, ("park", "resolve", "lose", "refuse"))
    yield explored.does(OUTBOX, undoes_and_drops, scopes.IN_A_ROW, ("park", "crash"))
    yield explored.does(OUTBOX, passes_by, scopes.TWO_RESOURCES, ("park", "crash"))
    yield from _by_tlc(plan)
    yield from mutants.in_the_machine(anomalies)


def survives_a_crash(s: Outboxes) -> bool:
    """A payment has gone out, its worker has died before the answer, and a new one is asking again."""
    return s.kinds[0] == ("payment",) and s.ops[0].co == (0,) and s.worker[0] == "repeating"


def undoes_and_drops(s: Outboxes) -> bool:
    """An attempt aborts: its booking is undone, and its mail never goes."""
    return s.kinds[0] == ("booking", "mail") and s.status[0] == ("undone", "dropped")


def passes_by(s: Outboxes) -> bool:
    """A later epoch commits while an earlier one is at work on another resource."""
    return s.phase[0] == "executing" and stands(s, 1)


def _strict(plan: Plan) -> Obligation:
    """That L4 includes `gated` is `refines/gated/L4`."""
    pinned, gated = plan.rows["pinned"].machine, plan.rows["gated"].machine
    leak = claims.admits(pinned, plan.catalogue.anomalies["leaked-effect"], plan.z3_bounds, for_real=True)

    def discharge() -> Outcome:
        found = leak.discharge()
        if not (found.ok and found.witness):
            return found
        if stop := witness.refusal(plan.rows["L4"].machine, found.witness.steps):
            return replace(found, verdict="refuted", detail=f"L4 itself refuses this run: {stop.reason}")
        if stop := witness.refusal(gated, found.witness.steps):
            return replace(found, witness=replace(found.witness, refusal=stop))
        return replace(found, verdict="refuted", detail="No guard of gated refuses this run.")

    claim = "L4 admits a history that gated refuses."
    return replace(leak, kind="strict", subject="L4", object="gated", claim=claim, discharge=discharge)


def _by_tlc(plan: Plan) -> Iterator[Obligation]:
    seconds = batch.seconds(plan)
    safety = tlc.Model(scopes.wide(plan), seconds, invariants=(*INVARIANTS.values(), "EpochOrder"))
    for name, invariant in INVARIANTS.items():
        yield tlc.holds(
            safety, invariant, "prevents", name, f"In TLA+, no run of outbox has {name}. {ASSUMING}"
        )
    claim = "In TLA+, commits that share a resource follow epoch order."
    yield tlc.holds(safety, "EpochOrder", "lemma", "epoch-order", claim)

    liveness = tlc.Model(scopes.small(plan), seconds, properties=("SealedOnesSettle", "FrontiersMove"))
    yield tlc.same_count(liveness)
    claim = f"Every sealed transaction settles, if recovery is run and a person ends each doubt. {FAIR}"
    yield tlc.holds(liveness, "SealedOnesSettle", "progress", "sealed-ones-settle", claim)
    claim = f"No transaction holds a frontier for ever, even if no person helps. {FAIR}"
    yield tlc.holds(liveness, "FrontiersMove", "progress", "frontiers-move", claim)

    unleased = tlc.Model(
        (scopes.scope(ops=2),), seconds, properties=("SealedOnesSettle",), edit=(r"\/ Expire(op)", "")
    )
    ordinary = tlc.holds(unleased, "SealedOnesSettle", "progress", "sealed-ones-settle", "")
    yield caught("no-lease", "a silent agent keeps its frontiers", ordinary)
