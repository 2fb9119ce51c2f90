"""Turns decoded columns into operations. It works a column at a time, which keeps most of the work in C."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, count, islice, repeat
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
MOST_SHARED = 1 << 14  # strings that are kept at hand, in case they come again


class Records:
    """The operations of one trace, batch by batch."""

    def __init__(self) -> None:
        self.decoder = Decoder()
        self.carried: set[str] = set()  # the fields of an operation that some record has
        self.clock: Clock | None = None
        self._position = 0
        # Names recur, and a value is mostly read soon after it is written. One copy of each is enough.
        # The names have a table of their own, so that the flow of values does not wash them out.
        self._names: dict[Any, Any] = {}
        self._values: dict[Any, Any] = {}

    def operations(self, batch: Batch) -> Iterator[Operation]:
        decoded, lines = self.decoder.columns(batch), batch.lines
        columns = self._carried(decoded, lines)
        for shared in self._names, self._values:
            if len(shared) > MOST_SHARED:
                shared.clear()
        frozen = _Freezer(decoded.canonical, self._names, self._values)
        ids = _or_else(columns.get("id"), range(self._position, self._position + len(lines)))
        self._position += len(lines)
        read_registry = _or_else(columns.get("read_registry"), [NOTHING] * len(lines))
        io = _or_else(frozen.effects(columns.get("io")), [()] * len(lines))
        as_issued = frozen.alike(columns.get("co"), columns.get("io"))
        co = io if as_issued else _or_else(frozen.effects(columns.get("co")), io)
        return map(
            Operation,
            ids,
            frozen.names(list(map(str, columns["agent"]))),
            *self._windows(columns["read_time"], columns["write_time"], lines),
            frozen.maps(_restricted(columns, "read", lines)),
            frozen.maps(_restricted(columns, "write", lines)),
            frozen.names(columns.get("planned_tool")),
            read_registry,
            _or_else(columns.get("write_registry"), read_registry),
            io,
            co if co is io else [a if a == b else b for a, b in zip(io, co, strict=True)],
            _or_else(frozen.effects(columns.get("compensated")), repeat(())),
            _or_else(columns.get("aborted"), repeat(False)),
            [frozenset(each) if each else NOTHING for each in columns.get("preds", ())] or repeat(NOTHING),
            frozen.names(columns.get("replica")),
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
            if _has_gaps(column):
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


class _Freezer:
    """Puts the values of one batch into the form that operations hold."""

    def __init__(self, canonical: bool, names: dict[Any, Any], values: dict[Any, Any]) -> None:
        self._freeze = freeze_canonical if canonical else freeze
        self._plain = {str, int, float, type(None)} if canonical else {str}
        self._name, self._share = names.setdefault, values.setdefault

    def names(self, column: Column | None) -> Iterable[Any]:
        return repeat(None) if column is None else map(self._name, column, column)

    def maps(self, column: Column | None) -> Iterable[Any]:
        if column is None:
            return repeat(EMPTY)
        name, share, plain, maps = self._name, self._share, self._plain, []
        for values in column:
            if not values:
                maps.append(EMPTY)
                continue
            frozen = {}
            for cell, value in values.items():
                if type(value) is str:
                    value = None if value == "NULL" else share(value, value)
                elif type(value) not in plain:
                    value = self._freeze(value)
                frozen[name(cell, cell)] = value
            maps.append(Map(frozen))
        return maps

    def alike(self, one: Column | None, other: Column | None) -> bool:
        """Equal as JSON. To Python alone, true equals 1."""
        if one is None or other is None:
            return False
        return one == other and self._freeze(one) == self._freeze(other)

    def effects(self, column: Column | None) -> Column | None:
        if column is None:
            return None
        share, plain, frozen = self._share, self._plain, self._freeze
        flat = list(chain.from_iterable(filter(None, column)))
        if None not in column and plain.issuperset(map(type, flat)):
            return list(map(tuple, map(islice, repeat(map(share, flat, flat)), map(len, column))))
        return [
            each and tuple([share(e, e) if type(e) in plain else frozen(e) for e in each]) for each in column
        ]


def _or_else(column: Column | None, defaults: Iterable[Any]) -> Iterable[Any]:
    if column is None:
        return defaults
    if not _has_gaps(column):
        return column
    return [default if item is None else item for item, default in zip(column, defaults, strict=False)]


def _has_gaps(column: Column) -> bool:
    return not all(column) and None in column  # the first is much the quicker


def _restricted(columns: dict[str, Column], side: str, lines: Sequence[int]) -> Column | None:
    """The values of just the cells that each read set, or each write set, names."""
    maps, sets = columns.get(f"{side}_values"), columns.get(f"{side}_set")
    if sets is None:
        return maps
    if maps and all(maps) and list(map(list, maps)) == sets:
        return maps
    maps = maps or [None] * len(lines)
    for place, cells in enumerate(sets):
        values = maps[place] or {}
        if cells is not None and cells != [*values]:
            try:
                maps[place] = {cell: values[cell] for cell in cells}
            except KeyError as error:
                cause = f"names the cell {show(error.args[0])}, which has no value in `{side}_values`"
                raise Fault(lines[place], f"{side}_set", cause) from None
    return maps
