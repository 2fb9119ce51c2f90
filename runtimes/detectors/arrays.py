"""The few operations on arrays that the detectors need and NumPy lacks."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]  # or narrower, for codes
Bools = NDArray[np.bool_]
Things = NDArray[Any]

NULL = 0  # the code of None


def ints(items: Iterable[int]) -> Ints:
    return np.fromiter(items, np.int64)


def objects(items: Iterable[Any]) -> Things:
    return np.fromiter(items, object)


def where(mask: Bools) -> Ints:
    return mask.nonzero()[0]


def among(sought: Ints, ordered: Ints) -> Bools:
    """`np.isin`, and much quicker, for numbers that are in order already."""
    if not len(ordered):
        return np.zeros(len(sought), bool)
    found: Bools = ordered.take(ordered.searchsorted(sought), mode="clip") == sought
    return found


def run_starts(things: Things) -> Ints:
    """For each place, where the run of equal things that it is in begins."""
    starts = np.arange(len(things))
    starts[1:][things[1:] == things[:-1]] = 0
    return np.maximum.accumulate(starts)


def ranks(things: Things) -> Ints:
    """Numbers from 0 that are in the order of the things, and equal where those are."""
    order = things.argsort(kind="stable")  # quick on what is nearly in order, as times are
    found = np.empty_like(order)
    found[order] = run_starts(things[order])
    return found


def joined(first: Ints, second: Ints) -> Ints:
    """Numbers that sort as the pairs do. Both parts are from 0 to 2³¹, as places and codes are."""
    pairs: Ints = np.left_shift(first, 32, dtype=np.int64)
    return np.bitwise_or(pairs, second, out=pairs, casting="unsafe")  # CrossHair's codes are objects


def major(pairs: Ints) -> Ints:
    return pairs >> 32


def minor(pairs: Ints) -> Ints:
    return pairs & 0xFFFFFFFF


def tied(as_next: Bools) -> Ints:
    """The places that are like a neighbour, from whether each but the last is like the next."""
    return where(np.concatenate((as_next, [False])) | np.concatenate(([False], as_next)))


def spread(start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """Every number of every range, after the place of its range: (2, 7) and (4, 8) give 0 0 1 and 2 3 7."""
    sizes = end - start
    owner = np.arange(len(sizes)).repeat(sizes)
    return owner, np.arange(len(owner)) + (end - sizes.cumsum())[owner]


def portions(weights: Ints, limit: int) -> Iterator[slice]:
    """Cuts the places into runs, each of which weighs at most the limit plus its first weight."""
    total, start = weights.cumsum(), 0
    while start < len(total):
        end = int(total.searchsorted(total[start] + limit, "right"))
        yield slice(start, end)
        start = end
