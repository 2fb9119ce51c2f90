"""The operation record, and its form as one line of a trace file."""

from collections.abc import Sequence
from typing import Any

from latticework.spec.immutable import EMPTY, Map, Record
from latticework.spec.sorts import Agent, Cell, Effect, OpId, Replica, Time, Tool, Value
from latticework.spec.values import thaw

TRACE_VERSION = 1
UNWRITTEN = "NULL"  # the paper's word for null, and so ours unless a record is `verbatim`


class Operation(Record, frozen=True):
    """One read, generate and commit by one agent. Values and effects are frozen JSON."""

    id: OpId
    agent: Agent
    read_time: Time
    write_time: Time
    read_values: Map[Cell, Value | None] = EMPTY
    write_values: Map[Cell, Value] = EMPTY
    planned_tool: Tool | None = None
    read_registry: frozenset[Tool] = frozenset()
    write_registry: frozenset[Tool] = frozenset()
    io: tuple[Effect, ...] = ()  # effects as issued
    co: tuple[Effect, ...] = ()  # effects as they reached the world
    compensated: tuple[Effect, ...] = ()
    aborted: bool = False
    preds: frozenset[OpId] = frozenset()
    replica: Replica | None = None

    @property
    def read_set(self) -> frozenset[Cell]:
        return frozenset(self.read_values)

    @property
    def write_set(self) -> frozenset[Cell]:
        return frozenset(self.write_values)


History = Sequence[Operation]


def to_json(op: Operation) -> dict[str, Any]:
    """The operation with every field spelt out, so that no anomaly is unchecked for want of one."""
    record = {
        "id": op.id,
        "agent": op.agent,
        "read_time": op.read_time,
        "write_time": op.write_time,
        "read_values": {cell: thaw(op.read_values[cell]) for cell in sorted(op.read_values)},
        "write_values": {cell: thaw(op.write_values[cell]) for cell in sorted(op.write_values)},
        "planned_tool": op.planned_tool,
        "read_registry": sorted(op.read_registry),
        "write_registry": sorted(op.write_registry),
        "io": [thaw(effect) for effect in op.io],
        "co": [thaw(effect) for effect in op.co],
        "compensated": [thaw(effect) for effect in op.compensated],
        "aborted": op.aborted,
        "preds": sorted(op.preds, key=lambda pred: (isinstance(pred, str), pred)),
        "replica": op.replica,
    }
    return stamped(record)


def stamped(record: dict[str, Any]) -> dict[str, Any]:
    """The record as we write it: with its version, and with a mark if a cell holds the string "NULL"."""
    held = any(UNWRITTEN in (record.get(side) or {}).values() for side in ("read_values", "write_values"))
    return record | {"trace_version": TRACE_VERSION} | ({"verbatim": True} if held else {})
