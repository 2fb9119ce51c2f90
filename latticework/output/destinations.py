"""Where `--json` and `--out` send a command's results."""

import json
import os
import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from latticework.output.folder import Folder
from latticework.output.junit import Case, as_xml, is_ours
from latticework.runtimes import output
from latticework.spec.errors import UsageError

JSON_HELP = "write the results as JSON; - for standard output"
JUNIT_HELP = "write the results as JUnit XML, for a CI server"
INDEX = "index.html"
PARTIAL = "This run was partial: only some of the obligations were selected, and the rest are not shown."

# The fields of each command's report, when it had no checksum. Never add to these.
_UNSEALED = (
    ("version", "traces", "errors", "skipped"),
    ("version", "obligations"),
    ("version", "obligations", "matrix", "implies"),
    ("version", "obligations", "matrix", "implies", "level", "faults"),
    ("version", "settings", "results"),
)


@dataclass(frozen=True)
class Destinations:
    json: str | None  # a file, or - for standard output
    folder: Folder | None
    junit: Path | None = None

    @property
    def words(self) -> TextIO:
        """The stream for what people read. Standard output holds nothing else when the JSON goes there."""
        return sys.stderr if self.json == "-" else sys.stdout

    def write_json(self, document: Mapping[str, Any]) -> None:
        if not self.json:
            return
        chunks = REPORT.sealed([json.dumps(document, indent=2) + "\n"])
        if self.json == "-":
            sys.stdout.write(b"".join(chunks).decode())
        else:
            output.require_replaceable(Path(self.json), REPORT.is_ours, "a report")
            output.write(Path(self.json), chunks)

    def write_junit(self, cases: Iterable[Case]) -> None:
        if self.junit:
            output.require_replaceable(self.junit, is_ours, "a JUnit report")
            output.write(self.junit, [as_xml(cases)])


def reserve(
    json: str | None,
    out: Path | None = None,
    patterns: Collection[str] = (),
    *,
    inputs: Iterable[str | Path] = (),
    full_gallery: bool = False,
    junit: str | None = None,
) -> Destinations:
    """Refuses a bad destination before the run, so that it costs no work. It makes folders, and no file.

    `patterns` are globs for all that may be written under `out`, and `inputs` the files that the run reads.
    """
    folder = Folder(out, patterns) if out else None
    file = Path(json) if json and json != "-" else None
    if file and output.standard_stream(file) == 1:
        json, file = "-", None
    xml = Path(junit) if junit else None
    if junit == "-" or (file and xml and _real(file) == _real(xml)):
        raise UsageError("--junit takes a file of its own")
    files = {option: each for option, each in (("--json", file), ("--junit", xml)) if each}
    for each in filter(Path.is_file, map(Path, inputs)):
        if _is_among(each, folder) or any(own.exists() and own.samefile(each) for own in files.values()):
            raise UsageError(f"the output would overwrite {each}, which this run reads")
    for option, each in files.items():
        if _is_among(each, folder) or (out and _real(out).is_relative_to(_real(each))):
            raise UsageError(f"{option} and --out would both write {each}")
    if file:
        output.require_replaceable(file, REPORT.is_ours, "a report")
    if xml:
        output.require_replaceable(xml, is_ours, "a JUnit report")
    if folder:
        folder.require_free()
        if holds_full_gallery(folder.path) and not full_gallery:
            raise output.refusal(folder.path, "holds a full gallery, and this run would not write one")
    if out:
        _make(out)
    for each in files.values():
        if not each.exists():
            _make(each.parent)
    return Destinations(json, folder, xml)


def holds_full_gallery(out: Path) -> bool:
    index = Folder(out, ()).read(INDEX)
    return '<link rel="stylesheet" href="gallery.css">' in index and PARTIAL not in index


def _is_among(file: Path, folder: Folder | None) -> bool:
    if folder is None or not _real(file).is_relative_to(_real(folder.path)):
        return False
    return folder.covers(_real(file).relative_to(_real(folder.path)).as_posix())


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _make(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise output.refusal(folder, "is read-only")


def _is_unsealed_report(path: Path) -> bool:
    with path.open("rb") as file:
        return file.peek().startswith(b"{") and output.fields_of(file.read(), indent=2) in _UNSEALED


REPORT = output.Format("report", _is_unsealed_report)
