"""Finds a history in a state of anyone's specification: a variable `log` that holds operation records."""

from collections.abc import Mapping
from typing import Any

from latticework.proofs.tlc.states import NULL
from latticework.proofs.tlc.values import Fields, ModelValue, Opaque, as_function, ordered, write

_REQUIRED = {"agent", "read_time", "write_time"}
_NAMES = ("agent", "planned_tool", "replica")
_SETS_OF_NAMES = ("read_set", "write_set", "read_registry", "write_registry")


def records(variables: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The log as the records of a trace file; none if there is no such log.

    It may be a sequence, a function or a set of records or, as in Base.tla, a set of keys of `ops`.
    A record without an id gets its index, since that is what its successors' `preds` would hold.
    """
    log, ops = variables.get("log"), variables.get("ops")
    table = as_function(ops) if isinstance(ops, Mapping | tuple) else {}
    if isinstance(log, frozenset):
        log = {key: table[key] for key in log} if log <= table.keys() else tuple(ordered(log))
    entries = as_function(log) if isinstance(log, Mapping | tuple) else {}
    if not all(isinstance(entry, Fields) and entry.keys() >= _REQUIRED for entry in entries.values()):
        return []
    return [
        {"id": _json(key), **{name: _field(name, value) for name, value in entries[key].items()}}
        for key in ordered(entries)
    ]


def _field(name: str, value: Any) -> Any:
    if name in _NAMES:
        return None if _name(value) == NULL else _name(value)
    if name in _SETS_OF_NAMES and isinstance(value, frozenset | tuple):
        return sorted(map(_name, value))
    if name in ("read_values", "write_values") and isinstance(value, tuple):
        return _json(as_function(value))
    return _json(value)


def _name(value: Any) -> str:
    return value if isinstance(value, str) else write(value)


def _json(value: Any) -> Any:
    match value:
        case ModelValue(text) | Opaque(text):
            return text
        case Mapping():
            return {_name(key): _json(value[key]) for key in ordered(value)}
        case frozenset():
            return [_json(item) for item in ordered(value)]
        case tuple():
            return [_json(item) for item in value]
    return value
