"""Many searches at once, each for the last row of its range that no rule rules out.

They go in rounds, in which each tries one row. That settles nearly all of them within a few rounds. Where
it does not, more rounds would be quadratic, so the rest go one by one through a `Lane`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np

from latticework.runtimes.contracts import ensure
from latticework.runtimes.detectors.arrays import Bools, Ints, Things, where
from latticework.runtimes.detectors.lane import Lane, Mark


class Rule(ABC):
    """One condition, said twice: for many searches in a round, and as marks for one search in a lane."""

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

    def __init__(self, of_searches: Things, of_rows: Things) -> None:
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
        starts = np.arange(len(self._of_rows))
        starts[1:][self._of_rows[1:] == self._of_rows[:-1]] = 0
        return np.maximum.accumulate(starts)


def _as_in_a_lane(start: Ints, end: Ints, rules: Sequence[Rule], result: tuple[Ints, Ints]) -> bool:
    """Small histories seldom outlast the rounds, so this is how the obligations reach the lane."""
    found = np.full(len(end), -1)
    found[result[0]] = result[1]
    searches = where(start < end)
    return np.array_equal(found[searches], _one_by_one(searches, start, end, rules))


@ensure(_as_in_a_lane, "the rounds and the lane find the same rows")
def last_fit(start: Ints, end: Ints, rules: Sequence[Rule]) -> tuple[Ints, Ints]:
    """The searches that find a row from `start` up to `end`, and the row that each finds."""
    pending = where(start < end)
    if not len(pending):
        return pending, pending
    found, end = np.full(len(end), -1), end.copy()
    quota = 3 * len(pending) // 2  # it shrinks, so all rounds together cost at most six times the first
    while 0 < len(pending) <= quota:
        fit = _round(pending, end, rules)
        found[fit], end[fit] = end[fit] - 1, 0
        pending, quota = pending[start[pending] < end[pending]], 3 * quota // 4
    found[pending] = _one_by_one(pending, start, end, rules)
    searches = where(found >= 0)
    return searches, found[searches]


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
    lane, rows = Lane(), []
    for search in reversed(searches.tolist()):
        avoid = [mark for rule in rules for mark in rule.avoided(search)]
        objection = partial(_objection, rules, avoid, search)
        row = lane.last(start.item(search), end.item(search), avoid, objection)
        rows.append(-1 if row is None else row)
    return rows[::-1]


def _objection(rules: Sequence[Rule], avoid: list[Mark], search: int, row: int) -> Mark | None:
    for rule in rules:
        for mark in rule.marks(search, row):
            if mark in avoid:
                return mark
    return None
