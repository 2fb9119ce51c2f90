"""Writes a history as a trace file."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from latticework.runtimes.tokens import new_token
from latticework.spec.operation import Operation, to_json


def write_trace(history: Iterable[Operation], path: Path) -> None:
    """A file is replaced in one step. A pipe or a device is written to as it is."""
    if path.exists() and not path.is_file():
        _write(history, path)
        return
    target = path.resolve()
    draft = target.with_name(f".{new_token()}.tmp")
    try:
        if target.exists():  # a private file stays private
            draft.touch(0o600)
        _write(history, draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _write(history: Iterable[Operation], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(to_json(operation), ensure_ascii=False) + "\n" for operation in history)
