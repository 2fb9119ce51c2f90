"""From what was recorded, to a history that claims no more than was seen."""

import copy
from collections.abc import Iterable

from latticework.runtimes.recording.batches import UNKNOWN
from latticework.runtimes.recording.timeline import NOBODY, Record, record, renumbered
from latticework.spec.operation import stamped

_TOOLS: Record = {"planned_tool": None, "read_registry": [], "write_registry": []}
_EFFECTS: Record = {"io": [], "co": []}


def history_of(records: Iterable[Record], lacks_store: bool) -> list[Record]:
    """A field that no record carries is missing, and `check` then says that what needs it is unchecked."""
    found = list(records)
    if lacks_store:
        now = max((each["write_time"] for each in found), default=0)
        found.append(record(NOBODY, now, now + 1))
    tools_are_known = not any(each.get("planned_tool") is UNKNOWN for each in found)
    neutral = (_TOOLS if tools_are_known else {}) | (_EFFECTS if any("io" in each for each in found) else {})
    return [
        stamped(copy.deepcopy(each | neutral | each if tools_are_known else _without_tools(neutral | each)))
        for each in renumbered(found)
    ]


def _without_tools(operation: Record) -> Record:
    return {field: value for field, value in operation.items() if field not in _TOOLS}
