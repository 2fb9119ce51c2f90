"""Finds the traces in a folder."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from latticework.traces.errors import Fault, TraceError
from latticework.traces.fields import REQUIRED
from latticework.traces.lines import text_of
from latticework.traces.urls import is_url

SUFFIXES = (".jsonl", ".ndjson", ".json")
_OTLP = re.compile(rb'\s*\[?\s*\{\s*"resource(Spans|Logs|Metrics)"')


def candidates(folder: Path) -> Iterator[Path | TraceError]:
    """Each file below the folder that is named like a trace, in a fixed order. Hidden ones are left out."""
    errors: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=errors.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            if not name.startswith(".") and _suffix(name) in SUFFIXES:
                yield Path(parent, name)
    for error in errors:
        yield TraceError(error.filename, None, None, f"cannot be read: {error.strerror}")


def is_something_else(path: Path) -> bool:
    """Whether a file that did not read as a trace is sound JSON of another kind, such as a report."""
    if _suffix(path.name) != ".json" or holds_spans(str(path)):
        return False
    try:
        with path.open("rb") as file:
            document = json.loads(b"".join(text_of(file)))
    except (OSError, ValueError, RecursionError, Fault):
        return False
    records = document if isinstance(document, list) else [document]
    return bool(records) and not any(isinstance(each, dict) and each.keys() & REQUIRED for each in records)


def holds_spans(path: str) -> bool:
    with suppress(OSError, Fault):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return bool(_OTLP.match(next(text_of(file), b"")))
    return False


def is_unseen(path: str) -> bool:
    """A pipe can be read only once, and reading a file that is not there says so."""
    return not is_url(path) and (path == "-" or not Path(path).is_file())


def _suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix
