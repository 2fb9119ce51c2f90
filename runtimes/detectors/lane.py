"""Finds the latest operation of a list that has none of some marks, such as an agent and a value.

A plain scan is quadratic when windows are long and nearly everything in them is ruled out, as with
thousands of rewrites of one value. So a lane is cut into aligned blocks of 2, 4, 8... operations, and a
block that a search has ruled out remembers the marks that did it. A later search that avoids those marks
too steps over the whole block, which leaves about log n steps to each. The stretch that the last fruitless
search ruled out is remembered in the same way, so that a run of like searches takes one step each.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence

from latticework.runtimes.contracts import ensure
from latticework.spec.operation import Operation

Mark = tuple[str, Hashable]
Reasons = tuple[Mark, ...]  # each operation of a block has one of these at least


class Lane:
    """`ops` is in commit order, and may grow. An operation may gain marks, but never lose one."""

    def __init__(self, ops: Sequence[Operation], marks: Callable[[Operation], Iterable[Mark]]) -> None:
        self.ops, self.marks = ops, marks
        self._reasons: dict[int, tuple[Reasons, ...]] = {}  # by the middle of the block
        self._stretch: tuple[int, int, Reasons] = 0, 0, ()

    @ensure(
        lambda self, after, avoid, result: (
            result is None or (result.write_time > after and all(m not in avoid for m in self.marks(result)))
        ),
        "the operation committed late enough, and has no mark to avoid",
    )
    def latest(self, end: int, after: float, avoid: Collection[Mark]) -> Operation | None:
        """The last of `ops[:end]` that committed after that time and has no mark to avoid."""
        start, size = end, 1  # the very last is most often the one
        reasons: Reasons = ()
        known_start, known_end, known = self._stretch
        while start and self.ops[start - 1].write_time > after:
            if known_start < start <= known_end and all(map(avoid.__contains__, known)):
                start, reasons = known_start, _either(known, reasons)
            else:
                found = self._search(start, size, avoid)
                if isinstance(found, Operation):
                    return found if found.write_time > after else None
                start, reasons = start - size, _either(reasons, found)
            size = start & -start
        self._stretch = start, end, reasons
        return None

    def _search(self, end: int, size: int, avoid: Collection[Mark]) -> Operation | Reasons:
        if size == 1:
            op = self.ops[end - 1]
            for mark in self.marks(op):
                if mark in avoid:
                    return (mark,)
            return op
        half = size // 2
        known = self._reasons.get(end - half, ())
        for reasons in known:
            if all(map(avoid.__contains__, reasons)):
                return reasons
        later = self._search(end, half, avoid)
        if isinstance(later, Operation):
            return later
        earlier = self._search(end - half, half, avoid)
        if isinstance(earlier, Operation):
            return earlier
        reasons = _either(later, earlier)
        self._reasons[end - half] = (*known, reasons)
        return reasons


def _either(some: Reasons, others: Reasons) -> Reasons:
    if not some or some == others:
        return others
    return some + tuple(mark for mark in others if mark not in some)
