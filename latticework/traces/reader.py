"""Reads a trace: from a file, from standard input, or from operations and dicts in memory."""

import io
import json
import os
import re
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import count
from operator import attrgetter
from pathlib import Path
from typing import IO, Any

import numpy as np

from latticework.drawing.text import printable
from latticework.runtimes.detectors.arrays import where
from latticework.spec.operation import Operation, to_json
from latticework.spec.sorts import OpId
from latticework.spec.values import show
from latticework.traces.columns import Columns
from latticework.traces.errors import Fault, TraceError
from latticework.traces.fields import FIELDS, meant_by
from latticework.traces.lines import TOO_DEEP, batches
from latticework.traces.records import Records
from latticework.traces.table import TraceTable
from latticework.traces.times import NUMBER

Source = str | os.PathLike[str] | Iterable[Operation | Mapping[str, Any]]
Progress = Callable[[str], None]  # told, often, what is being done

OPTIONAL = frozenset(Operation.__struct_fields__[4:])


@dataclass(frozen=True, repr=False)
class About:
    """What reading a trace tells, besides its operations."""

    path: str
    missing: frozenset[str]  # the fields that no record carries
    unknown_preds: int  # how many ids are named as predecessors and are not in the trace
    timestamps: bool  # the times are nanoseconds since 1970
    warnings: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Trace(About):
    history: tuple[Operation, ...]  # in order of commit
    lines: Sequence[int]  # where each of those stands in the file

    def line(self, op: Operation) -> int:
        start = bisect_left(self.history, op.write_time, key=attrgetter("write_time"))
        return self.lines[next(place for place in count(start) if self.history[place].id == op.id)]


def silent(doing: str) -> None:
    pass


def read_trace(source: Source, progress: Progress = silent) -> Trace:
    """Read a file, standard input if the path is `-`, or records in memory. Raises TraceError."""
    about, table = read_table(source, progress)
    return Trace(**asdict(about), history=table.history, lines=table.lines)


def read_table(source: Source, progress: Progress) -> tuple[About, TraceTable]:
    in_memory = not isinstance(source, str | os.PathLike)
    path = "<history>" if in_memory else "<stdin>" if source == "-" else str(source)
    try:
        if not isinstance(source, str | os.PathLike):
            return _read(path, io.BytesIO(b"\n".join(_encoded(source))), progress)
        if source == "-":
            return _read(path, sys.stdin.buffer, progress)
        with Path(source).open("rb") as file:
            return _read(path, file, progress)
    except Fault as fault:
        raise TraceError(path, fault.line, fault.field, fault.cause) from None
    except IsADirectoryError:
        raise TraceError(path, None, None, "is a folder; `check_all` searches one") from None
    except OSError as error:
        raise TraceError(path, None, None, f"cannot be read: {error.strerror or error}") from None


def _encoded(records: Iterable[Operation | Mapping[str, Any]]) -> Iterator[bytes]:
    """Records in memory go the way of a file, so that they meet the same checks."""
    for line, record in enumerate(records, start=1):
        if not isinstance(record, Operation | Mapping):
            raise Fault(line, None, f"a record must be an Operation or a dict, not a {type(record).__name__}")
        try:
            yield json.dumps(record, default=_as_json).encode()
        except RecursionError:
            raise Fault(line, None, TOO_DEEP) from None
        except (TypeError, ValueError) as error:
            raise Fault(line, None, f"the record is not JSON: {error}") from None


def _as_json(value: Any) -> Any:
    if isinstance(value, Operation):
        return to_json(value)
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value, key=repr)
    raise TypeError(f"it holds a {type(value).__name__}")


def _read(path: str, file: IO[bytes], progress: Progress) -> tuple[About, TraceTable]:
    records = Records()
    columns = records.columns
    for batch in batches(file):
        records.add(batch)
        progress(f"read {len(columns):,} operations")
    if records.clock is None:
        raise Fault(None, None, "the trace is empty")
    _refuse_duplicates(columns)
    for maps in columns.maps.values():
        maps.values.respell({"NULL": None})
    # The predecessor "7" stands for the operation 7, and the reverse.
    strays = _strays(columns)
    respelt = {pred: other for pred in strays if (other := _respelt(pred)) in columns.ids.codes}
    respelt = {pred: other for pred, other in respelt.items() if other not in strays}
    columns.preds.members.respell(respelt)
    unknown = strays - respelt.keys()
    warnings = [
        f"{path}:{line}: the unknown field `{name}` is ignored; did you mean `{meant}`?"
        for name, line in records.decoder.met.items()
        if name not in FIELDS and (meant := meant_by(name))
    ]
    if unknown:
        warnings.append(f"{path}:{_not_in_the_trace(columns, unknown)}")
    timestamps, missing = records.clock.kind != NUMBER, OPTIONAL - records.carried
    return About(path, missing, len(unknown), timestamps, tuple(map(printable, warnings))), TraceTable(
        columns
    )


def _refuse_duplicates(columns: Columns) -> None:
    ids, lines = columns.coded["id"], columns.lines.all
    first = columns.row_of_id[ids.codes]
    for row in where(first < np.arange(len(columns)))[:1]:
        twice = show(ids.dictionary.meanings[ids.codes[row]])
        cause = f"{twice} is a duplicate: the operation on line {lines[first[row]]} has it too"
        raise Fault(int(lines[row]), "id", cause)


def _strays(columns: Columns) -> set[OpId]:
    """The predecessors that are not the id of any record."""
    preds = columns.preds.members
    strays = where(columns.row_of_id[preds.codes] == len(columns))
    return set(preds.at(strays)) if len(strays) else set()


def _not_in_the_trace(columns: Columns, unknown: set[OpId]) -> str:
    preds = columns.preds
    rows = np.arange(len(columns)).repeat(preds.sizes)[columns.row_of_id[preds.members.codes] == len(columns)]
    [named] = preds.at(rows[:1])
    first = show(min(unknown & named, key=str))
    more = f", nor are {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
    return f"{columns.lines.all[rows[0]]}: the predecessor {first} is not in the trace{more}"


def _respelt(name: OpId) -> OpId:
    if isinstance(name, int):
        return str(name)
    return int(name) if re.fullmatch(r"0|-?[1-9][0-9]{0,99}", name) else name
