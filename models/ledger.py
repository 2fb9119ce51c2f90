"""The mechanism of L5: a ledger of the operations whose effects rest on something that has changed since.

It refuses nothing. It is kept beside the base machine's state, so a machine that keeps it refines the same
machine without it.
"""

from dataclasses import replace as changed
from typing import Any

from latticework.models.machine import Machine
from latticework.models.state import State, history, memory_is_the_latest
from latticework.spec.immutable import replace
from latticework.spec.operation import History, Operation
from latticework.spec.relations import is_out
from latticework.spec.sorts import OpId


class Ledgered(State, frozen=True):
    ledger: frozenset[OpId] = frozenset()


def is_superseded(s: State, record: Operation) -> bool:
    """A later commit has left another value in a cell of its basis."""
    return any(
        s.ops[s.writer[cell]].write_time > record.write_time and s.memory[cell] != record.read_values[cell]
        for cell in record.basis
        if cell in s.writer
    )


def flag(s: Ledgered) -> Ledgered:
    """An operation is flagged in the very step that leaves one of its effects on a superseded basis."""
    standing = [op for op in s.log if not s.ops[op].aborted and is_out(s.ops[op])]
    return replace(s, ledger=s.ledger | {op for op in standing if is_superseded(s, s.ops[op])})


def flagged_history(s: Ledgered) -> History:
    return [replace(op, flagged=op.id in s.ledger) for op in history(s)]


def with_ledger(machine: Machine, name: str, initial: Any = Ledgered()) -> Machine:  # noqa: B008
    """`initial` is the machine's own first state, with a `ledger`. A retraction can bring a value back."""
    then = [("commit", flag), ("retract", flag), ("land", flag)]
    keeping = machine.extended(name, initial=initial, then=then, lemmas=[memory_is_the_latest])
    return changed(keeping, history=flagged_history)
