"""The protocols that the runtimes implement. proofs/matrix adds what is claimed of them as rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from latticework.models.base.operations import is_open
from latticework.models.protocol import Protocol
from latticework.models.protocols import causal, gated, locking, pinned, sequenced, unguarded, validation
from latticework.models.state import State
from latticework.proofs.claims.code import sampled
from latticework.proofs.lockstep import mutants as bugs
from latticework.proofs.lockstep.drivers.gated import GatedDriver
from latticework.proofs.lockstep.drivers.protocols import RuntimeDriver
from latticework.proofs.lockstep.drivers.sqlite import BesideSqlite
from latticework.proofs.matrix.strict import StrictBy
from latticework.proofs.model import Claim, Code, Edit, Model, Mutant
from latticework.proofs.plan import bounds
from latticework.proofs.scope import Scope
from latticework.proofs.subjects import results
from latticework.proofs.subjects.levels import L4, wrong_guard
from latticework.proofs.subjects.rows import about
from latticework.proofs.tlc.twins import on_base
from latticework.spec.anomalies.leaked_effect import leaked_effect
from latticework.spec.immutable import Map
from latticework.spec.sorts import Bounds, Cell, OpId, Value


def _has_room_to_begin(s: State, bounds: Bounds) -> bool:
    return len(s.open) < bounds["at_once"]


IN_TURN = Scope(
    bounds(ops=3, at_once=1), without=("read", "abandon", "expire"), limits=(("begin", _has_room_to_begin),)
)
EFFECTS, TOOLS = bounds(cells=0, effects=2), bounds(cells=0, tools=2, steps=4)
TOOL_AND_CELL = bounds(tools=1)


def _begins_blind(cells: frozenset[Cell]) -> bool:
    return not cells


def _only_the_first_looks(op: OpId) -> bool:
    return op == 0


SEARCHES = Scope(
    bounds(ops=2, searches=1, deletes=1, steps=5),
    without=("abandon",),
    limits=(("begin", _begins_blind), ("search", _only_the_first_looks), ("read", _only_the_first_looks)),
)


def _two_writers_and_a_reader(op: OpId, writes: Map[Cell, Value]) -> bool:
    return len(writes) == (0 if op == 2 else 1)


def _first_two_read_nothing(op: OpId, cells: frozenset[Cell]) -> bool:
    return op == 2 or not cells


TWO_PREDS = Scope(
    bounds(ops=3, cells=2, at_once=1),
    without=IN_TURN.without,
    limits=(*IN_TURN.limits, ("begin", _first_two_read_nothing), ("commit", _two_writers_and_a_reader)),
)


def cascades_one_level(s: State, ids: frozenset[OpId]) -> bool:
    """A retraction takes its direct dependents along, but not theirs."""
    roots = frozenset(op for op in ids if not s.ops[op].preds & ids)
    return causal.takes_all_dependents(s, ids) or not any(
        s.ops[op].preds & roots for op in s.log - ids if not s.ops[op].aborted
    )


def commits_without_a_lease(s: State, op: OpId) -> bool:
    """A holder that outlived its lease may still commit."""
    return is_open(s, op)


def _on_sqlite(code: Code) -> Claim:
    return sampled(
        replace(code, driver=partial(BesideSqlite, code.driver), name="sqlite", setting=" on SQLite")
    )


def _with_scans(code: Code) -> Claim:
    """Apart, as an operation that has scanned every cell seldom gets as far as the other bugs."""
    scans = bounds(agents=2, cells=2, values=2, ops=7, deletes=1, searches=1, merges=1)
    return sampled(replace(code, sampled=scans, name="scans", setting=", with scans,"))


def _runtime(protocol: Protocol, init: str, *mutants: Mutant, claims: Sequence[Claim] = ()) -> Model:
    deep = (
        bounds(ops=2, cells=2),
        bounds(ops=3),
        bounds(cells=0, effects=2, tools=2),
        bounds(ops=2, cells=2, searches=1),
    )
    code = Code(
        partial(RuntimeDriver, protocol),
        sampled=bounds(agents=2, cells=2, values=2, ops=7, tools=2, effects=3, deletes=1, merges=1),
        explored=(
            bounds(ops=2, values=2),
            bounds(ops=2, deletes=1),
            IN_TURN,
            TWO_PREDS,
            EFFECTS,
            TOOLS,
            TOOL_AND_CELL,
            SEARCHES,
            *(Scope(b, deep_only=True) for b in deep),
        ),
        name=protocol.level,
    )
    module = protocol.machine.name.capitalize()
    return Model(
        protocol.machine,
        tla=on_base(module, init, f"{module}Next"),
        code=code,
        mutants=mutants,
        about=about(protocol.machine.name),
        claims=[*claims, _on_sqlite(code), _with_scans(code)],
    )


UNGUARDED = _runtime(
    unguarded.UNGUARDED,
    "BaseInit",
    Mutant(
        "tla-retraction-keeps-values",
        "a retraction in the TLA+ flips the flags and restores no values",
        Edit("Base", "writer' = WritersAsOf(ops', clock)", "writer' = writer"),
        "agrees/unguarded/counterexample/tlc",
    ),
    Mutant(
        "tla-clock-off-by-one",
        "the TLA+ stamps a commit with the clock before it, and not after",
        Edit("Base", "!.write_time = clock + 1, !.write_values", "!.write_time = clock, !.write_values"),
        "agrees/unguarded/runtime/tlc",
    ),
    Mutant(
        "tla-never-deletes",
        "no operation of the TLA+ writes NULL",
        Edit("Base", "IF b.deletes THEN Maybe(b.values) ELSE b.values", "b.values"),
        "agrees/unguarded/runtime/tlc",
    ),
    claims=results.OF_UNGUARDED,
)
SNAPSHOT = _runtime(
    validation.SNAPSHOT,
    "TrackingInit",
    bugs.forgets_the_scan_at_a_read.at(SEARCHES),
    claims=results.OF_SNAPSHOT,
)
LOCKING = _runtime(
    locking.LOCKING,
    "LockingInit",
    bugs.unlocks_after_reading,
    bugs.outlives_its_lease,
    bugs.locks_no_prefix.at(SEARCHES),
    wrong_guard(
        locking.LOCKING.machine, locking.has_its_lease, commits_without_a_lease, "refines/locking/L1/z3-bmc"
    ),
    Mutant(
        "tla-lock-released-early",
        "in the TLA+, an operation gives up its locks as soon as it has read on",
        Edit("Locking", r"lists) /\ Acquire(op, cells)", r"lists) /\ Release(op)"),
        "refines/locking/L1/tlc",
    ),
)
SSI = _runtime(
    validation.SSI,
    "TrackingInit",
    bugs.skips_written_cells,
    bugs.validates_by_value,
    bugs.trusts_readers,
    bugs.counts_every_write,
    bugs.validates_only_what_it_found.at(SEARCHES),
)
CAUSAL = _runtime(
    causal.CAUSAL,
    "TrackingInit",
    bugs.restores_nothing,
    bugs.commits_after_abort,
    bugs.commits_twice,
    bugs.ignores_deletes.at(SEARCHES),
    bugs.cascades_one_level.at(IN_TURN),
    bugs.cascades_by_the_latest_pred.at(TWO_PREDS),
    bugs.ignores_retracted_preds.at(IN_TURN),
    wrong_guard(
        causal.CAUSAL.machine, causal.takes_all_dependents, cascades_one_level, "prevents/causal/A3/z3-bmc"
    ),
    Mutant(
        "tla-one-level-cascade",
        "a retraction in the TLA+ takes along only the direct dependents of the operation named",
        Edit(
            "Causal",
            r"ops[op].preds \cap ids = {}" "\n",
            r"\A pred \in ops[op].preds \cap ids : ops[pred].preds \cap ids /= {}" "\n",
        ),
        "prevents/causal/A3/tlc",
    ),
    Mutant(
        "tla-cascade-needs-every-pred",
        "a retraction in the TLA+ spares a dependent that has another predecessor",
        Edit(
            "Causal", r"=> ops[op].preds \cap ids = {}", r"=> ops[op].preds = {} \/ ops[op].preds \ ids /= {}"
        ),
        "prevents/causal/A3/tlc",
        bounds(ops=2),
    ),
)
SEQUENCED = _runtime(
    sequenced.SEQUENCED,
    "SequencedInit",
    bugs.releases_when_ready.at(EFFECTS),
    Mutant(
        "tla-any-turn",
        "the TLA+ lets an effect be retried after a later one has had its turn",
        Edit("Sequenced", r"effect \in {last, last + 1}", "effect <= last + 1"),
        "prevents/sequenced/A6/tlc",
    ),
)
PINNED = _runtime(
    pinned.PINNED,
    "SequencedInit",
    bugs.pins_only_the_name.at(TOOLS),
    bugs.trusts_its_last_read.at(TOOL_AND_CELL),
    replace(bugs.upsert_drops_a_column, caught_by="refines/pinned/sqlite/hypothesis"),
    claims=[StrictBy(L4.machine, gated.GATED.machine, leaked_effect)],
)
GATED = Model(
    gated.GATED.machine,
    about=about("gated"),
    tla=on_base("Gated", "GatedInit", "GatedNext"),
    code=Code(
        GatedDriver,
        sampled=bounds(
            agents=2, cells=2, values=2, ops=6, tools=2, effects=3, deletes=1, searches=1, bases=1, merges=1
        ),
        explored=(
            EFFECTS,
            Scope(bounds(ops=2), without=("read",)),
            TOOLS,
            TOOL_AND_CELL,
            Scope(bounds(ops=2, effects=1), deep_only=True),
            Scope(bounds(cells=0, effects=3), deep_only=True),
        ),
        name=gated.GATED.level,
    ),
)
