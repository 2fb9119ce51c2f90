"""The fields of a record in a trace file, and what each may hold."""

import difflib
from dataclasses import dataclass
from typing import Any

from latticework.spec.operation import TRACE_VERSION


@dataclass(frozen=True)
class Field:
    type: Any  # for msgspec. A field may also be null, which is as if it were left out
    expected: str  # the same in words


_ID = Field(int | str, "an integer or a string")
_AGENT = Field(str | int, "a string or an integer")
_TIME = Field(int | float | str, "a number or an ISO 8601 timestamp")
_VALUES = Field(dict[str, Any], "an object from cells to values")
_CELLS = Field(list[str], "a list of cells, each a string")
_TOOLS = Field(frozenset[str], "a list of tools, each a string")
_EFFECTS = Field(tuple[Any, ...], "a list of effects")

FIELDS = {
    "id": _ID,
    "txn": _ID,
    "agent": _AGENT,
    "agent_id": _AGENT,
    "read_time": _TIME,
    "write_time": _TIME,
    "read_values": _VALUES,
    "write_values": _VALUES,
    "read_set": _CELLS,
    "write_set": _CELLS,
    "planned_tool": Field(str, "a string or null"),
    "read_registry": _TOOLS,
    "tools_visible_at_read": _TOOLS,
    "write_registry": _TOOLS,
    "io": _EFFECTS,
    "co": _EFFECTS,
    "compensated": _EFFECTS,
    "aborted": Field(bool, "true or false"),
    "preds": Field(tuple[int | str, ...], "a list of ids, each an integer or a string"),
    "replica": Field(str, "a string or null"),
    "verbatim": Field(bool, "true or false"),
    "trace_version": Field(int, f"the integer {TRACE_VERSION}"),
}

ALIASES = {"txn": "id", "agent_id": "agent", "tools_visible_at_read": "read_registry"}
REGISTRIES = tuple(name for name, field in FIELDS.items() if field is _TOOLS)
REQUIRED = ("agent", "read_time", "write_time")
NULL_MEANS_NONE = ("planned_tool", "replica")  # a record that says null here does carry the field

_OTHER_WORDS = {"reads": "read_values", "writes": "write_values", "predecessors": "preds"}
_SPELLINGS = {name.replace("_", ""): name for name in FIELDS} | _OTHER_WORDS


def meant_by(unknown: str) -> str | None:
    """The field of which this name looks like a misspelling."""
    word = "".join(filter(str.isalnum, unknown[:40].lower()))
    swapped = [each for each in _SPELLINGS if len(each) > 3 and sorted(each) == sorted(word)]
    close = swapped or difflib.get_close_matches(word, _SPELLINGS, n=1, cutoff=0.82)
    return _SPELLINGS[close[0]] if close else None
