"""The whole protocol of `gated`, amid failures and crashes, and five ways to get it wrong."""

from collections.abc import Mapping
from typing import Any

from latticework.models import outbox
from latticework.models.machine import Invariant
from latticework.models.outbox import calls, promises, transactions
from latticework.models.outbox.refinement import as_gated, in_gated
from latticework.models.outbox.state import DEDUPLICATED, KINDS, Outboxes, is_undecided, status_in_turn
from latticework.models.outbox.transactions import stands
from latticework.models.protocols.gated import GATED
from latticework.proofs.claims.code import shallow
from latticework.proofs.claims.progress import Eventually, EveryActionHappens
from latticework.proofs.claims.reachability import Sometimes
from latticework.proofs.claims.refinement import RefinesByMapping
from latticework.proofs.claims.safety import Always, Never
from latticework.proofs.lockstep import mutants as bugs
from latticework.proofs.lockstep.drivers.outbox import OutboxDriver
from latticework.proofs.model import Code, Edit, Model, Mutant
from latticework.proofs.scope import Scope
from latticework.proofs.tlc.twins import on_base
from latticework.spec.anomalies.a6_effect_reordering import effect_reordering
from latticework.spec.anomalies.duplicate_effect import duplicate_effect
from latticework.spec.anomalies.leaked_effect import leaked_effect
from latticework.spec.immutable import Map
from latticework.spec.sorts import Bounds, OpId, Position


def size(ops: int = 1, effects: int = 0, kinds: int = 1, resources: int = 1, branches: int = 0) -> Bounds:
    return Map(ops=ops, effects=effects, kinds=kinds, resources=resources, branches=branches)


def _deep(*sizes: Bounds) -> list[Scope]:
    return [Scope(each, deep_only=True) for each in sizes]


# Faults multiply the states, so each scope has only what it needs.
EVERY_KIND, BOOKING, IN_A_ROW = size(effects=1, kinds=5), size(effects=1, kinds=2), size(effects=2, kinds=2)
RIVALS, TWO_RESOURCES = size(ops=2, branches=1), size(ops=2, resources=2)
_WIDER = (size(effects=2, kinds=5), size(ops=2, effects=1), TWO_RESOURCES)
_WIDEST = _deep(size(effects=3, kinds=5), size(ops=2, effects=1, kinds=3), size(ops=3, branches=1))
_FAULTS = ("park", "crash", "refuse", "lose")
_CONTENDING = Scope(size(ops=2, resources=2, branches=1), without=(*_FAULTS, "intrude", "abort", "recall"))

_BY_TLC: dict[str, Any] = {"engines": ["tlc"], "within": (*_WIDER, *_WIDEST), "batch": "outbox invariants"}
_PREVENTED = {
    leaked_effect: "NoLeakedEffect",
    duplicate_effect: "NoDuplicateEffect",
    effect_reordering: "NoEffectReordering",
}
_FAIR = "Faults end, workers keep working, and an agent that never finishes loses its lease."


def _record(bounds: Bounds) -> Mapping[str, Any]:
    return {
        **bounds,
        "kinds": frozenset(KINDS[: bounds["kinds"]]),
        "resources": frozenset(f"r{n + 1}" for n in range(bounds["resources"])),
        "branches": bounds["branches"] > 0,
    }


def survives_a_crash(s: Outboxes) -> bool:
    """A payment has gone out, its worker has died before the answer, and a new one is asking again."""
    return s.kinds[0] == ("payment",) and s.ops[0].co == (0,) and s.worker[0] == "repeating"


def undoes_and_drops(s: Outboxes) -> bool:
    """An attempt aborts: its booking is undone, and its mail never goes."""
    return s.kinds[0] == ("booking", "mail") and s.status[0] == ("undone", "dropped")


def passes_by(s: Outboxes) -> bool:
    """A later epoch commits while an earlier one is at work on another resource."""
    return s.phase[0] == "executing" and stands(s, 1)


def _does(work: Invariant, bounds: Bounds, *without: str) -> Sometimes:
    return Sometimes(work, within=Scope(bounds, without=("park", *without), fixed=True))


def _forgets_the_key(s: Outboxes, op: OpId, effect: Position) -> bool:
    undone = op in s.ops and effect in s.ops[op].compensated and s.kinds[op][effect] in DEDUPLICATED
    return calls.can_arrive(s, op, effect) or (undone and s.ops[op].co.count(effect) == 1)


