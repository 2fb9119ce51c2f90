"""Many searches at once, each for the last row of its range that no rule rules out.

They go in rounds, in which each tries one row. That settles nearly all of them within a few rounds. Where
it does not, more rounds would be quadratic, so the rest go one by one through a `Scan`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np

from latticework.runtimes.contracts import ensure
from latticework.runtimes.detectors.arrays import Bools, Ints, run_starts, where
from latticework.runtimes.detectors.scan import Mark, Scan


class Rule(ABC):
    """One condition, said twice: for many searches in a round, and as marks for one search in a scan."""

    @abstractmethod
    def rules_out(self, searches: Ints, rows: Ints) -> Bools: ...

    def run_start(self, searches: Ints, rows: Ints) -> Ints:
        """A search that this rule keeps from the row is also kept from every row back to this one."""
        return rows

    @abstractmethod
    def avoided(self, search: int) -> Iterable[Mark]: ...

    @abstractmethod
    def marks(self, search: int, row: int) -> Iterable[Mark]:
        """A row has the same marks for each search, or more for an earlier one."""


class Differs(Rule):
    """The row must hold something other than the search does."""

    def __init__(self, of_searches: Ints, of_rows: Ints) -> None:
        self._of_searches, self._of_rows = of_searches, of_rows

    def rules_out(self, searches: Ints, rows: Ints) -> Bools:
        same: Bools = self._of_searches[searches] == self._of_rows[rows]
        return same

    def run_start(self, searches: Ints, rows: Ints) -> Ints:
        return self._run_starts[rows]

    def avoided(self, search: int) -> Iterable[Mark]:
        return ((self, self._of_searches.item(search)),)

    def marks(self, search: int, row: int) -> Iterable[Mark]:
        return ((self, self._of_rows.item(row)),)

    @cached_property
    def _run_starts(self) -> Ints:
        return run_starts(self._of_rows)


def _as_in_a_scan(start: Ints, end: Ints, rules: Sequence[Rule], result: tuple[Ints, Ints]) -> bool:
    """Small histories seldom outlast the rounds, so this is how the obligations reach the scan."""
    found = np.full(len(end), -1)
    found[result[0]] = result[1]
    searches = where(start < end)
    return np.array_equal(found[searches], _one_by_one(searches, start, end, rules))


@ensure(_as_in_a_scan, "its two ways of searching the history give the same answer")
def last_fit(start: Ints, end: Ints, rules: Sequence[Rule]) -> tuple[Ints, Ints]:
    """The searches that find a row from `start` up to `end`, and the row that each finds."""
    found, end = np.full(len(end), -1), end.copy()
    if len(pending := _rounds(start, end, rules, found)):
        found[pending] = _one_by_one(pending, start, end, rules)
    searches = where(found >= 0)
    return searches, found[searches]


def _rounds(start: Ints, end: Ints, rules: Sequence[Rule], found: Ints) -> Ints:
    """Fills in `found` and moves `end` back, for as long as that pays. Gives the searches that are left."""
    pending = where(start < end)
    quota = 3 * len(pending) // 2  # it shrinks, so all rounds together cost at most six times the first
    while 0 < len(pending) <= quota:
        fit = _round(pending, end, rules)
        found[fit], end[fit] = end[fit] - 1, 0
        pending, quota = pending[start[pending] < end[pending]], 3 * quota // 4
    return pending


def _round(searches: Ints, end: Ints, rules: Sequence[Rule]) -> Ints:
    """The searches whose last row fits. For the others, `end` is moved back."""
    for rule in rules:
        rows = end[searches] - 1
        out = rule.rules_out(searches, rows)
        if np.count_nonzero(out):
            end[searches[out]] = rule.run_start(searches[out], rows[out])
            searches = searches[~out]
    return searches


def _one_by_one(searches: Ints, start: Ints, end: Ints, rules: Sequence[Rule]) -> list[int]:
    """The row that each finds, or -1. The last goes first, so that rows only gain marks."""
    scan, rows = Scan(), []
    for search in reversed(searches.tolist()):
        avoid = [mark for rule in rules for mark in rule.avoided(search)]
        objection = partial(_objection, rules, avoid, search)
        row = scan.last(start.item(search), end.item(search), avoid, objection)
        rows.append(-1 if row is None else row)
    return rows[::-1]


def _objection(rules: Sequence[Rule], avoid: list[Mark], search: int, row: int) -> Mark | None:
    for rule in rules:
        for mark in rule.marks(search, row):
            if mark in avoid:
                return mark
    return None
