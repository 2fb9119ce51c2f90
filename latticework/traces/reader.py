"""Reads a trace: from a file, from standard input, or from operations and dicts in memory."""

import io
import json
import os
import re
import sys
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from itertools import compress, count, islice
from operator import attrgetter, lt, not_
from pathlib import Path
from typing import IO, Any

from latticework.drawing.text import printable
from latticework.runtimes.detectors.index import Index
from latticework.spec.immutable import replace
from latticework.spec.operation import Operation, to_json
from latticework.spec.sorts import OpId
from latticework.spec.values import show
from latticework.traces.errors import Fault, TraceError
from latticework.traces.fields import FIELDS, meant_by
from latticework.traces.lines import TOO_DEEP, batches
from latticework.traces.records import Records
from latticework.traces.times import NUMBER

Source = str | os.PathLike[str] | Iterable[Operation | Mapping[str, Any]]
Progress = Callable[[str], None]  # told, often, what is being done

OPTIONAL = frozenset(Operation.__struct_fields__[4:])


@dataclass(frozen=True, repr=False)
class Trace:
    path: str
    history: tuple[Operation, ...]  # in order of commit
    lines: Sequence[int]  # where each of those stands in the file
    missing: frozenset[str]  # the fields that no record carries
    unknown_preds: int  # how many ids are named as predecessors and are not in the trace
    timestamps: bool  # the times are nanoseconds since 1970
    warnings: tuple[str, ...]

    def line(self, op: Operation) -> int:
        start = bisect_left(self.history, op.write_time, key=attrgetter("write_time"))
        return self.lines[next(place for place in count(start) if self.history[place].id == op.id)]


def silent(doing: str) -> None:
    pass


def read_trace(source: Source, progress: Progress = silent) -> Trace:
    """Read a file, standard input if the path is `-`, or records in memory. Raises TraceError."""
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


def _read(path: str, file: IO[bytes], progress: Progress) -> Trace:
    records, lines = Records(), array("Q")
    ops: list[Operation] = []
    for batch in batches(file):
        ops += records.operations(batch)
        lines.extend(batch.lines)
        progress(f"read {len(ops):,} operations")
    if records.clock is None:
        raise Fault(None, None, "the trace is empty")
    order = _commit_order(ops)
    history = _indexed(ops, order)
    if len(history.write_times) < len(ops):
        raise _duplicate(ops, lines)
    warnings = [
        f"{path}:{line}: the unknown field `{name}` is ignored; did you mean `{meant}`?"
        for name, line in records.decoder.met.items()
        if name not in FIELDS and (meant := meant_by(name))
    ]
    known = history.write_times
    strays = {pred for _, pred in history.unsettled if pred not in known}
    # The predecessor "7" stands for the operation 7, and the reverse.
    respelt = {pred: other for pred in strays if (other := _respelt(pred)) in known}
    if respelt:
        history = _indexed([_with_preds_as(respelt, op) for op in ops], order)
    unknown = strays - respelt.keys()
    if unknown:
        place = next(place for place, op in enumerate(ops) if not unknown.isdisjoint(op.preds))
        first = show(min(unknown & ops[place].preds, key=str))
        more = f", nor are {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
        warnings.append(f"{path}:{lines[place]}: the predecessor {first} is not in the trace{more}")
    places = lines if order is None else array("Q", map(lines.__getitem__, order))
    timestamps, missing = records.clock.kind != NUMBER, OPTIONAL - records.carried
    return Trace(path, history, places, missing, len(unknown), timestamps, tuple(map(printable, warnings)))


def _indexed(ops: list[Operation], order: list[int] | None) -> Index:
    return Index(ops if order is None else map(ops.__getitem__, order), ops)


def _duplicate(ops: list[Operation], lines: Sequence[int]) -> Fault:
    first: dict[OpId, int] = {}
    place = next(place for place, op in enumerate(ops) if first.setdefault(op.id, place) != place)
    twice = ops[place].id
    cause = f"{show(twice)} is a duplicate: the operation on line {lines[first[twice]]} has it too"
    return Fault(lines[place], "id", cause)


def _with_preds_as(meant: Mapping[OpId, OpId], op: Operation) -> Operation:
    if meant.keys().isdisjoint(op.preds):
        return op
    return replace(op, preds=frozenset(meant.get(each, each) for each in op.preds))


def _respelt(name: OpId) -> OpId:
    if isinstance(name, int):
        return str(name)
    return int(name) if re.fullmatch(r"0|-?[1-9][0-9]{0,99}", name) else name


def _commit_order(ops: list[Operation]) -> list[int] | None:
    """The places of the operations in that order, or None if they stand in it."""
    times = list(map(attrgetter("write_time"), ops))
    if all(map(lt, times, islice(times, 1, None))):
        return None
    places = list(range(len(ops)))
    if len(set(times)) < len(times):
        # Ties are broken by what the records say, so that their order in the file changes no witness.
        shared = Counter(times)
        tied = [shared[time] > 1 for time in times]
        places = [*compress(places, map(not_, tied)), *_by_content(ops, list(compress(places, tied)))]
    return sorted(places, key=times.__getitem__)


def _by_content(ops: list[Operation], places: list[int]) -> list[int]:
    content = attrgetter("write_time", "read_time", "agent", "id")
    try:
        return sorted(places, key=lambda place: content(ops[place]))
    except TypeError:  # some ids are numbers and some are strings
        return sorted(places, key=lambda place: (*content(ops[place])[:3], str(ops[place].id)))
