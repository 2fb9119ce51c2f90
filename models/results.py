"""Statements of the theory's further results, and the assumptions that they rest on."""

from latticework.models.base import BASE
from latticework.models.protocols.unguarded import UNGUARDED
from latticework.models.state import State, history
from latticework.spec.anomalies.a1_stale_generation import stale_generation
from latticework.spec.anomalies.a3_causal_cascade import causal_cascade
from latticework.spec.anomalies.lost_update import lost_update
from latticework.spec.anomalies.residue import residue
from latticework.spec.operation import History, Operation
from latticework.spec.relations import inside, missed
from latticework.spec.sorts import Agent, Cell

# The lower bound for A1.


def is_idle(s: State, agent: Agent) -> bool:
    """An agent has one open operation at most."""
    return all(s.ops[op].agent != agent for op in s.open)


def one_open_each(s: State) -> bool:
    """No agent has two open operations, and an open one read after its agent's last commit."""
    alone = all(one == other or s.ops[one].agent != s.ops[other].agent for one in s.open for other in s.open)
    return alone and all(
        done.write_time <= s.ops[op].read_time
        for op in s.open
        for done in history(s)
        if done.agent == s.ops[op].agent
    )


def only_others_are_inside(s: State) -> bool:
    """Only another agent commits inside an operation's window."""
    return all(i.agent != j.agent for i in history(s) for j in history(s) if inside(j, i))


ONE_AT_A_TIME = BASE.extended(
    "one-at-a-time", guards=[("begin", is_idle)], lemmas=[one_open_each, only_others_are_inside]
)


def lower_bound(h: History) -> bool:
    """Without A1, every write inside a window misses the read set or writes the value that was read."""
    harmless = not any(missed(i, j, cell) for i in h for j in h if inside(j, i) for cell in j.write_set)
    return harmless or any(True for _ in stale_generation(h))


def misses_itself(h: History) -> bool:
    """With two open operations of one agent the lower bound fails: an update is lost without A1."""
    return not lower_bound(h) and any(True for _ in lost_update(h))


# Snapshots.


def matches_memory(h: History, op: Operation, cell: Cell) -> bool:
    """The value read is that of the last write that was visible at the read."""
    visible = [other for other in h if other.write_time <= op.read_time and cell in other.write_set]
    last = [other for other in visible if all(each.write_time <= other.write_time for each in visible)]
    return any(other.write_values[cell] == op.read_values[cell] for other in last)


def stale_despite_snapshots(h: History) -> bool:
    """Every read returned a written value that the memory held at the time, and still A1 fires."""
    snapshots = all(not op.aborted and all(matches_memory(h, op, cell) for cell in op.read_set) for op in h)
    return snapshots and any(True for _ in stale_generation(h))


def only_readers_are_stale(h: History) -> bool:
    """Every operation to blame for A1 writes nothing."""
    return all(not op.write_set for op, _, _, _, _ in stale_generation(h))


def stale_reader(h: History) -> bool:
    """An operation that writes nothing is to blame for A1."""
    return any(not op.write_set for op, _, _, _, _ in stale_generation(h))


# Cascades and residues. A retracted operation's record stays in the history and still supports what was
# read from it, so a residue can show only once those records are erased.


def erased(h: History) -> History:
    return [op for op in h if not op.aborted]


def values_are_unique(h: History) -> bool:
    """No two operations write one value to one cell."""
    return all(
        i.id == j.id or i.write_values[c] != j.write_values[c]
        for i in h
        for j in h
        for c in i.write_set & j.write_set
    )


def deletes(h: History) -> bool:
    return any(value is None for op in h for value in op.write_values.values())


def cascade_without_residue(h: History) -> bool:
    """A3 fires and the residue does not."""
    return any(True for _ in causal_cascade(h)) and not any(True for _ in residue(h))


def _no_residue_once_erased(h: History) -> bool:
    return any(True for _ in causal_cascade(h)) and not any(True for _ in residue(erased(h)))


def cascade_without_residue_once_erased(h: History) -> bool:
    """A3 fires, and the residue does not even when the retracted operations are erased."""
    return _no_residue_once_erased(h) and not deletes(h)


def delete_without_residue(h: History) -> bool:
    """Values are unique, yet a cascade from a delete leaves no residue: a read of null needs no writer."""
    return _no_residue_once_erased(h) and values_are_unique(h)


def merge_without_residue(h: History) -> bool:
    """Values are unique, yet a cascade leaves no residue: a merge rests on more than it reads."""
    return values_are_unique(h) and cascade_without_residue_once_erased(h)


def unique_values_leave_a_residue(h: History) -> bool:
    """With unique values, no deletes and no merges, a cascade leaves a residue once its cause is erased."""
    return not merge_without_residue(h)


def preds_were_read(s: State) -> bool:
    """An operation has read a value that each of its predecessors wrote, unless that one deleted a cell."""
    return all(
        any(s.ops[pred].write_values[cell] in (None, op.read_values[cell]) for cell in s.ops[pred].write_set)
        for op in s.ops.values()
        for pred in op.preds
    )


CASCADING = UNGUARDED.machine.extended("unguarded", without=["inherit"], lemmas=[preds_were_read])
