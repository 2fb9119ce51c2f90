"""Time and memory of `latticework check` on spans, beside `json.loads` of the same lines.

python benchmarks/spans.py [SPANS]    # a million by default, and a tenth of that
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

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


def lines(spans: int) -> Iterator[str]:
    """Each run reads a note and later writes it. Ten runs are under way at a time, on 1,000 notes."""
    rng, notes, runs = random.Random(0), {}, spans // 3
    keys = [str(rng.randrange(1000)) for _ in range(runs)]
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


def measure(spans: int, folder: Path) -> str:
    file, tools = folder / "spans.jsonl", folder / "tools.toml"
    tools.write_text(TOOLS)
    with file.open("w") as out:
        out.writelines(f"{line}\n" for line in lines(spans))
    started = time.process_time()
    with file.open() as text:
        for line in text:
            json.loads(line)
    plain = time.process_time() - started
    command = [sys.executable, "-m", "latticework", "check", file, "--tools", tools]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 1, "some of the runs race"
    seconds = usage.ru_utime + usage.ru_stime
    return f"| {spans:,} | {plain:.1f} s | {seconds:.1f} s | {usage.ru_maxrss / 1e6:.2f} GB |"


if __name__ == "__main__":
    most = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    print("| Spans | `json.loads` | `check` | Peak memory |\n|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for size in most // 10, most:
            print(measure(size, Path(folder)))
