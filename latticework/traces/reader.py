"""Reads a trace: from a file, from standard input, or from operations and dicts in memory."""

import gc
import io
import json
import os
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import count
from operator import attrgetter
from pathlib import Path
from typing import IO, Any

import numpy as np

from latticework.drawing.text import printable
from latticework.runtimes.detectors.arrays import Ints, where
from latticework.spec.operation import Operation, to_json
from latticework.spec.values import show
from latticework.traces.errors import Fault, TraceError, faults_of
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
    with collector_paused():
        about, table = read_table(source, progress)
        with faults_of(about.path):
            return Trace(**asdict(about), history=table.history, lines=table.lines.tolist())


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes millions of objects and no cycles. The collector would walk them for nothing."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def read_table(source: Source, progress: Progress) -> tuple[About, TraceTable]:
    in_memory = not isinstance(source, str | os.PathLike)
    path = "<history>" if in_memory else "<stdin>" if source == "-" else str(source)
    try:
        with faults_of(path):
            if not isinstance(source, str | os.PathLike):
                return _read(path, io.BytesIO(b"\n".join(_encoded(source))), progress)
            if source == "-":
                return _read(path, sys.stdin.buffer, progress)
            with Path(source).open("rb") as file:
                return _read(path, file, progress)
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
    for batch in batches(file):
        records.add(batch)
        progress(f"read {len(records):,} operations")
    if not len(records):
        raise Fault(None, None, "the trace is empty")
    _refuse_duplicates(records)
    warnings = [
        f"{path}:{line}: the unknown field `{name}` is ignored; did you mean `{meant}`?"
        for name, line in records.decoder.met.items()
        if name not in FIELDS and (meant := meant_by(name))
    ]
    strays = where(records.preds.rows >= len(records))
    if unknown := int(np.count_nonzero(np.bincount(records.preds.rows[strays]))):
        warnings.append(f"{path}:{_not_in_the_trace(records, strays, unknown)}")
    timestamps, missing = records.windows.kind != NUMBER, OPTIONAL - records.carried
    return About(path, missing, unknown, timestamps, tuple(map(printable, warnings))), TraceTable(records)


def _refuse_duplicates(records: Records) -> None:
    first = records.preds.first[: len(records)]
    if len(again := where(first < np.arange(len(records)))[:1]):
        [twice], [line], [earlier] = (
            records.ids.at(again),
            records.lines.at(again),
            records.lines.at(first[again]),
        )
        raise Fault(line, "id", f"{show(twice)} is a duplicate: the operation on line {earlier} has it too")


def _not_in_the_trace(records: Records, strays: Ints, unknown: int) -> str:
    rows = np.arange(len(records)).repeat(records.preds.sizes.all)[strays]
    first = show(min(records.preds.named.at(strays[rows == rows[0]]), key=str))
    more = f", nor are {unknown - 1:,} more" if unknown > 1 else ""
    return f"{records.lines.all[rows[0]]}: the predecessor {first} is not in the trace{more}"
