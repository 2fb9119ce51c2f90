"""What every runtime does: it reads committed values from one store. Nothing is checked."""

from latticework.models.base import BASE
from latticework.models.base.operations import is_open
from latticework.models.protocol import Protocol
from latticework.models.state import State
from latticework.spec.operation import Key
from latticework.spec.sorts import Bounds, Cell, OpId, Replica, Tool


def reads_the_store(replica: Replica | None) -> bool:
    """There is one copy of the memory."""
    return replica is None


def plans_an_offered_tool(s: State, tool: Tool | None) -> bool:
    """Only a tool on offer can be planned."""
    return tool is None or tool in s.registry


def retracts_one(ids: frozenset[OpId]) -> bool:
    """Only the operation named is retracted."""
    return all(one == other for one in ids for other in ids)


def is_unused(s: State, key: Key) -> bool:
    """No operation has made the effect with that key happen."""
    return all(key not in op.effect_keys for op in s.ops.values())


def keys_are_unique(s: State) -> bool:
    """No two operations share a key."""
    return all(
        i.id == j.id or not i.effect_keys & j.effect_keys for i in s.ops.values() for j in s.ops.values()
    )


def adds_to_its_basis(s: State, op: OpId, cells: frozenset[Cell]) -> bool:
    """What was named as a basis stays one."""
    return s.ops[op].basis <= cells


def could_be_a_prefix(cells: frozenset[Cell], bounds: Bounds) -> bool:
    """Among three cells or more, no prefix covers just any two. A proof at any size has every set."""
    return bounds["cells"] <= 2 or all(one == other for one in cells for other in cells)


def writes_wait_for_commit(s: State) -> bool:
    """An open operation has written nothing."""
    return all(not s.ops[op].write_set for op in s.open)


def one_copy(s: State) -> bool:
    """No operation names a replica."""
    return all(op.replica is None for op in s.ops.values())


def memory_is_committed(s: State) -> bool:
    """Each cell holds what its writer, a committed operation, wrote there."""
    return s.memory.keys() == s.writer.keys() and all(
        s.writer[cell] in s.log
        and cell in s.ops[s.writer[cell]].write_set
        and s.ops[s.writer[cell]].write_values[cell] == s.memory[cell]
        for cell in s.writer
    )


def reads_are_committed(s: State) -> bool:
    """Every predecessor had committed by the time of the read."""
    return all(
        pred in s.log and s.ops[pred].write_time <= op.read_time for op in s.ops.values() for pred in op.preds
    )


def reads_have_writers(s: State) -> bool:
    """Every value read was written by a predecessor."""
    return all(
        op.read_values[cell] is None
        or any(s.ops[pred].write_values[cell] == op.read_values[cell] for pred in op.preds)
        for op in s.ops.values()
        for cell in op.read_set
    )


# The part that all protocols share. Each says for itself what a retraction takes with it.
STORE = BASE.extended(
    "store",
    without=("sync", "draft", "peek", "compensate"),
    guards=[
        ("begin", plans_an_offered_tool),
        ("begin", reads_the_store),
        ("land", is_open),
        ("happen", is_unused),
        ("rest", adds_to_its_basis),
    ],
    limits=[("search", could_be_a_prefix)],
    lemmas=[
        writes_wait_for_commit,
        one_copy,
        memory_is_committed,
        reads_are_committed,
        reads_have_writers,
        keys_are_unique,
    ],
)

UNGUARDED = Protocol(
    STORE.extended("unguarded", guards=[("retract", retracts_one)]), "L0", "the last writer wins"
)
