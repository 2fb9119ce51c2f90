"""Predecessors: nothing stands on an operation that has been retracted."""

from collections.abc import Callable, Iterable

from latticework.runtimes.contracts import ensure, require
from latticework.runtimes.errors import Compacted, Conflict, RetractedRead
from latticework.runtimes.records import Entry, Versions
from latticework.runtimes.values import decode


@require(lambda reads, current: reads.keys() <= current.keys(), "every cell read is looked at")
def refuse_commit(reads: Versions, current: Versions, log: Callable[[int], Entry | None]) -> Conflict | None:
    for cell, seen in reads.items():
        # The writer of a cell's current value stands, so the log is seldom needed.
        if seen.writer and seen.writer != current[cell].writer:
            pred = log(seen.writer)
            if pred is None:
                return Compacted(f"The write to {cell!r} that you read has been compacted. Read it again.")
            if pred.aborted:
                return RetractedRead(cell, decode(seen.value), pred.agent, pred.id)
    return None


@require(lambda root: not root.aborted, "an operation is retracted once")
@ensure(
    lambda result: all({each.id for each in result}.intersection(entry.preds) for entry in result[1:]),
    "besides the operation named, only dependents are taken",
)
def cascade(root: Entry, later: Iterable[Entry]) -> list[Entry]:
    """The operation and its surviving dependents. One pass will do, as a predecessor is always earlier."""
    taken = {root.id: root}
    for entry in later:
        if not entry.aborted and any(pred in taken for pred in entry.preds):
            taken[entry.id] = entry
    return list(taken.values())
