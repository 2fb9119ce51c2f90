"""Puts decoded fields into the columns of a trace. A field at a time, which keeps most of the work in C."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np

from latticework.runtimes.detectors.arrays import Ints
from latticework.runtimes.detectors.table import EARLIER
from latticework.spec.operation import TRACE_VERSION, UNWRITTEN
from latticework.spec.values import show
from latticework.traces.columns import NOTHING, Coded, Column, Dictionary, Later, Numbers, Sparse
from latticework.traces.decoder import Decoded, Decoder, check_version
from latticework.traces.effects import Effects
from latticework.traces.equal import first_equal
from latticework.traces.errors import Fault
from latticework.traces.fields import ALIASES, NULL_MEANS_NONE, REQUIRED, meant_by
from latticework.traces.lines import Batch
from latticework.traces.nested import Maps, Preds
from latticework.traces.texts import comparable_pair, lines_of
from latticework.traces.times import Windows

Items = list[Any]  # one field of the records of a batch, with None where a record lacks it

EFFECTS = ("io", "co", "compensated")


class Records:
    """The records of one trace, batch by batch."""

    def __init__(self) -> None:
        self.decoder = Decoder()
        self.carried: set[str] = set()  # the fields of an operation that some record has
        self.lines, self.aborted, self.windows = Numbers("q"), Numbers("?"), Windows()
        self.ids, named = comparable_pair()
        self.preds = Preds(self.ids, named)
        self.cells, registries = Dictionary(), Dictionary(NOTHING)
        read, written = comparable_pair()
        self.maps = {"read_values": Maps(self.cells, read), "write_values": Maps(self.cells, written)}
        self.coded = {field: Coded(Dictionary()) for field in ("agent", "replica", "planned_tool")}
        self.sparse: dict[str, Sparse] = {
            **self.coded,
            **{field: Coded(registries) for field in ("read_registry", "write_registry")},
            **{field: Effects() for field in EFFECTS},
        }
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, field: str) -> Column:
        if field in EARLIER:
            return Later(self.sparse[field], self.sparse[EARLIER[field]])
        others: dict[str, Column] = {"id": self.ids, "aborted": self.aborted, "preds": self.preds}
        return {**others, **self.windows.columns, **self.maps, **self.sparse}[field]

    def add(self, batch: Batch) -> None:
        decoded, lines = self.decoder.decoded(batch), batch.lines
        given, size, canonical = self._carried(decoded, lines), len(lines), decoded.canonical
        self.windows.extend(given["read_time"], given["write_time"], lines)
        self.lines.extend(lines)
        self.ids.add(_or_else(given.get("id"), range(len(self), len(self) + size)), canonical)
        self.aborted.extend(given.get("aborted") or [False] * size)
        self.preds.extend(_or_else(given.get("preds"), [()] * size), canonical)
        for side in "read", "write":
            maps = _or_else(_restricted(given, side, lines), [{}] * size)
            self.maps[f"{side}_values"].extend(_with_nulls(maps, given.get("verbatim")), canonical)
        sparse = _sparse(given, canonical)
        for field, column in self.sparse.items():
            if sparse.get(field):
                column.extend(sparse[field])
            else:
                column.skip(size)
        self._count += size

    @cached_property
    def value_codes(self) -> dict[str, Ints]:
        """Of the reads and of the writes. Equal values have one code."""
        reads, writes = self.maps.values()
        codes = first_equal(b"null\n", reads.values.text, writes.values.text)  # so that of null is NULL
        return dict(zip(self.maps, np.split(codes[1:], [len(reads.cells.codes)]), strict=True))

    def _carried(self, decoded: Decoded, lines: Sequence[int]) -> dict[str, Items]:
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


def _sparse(given: dict[str, Items], canonical: bool) -> dict[str, Any]:
    """The fields as their columns take them."""
    effects = {field: lines_of(given[field], canonical) for field in EFFECTS if field in given}
    if effects.get("co") == effects.get("io"):
        effects["co"] = b""
    elif "co" in effects and "io" in effects:
        effects["co"] = b"\n".join(_changes(effects["co"].split(b"\n"), effects["io"].split(b"\n"), b""))
    registry = _changes(given.get("write_registry", []), given.get("read_registry", []), None)
    return given | effects | {"agent": list(map(str, given["agent"])), "write_registry": registry}


def _with_nulls(maps: Items, verbatim: Items | None) -> Items:
    """The paper's "NULL" is null, except in a record that says that it means the string."""
    if UNWRITTEN not in chain.from_iterable(map(dict.values, maps)):
        return maps
    return [
        values if as_is else {cell: None if value == UNWRITTEN else value for cell, value in values.items()}
        for values, as_is in zip(maps, verbatim or repeat(False), strict=False)
    ]


def _changes(items: Items, earlier: Items, empty: Any) -> Items:
    """The items, each made empty where it equals the earlier one."""
    if items == earlier:
        return []
    return [empty if item == before else item for item, before in zip(items, earlier, strict=False)] or items


def _or_else(column: Items | None, defaults: Iterable[Any]) -> Items:
    if column is None:
        return list(defaults)
    if not _has_gaps(column):
        return column
    return [default if item is None else item for item, default in zip(column, defaults, strict=True)]


def _has_gaps(column: Items) -> bool:
    return not all(column) and None in column  # the first is much the quicker


def _restricted(columns: dict[str, Items], side: str, lines: Sequence[int]) -> Items | None:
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
