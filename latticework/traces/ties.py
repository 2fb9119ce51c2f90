"""Commits that share a `write_time` still came in some order. The trace does not say which.

An anomaly is certain if every order gives it, and possible if only some do. Reads are left as they are, so a
write that ties with a read is visible to it in every order.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, permutations, product
from math import factorial
from typing import Any

import numpy as np

from latticework.runtimes.detectors.arrays import Ints, joined
from latticework.runtimes.detectors.blame import Blame, TableDetector
from latticework.runtimes.detectors.table import Table
from latticework.spec.immutable import replace
from latticework.spec.operation import History

MOST_ROUNDS = 8  # of looking for an order without the anomaly, each of which costs as much as a search
MOST_ORDERS = 24  # that are tried one by one

Find = Callable[[Table, Ints | None], Blame]  # in a table, which is that order of the trace's if one is given


@dataclass(frozen=True)
class Sightings:
    """No operation is blamed twice."""

    plain: Blame | None = None  # by the times as they are
    tied: Blame | None = None  # in one order of the ties; and every other order has the anomaly too
    possible: Blame | None = None  # in one order, but not known to be in all


class Ties:
    """The orders of one trace. Each is given as the places of its table."""

    def __init__(self, table: Table) -> None:
        self._table, self._places = table, np.arange(len(table))

    def __bool__(self) -> bool:
        return not np.array_equal(self._table.earlier, self._places)

    def sightings(self, find: Find) -> Sightings:
        """An anomaly of a pair that any order gives is given by the table's order or by its reverse."""
        one, other = (_placed(find(table, order), order) for table, order in self._both_ways)
        if not len(one) or not len(other):
            return Sightings(possible=one or other or None)
        plain = find(self._table, None)
        i, j, tie = plain.ops[0], plain.ops[-1], self._table.earlier
        plain = plain[((i == j) | (tie[i] != tie[j])) & np.isin(i, one.ops[0]) & np.isin(i, other.ops[0])]
        tied = one[np.isin(_pairs(one), _pairs(other)) & ~np.isin(one.ops[0], plain.ops[0])]
        if len(plain) or len(tied):
            return Sightings(plain or None, tied or None)
        # No pair has it both ways. So either a mixed order is free of it, or three or more form a ring.
        return Sightings(tied=one) if self._is_inescapable(find, one, other) else Sightings(possible=one)

    def weighed(self, detector: TableDetector) -> Sightings:
        """For an anomaly of three commits, which one order and its reverse may both lack."""
        assert detector.in_some_order is not None
        if certain := detector.blame(self._table):
            return Sightings(certain)
        if not (possible := detector.in_some_order(self._table)):
            return Sightings()
        # No one finding is certain, yet two readers may each need another of the same tied writes to be last.
        ties = self._few_ties(possible)
        untied, blame = np.isin(self._places, list(chain(*ties))), possible
        for chosen in product(*map(permutations, ties)):
            order = self._places.copy()
            order[list(chain(*ties))] = list(chain(*chosen))
            if not (blame := _placed(detector.blame(self._table.rearranged(order, untied=untied)), order)):
                return Sightings(possible=possible)
        return Sightings(tied=blame)

    def _few_ties(self, blame: Blame) -> list[range]:
        """The places of the first ties that the findings are in, as many as can be tried in every order."""
        table, ties, orders = self._table, {}, 1
        for place in np.column_stack(blame[:MOST_ORDERS].ops[::-1]).ravel().tolist():
            tie = range(table.earlier[place], table.through[place])
            more = factorial(min(len(tie), MOST_ORDERS))
            if tie.start not in ties and orders * more <= MOST_ORDERS:
                ties[tie.start], orders = tie, orders * more
        return list(ties.values())

    def _is_inescapable(self, find: Find, one: Blame, other: Blame) -> bool:
        """Each finding asks that its pair commit the other way round. Tries orders that grant all so far."""
        import networkx as nx  # slow to import, and seldom needed

        (_, forwards), (_, backwards) = self._both_ways
        asked = nx.DiGraph([*self._swaps(one, forwards), *self._swaps(other, backwards)])
        for _ in range(MOST_ROUNDS):
            if not nx.is_directed_acyclic_graph(asked):
                return True
            turn = np.zeros(len(self._places), int)
            for number, generation in enumerate(nx.topological_generations(asked)):
                turn[generation] = number
            order = self._sorted(turn)
            blame = _placed(find(self._table.rearranged(order, untied=True), order), order)
            if not len(blame) or not (swaps := self._swaps(blame, order)):
                return bool(len(blame))  # which no swap would mend
            asked.add_edges_from(swaps)
        return False

    def _swaps(self, blame: Blame, order: Ints) -> list[tuple[int, int]]:
        """Each pair of the findings that ties, with the one that is later in that order first."""
        tie, turn = self._table.earlier, order.argsort()
        pairs = zip(blame.ops[0].tolist(), blame.ops[-1].tolist(), strict=True)
        return [(i, j) if turn[i] > turn[j] else (j, i) for i, j in pairs if i != j and tie[i] == tie[j]]

    @cached_property
    def _both_ways(self) -> list[tuple[Table, Ints]]:
        orders = self._places, self._sorted(-self._places)
        return [(self._table.rearranged(order, untied=True), order) for order in orders]

    def _sorted(self, key: Ints) -> Ints:
        """The order that the key gives within each tie."""
        return np.lexsort((key, self._table.earlier))


def _placed(blame: Blame, order: Ints) -> Blame:
    """What was found in that order, by the places of the table itself."""
    return replace(blame, ops=tuple(order[column] for column in blame.ops)).one_each()


def _pairs(blame: Blame) -> Ints:
    i, j = blame.ops[0], blame.ops[-1]
    return joined(np.minimum(i, j), np.maximum(i, j))


def untied(h: History, order: Ints) -> History:
    """The history in that order, for a definition or a detector that takes one."""
    ops = map(h.__getitem__, order.tolist())
    return tuple(replace(op, write_time=_ranked(op.write_time, rank)) for rank, op in enumerate(ops))


def _by_rank(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def compared(self: "_Ranked", other: Any) -> Any:
        if isinstance(other, _Ranked):
            return compare(self.rank, other.rank)
        return compare(self.time, other)

    return compared


class _Ranked:
    """A time of commit. Against another it goes by rank. Against a read, and in sums, it is the number."""

    time: float
    rank: int

    __lt__, __le__, __gt__, __ge__ = map(_by_rank, (operator.lt, operator.le, operator.gt, operator.ge))
    __eq__, __ne__ = map(_by_rank, (operator.eq, operator.ne))

    def __hash__(self) -> int:
        return hash(self.time)

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, _Ranked) and self.time == other.time:
            return (self.rank - other.rank) * 1e-300  # next to nothing, but with a sign
        return self.time - other


class _RankedInt(_Ranked, int): ...


class _RankedFloat(_Ranked, float): ...


def _ranked(time: float, rank: int) -> float:
    ranked = _RankedInt(time) if isinstance(time, int) else _RankedFloat(time)
    ranked.time, ranked.rank = time, rank
    return ranked
