"""Writes a file for the user, and never over one that is theirs.

A file may be replaced if it is empty, or if we wrote it and it has not changed since. A document that stands
alone shows this by its last field, a checksum of all that comes before. A folder has a manifest instead.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from latticework.runtimes.tokens import new_token
from latticework.spec.errors import UsageError

IsOurs = Callable[[Path], bool]

_SEAL = re.compile(rb'"checksum": "(\w{16})"\s*}\s*')
_LONGEST_SEAL = 40  # bytes
_SQLITE_COMPANIONS = ("-wal", "-shm", "-journal")


@dataclass(frozen=True)
class Format:
    """A kind of JSON document. Its checksum covers its name, so one kind never replaces another."""

    name: str
    is_unsealed: IsOurs  # whether a file is exactly as we wrote these before they had a checksum

    def sealed(self, lines: Iterable[str]) -> Iterator[bytes]:
        """The text, with a checksum added to the JSON object that it ends with."""
        digest, last = hashlib.sha256(self.name.encode()), b""
        for line in lines:
            digest.update(last)
            yield last
            last = encoded(line)
        if last:
            fields = last.rstrip().removesuffix(b"}")
            opened = fields.rstrip() + (b",\n  " if fields.endswith(b"\n") else b", ")
            digest.update(opened)
            closing = last[len(fields.rstrip()) :]
            yield opened + f'"checksum": "{digest.hexdigest()[:16]}"'.encode() + closing

    def is_ours(self, path: Path) -> bool:
        digest = hashlib.sha256(self.name.encode())
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - _LONGEST_SEAL, 0))
            start, tail = file.tell(), file.read()
            if not (seal := _SEAL.search(tail)) or seal.end() < len(tail):
                return self.is_unsealed(path)
            file.seek(0)
            while block := file.read(min(start + seal.start() - file.tell(), 1 << 20)):
                digest.update(block)
        return digest.hexdigest()[:16].encode() == seal[1]


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def fields_of(text: bytes, indent: int | None = None) -> tuple[str, ...]:
    """The names in a JSON object, if it is spelt exactly as `json.dumps` would. Otherwise none."""
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(text), dict):
            spellings = (json.dumps(found, indent=indent, ensure_ascii=each) for each in (False, True))
            if text.replace(b"\r\n", b"\n") in (encoded(f"{each}\n") for each in spellings):
                return tuple(found)
    return ()


def standard_stream(path: Path) -> int | None:
    """The descriptor, if this is where standard output or standard error goes, as /dev/stdout is."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def require_replaceable(path: Path, is_ours: IsOurs, what: str = "") -> None:
    """Raises UsageError unless nothing of the user's would be lost. `what` names the kind that is ours."""
    if _is_stream(path):
        return
    target = Path(os.path.realpath(path))
    if _is_in_use_by_sqlite(target):
        raise refusal(path, "is part of a SQLite database")
    if target.is_dir():
        raise refusal(path, "is a folder")
    if os.path.lexists(target) and not (target.is_file() and (_is_empty(target) or is_ours(target))):
        raise refusal(path, "exists already" + (what and f", and is not {what} as Latticework wrote it"))
    if target.exists() and not os.access(target, os.W_OK):
        raise refusal(path, "is read-only")


def refusal(path: Path, why: str) -> UsageError:
    return UsageError(f"{path} {why}. It was left as it is: move it, or write somewhere else")


def write(path: Path, chunks: Iterable[bytes]) -> None:
    """Call `require_replaceable` first. If this fails, an earlier file is left as it was."""
    try:
        if _is_stream(path):
            stream = standard_stream(path)
            with open(stream or path, "wb", closefd=not stream) as file:
                file.writelines(chunks)
        elif path.exists() and _is_empty(path):
            _fill(path, chunks)
        else:
            _replace(path.resolve(), chunks)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None


def _fill(path: Path, chunks: Iterable[bytes]) -> None:
    """In place, since whoever made an empty file may be holding it open."""
    try:
        with path.open("wb") as file:
            file.writelines(chunks)
    except BaseException:
        os.truncate(path, 0)
        raise


def _replace(target: Path, chunks: Iterable[bytes]) -> None:
    draft, earlier = target.with_name(f".{new_token()}.tmp"), target.stat() if target.exists() else None
    try:
        draft.touch(0o600 if earlier else 0o666, exist_ok=False)  # a private file is never readable by others
        with draft.open("wb") as file:
            file.writelines(chunks)
        if earlier:
            with suppress(OSError, AttributeError):  # only root may give a file away, and Windows cannot
                os.chown(draft, earlier.st_uid, earlier.st_gid)
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device() or standard_stream(path) is not None


def _is_empty(path: Path) -> bool:
    return not path.stat().st_size


def _is_in_use_by_sqlite(path: Path) -> bool:
    """Told by names alone: to open and close a live database would drop this process's locks on it."""
    name = str(path)
    return any(
        Path(name.removesuffix(end) if name.endswith(end) else name + end).is_file()
        for end in _SQLITE_COMPANIONS
    )
