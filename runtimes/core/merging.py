"""A three-way merge of a sandbox: what it forked, what it wrote, and what the memory holds now."""

from collections.abc import Mapping

from latticework.runtimes.contracts import ensure, require
from latticework.runtimes.core.validation import stale
from latticework.runtimes.errors import MergeConflict
from latticework.runtimes.records import Versions
from latticework.runtimes.reducers import Merge
from latticework.runtimes.values import decode, encode, same


@require(lambda base, ours, theirs: ours.keys() <= base.keys() <= theirs.keys(), "every cell has a base")
@ensure(lambda ours, result: result.keys() == ours.keys(), "just the sandbox's cells are written")
def merged(
    base: Versions, ours: Mapping[str, str], theirs: Versions, reducers: Mapping[str, Merge]
) -> dict[str, str]:
    moved = [cell for cell in sorted(base) if not same(base[cell].value, theirs[cell].value)]
    if conflicts := tuple(stale(cell, base[cell], theirs[cell]) for cell in moved if cell not in reducers):
        raise MergeConflict(conflicts)
    return dict(ours) | {
        cell: encode(reducers[cell](decode(base[cell].value), decode(ours[cell]), decode(theirs[cell].value)))
        for cell in moved
        if cell in ours
    }
