"""The operation record. Trace files, their schema and the detectors' table are derived from this class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, get_args, get_type_hints

from msgspec.structs import force_setattr

from latticework.spec.immutable import EMPTY, Map, Record
from latticework.spec.shapes import MapOf, SequenceOf, SetOf, Shape, shape_of
from latticework.spec.sorts import Agent, Cell, Effect, OpId, Replica, Sort, Time, Tool, Value
from latticework.spec.values import thaw

TRACE_VERSION = 1
UNWRITTEN = "NULL"  # the paper's word for null, and so ours unless a record is `verbatim`

KEY = Sort("Key", lambda bounds: [f"k{n + 1}" for n in range(bounds.get("keys", 0))])
Key = Annotated[str, KEY]  # of an effect, in the user's terms

_Values = Map[Cell, Value | None]  # None is read from an empty cell, and written to delete one


class Prefixes(frozenset[Cell]):
    """`cell in prefixes` asks whether one of them covers it. No cell of a machine covers another."""

    __slots__ = ()

    def __contains__(self, cell: object) -> bool:
        return isinstance(cell, str) and cell.startswith(tuple(self))


class Unstated(frozenset[Cell]):
    """The basis of an operation that names none. It is empty, but a trace must not say that it is."""

    __slots__ = ()


@dataclass(frozen=True)
class Field:
    """What a field means, and how a trace file may give it."""

    meaning: str
    alias: str | None = None  # another name for it
    keys: str | None = None  # the name of a list that says which of its cells count
    like: str | None = None  # the field that it equals if it is left out
    recurs: bool = False  # few operations differ in it, so it is held whole and not item by item


class Operation(Record, frozen=True):
    """One read, generate and commit by one agent. Values and effects are frozen JSON."""

    id: Annotated[OpId, Field("Names the operation. Default: its position, from 0.", alias="txn")]
    agent: Annotated[Agent, Field("Who ran it.", alias="agent_id")]
    read_time: Annotated[Time, Field("When it read.")]
    write_time: Annotated[Time, Field("When it committed; not before read_time.")]
    read_values: Annotated[_Values, Field("What it read, by cell.", keys="read_set")] = EMPTY
    write_values: Annotated[_Values, Field("What it wrote, by cell.", keys="write_set")] = EMPTY
    planned_tool: Annotated[Tool | None, Field("The tool that it chose.")] = None
    read_registry: Annotated[
        frozenset[Tool], Field("The tools on offer at the read.", alias="tools_visible_at_read", recurs=True)
    ] = frozenset()
    write_registry: Annotated[
        frozenset[Tool], Field("The tools on offer at the commit.", like="read_registry", recurs=True)
    ] = frozenset()
    io: Annotated[tuple[Effect, ...], Field("Its effects, in the order of issue.")] = ()
    co: Annotated[tuple[Effect, ...], Field("Its effects, as they reached the world.", like="io")] = ()
    compensated: Annotated[tuple[Effect, ...], Field("The effects of co that were undone.")] = ()
    aborted: Annotated[bool, Field("Whether it was retracted.")] = False
    preds: Annotated[frozenset[OpId], Field("The ids of the operations whose writes it saw.")] = frozenset()
    replica: Annotated[Replica | None, Field("The copy that served its reads.")] = None
    searched: Annotated[frozenset[Cell], Field("The prefixes under which it listed every cell.")] = Prefixes()
    effect_keys: Annotated[
        frozenset[Key], Field("The key of each effect that it made happen and that was not undone.")
    ] = frozenset()
    basis: Annotated[frozenset[Cell], Field("The cells that it read on which its effects rest.")] = Unstated()
    flagged: Annotated[bool, Field("Whether its effects are on record as needing a second look.")] = False

    def __post_init__(self) -> None:
        if type(self.searched) is not Prefixes:
            force_setattr(self, "searched", Prefixes(self.searched))

    @property
    def read_set(self) -> frozenset[Cell]:
        return frozenset(self.read_values)

    @property
    def write_set(self) -> frozenset[Cell]:
        return frozenset(self.write_values)


History = Sequence[Operation]

_HINTS = get_type_hints(Operation, include_extras=True)
FIELDS: dict[str, Field] = {name: get_args(hint)[-1] for name, hint in _HINTS.items()}
SHAPES: dict[str, Shape] = {name: shape_of(hint) for name, hint in _HINTS.items()}
# The optional fields, each with what it holds if a trace lacks it.
DEFAULTS = dict(
    zip([*FIELDS][-len(Operation.__struct_defaults__) :], Operation.__struct_defaults__, strict=True)
)
MAPS = tuple(name for name, shape in SHAPES.items() if isinstance(shape, MapOf))


def to_json(op: Operation) -> dict[str, Any]:
    """The operation with every field that it states spelt out, so that no anomaly is unchecked in vain."""
    record = {name: _written(shape, getattr(op, name)) for name, shape in SHAPES.items()}
    if isinstance(op.basis, Unstated):
        del record["basis"]
    return stamped(record)


def stamped(record: dict[str, Any]) -> dict[str, Any]:
    """The record as we write it: with its version, and with a mark if a cell holds the string "NULL"."""
    held = any(UNWRITTEN in (record.get(name) or {}).values() for name in MAPS)
    return record | {"trace_version": TRACE_VERSION} | ({"verbatim": True} if held else {})


def _written(shape: Shape, held: Any) -> Any:
    match shape:
        case MapOf():
            return {key: thaw(held[key]) for key in sorted(held)}
        case SetOf():
            return sorted(held, key=lambda item: (isinstance(item, str), item))
        case SequenceOf():
            return list(map(thaw, held))
    return held
