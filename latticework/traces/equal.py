"""Finds the equal ones among millions of short lines.

A dict of that size waits for memory at every look-up. So the lines are sorted by a hash, and each is then
compared with the first that has its hash. Only those that differ from it go through a dict.
"""

from collections.abc import Iterator
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticework.runtimes.detectors.arrays import Ints, where

LONGEST = 64  # bytes in a line
AT_ONCE = 1 << 14  # lines, few enough for the processor's cache

_MASKS = np.tri(LONGEST + 1, LONGEST, -1, np.uint8) * 255  # row n keeps n bytes
_MULTIPLIERS = np.array([pow(0x9E3779B97F4A7C15, 3 * n + 1, 1 << 64) for n in range(LONGEST // 4)], np.uint64)


def first_equal(*parts: bytes | bytearray) -> Ints:
    """For each line of the parts together, the first that equals it. No line may hold a NUL."""
    text = b"".join((b"\n", *parts, bytes(LONGEST)))
    starts = where(np.frombuffer(text, np.uint8) == ord("\n"))
    starts += 1
    sizes = np.subtract(starts[1:], starts[:-1] + 1).astype(np.uint8)
    width = 4 * ceil(sizes.max(initial=1) / 4)
    windows: NDArray[np.void] = np.ndarray(len(text) - width + 1, f"V{width}", text, strides=(1,))
    masks = _MASKS[:, :width].copy().view(np.uint32)

    def words(rows: Ints | slice) -> NDArray[np.uint32]:
        return windows[starts[rows]].view(np.uint32).reshape(-1, width // 4) & masks.take(sizes[rows], axis=0)

    hashes = np.empty(len(sizes), np.uint64)
    for some in _pieces(len(sizes)):
        hashes[some] = words(some) @ _MULTIPLIERS[: width // 4]
    first, collided = _first_alike(hashes), dict[bytes, int]()
    for some in _pieces(len(sizes)):
        rows = some.start + where(first[some] < np.arange(some.start, some.stop))
        for row in rows[(words(rows) != words(first[rows])).nonzero()[0]].tolist():
            first[row] = collided.setdefault(text[starts[row] : starts[row + 1]], row)
    return first


def _first_alike(hashes: NDArray[np.uint64]) -> Ints:
    """For each, the first with the same high bits. The low bits give way to its row, as `argsort` is slow."""
    low = (1 << len(hashes).bit_length()) - 1
    keys = hashes.view(np.int64)
    keys &= ~low
    keys |= np.arange(len(keys))
    keys.sort()
    leads = np.ones(len(keys), bool)
    leads[1:] = (keys[1:] ^ keys[:-1]).view(np.uint64) > low
    keys &= low
    first: NDArray[Any] = np.empty(len(keys), np.int32)
    first[keys] = keys[leads].astype(np.int32).repeat(np.diff(where(leads), append=len(keys)))
    return first


def _pieces(size: int) -> Iterator[slice]:
    return (slice(start, min(start + AT_ONCE, size)) for start in range(0, size, AT_ONCE))
