"""Decodes a batch of records into one list for each key, with the types checked."""

import codecs
import json
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import astuple

from latticework.spec.operation import FIELDS, TRACE_VERSION
from latticework.spec.values import freeze, freeze_canonical, number, show
from latticework.traces.errors import Fault
from latticework.traces.fields import KEYS
from latticework.traces.lines import Batch, broken

MOST_UNKNOWN = 256  # names of unknown keys that are remembered. A line with a further one is only slower

_TYPES = {name: key.type | None for name, key in KEYS.items()}
_RECURRING = {each for name, field in FIELDS.items() if field.recurs for each in (name, field.alias) if each}
_NULL = msgspec.Raw(b"null")


@dataclass(frozen=True)
class Decoded:
    by_key: dict[str, list[Any]]  # None where a record lacks the key
    lines: Sequence[int]
    freeze: Callable[[Any], Hashable]  # for the values in it


def decoded(batch: Batch, met: dict[str, int]) -> Decoded:
    """`met` has each name so far, with the line on which it first stood. New ones are added.

    msgspec decodes each line into a struct of just those names, so no line is searched for misspelt ones. A
    batch that it refuses is read again with `json`, which names the fault or brings a new name to light.
    """
    try:
        columns = zip(*map(astuple, map(_decoder(tuple(met)).decode, batch.texts)), strict=True)
        by_key = dict(zip(filter(KEYS.__contains__, met), map(list, columns), strict=False))
        for name in by_key.keys() & _RECURRING:
            by_key[name] = _recurring(name, by_key[name])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return _slowly(batch, met)
    return Decoded(by_key, batch.lines, freeze_canonical)


@lru_cache(maxsize=64)
def _decoder(names: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    """The known keys come first in its struct."""
    unknown = {
        f"unknown_{place}": name
        for place, name in enumerate(names)
        if name not in KEYS and name.isprintable() and not {'"', "\\"} & set(name)  # msgspec takes no other
    }
    fields: list[tuple[str, Any, Any]] = [
        (name, msgspec.Raw, _NULL) if name in _RECURRING else (name, _TYPES[name], None)
        for name in filter(KEYS.__contains__, names)
    ]
    fields += [(slot, msgspec.Raw, None) for slot in unknown]
    record = msgspec.defstruct("Record", fields, rename=unknown, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(record, float_hook=_finite)


def _recurring(name: str, texts: list[msgspec.Raw]) -> list[Any]:
    """A batch nearly always has one text throughout, which is then decoded once."""
    decode = msgspec.json.Decoder(_TYPES[name]).decode
    return (
        [decode(texts[0])] * len(texts) if texts.count(texts[0]) == len(texts) else list(map(decode, texts))
    )


def _finite(text: str) -> float:
    value = float(text)
    if math.isinf(value):
        raise ValueError("msgspec would write it as null")  # so the line goes the slow way
    return number(value)


def _slowly(batch: Batch, met: dict[str, int]) -> Decoded:
    records = [_parsed(batch, place) for place in range(len(batch.texts))]
    for record, line in zip(records, batch.lines, strict=True):
        _check(record, line)
        met |= {
            name: line for name in record if name not in met and (name in KEYS or len(met) < MOST_UNKNOWN)
        }
    by_key = {name: [record.get(name) for record in records] for name in met if name in KEYS}
    return Decoded(by_key, batch.lines, freeze)


def _parsed(batch: Batch, place: int) -> dict[str, Any]:
    """`json` also takes NaN, the infinities and half a surrogate pair, all of which Python writes."""
    text, line = batch.texts[place].removeprefix(codecs.BOM_UTF8), batch.lines[place]  # left by joining files
    try:
        record = json.loads(text.decode(), parse_float=number)
    except (ValueError, RecursionError):
        raise broken(text, line, last=batch.last and place == len(batch.texts) - 1) from None
    if not isinstance(record, dict):
        raise Fault(line, None, f"a record must be an object, not {show(freeze(record))}")
    return record


def _check(record: dict[str, Any], line: int) -> None:
    # The version comes first, as a newer one may have other types.
    if isinstance(version := record.get("trace_version"), int) and version != TRACE_VERSION:
        advice = "; upgrade Latticework" if version > TRACE_VERSION else ""
        cause = f"is {show(freeze(version))}, and this release reads only version {TRACE_VERSION}{advice}"
        raise Fault(line, "trace_version", cause)
    for name in filter(KEYS.__contains__, record):
        try:
            msgspec.convert(record[name], _TYPES[name])
        except (msgspec.ValidationError, UnicodeError):
            cause = f"must be {KEYS[name].expected}, not {show(freeze(record[name]))}"
            raise Fault(line, name, cause) from None
