"""The levels of the chain, and plausible bugs in their guards. proofs/matrix adds what is claimed of them."""

from dataclasses import replace
from typing import Any

from latticework.models import guards
from latticework.models.base import BASE
from latticework.models.ledger import Ledgered
from latticework.models.levels import attach, level_machine
from latticework.models.machine import Condition, Machine
from latticework.models.state import history
from latticework.proofs.claims.safety import Always
from latticework.proofs.model import Edit, Model, Mutant, name_of
from latticework.proofs.plan import THREE_EFFECTS, bounds
from latticework.proofs.subjects import results
from latticework.proofs.subjects.rows import about
from latticework.proofs.tlc.twins import on_base
from latticework.spec.levels import Guard, guard
from latticework.spec.operation import History, Operation
from latticework.spec.relations import missed
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds, OpId, Position

# Within the ordinary bounds, so what is caught here is caught there; smaller, so that it is caught sooner.
MEMORY = bounds(agents=2, cells=1, values=2, ops=4, steps=8)
TWO_CELLS = bounds(agents=2, cells=2, ops=3, steps=8)
SEARCHES = bounds(ops=2, searches=1, steps=6)
BASES = bounds(values=2, ops=3, effects=1, bases=1, steps=10)
WORLD = bounds(tools=1, effects=2, steps=8)


def _unchanged(h: History, op: Operation, after: float, cells: frozenset[str]) -> bool:
    later = [other for other in h if other.write_time > after]
    return all(
        other.write_values[cell] == op.read_values[cell]
        for other in later
        for cell in other.write_set & cells
    )


@guard("commit")
def skips_written_cells(h: History, op: Operation) -> bool:
    """Validation leaves out the cells that the operation also writes."""
    return _unchanged(h, op, op.read_time, op.read_set - op.write_set)


@guard("commit")
def window_off_by_one(h: History, op: Operation) -> bool:
    """Validation overlooks the first commit after the read."""
    return _unchanged(h, op, op.read_time + 1, op.read_set)


@guard("commit")
def validates_by_value(h: History, op: Operation) -> bool:
    """Validation looks only at a cell's last value, so a change from x to y and back passes."""
    return all(
        _unchanged(
            [
                other
                for other in h
                if not any(cell in later.write_set and later.write_time > other.write_time for later in h)
            ],
            op,
            op.read_time,
            op.read_set & {cell},
        )
        for cell in op.read_set
    )


@guard("commit")
def trusts_its_own_agent(h: History, op: Operation) -> bool:
    """Validation looks only at other agents' commits."""
    return _unchanged([other for other in h if other.agent != op.agent], op, op.read_time, op.read_set)


@guard("commit")
def one_cell_is_enough(h: History, op: Operation) -> bool:
    """Validation passes if some cell that was read is unchanged."""
    return not op.read_set or any(_unchanged(h, op, op.read_time, op.read_set & {c}) for c in op.read_set)


@guard("commit")
def one_commit_is_enough(h: History, op: Operation) -> bool:
    """Validation passes if some commit since the read was harmless."""
    later = [other for other in h if other.write_time > op.read_time]
    return not later or any(not any(missed(op, other, cell) for cell in op.read_set) for other in later)


@guard("commit")
def overlooks_deletes(h: History, op: Operation) -> bool:
    """Validation takes a delete for no write."""
    return all(
        other.write_values[cell] in (None, op.read_values[cell])
        for other in h
        if other.write_time > op.read_time
        for cell in other.write_set & op.read_set
    )


@guard("commit")
def validates_only_what_was_found(h: History, op: Operation) -> bool:
    """A search is validated as a read of the cells that it found."""
    return _unchanged(h, op, op.read_time, op.read_set & op.searched)


@guard("commit")
def refuses_every_write(h: History, op: Operation) -> bool:
    """The level is safe because it never lets anything be written."""
    return not op.write_set


