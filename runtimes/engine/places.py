"""Where a line is kept, so that no step costs more for a long one.

Its front is in the cell's version: the first, and any others that do not just wait. Behind that, each waiter
has a record of its own, under its place. So whenever anyone stands in a line, its front is not empty.
"""

from typing import NamedTuple

from latticework.runtimes.core import lines
from latticework.runtimes.records import Version
from latticework.runtimes.stores.base import Store
from latticework.spec.immutable import replace

WAITERS = "waiters"  # tokens, by cell and place
_END = "~"  # sorts after every place


class Spot(NamedTuple):
    """Where one operation stands. Its place counts only while it is behind the front."""

    cell: str
    front: lines.Line
    token: str
    place: int


def whole_line(store: Store, cell: str) -> lines.Line:
    with store.snapshot():
        behind = [token for _, token in store.scan(WAITERS, _prefix(cell))]
        return (*store.look([cell])[1][cell].line, *behind)


def join_behind(store: Store, cell: str, token: str) -> int:
    """Puts a waiter at the very end."""
    last = store.scan_back(WAITERS, _prefix(cell), _END, 1)
    place = _place(last[0][0]) + 1 if last else 0
    store.put(WAITERS, _prefix(cell) + _digits(place), token)
    return place


def leave(store: Store, cell: str, version: Version, token: str, place: int) -> None:
    if token not in version.line:
        store.delete(WAITERS, _prefix(cell) + _digits(place))
        return
    front = lines.left(version.line, token)
    if not front:
        for key, waiter in store.scan(WAITERS, _prefix(cell), limit=1):
            store.delete(WAITERS, key)
            front = lines.joined(front, waiter)
    store.put_cell(cell, replace(version, line=front))


def nearest(store: Store, spot: Spot, count: int) -> lines.Line:
    """At most so many of those ahead, the nearest first."""
    cell, front, token, place = spot
    if token in front:
        return front[: front.index(token)][::-1][:count]
    waiters = [waiter for _, waiter in store.scan_back(WAITERS, _prefix(cell), _digits(place), count)]
    return (*waiters, *front[::-1])[:count]


def distance(store: Store, spot: Spot) -> int:
    """How many are ahead. It also counts those who have left from the middle."""
    cell, front, token, place = spot
    if token in front:
        return front.index(token)
    ((first, _),) = store.scan(WAITERS, _prefix(cell), limit=1)
    return len(front) + place - _place(first)


def _prefix(cell: str) -> str:
    return f"{len(cell)} {cell} "  # with its length, so that it begins no other cell's keys


def _digits(place: int) -> str:
    return f"{place:012d}"


def _place(key: str) -> int:
    return int(key.rpartition(" ")[2])
