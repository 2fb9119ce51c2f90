"""Knows our own files by their form, in a folder that was written before manifests had checksums."""

import html
import json
import re
from pathlib import Path

from latticework.runtimes.export import is_unsealed_export

# A page of today names its generator before its title, and so is not taken for one of these.
_PAGE = (
    r'<!doctype html>\n<html lang="en">\n<head><meta charset="utf-8"><meta name="viewport" [^>]*>'
    r'<title>[^<]*</title>(<style>:root \{\n  color-scheme: light dark;\n  --paper|<link [^>]*gallery\.css")'
    r".*</main></body>\n</html>\n"
)
_FORMS = {
    ".html": _PAGE,
    ".svg": r'<svg class="lw" .*</svg>\n',
    ".json": r'\{\s*"#meta": ?\{\s*"format": ?"ITF",\s*"source": ?"Latticework".*',
    ".dot": r"digraph \{\n\tgraph \[bgcolor=transparent .*\}\n",
    ".css": r":root \{\n  color-scheme: light dark;\n  --paper.*",
    ".js": r"// Steps through the run.*",
    ".md": r"<!-- Written by `latticework verify`.*",
}


def recognised(folder: Path) -> set[str]:
    if _text(folder / ".manifest"):  # a gallery, which listed its files by name
        names = json.loads(_text(folder / ".manifest"))["files"]
        return {name for name in map(str, names) if _has_its_form(folder / name)}
    index = folder / "index.html"
    if not _has_its_form(index):
        return set()
    ours = {path.name for path in folder.glob("*.svg") if _has_its_form(path)} | {index.name}
    page = html.unescape(_text(index))
    for path in folder.glob("*.json*"):
        beside = f'href="{path.name}"' in page or f"{path.stem}.svg" in ours
        if beside and path.suffix in (".json", ".jsonl") and _has_its_form(path):
            ours.add(path.name)
    tests = _text(folder / "test_conform.py").removesuffix("\n").split("\n\n\n")
    if tests[0] == "from latticework.conformance import replay":
        if all(f"{each}</code>" in page for each in tests[1:]):  # the page shows each test whole
            ours.add("test_conform.py")
    return ours


def _has_its_form(path: Path) -> bool:
    if path.suffix == ".jsonl":
        return path.is_file() and is_unsealed_export(path)
    return path.suffix in _FORMS and bool(re.fullmatch(_FORMS[path.suffix], _text(path), re.DOTALL))


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
