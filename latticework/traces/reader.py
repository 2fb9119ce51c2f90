"""Reads a trace: from a file, a store or standard input, or from operations and dicts in memory."""

import gc
import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from latticework.drawing.text import printable
from latticework.runtimes.detectors.table import Table
from latticework.runtimes.recording.timeline import DOUBTS
from latticework.spec.operation import DEFAULTS, Operation, to_json
from latticework.traces.assembled import Assembled, Place
from latticework.traces.errors import Fault, faults_of
from latticework.traces.fields import KEYS, meant_by
from latticework.traces.lines import TOO_DEEP, batches
from latticework.traces.records import Records
from latticework.traces.times import NUMBER
from latticework.traces.urls import is_url, without_secrets

Source = str | os.PathLike[str] | Iterable[Operation | Mapping[str, Any]]
Progress = Callable[[str], None]  # told, often, what is being done

MOST_HELD = 64_000_000  # bytes of a trace's text, past which it goes to a temporary file


@dataclass(frozen=True, repr=False)
class About:
    """What reading a trace tells, besides its operations."""

    path: str
    missing: frozenset[str]  # the fields that no record carries
    unknown_preds: bool  # an id is named as a predecessor and is not in the trace
    timestamps: bool  # the times are nanoseconds since 1970
    warnings: tuple[str, ...]
    doubts: tuple[str, ...]  # why it may lack operations, so that it can fail but cannot pass


@dataclass(frozen=True, repr=False)
class Trace(About):
    history: tuple[Operation, ...]  # in order of commit
    lines: Sequence[int]  # where each of those stands in the file


@dataclass(frozen=True)
class Opened:
    about: About
    table: Table
    records: Records
    assembled: Assembled | None

    def place(self, line: int) -> Place:
        return self.assembled.places[line - 1] if self.assembled else Place(self.about.path, line)


def silent(doing: str) -> None:
    pass


def read_trace(source: Source, progress: Progress = silent) -> Trace:
    """Read a file, standard input if the path is `-`, or records in memory. Raises TraceError."""
    with opened(source, progress) as trace:
        lines = [trace.records.lines[row] for row in trace.table.rows.tolist()]
        return Trace(**asdict(trace.about), history=trace.table.history, lines=lines)


@contextmanager
def opened(source: Source | Assembled, progress: Progress = silent) -> Iterator[Opened]:
    """The table can make operations until the block ends."""
    assembled = source if isinstance(source, Assembled) else None
    source = source.records if isinstance(source, Assembled) else source
    in_memory = not isinstance(source, str | os.PathLike)
    path = "<history>" if in_memory else "<stdin>" if source == "-" else str(source)
    path = without_secrets(path) if is_url(source) else path
    with _collector_paused(), faults_of(path), SpooledTemporaryFile(MOST_HELD) as texts:
        records = Records(texts)
        try:
            with _file(source) as file:
                for batch in batches(file):
                    records.add(batch)
                    progress(f"read {len(records):,} operations")
        except IsADirectoryError:
            raise Fault(None, None, "is a folder; `check_all` searches one") from None
        except OSError as error:
            raise Fault(None, None, f"cannot be read: {error.strerror or error}") from None
        if not len(records):
            raise Fault(None, None, "the trace is empty")
        table = records.table()
        about = _about(path, records, table.meanings("agent"))
        yield Opened(
            _as_assembled(about, assembled, records) if assembled else about, table, records, assembled
        )


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes millions of objects and no cycles. The collector would walk them for nothing."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _file(source: Source) -> AbstractContextManager[IO[bytes]]:
    if not isinstance(source, str | os.PathLike):
        file = io.BytesIO()
        file.writelines(line + b"\n" for line in _encoded(source))  # a join would hold it all twice
        file.seek(0)
        return file
    if is_url(source):
        from latticework.traces.stored import exported  # the engine would slow the start of every other run

        return exported(str(source))
    return nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb")


def _encoded(records: Iterable[Operation | Mapping[str, Any]]) -> Iterator[bytes]:
    """Records in memory go the way of a file, so that they meet the same checks."""
    for line, record in enumerate(records, start=1):
        if not isinstance(record, Operation | Mapping):
            raise Fault(line, None, f"a record must be an Operation or a dict, not a {type(record).__name__}")
        try:
            yield json.dumps(record, default=_as_json, ensure_ascii=False).encode(errors="backslashreplace")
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


def _about(path: str, records: Records, agents: Sequence[str]) -> About:
    warnings = (*misspelt(path, records), *_strays(records, lambda line: Place(path, line)))
    missing, timestamps = frozenset(DEFAULTS.keys() - records.carried), records.clock.kind != NUMBER
    doubts = tuple(doubt for agent, doubt in DOUBTS.items() if agent in agents)
    return About(path, missing, bool(records.strays), timestamps, warnings, doubts)


def _as_assembled(about: About, source: Assembled, records: Records) -> About:
    warnings = (*source.warnings, *_strays(records, lambda line: source.places[line - 1]))
    doubts = tuple(map(printable, dict.fromkeys((*source.doubts, *about.doubts))))
    return replace(about, path=source.name, timestamps=source.timestamps, warnings=warnings, doubts=doubts)


def misspelt(path: str, records: Records) -> list[str]:
    return [
        printable(f"{path}:{line}: the unknown field `{name}` is ignored; did you mean `{meant}`?")
        for name, line in records.met.items()
        if name not in KEYS and (meant := meant_by(name))
    ]


def _strays(records: Records, place: Callable[[int], Place]) -> Iterator[str]:
    if records.strays:
        line, warning = records.strays.split(":", 1)
        yield printable(f"{place(int(line))}:{warning}")