def _ignores_errors(s: Outboxes, op: OpId) -> bool:
    return calls.has_worked(s, op) or status_in_turn(s, op) == "done"


_MUTANTS = [
    Mutant(
        "no-seal",
        "a transaction commits without being sealed",
        outbox.OUTBOX.replacing(transactions.is_sealed, is_undecided, of="commit"),
        "lemma/outbox/one-branch-wins/explore",
        RIVALS,
    ),
    Mutant(
        "no-frontier",
        "a commit does not wait for earlier epochs",
        outbox.OUTBOX.replacing(transactions.is_at_the_frontier, of="commit"),
        "lemma/outbox/epoch-order/explore",
        size(ops=2),
    ),
    Mutant(
        "release-before-commit",
        "an irreversible effect is sent at once",
        outbox.OUTBOX.replacing(calls.is_let_through, of="call"),
        "lemma/outbox/held-until-commit/explore",
        size(effects=1),
    ),
    Mutant(
        "forgets-key",
        "a receiver forgets a key once its effect is undone, and a late copy of the request arrives",
        outbox.OUTBOX.replacing(calls.can_arrive, _forgets_the_key, of="land"),
        "prevents/outbox/duplicate-effect/explore",
        BOOKING,
    ),
    Mutant(
        "swallows-undo-error",
        "a compensation that fails is taken for done",
        outbox.OUTBOX.replacing(calls.has_worked, _ignores_errors, of="confirm"),
        "prevents/outbox/leaked-effect/explore",
        BOOKING,
    ),
    Mutant(
        "no-lease",
        "a silent agent keeps its frontiers",
        Edit("Outbox", r"\/ Expire(op)", ""),
        "progress/outbox/sealed-ones-settle/tlc",
        size(ops=2),
    ),
    bugs.no_seal,
    bugs.no_frontier.at(_CONTENDING),
    bugs.release_before_commit,
    bugs.forgets_key,
    bugs.swallows_undo_error,
    bugs.repeats_in_doubt,
]

OUTBOX = Model(
    outbox.OUTBOX,
    (EVERY_KIND, IN_A_ROW, RIVALS, *_deep(*_WIDER)),
    invariants=[
        *map(Never, _PREVENTED),
        *(Never(anomaly, tla=invariant, **_BY_TLC) for anomaly, invariant in _PREVENTED.items()),
        *promises.PROMISES,
        Always(promises.epoch_order, tla="EpochOrder", **_BY_TLC),
    ],
    goals=[
        _does(survives_a_crash, EVERY_KIND, "resolve", "lose", "refuse"),
        _does(undoes_and_drops, IN_A_ROW, "crash"),
        _does(passes_by, TWO_RESOURCES, "crash"),
    ],
    claims=[
        EveryActionHappens(within=size(effects=1, kinds=5, resources=2, branches=1)),
        RefinesByMapping(
            GATED.machine,
            as_gated,
            in_gated,
            sentence="Whatever outbox does amid failures and crashes, gated can do without them.",
        ),
        Eventually(
            name="sealed-ones-settle",
            sentence=f"Every sealed transaction settles, given recovery and a person to end doubts. {_FAIR}",
            tla="SealedOnesSettle(0 .. b.ops - 1)",
        ),
        Eventually(
            name="frontiers-move",
            sentence=f"No transaction holds a frontier for ever, even if no person helps. {_FAIR}",
            tla="FrontiersMove(0 .. b.ops - 1)",
        ),
    ],
    tla=on_base("Outbox", "OutboxInit", "OutboxNext", record=_record, extends=()),
    code=Code(
        OutboxDriver,
        sampled=size(ops=8, effects=3, kinds=5, resources=2, branches=1),
        explored=(
            *shallow(EVERY_KIND),
            Scope(IN_A_ROW, without=(*_FAULTS, "intrude")),
            _CONTENDING,
            *_deep(*_WIDER),
        ),
        name="faults",
    ),
    mutants=_MUTANTS,
    about=outbox.__doc__,
    engines=["explore"],
    assumes=(
        "This assumes that tools are as declared, that compensations can be repeated, and that a person's "
        "findings are true."
    ),
)
