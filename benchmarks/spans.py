"""Time and memory of `latticework check` on spans, beside `json.loads` of the same lines.

python benchmarks/spans.py [--spans 100000]
"""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from check import HEADINGS, figures

TOOLS = (
    '[tools.read_note]\nreads = "note/{key}"\n[tools.write_note]\nwrites = "note/{key}"\nvalue = "{value}"\n'
)


def span(run: int, number: int, start: int, end: int, told: dict[str, str]) -> str:
    ids = {"traceId": f"{run:032x}", "spanId": f"{4 * run + number:016x}"}
    ids |= {"parentSpanId": f"{4 * run:016x}"} if number else {}
    times = {"startTimeUnixNano": str(10**18 + start), "endTimeUnixNano": str(10**18 + end)}
    attributes = [{"key": f"gen_ai.{key}", "value": {"stringValue": text}} for key, text in told.items()]
    return json.dumps(
        {"resourceSpans": [{"scopeSpans": [{"spans": [ids | times | {"attributes": attributes}]}]}]}
    )


def call(tool: str, result: str, **arguments: str) -> dict[str, str]:
    told = {"operation.name": "execute_tool", "tool.name": tool}
    return told | {"tool.call.arguments": json.dumps(arguments), "tool.call.result": result}


def lines(spans: int, width: int) -> Iterator[str]:
    """Each run reads a note and later writes it. Ten runs are under way at a time, on that many notes."""
    rng, notes, runs = random.Random(0), {}, spans // 3
    keys = [str(rng.randrange(width)) for _ in range(runs)]
    for run in range(runs + 10):
        now, done = 100 * run, run - 10
        if run < runs:
            yield span(run, 1, now, now + 5, call("read_note", notes.get(keys[run], "empty"), key=keys[run]))
        if done >= 0:
            notes[keys[done]] = value = f"text {done}"
            yield span(done, 2, now + 10, now + 150, call("write_note", "ok", key=keys[done], value=value))
            yield span(
                done, 0, 100 * done, now + 160, {"operation.name": "invoke_agent", "agent.name": "clerk"}
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--spans", type=int, default=100_000)
    size = parser.parse_args().spans
    print(f"Of {size:,} spans:\n\n{HEADINGS}")
    with tempfile.TemporaryDirectory() as folder:
        whole, tenth, tools = (Path(folder, name) for name in ("whole.jsonl", "tenth.jsonl", "tools.toml"))
        tools.write_text(TOOLS)
        for name, notes in {"1,000 notes": 1000, "one note": 1}.items():
            for path, spans in (whole, size), (tenth, size // 10):
                with path.open("w") as file:
                    file.writelines(f"{line}\n" for line in lines(spans, notes))
            print(f"| {name} | {figures(whole, tenth, 1, '--tools', str(tools))} |", flush=True)


if __name__ == "__main__":
    main()
