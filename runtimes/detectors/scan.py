"""Finds the last row of a range that has none of some marks, such as an agent and a value.

A plain scan is quadratic when ranges are long and nearly everything in them is ruled out. So the rows are
cut into aligned blocks of 2, 4, 8..., and a block that a search has ruled out remembers the marks that did
it. A later search that avoids those marks too steps over the whole block, which leaves about log n steps to
each. The stretch that the last search ruled out is remembered in the same way, so that a run of like
searches takes one step each.
"""

from collections.abc import Callable, Collection, Hashable

from latticework.runtimes.contracts import ensure

Mark = Hashable
Reasons = tuple[Mark, ...]  # each row of a block has one of these at least
Objection = Callable[[int], Mark | None]  # a mark of the row that is to be avoided, if it has one


class Scan:
    """Between searches a row may gain marks, but never lose one."""

    def __init__(self) -> None:
        self._reasons: dict[int, tuple[Reasons, ...]] = {}  # by the middle of the block
        self._stretch: tuple[int, int, Reasons] = 0, 0, ()

    @ensure(
        lambda start, end, objection, result: (
            result is None or (start <= result < end and objection(result) is None)
        ),
        "the row is in the range, and has no mark to avoid",
    )
    def last(self, start: int, end: int, avoid: Collection[Mark], objection: Objection) -> int | None:
        place, size = end, 1  # the very last is most often the one
        reasons: Reasons = ()
        known_start, known_end, known = self._stretch
        while place > start:
            if known_start < place <= known_end and all(map(avoid.__contains__, known)):
                place, reasons = max(start, known_start), _either(known, reasons)
            else:
                found = self._search(place, size, avoid, objection)
                if isinstance(found, int):
                    self._stretch = place, end, reasons
                    return found
                place, reasons = place - size, _either(reasons, found)
            size = place & -place
            while size > place - start:
                size //= 2
        self._stretch = start, end, reasons
        return None

    def _search(self, end: int, size: int, avoid: Collection[Mark], objection: Objection) -> int | Reasons:
        if size == 1:
            mark = objection(end - 1)
            return end - 1 if mark is None else (mark,)
        half = size // 2
        known = self._reasons.get(end - half, ())
        for reasons in known:
            if all(map(avoid.__contains__, reasons)):
                return reasons
        later = self._search(end, half, avoid, objection)
        if isinstance(later, int):
            return later
        earlier = self._search(end - half, half, avoid, objection)
        if isinstance(earlier, int):
            return earlier
        reasons = _either(later, earlier)
        self._reasons[end - half] = (*known, reasons)
        return reasons


def _either(some: Reasons, others: Reasons) -> Reasons:
    if not some or some == others:
        return others
    return some + tuple(mark for mark in others if mark not in some)
