"""Several traces as one history, as the workers of one service write them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from latticework.spec.operation import Operation, to_json
from latticework.spec.sorts import OpId
from latticework.traces.assembled import Assembled, Place
from latticework.traces.errors import TraceError
from latticework.traces.reader import About, Progress, misspelt, opened
from latticework.traces.times import NUMBER

EARLIEST = 10**9  # September 2001 in seconds. A smaller number is a count, which only its own worker shares


@dataclass(frozen=True)
class _Part:
    about: About
    history: Sequence[Operation]
    lines: Sequence[int]
    warnings: Sequence[str]
    clock: str
    ids: frozenset[OpId]  # empty if it gives none, as a position means nothing to another file


def merged(files: Sequence[str], progress: Progress) -> Assembled:
    """An id that only one file has is kept, so that `preds` can cross files. Others get their file's name."""
    parts = [_read(file, progress) for file in files]
    for part in parts:
        if part.clock != parts[0].clock:
            cause = f"has {part.clock}, but {parts[0].about.path} has {parts[0].clock}"
            raise TraceError(part.about.path, None, None, f"{cause}: merged traces need one clock")
    uses = Counter(chain.from_iterable(part.ids for part in parts))
    return Assembled(
        f"{len(parts):,} merged traces" if len(parts) > 1 else parts[0].about.path,
        chain.from_iterable(_records(part, uses) for part in parts),
        [Place(part.about.path, line) for part in parts for line in part.lines],
        parts[0].about.timestamps,
        tuple(each for part in parts for each in part.warnings),
        tuple(dict.fromkeys(each for part in parts for each in part.about.doubts)),
    )


def _read(file: str, progress: Progress) -> _Part:
    with opened(file, progress) as trace:
        about, history, records = trace.about, trace.table.history, trace.records
        clock = records.clock.kind
        if clock == NUMBER:
            clock = _unit(about.path, history[-1].write_time)
        ids = frozenset(op.id for op in history if "id" in records.carried)
        lines = [records.line_of[op.id] for op in history]
        return _Part(about, history, lines, misspelt(about.path, records), clock, ids)


def _unit(path: str, time: float) -> str:
    if time < EARLIEST:
        cause = f"its last time is {time}, a count that cannot be compared with another file's"
        raise TraceError(path, None, None, f"{cause}; log ISO 8601 timestamps, or seconds since 1970")
    prefix = ("", "milli", "micro", "nano")[sum(time >= EARLIEST * 1000**power for power in (1, 2, 3))]
    return f"{prefix}seconds since 1970"


def _records(part: _Part, uses: Counter[OpId]) -> Iterator[dict[str, Any]]:
    own = {op.id for op in part.history}
    spellings = own | set(map(str, own))

    def named(id: OpId) -> OpId:
        is_shared = uses[id] == 1 and (id in part.ids or id not in spellings)
        return id if is_shared else f"{part.about.path}#{id}"

    for op in part.history:
        record = to_json(op) | {"id": named(op.id), "preds": sorted(map(named, op.preds), key=str)}
        yield {field: held for field, held in record.items() if field not in part.about.missing}
