"""Times `latticework check` beside `json.loads` on the same lines, and prints Markdown tables.

    python benchmarks/check.py [--operations 1000000] [--repeats 5] [SHAPE...]

The command is timed whole, from start to exit, as CPU time. The baseline is the least that `json.loads` can
be charged: the lines are in memory already, and each result is dropped at once. A shared machine's
speed drifts, so each ratio is of two timings taken one after the other, and the median of those counts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from operator import truediv
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

Record = dict[str, Any]


def mixed(size: int, width: int = 1000) -> Iterator[Record]:
    """32 agents on 1,000 cells. Each reads two, thinks for up to 32 commits and writes one; 1% abort."""
    random = Random(0)
    versions: list[list[int]] = [[] for _ in range(width)]
    for n in range(size):
        began = max(0, n - random.randrange(32))
        cells = random.sample(range(width), 2)
        seen = {cell: next((v for v in reversed(versions[cell]) if v < began), None) for cell in cells}
        versions[cells[0]].append(n)
        yield {
            "id": n,
            "agent": f"agent-{n % 32}",
            "read_time": began,
            "write_time": n + 1,
            "read_values": {f"doc/{cell}": None if v is None else f"draft {v}" for cell, v in seen.items()},
            "write_values": {f"doc/{cells[0]}": f"draft {n}"},
            "preds": [v for v in seen.values() if v is not None],
            "aborted": random.random() < 0.01,
        }


def every_field(size: int) -> Iterator[Record]:
    """The same with tools, effects and replicas, so that all 13 anomalies are checked."""
    tools = ["search@v1", "mail@v1", "shell@v2"]
    for n, record in enumerate(mixed(size)):
        effects = ["search", f"mail {n}"]
        yield record | {
            "planned_tool": "mail@v1",
            "read_registry": tools,
            "write_registry": tools[::2] if n % 1000 == 1 else tools,
            "io": effects,
            "co": effects[::-1] if n % 1000 == 2 else effects,
            "compensated": [],
            "replica": "east" if n % 2 else "west",
            "trace_version": 1,
        }


def timestamps(size: int) -> Iterator[Record]:
    start = datetime(2026, 6, 1, tzinfo=UTC)
    for record in mixed(size):
        times = {name: start + timedelta(milliseconds=record[name]) for name in ("read_time", "write_time")}
        yield record | {name: moment.isoformat() for name, moment in times.items()}


def paper(size: int) -> Iterator[Record]:
    """The records that the paper's authors publish: sets beside the values, and effects that are pairs."""
    for record in mixed(size):
        effects = list(record["write_values"].items())
        sets = {"read_set": [*record["read_values"]], "write_set": [*record["write_values"]]}
        tools = {"planned_tool": None, "tools_visible_at_read": ["code", "search"], "tools_used": []}
        yield {"txn": record.pop("id"), **record, **sets, **tools, "io": effects, "co": effects}


def shuffled(size: int) -> Iterator[Record]:
    """Every field, and the lines in random order."""
    # Held as text, because Linux counts the peak memory of this process towards that of its children.
    lines = list(map(json.dumps, every_field(size)))
    Random(0).shuffle(lines)
    return map(json.loads, lines)


def _one_cell(n: int, began: int, seen: Any, written: Any) -> Record:
    return {
        "id": n,
        "agent": f"agent-{n % 32}",
        "read_time": began,
        "write_time": n + 1,
        "read_values": {"counter": seen},
        "write_values": {"counter": written},
    }


def hot_cell(size: int) -> Iterator[Record]:
    """Every operation loses an update."""
    return (_one_cell(n, max(0, n - 8), n - 9 if n > 8 else None, n) for n in range(size))


def long_windows(size: int, width: int = 1000) -> Iterator[Record]:
    """Every operation reads at the start of the run."""
    for record in mixed(size, width):
        yield record | {"read_time": 0, "read_values": dict.fromkeys(record["read_values"]), "preds": []}


def all_in_skew(size: int) -> Iterator[Record]:
    """The same on 32 cells, so that nearly every operation has every kind of race, at any size."""
    return long_windows(size, 32)


def shared_log(size: int) -> Iterator[Record]:
    """The same, but all write to one log too. So each has thousands of near partners, and none is in skew."""
    for record in all_in_skew(size):
        yield record | {"write_values": record["write_values"] | {"log": record["id"]}}


