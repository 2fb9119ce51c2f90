"""The JSON Schema of a record. `python -m latticework.traces.schema` writes it to trace.schema.json."""

import json
from pathlib import Path
from typing import Any

import msgspec

from latticework.spec.operation import FIELDS, SHAPES, TRACE_VERSION
from latticework.spec.sorts import TIME
from latticework.traces.fields import KEYS, NULL_MEANS_NONE, REQUIRED
from latticework.traces.times import PATTERN

FILE = Path(__file__).with_name("trace.schema.json")


def schema() -> dict[str, Any]:
    keys = {
        name: {"description": key.meaning} | msgspec.json.schema(key.type | None)
        for name, key in KEYS.items()
    }
    for name in FIELDS:
        if SHAPES[name] is TIME:
            keys[name]["$ref"] = "#/$defs/time"
    time = "A number, in quotes or not, or an ISO 8601 timestamp. One trace has one kind."
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"Latticework trace record, version {TRACE_VERSION}",
        "description": (
            "One operation: one line of a JSON Lines file, or one item of a JSON array. Unknown fields are "
            f"ignored. An optional field that is null is as if left out, except {', '.join(NULL_MEANS_NONE)}."
        ),
        "type": "object",
        "properties": keys,
        "allOf": [
            {"anyOf": [_given(each) for each in (name, FIELDS[name].alias) if each]} for name in REQUIRED
        ],
        "$defs": {"time": {"description": time, "pattern": PATTERN}},
    }


def _given(name: str) -> dict[str, Any]:
    return {"required": [name], "properties": {name: {"not": {"type": "null"}}}}


def _text(document: dict[str, Any]) -> str:
    """A line for each key of a record."""
    keys = ",\n".join(
        f"    {json.dumps(name)}: {json.dumps(each)}" for name, each in document["properties"].items()
    )
    texts = {name: json.dumps(each) for name, each in document.items()} | {"properties": f"{{\n{keys}\n  }}"}
    return "{\n" + ",\n".join(f'  "{name}": {text}' for name, text in texts.items()) + "\n}\n"


if __name__ == "__main__":
    FILE.write_text(_text(schema()), encoding="utf-8")
