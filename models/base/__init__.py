"""The base machine, which can do everything wrong. Every guard only removes behaviour from it."""

from latticework.models.base import intents, operations, weak_reads, world
from latticework.models.machine import Machine
from latticework.models.state import State, history


def ids_are_tracked(s: State) -> bool:
    """An operation is open or in the log only once begun, and never both."""
    return all(op in s.ops for op in s.open | s.log) and not s.open & s.log


def open_ones_stand(s: State) -> bool:
    """An open operation is not aborted."""
    return all(not s.ops[op].aborted for op in s.open)


def times_are_past(s: State) -> bool:
    """Nothing was read or committed in the future, and every commit follows its read."""
    reads = all(s.ops[op].read_time <= s.clock for op in s.open)
    return reads and all(op.read_time < op.write_time <= s.clock for op in history(s))


def commits_are_ordered(s: State) -> bool:
    """No two commits share a time."""
    return all(i.id == j.id or i.write_time != j.write_time for i in history(s) for j in history(s))


# A witness takes earlier actions first, and reads best if it searches before anything commits.
(_BEGIN, *_LIFE), (_SEARCH, *_INTENTS) = operations.ACTIONS, intents.ACTIONS
BASE = Machine(
    "L0",
    State(),
    (_BEGIN, _SEARCH, *_LIFE, *world.ACTIONS, *weak_reads.ACTIONS, *_INTENTS),
    (ids_are_tracked, open_ones_stand, times_are_past, commits_are_ordered),
    history,
)
