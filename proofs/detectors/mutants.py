"""Plausible bugs in the detectors. Each puts a wrong part in the place of one of the code that ships."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from latticework.proofs.detectors.claim import Side
from latticework.proofs.obligation import Engine, Outcome
from latticework.runtimes.detectors import reads, scan, search, skew, windows
from latticework.runtimes.detectors.arrays import Ints, joined
from latticework.runtimes.detectors.table import Items, Table


@dataclass(frozen=True)
class Mutant:
    name: str
    bug: str
    caught_by: tuple[Side, str, Engine]
    part: tuple[object, str]  # a module or a class, and a name in it
    wrong: Callable[[Any], Any]  # from the right part

    def during(self, discharge: Callable[[], Outcome]) -> Callable[[], Outcome]:
        """The same, with the bug in place for as long as it runs."""

        def mutated() -> Outcome:
            from unittest.mock import patch  # slow to import

            with patch.object(*self.part, self.wrong(getattr(*self.part))):
                return discharge()

        return mutated


def _forgetting_why(last: Callable[..., int | None]) -> Callable[..., int | None]:
    def forgetful(self: scan.Scan, *search: Any) -> int | None:
        self._stretch = *self._stretch[:2], ()
        return last(self, *search)

    return forgetful


def _only_earlier(overlapping: Callable[..., tuple[Ints, Ints]]) -> Callable[..., tuple[Ints, Ints]]:
    def earlier(table: Table, group: Ints, op: Ints, of_rows: Ints, row_op: Ints) -> tuple[Ints, Ints]:
        start, _ = overlapping(table, group, op, of_rows, row_op)
        return start, joined(of_rows, row_op).searchsorted(joined(group, op))

    return earlier


def _commits_up_to(time: str, side: str) -> Callable[[Any], property]:
    return lambda _: property(lambda table: table.column("write_time").searchsorted(table.column(time), side))


MUTANTS = (
    Mutant(
        "detector-ignores-agents",
        "A1 is reported between two operations of one agent",
        ("sound", "A1", "explore"),
        (windows, "_rivals"),
        lambda rivals: lambda table, own, writes, finding, *rules: rivals(table, own, writes, finding),
    ),
    Mutant(
        "detector-ignores-permutation",
        "A6 is reported whenever as many effects land as were issued, and they differ",
        ("sound", "A6", "crosshair"),
        (Items, "count"),
        lambda _: lambda self, others: np.ones(len(others.op)),
    ),
    Mutant(
        "detector-counts-no-effects",
        "A6 is reported for the same effects in other numbers",
        ("sound", "A6", "crosshair"),
        (Items, "count"),
        lambda count: lambda self, others: count(self, others) > 0,
    ),
    Mutant(
        "detector-visible-too-late",
        "a write is taken as visible only when `write_time < read_time`",
        ("sound", "residue", "explore"),
        (Table, "visible"),
        _commits_up_to("read_time", "left"),
    ),
    Mutant(
        "detector-window-end-included",
        "`<=` for `<`: a commit at the very end of a window counts as inside it",
        ("sound", "A1", "crosshair"),
        (Table, "earlier"),
        _commits_up_to("write_time", "right"),
    ),
    Mutant(
        "detector-visible-write-is-dirty",
        "`>=` for `>`: the last write that could be seen counts as uncommitted",
        ("sound", "dirty-read", "crosshair"),
        (Table, "visible"),
        lambda visible: property(lambda table: visible.func(table) - 1),
    ),
    Mutant(
        "detector-last-writer-only",
        "only the last write inside the window is looked at",
        ("complete", "A1", "explore"),
        (windows, "last_fit"),
        lambda last_fit: lambda start, end, rules: last_fit(np.maximum(start, end - 1), end, rules),
    ),
    Mutant(
        "detector-overlooks-a-change-back",
        "a read is taken as fresh if its value is the last written, though another was written in between",
        ("complete", "A1", "explore"),
        (search.Differs, "run_start"),
        lambda _: lambda self, searches, rows: 0 * rows,
    ),
    Mutant(
        "detector-drops-long-searches",
        "a search that the rounds leave unsettled is taken to find nothing",
        ("complete", "A1", "explore"),
        (search, "_rounds"),
        lambda rounds: lambda *searches: rounds(*searches)[:0],
    ),
    Mutant(
        "detector-forgets-a-reason",
        "a block that two marks ruled out is skipped by a search that avoids only one",
        ("complete", "A1", "hypothesis"),
        (scan, "_either"),
        lambda _: lambda some, others: some or others,
    ),
    Mutant(
        "detector-forgets-a-stretch",
        "the stretch that one search ruled out is skipped by the next, whatever that avoids",
        ("complete", "A1", "hypothesis"),
        (scan.Scan, "last"),
        _forgetting_why,
    ),
    Mutant(
        "detector-counts-aborted-writer",
        "an update counts as lost though its writer was aborted",
        ("sound", "lost-update", "hypothesis"),
        (windows, "_rivals"),
        lambda rivals: lambda table, own, writes, finding: rivals(table, own, table.writes, finding),
    ),
    Mutant(
        "detector-blames-one-side",
        "of the two operations of a write skew, only the later is blamed",
        ("complete", "write-skew", "explore"),
        (skew, "_overlapping"),
        _only_earlier,
    ),
    Mutant(
        "detector-overlaps-one-way",
        "write skew is reported with a partner that began after the operation had committed",
        ("sound", "write-skew", "hypothesis"),
        (skew, "_BeganInTime"),
        lambda rule: lambda op, visible: rule(op, 0 * visible),
    ),
    Mutant(
        "detector-ignores-shared-writes",
        "write skew is reported for operations whose write sets meet",
        ("sound", "write-skew", "hypothesis"),
        (skew._WritesApart, "rules_out"),
        lambda _: lambda self, searches, rows: np.zeros(len(rows), bool),
    ),
    Mutant(
        "detector-searches-past-shared-writes",
        "a long search for a partner in write skew accepts one whose write set meets its own",
        ("sound", "write-skew", "explore"),
        (skew._WritesApart, "avoided"),
        lambda _: lambda self, search: (),
    ),
    Mutant(
        "detector-skips-unshared-writes",
        "a run of partners with one busiest cell is skipped, though the operation does not write that cell",
        ("complete", "write-skew", "hypothesis"),
        (skew._WritesApart, "run_start"),
        lambda _: lambda self, searches, rows: self._busiest.run_start(searches, rows),
    ),
    Mutant(
        "detector-searches-past-late-partners",
        "a long search for a partner in write skew accepts one that began too late",
        ("sound", "write-skew", "hypothesis"),
        (skew._BeganInTime, "marks"),
        lambda _: lambda self, search, row: (),
    ),
    Mutant(
        "detector-stops-at-some-cells",
        "write skew is sought in the first few cells only",
        ("complete", "write-skew", "explore"),
        (skew, "portions"),
        lambda portions: lambda weights, limit: islice(portions(weights, limit), 1),
    ),
    Mutant(
        "detector-read-supports-itself",
        "an operation's own write is taken as the source of what it read",
        ("complete", "residue", "explore"),
        (reads, "_could_supply"),
        lambda _: lambda table, j, i: j < table.visible[i],
    ),
    Mutant(
        "detector-first-source-only",
        "a read has no source if the first to write its value was the reader, though another did too",
        ("sound", "residue", "hypothesis"),
        (reads, "FIRST_WRITERS"),
        lambda _: 1,
    ),
    Mutant(
        "detector-blames-retracted",
        "A3 is reported for an operation that was retracted with its predecessor",
        ("sound", "A3", "crosshair"),
        (Table, "surviving"),
        lambda _: property(lambda table: np.ones(len(table), bool)),
    ),
)