@guard("commit")
def ignores_aborted_preds(h: History, op: Operation) -> bool:
    """A predecessor must have committed, but may since have been retracted."""
    return all(any(other.id == pred for other in h) for pred in op.preds)


@guard("commit")
def one_pred_is_enough(h: History, op: Operation) -> bool:
    """Some predecessor must stand, and not every one."""
    return not op.preds or any(other.id in op.preds and not other.aborted for other in h)


@guard("retract")
def cascades_from_the_latest(h: History, ids: frozenset[OpId]) -> bool:
    """An operation is retracted only with the latest of its predecessors."""
    return all(
        op.aborted
        or op.id in ids
        or any(each.id in op.preds and each.write_time > pred.write_time for each in h)
        for op in h
        for pred in h
        if pred.id in op.preds & ids
    )


@guard("land")
def follows_some_effect(op: Operation, effect: Position) -> bool:
    """An effect must follow one of those that have landed, and not all."""
    return not op.co or any(landed <= effect for landed in op.co)  # type: ignore[operator]


@guard("land")
def orders_until_commit(op: Operation, effect: Position) -> bool:
    """Effects are kept in order only while the operation is open."""
    return op.write_time > 0 or all(landed <= effect for landed in op.co)  # type: ignore[operator]


@guard("commit")
def validates_the_old_registry(h: History, op: Operation) -> bool:
    """The planned tool is looked up in the registry as it was at the read."""
    return op.planned_tool is None or op.planned_tool in op.read_registry


def flags_have_a_cause(s: Ledgered) -> bool:
    """A flagged operation has let out an effect, and a later commit has changed a cell of its basis."""
    return all(
        op in s.log
        and bool(s.ops[op].co)
        and any(
            j.write_time > s.ops[op].write_time and j.write_values[cell] != s.ops[op].read_values[cell]
            for j in history(s)
            for cell in s.ops[op].basis & j.write_set
        )
        for op in s.ledger
    )


def _forgets(action: str, bug: str) -> Mutant:
    whole = level_machine("L5")
    actions = tuple(replace(each, then=()) if each.name == action else each for each in whole.actions)
    return Mutant(
        f"ledger-ignores-{action}", bug, replace(whole, actions=actions), "prevents/L5/A7/z3-bmc", BASES
    )


def _level(name: str, *mutants: Mutant, **more: Any) -> Model:
    module, init = ("Ledger", "LedgerInit") if name == "L5" else ("Levels", "BaseInit")
    tla = on_base(module, init, f"{name}Next")
    return Model(level_machine(name), tla=tla, mutants=mutants, about=about(name), **more)


def _slip(right: Guard, wrong: Guard, caught_by: str, within: Bounds = MEMORY) -> Mutant:
    machine = level_machine(caught_by.split("/")[1])
    return wrong_guard(machine, attach(right)[1], attach(wrong)[1], caught_by, within)


def wrong_guard(
    machine: Machine, right: Condition, wrong: Condition, caught_by: str, within: Bounds = MEMORY
) -> Mutant:
    """The docstring of `wrong` says what the bug is."""
    bug = summary(wrong)[0].lower() + summary(wrong)[1:-1]
    return Mutant(f"guard-{name_of(wrong)}", bug, machine.replacing(right, wrong), caught_by, within)


