"""Calls whose order is unknown in a way that no tie can say, so that only one of their orders is tried."""

from collections.abc import Mapping

import numpy as np

from latticework.runtimes.detectors.arrays import where
from latticework.runtimes.detectors.blame import Blame
from latticework.runtimes.detectors.table import Table
from latticework.traces.assembled import Loose
from latticework.traces.ties import Sightings

_FIRM = Loose(1, 0)  # which overlaps nothing


def loosened(seen: Sightings, table: Table, loose: Mapping[int, Loose]) -> Sightings:
    """No finding may rest on the order that was tried, and to find none proves nothing."""
    bounds = np.full((len(table), len(_FIRM)), _FIRM)
    bounds[list(loose)] = list(loose.values())
    (start, end, unsure_until), time = bounds[table.rows].T, table.column("write_time")

    def certain(blame: Blame | None) -> Blame | None:
        if blame is None:
            return None
        i, j = blame.ops[0], blame.ops[-1]
        apart = (start[i] > end[j]) | (start[j] > end[i]) | ((time[i] == time[j]) & (i != j))
        return blame[apart & (time[j] > unsure_until[i]) & (time[i] > unsure_until[j])] or None

    first = where(start <= end)[:2]
    return Sightings(certain(seen.plain), certain(seen.tied), seen.possible or Blame((first[:1], first[-1:])))
