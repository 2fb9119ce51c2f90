"""How a write and a retraction change a cell, and what a cell held earlier."""

from collections.abc import Callable

from latticework.runtimes.contracts import ensure
from latticework.runtimes.records import Entry, Version
from latticework.runtimes.values import same


@ensure(
    lambda old, result: result.changes == old.changes + (not same(old.value, result.value)),
    "a change is counted exactly when the value differs",
)
def assigned(old: Version, value: str, writer: int, agent: str, restored: bool) -> Version:
    """The cell after a write, or after a retraction has `restored` an earlier one."""
    if same(old.value, value):
        return Version(value, writer, old.changes, old.agent, old.restored, old.line)
    return Version(value, writer, old.changes + 1, agent, restored, old.line)


@ensure(
    lambda time, result: result is None or (not result.aborted and result.id <= time),
    "the write stands, and was made by that time",
)
def latest_surviving(cell: str, writer: int, time: int, log: Callable[[int], Entry | None]) -> Entry | None:
    """Follows the cell's writes back from `writer`. None if the log holds no such write up to `time`."""
    entry = log(writer)
    while entry and (entry.aborted or entry.id > time):
        entry = log(entry.replaced[cell])
    return entry
