"""Turns decoded fields into the columns of a trace. A field at a time, which keeps most of the work in C."""

from collections.abc import Iterable, Sequence
from itertools import chain, compress, count, islice, repeat
from operator import gt
from typing import Any

from latticework.spec.operation import TRACE_VERSION
from latticework.spec.values import freeze, freeze_canonical, show
from latticework.traces.columns import NOTHING, Columns
from latticework.traces.decoder import Decoded, Decoder, check_version
from latticework.traces.errors import Fault
from latticework.traces.fields import ALIASES, NULL_MEANS_NONE, REQUIRED, meant_by
from latticework.traces.lines import Batch
from latticework.traces.times import Clock

Column = list[Any]

MOST_SHARED = 1 << 14  # tools and effects that are kept at hand, in case they come again


class Records:
    """The records of one trace, batch by batch."""

    def __init__(self) -> None:
        self.columns = Columns()
        self.decoder = Decoder()
        self.carried: set[str] = set()  # the fields of an operation that some record has
        self.clock: Clock | None = None
        self._shared: dict[Any, Any] = {}

    def add(self, batch: Batch) -> None:
        decoded, lines, columns = self.decoder.decoded(batch), batch.lines, self.columns
        given = self._carried(decoded, lines)
        if len(self._shared) > MOST_SHARED:
            self._shared.clear()
        frozen = _Freezer(decoded.canonical, self._shared)

        def or_else(column: Column | None, default: Any) -> Column:
            return _or_else(column, [default] * len(lines))

        fields = {
            "id": _or_else(given.get("id"), range(len(columns), len(columns) + len(lines))),
            "agent": list(map(str, given["agent"])),
            "planned_tool": or_else(frozen.shared(given.get("planned_tool")), None),
            "read_registry": or_else(given.get("read_registry"), NOTHING),
            "io": or_else(frozen.effects(given.get("io")), ()),
            "compensated": or_else(frozen.effects(given.get("compensated")), ()),
            "aborted": or_else(given.get("aborted"), False),
            "replica": or_else(given.get("replica"), None),
        }
        fields["read_time"], fields["write_time"] = self._windows(
            given["read_time"], given["write_time"], lines
        )
        fields["write_registry"] = _or_else(given.get("write_registry"), fields["read_registry"])
        fields["co"] = frozen.landed(given.get("co"), given.get("io"), fields["io"])
        for name, column in fields.items():
            (columns.plain.get(name) or columns.coded[name]).extend(column)
        for side in "read", "write":
            columns.maps[f"{side}_values"].extend(or_else(_restricted(given, side, lines), {}), frozen.values)
        columns.preds.extend(or_else(given.get("preds"), ()))
        columns.lines.extend(lines)

    def _carried(self, decoded: Decoded, lines: Sequence[int]) -> dict[str, Column]:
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

    def __init__(self, canonical: bool, shared: dict[Any, Any]) -> None:
        self._freeze = freeze_canonical if canonical else freeze
        self._plain = {str, int, float, type(None)} if canonical else {str}
        self._share = shared.setdefault

    def values(self, values: Column) -> Column:
        plain, frozen = self._plain, self._freeze
        if plain.issuperset(map(type, values)):
            return values
        return [value if type(value) in plain else frozen(value) for value in values]

    def shared(self, column: Column | None) -> Column | None:
        return column and list(map(self._share, column, column))

    def effects(self, column: Column | None) -> Column | None:
        if column is None or not any(column):
            return column
        flat = self.values(list(chain.from_iterable(filter(None, column))))
        effects = map(self._share, flat, flat)
        if _has_gaps(column):
            return [each and tuple(islice(effects, len(each))) for each in column]
        return list(map(tuple, map(islice, repeat(effects), map(len, column))))

    def landed(self, co: Column | None, io: Column | None, issued: Column) -> Column:
        """`issued` is `io`, frozen. Each list of it serves for `co` too, where the two are equal as JSON."""
        if co is None or (co == io and self._freeze(co) == self._freeze(io)):  # to Python, true equals 1
            return issued
        return [a if a == b else b for a, b in zip(issued, _or_else(self.effects(co), issued), strict=True)]


def _or_else(column: Column | None, defaults: Iterable[Any]) -> Column:
    if column is None:
        return list(defaults)
    if not _has_gaps(column):
        return column
    return [default if item is None else item for item, default in zip(column, defaults, strict=True)]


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
