"""Plausible bugs in the detectors. Each is an edit to a copy of the text of the code that ships."""

import importlib
import inspect
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from latticework.proofs.detectors.claim import Side
from latticework.proofs.obligation import Engine
from latticework.spec.anomaly import Detector

PACKAGE = "latticework.runtimes.detectors"


@dataclass(frozen=True)
class Mutant:
    name: str
    bug: str
    caught_by: tuple[Side, str, Engine]
    module: str  # of runtimes/detectors
    edits: dict[str, str]


MUTANTS = (
    Mutant(
        "detector-ignores-agents",
        "A1 is reported between two operations of one agent",
        ("sound", "A1", "explore"),
        "windows",
        {"j.agent == i.agent if": "False if"},
    ),
    Mutant(
        "detector-ignores-permutation",
        "A6 is reported whenever the effects differ from those issued",
        ("sound", "A6", "crosshair"),
        "tools",
        {" if Counter(i.co) == Counter(i.io)": ""},
    ),
    Mutant(
        "detector-visible-too-late",
        "a write is taken as visible only when `write_time < read_time`",
        ("sound", "residue", "explore"),
        "reads",
        {"j.write_time > i.read_time": "j.write_time >= i.read_time"},
    ),
    Mutant(
        "detector-window-end-included",
        "`<=` for `<`: a commit at the very end of a window counts as inside it",
        ("sound", "A1", "crosshair"),
        "windows",
        {"j.write_time == i.write_time": "False"},
    ),
    Mutant(
        "detector-visible-write-is-dirty",
        "`>=` for `>`: a write at the very time of the read counts as uncommitted",
        ("sound", "dirty-read", "crosshair"),
        "index",
        {"ended > i.read_time": "ended >= i.read_time"},
    ),
    Mutant(
        "detector-last-writer-only",
        "only the last write inside the window is looked at",
        ("complete", "A1", "explore"),
        "lane",
        {"start, reasons = start - size,": "start, reasons = 0,"},
    ),
    Mutant(
        "detector-forgets-a-reason",
        "a block that two marks ruled out is skipped by a search that avoids only one",
        ("complete", "A1", "hypothesis"),
        "lane",
        {"all(map(avoid.__contains__, reasons))": "any(map(avoid.__contains__, reasons))"},
    ),
    Mutant(
        "detector-counts-aborted-writer",
        "an update counts as lost though its writer was aborted",
        ("sound", "lost-update", "hypothesis"),
        "windows",
        {"else j.aborted": "else False"},
    ),
    Mutant(
        "detector-blames-one-side",
        "of the two operations of a write skew, only the later is blamed",
        ("complete", "write-skew", "explore"),
        "skew",
        {
            "found.setdefault(j.id, (j, i, ours, theirs))": "pass",
            "    while j:": "    if j:",  # which would not end
        },
    ),
    Mutant(
        "detector-stops-at-one-partner",
        "of many operations in skew with a later one, only the last is blamed",
        ("complete", "write-skew", "explore"),
        "skew",
        {"    while j:": "    if j:"},
    ),
    Mutant(
        "detector-tries-only-near-partners",
        "an operation is cleared of write skew once a few of its many partners are",
        ("complete", "write-skew", "explore"),
        "skew",
        {"return False": "pass"},
    ),
    Mutant(
        "detector-overlaps-one-way",
        "write skew is reported with a partner that began after the operation had committed",
        ("sound", "write-skew", "hypothesis"),
        "skew",
        {"i.write_time > j.read_time": "True"},
    ),
    Mutant(
        "detector-ignores-shared-writes",
        "write skew is reported for operations whose write sets meet",
        ("sound", "write-skew", "hypothesis"),
        "skew",
        {"i.write_values.keys().isdisjoint(j.write_values)": "True"},
    ),
    Mutant(
        "detector-searches-past-shared-writes",
        "write skew is reported for operations whose write sets meet, where one has many partners",
        ("sound", "write-skew", "explore"),
        "skew",
        {'[("cell", cell) for cell in i.write_values]': "[]"},
    ),
    Mutant(
        "detector-overlooks-a-change-back",
        "a read is taken as fresh if its value is the last written, though another was written in between",
        ("complete", "A1", "explore"),
        "sweep",
        {"earlier.since > began or ": ""},
    ),
    Mutant(
        "detector-read-supports-itself",
        "an operation's own write is taken as the source of what it read",
        ("complete", "residue", "explore"),
        "reads",
        {"first.get(seen) is i": "False"},
    ),
    Mutant(
        "detector-blames-retracted",
        "A3 is reported for an operation that was retracted with its predecessor",
        ("sound", "A3", "crosshair"),
        "dependencies",
        {" and not i.aborted": ""},
    ),
)


def mutated(detector: Detector, mutant: Mutant) -> Detector:
    """The detector, built again on the edited module. Nothing that is already imported changes."""
    home = detector.find.__module__
    edited = f"{PACKAGE}.{mutant.module}"
    # Each detector reaches the sweep through the index, so that is built again too.
    between = [f"{PACKAGE}.index"] if mutant.module == "sweep" else []
    copies: dict[int, Any] = {}  # by the identity of the original
    for module in map(importlib.import_module, dict.fromkeys([edited, *between, home])):
        names = _run(module, mutant.edits if module.__name__ == edited else {})
        names |= {name: copies[id(value)] for name, value in names.items() if id(value) in copies}
        copies |= {id(value): names[name] for name, value in vars(module).items() if callable(value)}
    rebuilt: Detector = names[detector.find.__name__]
    return rebuilt


def _run(module: ModuleType, edits: dict[str, str]) -> dict[str, Any]:
    text = inspect.getsource(module)
    for old, new in edits.items():
        if text.count(old) != 1:
            raise LookupError(f"a mutant edits `{old}`, which {module.__name__} no longer has exactly once")
        text = text.replace(old, new)
    names: dict[str, Any] = {"__name__": module.__name__}
    exec(compile(text, inspect.getfile(module), "exec"), names)
    return names
