"""Turns the keys of a batch into the fields of operations: by their proper names, and with no gaps.

It goes a field at a time, which keeps most of the work in C.
"""

from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from types import NoneType
from typing import Any

from latticework.spec.operation import DEFAULTS, FIELDS, SHAPES, UNWRITTEN
from latticework.spec.shapes import MapOf, SequenceOf
from latticework.spec.values import show
from latticework.traces.decoder import Decoded
from latticework.traces.errors import Fault
from latticework.traces.fields import NULL_MEANS_NONE, REQUIRED, meant_by

Column = list[Any]  # an item for each record of a batch

_FROZEN = {str, int, NoneType}  # as they are


def carried(batch: Decoded, met: Iterable[str]) -> dict[str, Column]:
    """The fields that some record has, with None in the others. `met` are the names seen so far."""
    keys = {
        name: column
        for name, column in batch.by_key.items()
        if name in NULL_MEANS_NONE or any(item is not None for item in column)
    }
    for name, field in FIELDS.items():
        if field.alias in keys:
            keys[name] = _or_else(keys.get(name), keys[field.alias])
        if field.keys in keys:
            keys[name] = _restricted(name, keys.get(name), keys[field.keys], batch.lines)
        if name in REQUIRED and _has_gaps(column := keys.get(name, [None])):
            near = [each for each in met if each != name and meant_by(each) == name]
            hint = f"; is `{near[0]}` meant to be it?" if near else ""
            raise Fault(batch.lines[column.index(None)], name, f"is required, but missing{hint}")
    if "basis" in keys:
        _refuse_unread(keys["basis"], keys.get("read_values") or repeat(None), batch.lines)
    return {name: keys[name] for name in FIELDS if name in keys}


def _refuse_unread(bases: Column, reads: Iterable[Any], lines: Sequence[int]) -> None:
    """Without the value that was read, nothing could supersede the cell, and A7 would pass for nothing."""
    for basis, read, line in zip(bases, reads, lines, strict=False):
        for cell in basis or ():
            if not read or cell not in read:
                raise Fault(line, "basis", f"names the cell {show(cell)}, which the operation did not read")


def completed(given: dict[str, Column], batch: Decoded, positions: Sequence[int]) -> dict[str, Column]:
    """With defaults in the gaps and values frozen. A field that is at its default throughout is left out."""
    fields = given | {"id": _or_else(given.get("id"), positions), "agent": list(map(str, given["agent"]))}
    for name, default in DEFAULTS.items():
        like = fields.get(FIELDS[name].like or "")
        if name in given:
            fields[name] = _frozen(name, _or_else(given[name], like or [default] * len(positions)), batch)
        elif like:
            fields[name] = like
    return fields


def _frozen(name: str, column: Column, batch: Decoded) -> Column:
    if isinstance(SHAPES[name], MapOf):
        values = list(chain.from_iterable(map(dict.values, column)))
        if not _FROZEN.issuperset(map(type, values)):
            column = [{cell: batch.freeze(value) for cell, value in each.items()} for each in column]
        if UNWRITTEN in values:
            verbatim = batch.by_key.get("verbatim") or repeat(False)
            return [
                each if as_is else _with_nulls(each) for each, as_is in zip(column, verbatim, strict=False)
            ]
    elif isinstance(SHAPES[name], SequenceOf):
        if not _FROZEN.issuperset(map(type, chain.from_iterable(column))):
            return [list(map(batch.freeze, each)) for each in column]
    elif FIELDS[name].recurs:
        alike = column.count(column[0]) == len(column)
        return [frozenset(column[0])] * len(column) if alike else list(map(frozenset, column))
    return column


def _with_nulls(values: dict[str, Any]) -> dict[str, Any]:
    return {cell: None if value == UNWRITTEN else value for cell, value in values.items()}


def _or_else(column: Column | None, defaults: Iterable[Any]) -> Column:
    if column is None:
        return list(defaults)
    if not _has_gaps(column):
        return column
    return [default if item is None else item for item, default in zip(column, defaults, strict=True)]


def _has_gaps(column: Column) -> bool:
    return not all(column) and None in column  # the first is much the quicker


def _restricted(name: str, maps: Column | None, sets: Column, lines: Sequence[int]) -> Column:
    """The values of just the cells that each read set, or each write set, names."""
    if maps and all(maps) and list(map(list, maps)) == sets:
        return maps
    maps = maps or [None] * len(lines)
    for place, cells in enumerate(sets):
        values = maps[place] or {}
        if cells is not None and cells != [*values]:
            try:
                maps[place] = {cell: values[cell] for cell in cells}
            except KeyError as error:
                cause = f"names the cell {show(error.args[0])}, which has no value in `{name}`"
                raise Fault(lines[place], FIELDS[name].keys, cause) from None
    return maps
