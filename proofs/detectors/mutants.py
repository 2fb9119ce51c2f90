"""Plausible bugs in the detectors. Each is an edit to a copy of the text of the code that ships."""

import builtins
import importlib
import inspect
from dataclasses import dataclass
from functools import cache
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
        {", Differs(agent[reads.op], agent[writes.op])": ""},
    ),
    Mutant(
        "detector-ignores-permutation",
        "A6 is reported whenever the effects differ from those issued",
        ("sound", "A6", "crosshair"),
        "tools",
        {" if _permuted(io, co)": ""},
    ),
    Mutant(
        "detector-counts-no-effects",
        "A6 is reported for the same effects in other numbers",
        ("sound", "A6", "crosshair"),
        "tools",
        {" and (len(landed) == len(co) or Counter(co) == Counter(io))": ""},
    ),
    Mutant(
        "detector-visible-too-late",
        "a write is taken as visible only when `write_time < read_time`",
        ("sound", "residue", "explore"),
        "table",
        {'self.times("read_time"), "right"': 'self.times("read_time"), "left"'},
    ),
    Mutant(
        "detector-window-end-included",
        "`<=` for `<`: a commit at the very end of a window counts as inside it",
        ("sound", "A1", "crosshair"),
        "table",
        {'self.times("write_time"), "left"': 'self.times("write_time"), "right"'},
    ),
    Mutant(
        "detector-visible-write-is-dirty",
        "`>=` for `>`: the last write that could be seen counts as uncommitted",
        ("sound", "dirty-read", "crosshair"),
        "dependencies",
        {"j >= table.visible[i]": "j >= table.visible[i] - 1"},
    ),
    Mutant(
        "detector-last-writer-only",
        "only the last write inside the window is looked at",
        ("complete", "A1", "explore"),
        "search",
        {"rule.run_start(searches[out], rows[out])": "0"},
    ),
    Mutant(
        "detector-overlooks-a-change-back",
        "a read is taken as fresh if its value is the last written, though another was written in between",
        ("complete", "A1", "explore"),
        "search",
        {"return self._run_starts[rows]": "return 0 * rows"},
    ),
    Mutant(
        "detector-drops-long-searches",
        "a search that the rounds leave unsettled is taken to find nothing",
        ("complete", "A1", "explore"),
        "search",
        {"= _one_by_one(pending, start, end, rules)": "= -1"},
    ),
    Mutant(
        "detector-forgets-a-reason",
        "a block that two marks ruled out is skipped by a search that avoids only one",
        ("complete", "A1", "hypothesis"),
        "lane",
        {"all(map(avoid.__contains__, reasons))": "any(map(avoid.__contains__, reasons))"},
    ),
    Mutant(
        "detector-forgets-a-stretch",
        "the stretch that one search ruled out is skipped by the next, whatever that avoids",
        ("complete", "A1", "hypothesis"),
        "lane",
        {" and all(map(avoid.__contains__, known))": ""},
    ),
    Mutant(
        "detector-counts-aborted-writer",
        "an update counts as lost though its writer was aborted",
        ("sound", "lost-update", "hypothesis"),
        "windows",
        {"writes.has(table.reads.key)], writes,": "writes.has(table.reads.key)], table.writes,"},
    ),
    Mutant(
        "detector-blames-one-side",
        "of the two operations of a write skew, only the later is blamed",
        ("complete", "write-skew", "explore"),
        "skew",
        {"joined(of_rows, table.visible[row_op])": "joined(of_rows, row_op + 1)"},
    ),
    Mutant(
        "detector-overlaps-one-way",
        "write skew is reported with a partner that began after the operation had committed",
        ("sound", "write-skew", "hypothesis"),
        "skew",
        {"_BeganInTime(i, table.visible[j]),": ""},
    ),
    Mutant(
        "detector-ignores-shared-writes",
        "write skew is reported for operations whose write sets meet",
        ("sound", "write-skew", "hypothesis"),
        "skew",
        {"return shared\n": "return shared & False\n"},
    ),
    Mutant(
        "detector-searches-past-shared-writes",
        "a long search for a partner in write skew accepts one whose write set meets its own",
        ("sound", "write-skew", "explore"),
        "skew",
        {"return self._writes_of.cells(self._op.item(search))": "return ()"},
    ),
    Mutant(
        "detector-skips-unshared-writes",
        "a run of partners with one busiest cell is skipped, though the operation does not write that cell",
        ("complete", "write-skew", "hypothesis"),
        "skew",
        {"np.where(shared, ": "np.where(True, "},
    ),
    Mutant(
        "detector-searches-past-late-partners",
        "a long search for a partner in write skew accepts one that began too late",
        ("sound", "write-skew", "hypothesis"),
        "skew",
        {"return (self,) if": "return () if"},
    ),
    Mutant(
        "detector-stops-at-some-cells",
        "write skew is sought in the first few cells only",
        ("complete", "write-skew", "explore"),
        "arrays",
        {"start = end\n": "return\n"},
    ),
    Mutant(
        "detector-read-supports-itself",
        "an operation's own write is taken as the source of what it read",
        ("complete", "residue", "explore"),
        "reads",
        {" & (j != i)": ""},
    ),
    Mutant(
        "detector-first-source-only",
        "a read has no source if the first to write its value was the reader, though another did too",
        ("sound", "residue", "hypothesis"),
        "reads",
        {"in first, first + 1:": "in (first,):"},
    ),
    Mutant(
        "detector-blames-retracted",
        "A3 is reported for an operation that was retracted with its predecessor",
        ("sound", "A3", "crosshair"),
        "dependencies",
        {" & ~table.aborted[i]": ""},
    ),
)


def mutated(detector: Detector, mutant: Mutant) -> Detector:
    """The detector, from a copy of its package with one module edited. Nothing already imported changes."""

    @cache
    def copied(name: str) -> ModuleType:
        original, copy = importlib.import_module(name), ModuleType(name)
        text = _edited(original, mutant.edits if name == f"{PACKAGE}.{mutant.module}" else {})
        vars(copy)["__builtins__"] = vars(builtins) | {"__import__": imported}
        exec(compile(text, inspect.getfile(original), "exec"), vars(copy))
        return copy

    def imported(name: str, *rest: Any) -> ModuleType:
        return copied(name) if name.startswith(f"{PACKAGE}.") else __import__(name, *rest)

    rebuilt: Detector = getattr(copied(detector.find.__module__), detector.find.__name__)
    return rebuilt


def _edited(module: ModuleType, edits: dict[str, str]) -> str:
    text = inspect.getsource(module)
    for old, new in edits.items():
        if text.count(old) != 1:
            raise LookupError(f"a mutant edits `{old}`, which {module.__name__} no longer has exactly once")
        text = text.replace(old, new)
    return text
