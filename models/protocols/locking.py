"""Locks with leases: a cell is locked from its read to the commit, and a writer needs the lock too.

A search locks every cell that it covers, whether or not that is there.
"""

from latticework.models.base.operations import is_open
from latticework.models.machine import Action
from latticework.models.protocol import Protocol
from latticework.models.protocols.unguarded import STORE, retracts_one
from latticework.models.protocols.validation import missed_nothing
from latticework.models.state import State, Writes, is_current, watched
from latticework.spec.immutable import EMPTY, Map, replace
from latticework.spec.sorts import Cell, OpId


class Locking(State, frozen=True):
    holder: Map[Cell, OpId] = EMPTY
    expired: frozenset[OpId] = frozenset()


def acquire(s: Locking, op: OpId, cells: frozenset[Cell]) -> Locking:
    return replace(s, holder=s.holder | {cell: op for cell in cells})  # noqa: C420


def release(s: Locking, op: OpId) -> Locking:
    holder = Map({cell: s.holder[cell] for cell in s.holder if s.holder[cell] != op})
    return replace(s, holder=holder, expired=s.expired - {op})


def expire(s: Locking, op: OpId) -> Locking:
    """The lease of operation {op} runs out, and its locks are free again."""
    return replace(release(s, op), expired=s.expired | {op})


def are_free(s: Locking, op: OpId, cells: frozenset[Cell]) -> bool:
    """No other operation holds a lock on a cell to be read."""
    return all(cell not in s.holder or s.holder[cell] == op for cell in cells)


def writes_are_free(s: Locking, op: OpId, writes: Writes) -> bool:
    """No other operation holds a lock on a cell to be written."""
    return are_free(s, op, frozenset(writes))


def has_its_lease(s: Locking, op: OpId) -> bool:
    """The operation's lease has not run out."""
    return op not in s.expired


def holds_a_lock(s: Locking, op: OpId) -> bool:
    """Only a holder has a lease."""
    return any(s.holder[cell] == op for cell in s.holder)


def reads_still_hold(s: Locking, op: OpId) -> bool:
    """No retraction has changed a cell that the operation read. A retraction takes no locks."""
    return is_current(s, s.ops[op])


def leases_cover_reads(s: Locking) -> bool:
    """An open operation with a lease holds the lock of all that it has read, and has missed no write."""
    return all(
        all(s.holder[cell] == op for cell in watched(s.ops[op])) and missed_nothing(s, s.ops[op])
        for op in s.open - s.expired
    )


LOCKING = Protocol(
    STORE.extended(
        "locking",
        initial=Locking(),
        guards=[
            ("begin", are_free),
            *(
                (way, guard)
                for way in ("read", "search")
                for guard in (has_its_lease, reads_still_hold, are_free)
            ),
            ("commit", has_its_lease),
            ("commit", writes_are_free),
            ("retract", retracts_one),
        ],
        then=[
            ("begin", acquire),
            ("read", acquire),
            ("search", acquire),
            ("commit", release),
            ("abandon", release),
        ],
        actions=[Action(expire, (is_open, holds_a_lock))],
        lemmas=[leases_cover_reads],
    ),
    "L1",
    "locks a cell from its read to the commit, under a lease",
)
