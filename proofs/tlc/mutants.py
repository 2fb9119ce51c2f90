"""Plausible slips in the TLA+, each with the ordinary claim that must catch it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mutant:
    name: str
    bug: str
    module: str
    old: str
    new: str
    caught_by: tuple[str, str, str]  # the kind, subject and object of an obligation


MUTANTS = (
    Mutant(
        "tla-skips-written-cells",
        "the TLA+ validates only the cells that an operation reads and does not write",
        "Guards",
        "Missed(op, other) = {}",
        r"Missed(op, other) \ WriteSet(op) = {}",
        ("prevents", "L1", "lost-update"),
    ),
    Mutant(
        "tla-one-level-cascade",
        "a retraction in the TLA+ takes along only the direct dependents of the operation named",
        "Causal",
        r"ops[op].preds \cap ids = {}" "\n",
        r"\A pred \in ops[op].preds \cap ids : ops[pred].preds \cap ids /= {}" "\n",
        ("prevents", "causal", "A3"),
    ),
    Mutant(
        "tla-lock-released-early",
        "in the TLA+, an operation gives up its locks as soon as it has read on",
        "Locking",
        r"/\ Read(op, cells) /\ Acquire(op, cells)",
        r"/\ Read(op, cells) /\ Release(op)",
        ("refines", "locking", "L1"),
    ),
    Mutant(
        "tla-any-turn",
        "the TLA+ lets an effect be retried after a later one has had its turn",
        "Sequenced",
        r"effect \in {last, last + 1}",
        "effect <= last + 1",
        ("prevents", "sequenced", "A6"),
    ),
    Mutant(
        "tla-tool-checked-at-read",
        "the TLA+ looks for the planned tool among those that were on offer at the read",
        "Guards",
        r"{NULL} \cup op.write_registry",
        r"{NULL} \cup op.read_registry",
        ("prevents", "L4", "A2"),
    ),
    Mutant(
        "tla-retraction-keeps-values",
        "a retraction in the TLA+ flips the flags and restores no values",
        "Base",
        "writer' = WritersAsOf(ops', clock)",
        "writer' = writer",
        ("agrees", "unguarded", "counterexample"),
    ),
    Mutant(
        "tla-clock-off-by-one",
        "the TLA+ stamps a commit with the clock before it, and not after",
        "Base",
        "!.write_time = clock + 1, !.write_values",
        "!.write_time = clock, !.write_values",
        ("agrees", "unguarded", "runtime"),
    ),
    Mutant(
        "tla-never-retracts",
        "the TLA+ machine never retracts anything, so that A3 is prevented for nothing",
        "Levels",
        r"\E ids \in SUBSET log :",
        r"\E ids \in {} :",
        ("agrees", "L2", "explorer"),
    ),
)