L0 = _level(
    "L0",
    Mutant(
        "machine-never-aborts",
        "the base machine never aborts anything",
        BASE.extended("L0", without=["retract", "abandon"]),
        "inhabited/L0/A3/z3-bmc",
        MEMORY,
    ),
    claims=results.OF_L0,
)
L1 = _level(
    "L1",
    _slip(guards.validate_reads, skips_written_cells, "prevents/L1/A1/z3-bmc"),
    _slip(guards.validate_reads, window_off_by_one, "prevents/L1/A1/z3-*"),
    _slip(guards.validate_reads, validates_by_value, "prevents/L1/A1/z3-bmc"),
    _slip(guards.validate_reads, trusts_its_own_agent, "prevents/L1/lost-update/z3-bmc"),
    _slip(guards.validate_reads, one_cell_is_enough, "prevents/L1/A1/z3-bmc", TWO_CELLS),
    _slip(guards.validate_reads, one_commit_is_enough, "prevents/L1/A1/z3-bmc", TWO_CELLS),
    _slip(guards.validate_reads, overlooks_deletes, "prevents/L1/A1/z3-bmc", MEMORY | {"deletes": 1}),
    _slip(
        guards.validate_searches, validates_only_what_was_found, "prevents/L1/phantom-read/z3-bmc", SEARCHES
    ),
    _slip(guards.validate_reads, refuses_every_write, "progress/L1/handoff/z3-bmc"),
    Mutant(
        "tla-skips-written-cells",
        "the TLA+ validates only the cells that an operation reads and does not write",
        Edit("Guards", "Missed(op, other) = {}", r"Missed(op, other) \ WriteSet(op) = {}"),
        "prevents/L1/lost-update/tlc",
    ),
    Mutant(
        "tla-one-commit-is-enough",
        "the TLA+ lets an operation commit if some commit since its read was harmless",
        Edit(
            "Guards",
            r"\A other \in h : other.write_time > op.read_time => Missed(op, other) = {}",
            r"LET later == {other \in h : other.write_time > op.read_time} "
            r"IN later = {} \/ \E other \in later : Missed(op, other) = {}",
        ),
        "prevents/L1/A1/tlc",
        bounds(agents=2, ops=2),
    ),
)
L2 = _level(
    "L2",
    _slip(guards.validate_preds, ignores_aborted_preds, "prevents/L2/A3/z3-bmc"),
    _slip(guards.validate_preds, one_pred_is_enough, "prevents/L2/A3/z3-bmc", TWO_CELLS),
    _slip(guards.cascade, cascades_from_the_latest, "prevents/L2/A3/z3-bmc", TWO_CELLS),
    Mutant(
        "tla-one-pred-is-enough",
        "the TLA+ is content with one standing predecessor of two",
        Edit(
            "Guards",
            r"op.preds \subseteq {other.id : other \in Surviving(h)}",
            r"op.preds = {} \/ op.preds \cap {other.id : other \in Surviving(h)} /= {}",
        ),
        "prevents/L2/A3/tlc",
        bounds(ops=2),
    ),
    Mutant(
        "tla-never-retracts",
        "the TLA+ machine never retracts anything, so that A3 is prevented for nothing",
        Edit("Levels", r"\E ids \in SUBSET log :", r"\E ids \in {} :"),
        "agrees/L2/explorer/tlc",
    ),
)
L3 = _level(
    "L3",
    _slip(guards.in_issue_order, orders_until_commit, "prevents/L3/A6/z3-bmc", WORLD),
    _slip(guards.in_issue_order, follows_some_effect, "prevents/L3/A6/z3-bmc", THREE_EFFECTS),
)
L4 = _level(
    "L4",
    _slip(guards.validate_tool, validates_the_old_registry, "prevents/L4/A2/z3-bmc", WORLD),
    Mutant(
        "tla-tool-checked-at-read",
        "the TLA+ looks for the planned tool among those that were on offer at the read",
        Edit("Guards", r"{NULL} \cup op.write_registry", r"{NULL} \cup op.read_registry"),
        "prevents/L4/A2/tlc",
    ),
)
L5 = _level(
    "L5",
    _forgets("commit", "the commit that supersedes a basis flags nothing"),
    _forgets("land", "a release on a basis that is already stale is not flagged"),
    Mutant(
        "tla-flags-a-step-late",
        "the TLA+ flags in the step after the one that supersedes a basis",
        Edit("Ledger", r"ledger \cup Due'", r"ledger \cup Due"),
        "prevents/L5/A7/tlc",
    ),
    invariants=[Always(flags_have_a_cause, engines=["z3-bmc"], within=BASES)],
)
