"""Optimistic validation: an operation is stale once a cell that it has read changes."""

from collections.abc import Collection

from latticework.runtimes.contracts import ensure, require
from latticework.runtimes.core.protocols import Mechanisms
from latticework.runtimes.errors import StaleRead
from latticework.runtimes.records import Version, Versions
from latticework.runtimes.values import decode, same


@require(lambda reads, current: reads.keys() <= current.keys(), "every cell read is looked at")
def changed(reads: Versions, current: Versions) -> str | None:
    """A cell that has changed since it was read, even if it has changed back."""
    for cell, seen in reads.items():
        if current[cell].changes != seen.changes:
            return cell
    return None


@require(lambda reads, current: reads.keys() <= current.keys(), "every cell read is looked at")
def differing(reads: Versions, current: Versions) -> str | None:
    """A cell that now holds another value than was read."""
    return next((cell for cell, seen in reads.items() if not same(current[cell].value, seen.value)), None)


def refuse_read(mechanisms: Mechanisms, reads: Versions, current: Versions) -> StaleRead | None:
    """A stale operation can never commit, so refusing its next read saves the rest of its work."""
    if mechanisms.validates_readers:
        cell = changed(reads, current)
    elif mechanisms.locks:
        cell = differing(reads, current)  # a retraction takes no locks
    else:
        return None
    return None if cell is None else stale(cell, reads[cell], current[cell])


@ensure(
    lambda mechanisms, reads, current, result: (
        result is not None or not mechanisms.validates_readers or differing(reads, current) is None
    ),
    "whatever passes full validation has read what the memory holds",
)
def refuse_commit(
    mechanisms: Mechanisms, reads: Versions, writes: Collection[str], current: Versions
) -> StaleRead | None:
    validates = mechanisms.validates_writers if writes else mechanisms.validates_readers
    cell = changed(reads, current) if validates else None
    return None if cell is None else stale(cell, reads[cell], current[cell])


def stale(cell: str, seen: Version, now: Version) -> StaleRead:
    return StaleRead(cell, decode(seen.value), decode(now.value), now.agent, now.restored)
