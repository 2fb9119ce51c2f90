"""Optimistic validation: an operation goes stale when a cell that it has read, or searched for, changes.

Stale is for good, so a change from x to y and back is caught. Writing the value that is there is no change.
"""

from latticework.models.protocol import Protocol
from latticework.models.protocols.unguarded import STORE, retracts_one
from latticework.models.state import State, Writes, history, is_current, watched
from latticework.spec.immutable import replace
from latticework.spec.operation import Operation
from latticework.spec.sorts import OpId


class Validating(State, frozen=True):
    stale: frozenset[OpId] = frozenset()


def mark_stale(s: Validating, before: Validating) -> Validating:
    stale = frozenset(
        op
        for op in s.open
        if op in s.stale or any(s.memory[cell] != before.memory[cell] for cell in watched(s.ops[op]))
    )
    return replace(s, stale=stale)


def is_fresh(s: Validating, op: OpId) -> bool:
    """No cell that the operation read has changed since."""
    return op not in s.stale


def is_fresh_or_read_only(s: Validating, op: OpId, writes: Writes) -> bool:
    """An operation that writes has read no cell that has changed since."""
    return not writes or op not in s.stale


def missed_nothing(s: State, record: Operation) -> bool:
    """No commit since its read has written another value to a cell that it read or searched for."""
    later = [other for other in history(s) if other.write_time > record.read_time]
    return all(
        other.write_values[cell] == record.read_values[cell]
        for other in later
        for cell in watched(record) & other.write_set
    )


def fresh_means_unchanged(s: Validating) -> bool:
    """An open operation that is not stale holds what the memory holds, and has missed no write."""
    return all(is_current(s, s.ops[op]) and missed_nothing(s, s.ops[op]) for op in s.open - s.stale)


TRACKING = STORE.extended(
    "tracking",
    initial=Validating(),
    then=[("commit", mark_stale), ("abandon", mark_stale), ("retract", mark_stale)],
    lemmas=[fresh_means_unchanged],
)

# A stale operation can never commit, so its next read is refused, which saves the rest of its work.
VALIDATING = TRACKING.extended(
    "validating", guards=[("read", is_fresh), ("search", is_fresh), ("commit", is_fresh)]
)

SNAPSHOT = Protocol(
    TRACKING.extended("snapshot", guards=[("commit", is_fresh_or_read_only), ("retract", retracts_one)]),
    "L0",
    "validates the reads, but only of an operation that writes",
    order=1,
    incidental=(*Protocol.incidental, "lost-update", "write-skew"),
)

SSI = Protocol(
    VALIDATING.extended("ssi", guards=[("retract", retracts_one)]),
    "L1",
    "validates the reads at every commit",
    order=1,
)
