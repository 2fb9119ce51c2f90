"""Brings a folder up to date. A manifest says which of its files are ours to remove."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

MANIFEST, VERSION = ".manifest", 1
README = "README.md"
SIGNATURE = "<!-- Written by `latticework verify`, which overwrites any change. -->"


def read(path: Path) -> str:
    try:
        return path.read_bytes().decode(errors="replace")
    except FileNotFoundError:
        return ""


def update(out: Path, files: Mapping[str, str], prune: bool) -> None:
    """Write what has changed. With `prune`, remove what an earlier run wrote and this one did not."""
    files = dict(files)
    if (existing := read(out / README)) and not existing.startswith(SIGNATURE):
        files.pop(README, None)  # `--out .` must not cost a project its README
    earlier = _manifest(out)
    # Stale files go first: where case is ignored, a stale name and a new one may be one file.
    for name in sorted(earlier - files.keys() - {README}) if prune else ():
        _remove(out, name)
    listed = sorted(files if prune else earlier | files.keys())
    _write(out / MANIFEST, json.dumps({"version": VERSION, "files": listed}, indent=0) + "\n")
    for name, text in files.items():
        _write(out / name, text)


def _manifest(out: Path) -> set[str]:
    """A manifest that cannot be understood owns nothing."""
    with suppress(ValueError):
        match json.loads(read(out / MANIFEST)):
            case {"version": version, "files": list(names)} if version == VERSION:
                return {name for name in names if isinstance(name, str)}
    return set()


def _remove(out: Path, name: str) -> None:
    path = out / name
    if path.is_file() and path.parent.resolve().is_relative_to(out.resolve()):
        path.unlink()
        if path.parent != out and not any(path.parent.iterdir()):
            path.parent.rmdir()


def _write(path: Path, text: str) -> None:
    if read(path) != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="backslashreplace"))