def reordered(size: int) -> Iterator[Record]:
    """Every field, and the effects of every operation land in the wrong order."""
    return (record | {"co": record["io"][::-1]} for record in every_field(size))


def prose(size: int, sentences: int = 4) -> Iterator[Record]:
    """Each value is a paragraph of about 220 bytes."""
    start = "The quarterly plan was revised after the review. " * sentences + "See also the "
    for record in mixed(size):
        sides = {side: record[side].items() for side in ("read_values", "write_values")}
        yield record | {side: {cell: v and start + v for cell, v in items} for side, items in sides.items()}


def pages(size: int) -> Iterator[Record]:
    """Each value is a page of 2 kB. A million of these fill 6 GB of disk, so this runs only by name."""
    return prose(size, 40)


def coarse(size: int) -> Iterator[Record]:
    """A slow clock, on which a thousand operations share each time."""
    for record in mixed(size):
        yield record | {name: record[name] // 1000 for name in ("read_time", "write_time")}


def rewrites(size: int) -> Iterator[Record]:
    """One cell, one value, and windows that span the run: every pair overlaps, and none is an anomaly."""
    return (_one_cell(n, min(n, 1), "same" if n else None, "same") for n in range(size))


def chain(size: int) -> Iterator[Record]:
    """Each operation builds on the last, and the first is retracted."""
    for n in range(size):
        yield _one_cell(n, n, n - 1 if n else None, n) | {"preds": [n - 1] if n else [], "aborted": n == 0}


AWKWARD = chain, hot_cell, rewrites, long_windows, all_in_skew, shared_log, reordered
SHAPES: dict[str, Callable[[int], Iterator[Record]]] = {
    shape.__name__.replace("_", "-"): shape
    for shape in (every_field, mixed, timestamps, paper, shuffled, prose, pages, coarse, *AWKWARD)
}


def write(path: Path, records: Iterator[Record]) -> Path:
    with path.open("w") as file:
        file.writelines(f"{json.dumps(record)}\n" for record in records)
    return path


def loads_seconds(path: Path) -> float:
    seconds = 0.0
    with path.open() as file:
        while lines := list(islice(file, 10_000)):
            start = time.process_time()
            deque(map(json.loads, lines), maxlen=0)
            seconds += time.process_time() - start
    return seconds


def check_cost(path: Path) -> tuple[float, float]:
    """CPU seconds and peak gigabytes."""
    command = [sys.executable, "-m", "latticework", "check", str(path)]
    environment = os.environ | {"LATTICEWORK_CONTRACTS": "0"}
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        raise SystemExit(f"{' '.join(command)} exited with status {process.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def figures(whole: Path, tenth: Path, repeats: int) -> str:
    runs = [(loads_seconds(whole), *check_cost(whole), check_cost(tenth)[0]) for _ in range(repeats)]
    baselines, seconds, gigabytes, tenths = zip(*runs, strict=True)
    ratios = list(map(truediv, seconds, baselines))
    return (
        f"{median(baselines):.1f} s | {median(seconds):.1f} s"
        f" | {median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
        f" | {max(gigabytes):.2f} GB | {median(map(truediv, seconds, tenths)):.1f} times"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "shapes", nargs="*", metavar="SHAPE", help=f"of {', '.join(SHAPES)}; default: not pages"
    )
    parser.add_argument("--operations", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    if unknown := set(args.shapes) - SHAPES.keys():
        parser.error(f"no shape is named {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as folder:
        whole, tenth = Path(folder, "whole.jsonl"), Path(folder, "tenth.jsonl")
        start_up = median(check_cost(write(whole, every_field(10)))[0] for _ in range(args.repeats))
        print(f"A trace of 10 operations: {start_up:.2f} s. Of {args.operations:,}:\n")
        print("| Shape | `json.loads` | `check` | Ratio | Peak memory | Against a tenth of the trace |")
        print("|---|--:|--:|--:|--:|--:|")
        for name in args.shapes or [name for name in SHAPES if name != "pages"]:
            write(whole, SHAPES[name](args.operations))
            write(tenth, SHAPES[name](args.operations // 10))
            print(f"| {name} | {figures(whole, tenth, args.repeats)} |", flush=True)


if __name__ == "__main__":
    main()
