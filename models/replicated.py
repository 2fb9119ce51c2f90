"""One append-only primary, and replicas that catch up when they will. Each operation is sent to a replica.

The two machines differ only in who answers a read: the replica itself, or the primary on its behalf.
"""

from dataclasses import replace

from latticework.models.base import BASE, operations
from latticework.models.machine import Update
from latticework.models.state import State, as_of, with_op
from latticework.spec.operation import Operation
from latticework.spec.sorts import Agent, Cell, OpId, Replica, Tool


def begin(
    s: State, op: OpId, agent: Agent, cells: frozenset[Cell], tool: Tool | None, replica: Replica | None
) -> State:
    """{agent} begins operation {op} on {replica}[, which reads {cells} from the primary]."""
    return read(operations.begin(s, op, agent, frozenset(), tool, replica), op, cells)


def read(s: State, op: OpId, cells: frozenset[Cell]) -> State:
    """Operation {op} also reads {cells} from the primary."""
    return with_op(s, _after_asking_the_primary(s, s.ops[op], cells))


def _after_asking_the_primary(s: State, record: Operation, cells: frozenset[Cell]) -> Operation:
    return operations.after_seeing(as_of(s, record.read_time), record, cells)


def is_sent_to_a_replica(replica: Replica | None) -> bool:
    """Every operation names a replica."""
    return replica is not None


def plans_nothing(tool: Tool | None) -> bool:
    """There are no tools."""
    return tool is None


def log_is_append_only(s: State) -> bool:
    """No operation in the log is aborted, and none has effects that would put it there as aborted."""
    harmless = all(not op.co and not op.effect_keys for op in s.ops.values())
    return harmless and all(not s.ops[op].aborted for op in s.log)


def written_cells_have_writers(s: State) -> bool:
    """The primary knows of every cell that its log writes."""
    return all(cell in s.writer for op in s.log for cell in s.ops[op].write_set)


def reads_are_the_primarys(s: State) -> bool:
    """Each value read is the one that the primary's log had for the cell at the time of the read."""
    return all(
        op.read_time <= s.clock and op.read_values[cell] == as_of(s, op.read_time).memory[cell]
        for op in s.ops.values()
        for cell in op.read_set
    )


# Without `retract`, the log is append-only.
SECONDARY = BASE.extended(
    "secondary",
    without=(
        "retract",
        "draft",
        "peek",
        "offer",
        "issue",
        "land",
        "compensate",
        "search",
        "rest",
        "happen",
        "inherit",
    ),
    guards=[("begin", is_sent_to_a_replica), ("begin", plans_nothing)],
)

_FORWARDED: dict[str, Update] = {"begin": begin, "read": read}
PRIMARY = replace(
    SECONDARY,
    actions=tuple(replace(each, update=_FORWARDED.get(each.name, each.update)) for each in SECONDARY.actions),
).extended("primary", lemmas=[log_is_append_only, written_cells_have_writers, reads_are_the_primarys])
