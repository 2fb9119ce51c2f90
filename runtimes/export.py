"""Writes a history as a trace file."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from latticework.runtimes import output
from latticework.spec.operation import Operation, to_json

# How the records of a runtime and of a recorder began, in exports that had no checksum. Never add to these.
_COMMON = ("id", "agent", "read_time", "write_time", "read_values", "write_values")
_UNSEALED = (
    (*_COMMON, "planned_tool", "read_registry", "write_registry", "io", "co", "compensated", "aborted"),
    (*_COMMON, "io", "co", "preds", "aborted"),
)


def write_trace(history: Iterable[Operation], path: Path) -> None:
    write_records(map(to_json, history), path)


def write_records(records: Iterable[Mapping[str, Any]], path: Path) -> None:
    """Replaces an earlier export in one step, and raises UsageError if the file is anything else."""
    output.require_replaceable(path, EXPORT.is_ours, "an exported trace")
    output.write(path, EXPORT.sealed(map(as_line, records)))


def as_line(record: Mapping[str, Any]) -> str:
    return json.dumps(record, ensure_ascii=False) + "\n"


def is_unsealed_export(path: Path) -> bool:
    with path.open("rb") as file:
        return file.peek().startswith(b'{"id": ') and all(map(_is_unsealed_record, file))


def _is_unsealed_record(line: bytes) -> bool:
    fields = output.fields_of(line)
    return fields[-1:] == ("trace_version",) and any(fields[: len(each)] == each for each in _UNSEALED)


EXPORT = output.Format("export", is_unsealed_export)
