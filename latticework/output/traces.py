"""A witness's history as a trace file."""

import json

from latticework.spec.operation import History, to_json


def as_trace(history: History) -> str:
    return "".join(f"{json.dumps(to_json(op))}\n" for op in history)
