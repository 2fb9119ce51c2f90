"""Brings a folder of results up to date. Its manifest has a checksum of each file that we wrote."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from latticework.output import unlisted
from latticework.runtimes import output

MANIFEST, VERSION = ".manifest", 2

Entry = tuple[str, str]  # a name and a checksum


@dataclass(frozen=True)
class Folder:
    path: Path
    patterns: Collection[str]  # globs for every name that this command may write

    def covers(self, name: str) -> bool:
        path = PurePosixPath("/", name)
        return any(path.match(f"/{pattern}") for pattern in (MANIFEST, *self.patterns))

    def require_free(self) -> None:
        """Before a run, whose files are not yet known: whatever it might replace must be ours."""
        ours = self._ours()
        found = {self._name(path) for pattern in self.patterns for path in self.path.glob(pattern)}
        # A glob passes over a broken link, and over a file that stands where a folder is to be.
        self._require_replaceable(sorted(found | {*self.patterns}), ours)

    def is_free(self, name: str) -> bool:
        return not ((self.path / name).exists() or (self.path / name).is_symlink()) or name in self._ours()

    def read(self, name: str) -> str:
        path = self.path / name
        return path.read_bytes().decode(errors="replace") if path.is_file() else ""

    def update(self, files: Mapping[str, str]) -> None:
        """Writes what has changed, and removes what this command wrote before and does not write now."""
        ours = self._ours()
        self._require_replaceable(files, ours)
        contents = {name: output.encoded(text) for name, text in files.items()}
        new = {name: _checksum(data) for name, data in contents.items()}
        stale = [name for name in ours if self.covers(name) and name not in files]
        # Until the end both versions are listed, so that an interrupted run leaves nothing that is not ours.
        self._list({*ours.items(), *new.items()})
        for name in stale:  # first: where case is ignored, a stale name and a new one may be one file
            self._remove(name)
        for name, data in contents.items():
            if ours.get(name) != new[name]:
                self._write(name, data)
        self._list((name, checksum) for name, checksum in (ours | new).items() if name not in stale)

    def _ours(self) -> dict[str, str]:
        """The checksum of each file that is still as we wrote it."""
        listed = self._listed()
        names = unlisted.recognised(self.path) if listed is None else {name for name, _ in listed}
        files = (name for name in names if self._is_inside(name) and (self.path / name).is_file())
        found = {name: _checksum((self.path / name).read_bytes()) for name in files}
        return found if listed is None else dict(found.items() & listed)

    def _listed(self) -> set[Entry] | None:
        """None if no checksums were kept here."""
        manifest = self.path / MANIFEST
        output.require_replaceable(manifest, lambda path: _manifest(path) is not None, "a manifest")
        match _manifest(manifest):
            case (2, files):
                return {(name, checksum) for checksum, _, name in (each.partition(" ") for each in files)}
        return None

    def _require_replaceable(self, names: Iterable[str], ours: Collection[str]) -> None:
        # Where case is ignored, a file of ours may be found under another spelling.
        files = {(self.path / name).stat()[1:3] for name in ours}
        for name in (MANIFEST, *names):
            path = self.path / name
            if not self._is_inside(name):
                raise output.refusal(path if path.is_symlink() else path.parent, "is a link")
            if path.parent.exists() and not path.parent.is_dir():
                raise output.refusal(path.parent, "is not a folder")
            if name != MANIFEST:
                output.require_replaceable(path, lambda each: each.stat()[1:3] in files, "a result")

    def _is_inside(self, name: str) -> bool:
        """We make no links, and follow none below the folder."""
        parts = PurePosixPath(name).parts
        ways = (self.path.joinpath(*parts[: depth + 1]) for depth in range(len(parts)))
        return not ({"/", ".."} & {*parts} or any(each.is_symlink() for each in ways))

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def _list(self, entries: Iterable[Entry]) -> None:
        files = [f"{checksum} {name}" for name, checksum in sorted(entries)]
        text = json.dumps({"version": VERSION, "files": files}, indent=0) + "\n"
        if self.read(MANIFEST) != text:
            self._write(MANIFEST, text.encode())

    def _write(self, name: str, data: bytes) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        output.write(self.path / name, [data])

    def _remove(self, name: str) -> None:
        path = self.path / name
        path.unlink()
        if path.parent != self.path and not any(path.parent.iterdir()):
            path.parent.rmdir()


def _manifest(path: Path) -> tuple[int, list[str]] | None:
    with suppress(OSError, ValueError):
        match json.loads(path.read_bytes()):
            case {"version": 1 | 2 as version, "files": list(files)}:
                return version, [str(each) for each in files]
    return None


def _checksum(data: bytes) -> str:
    """Git may change the ends of lines as it checks a folder out, and that is no edit."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:16]
