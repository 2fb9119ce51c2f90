"""Commits whose order is unknown though they do not tie, as when a overlaps b, and b c, but a is before c."""

from collections.abc import Mapping

import numpy as np

from latticework.runtimes.detectors.arrays import where
from latticework.runtimes.detectors.blame import Blame
from latticework.runtimes.detectors.table import Table
from latticework.traces.ties import Sightings


def loosened(seen: Sightings, table: Table, loose: Mapping[int, tuple[int, int]]) -> Sightings:
    """Only one of their orders was tried. So no finding may rest on it, and to find none proves nothing."""
    start, end = np.ones(len(table), np.int64), np.zeros(len(table), np.int64)
    start[list(loose)], end[list(loose)] = zip(*loose.values(), strict=True)
    start, end = start[table.rows], end[table.rows]

    def certain(blame: Blame | None) -> Blame | None:
        if blame is None:
            return None
        i, j = blame.ops[0], blame.ops[-1]
        overlap = (start[i] <= end[j]) & (start[j] <= end[i])
        return blame[~overlap | (table.earlier[i] == table.earlier[j])] or None

    first = where(start <= end)[:2]
    return Sightings(certain(seen.plain), certain(seen.tied), seen.possible or Blame((first[:1], first[-1:])))
