"""Decodes a batch of records into one column per field, with the types checked."""

import codecs
import json
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import asdict, astuple

from latticework.spec.operation import TRACE_VERSION
from latticework.spec.values import freeze, number, show
from latticework.traces.errors import Fault
from latticework.traces.fields import FIELDS, REGISTRIES
from latticework.traces.lines import Batch, broken

MOST_UNKNOWN = 256  # names of unknown fields that are remembered. A line with a further one is only slower
_NULL = msgspec.Raw(b"null")
_REFUSED = (msgspec.DecodeError, UnicodeError, RecursionError)


@dataclass(frozen=True)
class Decoded:
    by_field: dict[str, list[Any]]  # None where a record lacks the field
    canonical: bool  # the values are such as msgspec can write again; see `lines_of`


class Decoder:
    """Learns the fields of a trace as it goes.

    msgspec decodes each line into a struct of the fields met so far, and refuses any other. A line that it
    refuses is read again with `json`, which either names the fault or brings a new field to light. So a
    field that a trace lacks costs nothing, and no line is searched for misspelt names.
    """

    def __init__(self) -> None:
        self.met: dict[str, int] = {}  # each name, with the line on which it first stood

    def decoded(self, batch: Batch) -> Decoded:
        try:
            records = map(_decoder(tuple(self.met), quick=True).decode, batch.texts)
            columns = dict(
                zip(self._known(), map(list, zip(*map(astuple, records), strict=True)), strict=False)
            )
            for name in columns.keys() & REGISTRIES:
                columns[name] = _registries(columns[name])
        except _REFUSED:
            rows = [self._row(batch, place) for place in range(len(batch.texts))]
            return Decoded({name: [row.get(name) for row in rows] for name in self._known()}, False)
        return Decoded(columns, True)

    def _known(self) -> list[str]:
        return [name for name in self.met if name in FIELDS]

    def _row(self, batch: Batch, place: int) -> dict[str, Any]:
        text, line = batch.texts[place], batch.lines[place]
        try:
            return asdict(_decoder(tuple(self.met), quick=False).decode(text))
        except _REFUSED:
            text = text.removeprefix(codecs.BOM_UTF8)  # left by joining files
        try:
            record = json.loads(text.decode(), parse_float=number)
        except (ValueError, RecursionError):
            raise broken(text, line, last=batch.last and place == len(batch.texts) - 1) from None
        if not isinstance(record, dict):
            raise Fault(line, None, f"a record must be an object, not {show(freeze(record))}")
        check_version(record.get("trace_version"), line)  # first, as a newer version may have other types
        for name in record:
            if name in FIELDS or len(self.met) < MOST_UNKNOWN:
                self.met.setdefault(name, line)
        return {name: _checked(name, value, line) for name, value in record.items() if name in FIELDS}


def check_version(version: Any, line: int) -> None:
    if isinstance(version, int) and version != TRACE_VERSION:
        advice = "; upgrade Latticework" if version > TRACE_VERSION else ""
        cause = f"is {show(freeze(version))}, and this release reads only version {TRACE_VERSION}{advice}"
        raise Fault(line, "trace_version", cause)


def _checked(name: str, value: Any, line: int) -> Any:
    try:
        return msgspec.convert(value, FIELDS[name].type | None)
    except (msgspec.ValidationError, UnicodeError):
        raise Fault(line, name, f"must be {FIELDS[name].expected}, not {show(freeze(value))}") from None


def _registries(texts: list[msgspec.Raw]) -> list[Any]:
    if texts.count(texts[0]) == len(texts):
        return [_registry(bytes(texts[0]))] * len(texts)
    return list(map(_registry, map(bytes, texts)))


@lru_cache(maxsize=1024)
def _registry(text: bytes) -> Any:
    """Registries seldom change, so each is decoded once, and operations share it."""
    return msgspec.json.decode(text, type=frozenset[str] | None)


@lru_cache(maxsize=64)
def _decoder(names: tuple[str, ...], *, quick: bool) -> msgspec.json.Decoder[Any]:
    """The known fields come first in its struct. A quick one leaves the registries as text."""
    unknown = {
        f"unknown_{place}": name
        for place, name in enumerate(names)
        if name not in FIELDS and name.isprintable() and not {'"', "\\"} & set(name)  # msgspec takes no other
    }
    fields = [
        (name, msgspec.Raw, _NULL) if quick and name in REGISTRIES else (name, FIELDS[name].type | None, None)
        for name in names
        if name in FIELDS
    ]
    fields += [(slot, msgspec.Raw, None) for slot in unknown]
    record = msgspec.defstruct("Record", fields, rename=unknown, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(record, float_hook=_finite)


def _finite(text: str) -> float:
    value = float(text)
    if math.isinf(value):
        raise ValueError("msgspec would write it as null")  # so the line goes the slow way
    return number(value)
