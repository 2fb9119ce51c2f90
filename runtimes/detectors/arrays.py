"""The few operations on arrays that the detectors need and NumPy lacks."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]  # or narrower, for codes
Bools = NDArray[np.bool_]
Things = NDArray[Any]  # Python objects, or numbers that compare as those do

NULL = 0  # the code of None


def ints(items: Iterable[int]) -> Ints:
    return np.fromiter(items, np.int64)


def objects(items: Iterable[Any]) -> Things:
    return np.fromiter(items, object)


def where(mask: Bools) -> Ints:
    return mask.nonzero()[0]


def new_codes() -> dict[Any, int]:
    """Gives each key a number when it is first looked up, so `list(codes)[code]` is that key."""
    return defaultdict(count(NULL + 1).__next__, {None: NULL})


def coded(items: Iterable[Hashable]) -> Ints:
    return ints(map(new_codes().__getitem__, items))


def joined(first: Ints, second: Ints) -> Ints:
    """Numbers that sort as the pairs do. Both parts are from 0 to 2³¹, as places and codes are."""
    pairs = np.left_shift(first, 32, dtype=np.int64)
    pairs |= second
    return pairs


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
