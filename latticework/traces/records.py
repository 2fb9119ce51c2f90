"""Turns decoded columns into operations. It works a column at a time, which keeps most of the work in C."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain, compress, count, repeat
from operator import gt
from typing import Any

from latticework.spec.immutable import EMPTY, Map
from latticework.spec.operation import TRACE_VERSION, Operation
from latticework.spec.values import freeze, freeze_canonical, show
from latticework.traces.decoder import Columns, Decoder, check_version
from latticework.traces.errors import Fault
from latticework.traces.fields import ALIASES, NULL_MEANS_NONE, REQUIRED, meant_by
from latticework.traces.lines import Batch
from latticework.traces.times import Clock

Column = list[Any]

NOTHING: frozenset[Any] = frozenset()
_SCALARS = {str, int, float, type(None)}


class Records:
    """The operations of one trace, batch by batch."""

    def __init__(self) -> None:
        self.decoder = Decoder()
        self.carried: set[str] = set()  # the fields of an operation that some record has
        self.clock: Clock | None = None
        self._position = 0
        self._registries = _Registries({None: NOTHING})

    def operations(self, batch: Batch) -> Iterator[Operation]:
        decoded, lines = self.decoder.columns(batch), batch.lines
        columns = self._carried(decoded, lines)
        ids = _or_else(columns.get("id"), range(self._position, self._position + len(lines)))
        self._position += len(lines)
        read_registry = self._tools(columns.get("read_registry"), [NOTHING] * len(lines))
        io = _effects(columns.get("io"), [()] * len(lines), decoded.canonical)
        return map(
            Operation,
            ids,
            map(str, columns["agent"]),
            *self._windows(columns["read_time"], columns["write_time"], lines),
            _values(columns, "read", lines, decoded.canonical),
            _values(columns, "write", lines, decoded.canonical),
            columns.get("planned_tool", repeat(None)),
            read_registry,
            self._tools(columns.get("write_registry"), read_registry),
            io,
            _effects(columns.get("co"), io, decoded.canonical),
            _effects(columns.get("compensated"), repeat(()), decoded.canonical),
            map(bool, columns["aborted"]) if "aborted" in columns else repeat(False),
            [frozenset(each) if each else NOTHING for each in columns.get("preds", ())] or repeat(NOTHING),
            columns.get("replica", repeat(None)),
        )

    def _carried(self, decoded: Columns, lines: Sequence[int]) -> dict[str, Column]:
        """The columns that say anything, under their proper names."""
        columns = {
            name: column
            for name, column in decoded.by_field.items()
            if name in NULL_MEANS_NONE or any(item is not None for item in column)
        }
        versions = columns.pop("trace_version", [])
        if not {None, TRACE_VERSION}.issuperset(versions):
            for version, line in zip(versions, lines, strict=True):
                check_version(version, line)
        for alias, name in ALIASES.items():
            if alias in columns:
                columns[name] = list(_or_else(columns.get(name), columns.pop(alias)))
        for name in REQUIRED:
            column = columns.get(name, [None])
            if None in column:
                near = [each for each in self.decoder.met if each != name and meant_by(each) == name]
                hint = f"; is `{near[0]}` meant to be it?" if near else ""
                raise Fault(lines[column.index(None)], name, f"is required, but missing{hint}")
        self.carried.update(name.replace("_set", "_values") for name in columns)
        return columns

    def _windows(self, reads: Column, writes: Column, lines: Sequence[int]) -> tuple[Column, Column]:
        self.clock = self.clock or Clock(reads[0], lines[0])
        starts = self.clock.times(reads, "read_time", lines)
        ends = self.clock.times(writes, "write_time", lines)
        for place in compress(count(), map(gt, starts, ends)):
            times = f"is {show(writes[place])}, before `read_time` {show(reads[place])}"
            raise Fault(lines[place], "write_time", f"{times}: an operation cannot commit before it reads")
        return starts, ends

    def _tools(self, column: Column | None, default: Column) -> Column:
        if column is None:
            return default
        sets = self._registries
        return [other if tools is None else sets[tools] for tools, other in zip(column, default, strict=True)]


class _Registries(dict[Any, frozenset[str]]):
    """Registries seldom change, so operations share them."""

    def __missing__(self, tools: tuple[str, ...]) -> frozenset[str]:
        return self.setdefault(tools, frozenset(tools))


def _or_else(column: Column | None, defaults: Iterable[Any]) -> Iterable[Any]:
    if column is None:
        return defaults
    if None not in column:
        return column
    return [default if item is None else item for item, default in zip(column, defaults, strict=False)]


def _freezer(canonical: bool) -> Callable[[Any], Hashable]:
    return freeze_canonical if canonical else freeze


def _values(columns: dict[str, Column], side: str, lines: Sequence[int], canonical: bool) -> Iterable[Any]:
    maps = columns.get(f"{side}_values")
    if cells := columns.get(f"{side}_set"):
        maps = _restricted(maps or [None] * len(lines), cells, side, lines)
    if maps is None:
        return repeat(EMPTY)
    frozen, plain = _freezer(canonical), _SCALARS if canonical else {str}
    for values in filter(None, maps):
        for cell in values:
            value = values[cell]
            if type(value) not in plain:
                values[cell] = frozen(value)
            elif value == "NULL":
                values[cell] = None
    return [Map(values) if values else EMPTY for values in maps]


def _restricted(maps: Column, sets: Column, side: str, lines: Sequence[int]) -> Column:
    """The values of just the cells that each set names."""
    for place, cells in enumerate(sets):
        values = maps[place] or {}
        if cells is not None and cells != [*values]:
            try:
                maps[place] = {cell: values[cell] for cell in cells}
            except KeyError as error:
                cause = f"names the cell {show(error.args[0])}, which has no value in `{side}_values`"
                raise Fault(lines[place], f"{side}_set", cause) from None
    return maps


def _effects(column: Column | None, defaults: Iterable[Any], canonical: bool) -> Iterable[Any]:
    if column is None:
        return defaults
    frozen, plain = _freezer(canonical), _SCALARS if canonical else {str}
    if not plain.issuperset(map(type, chain.from_iterable(filter(None, column)))):
        column = [each and tuple([e if type(e) in plain else frozen(e) for e in each]) for each in column]
    return _or_else(column, defaults)
