"""Times `latticework check` beside `json.loads` on the same lines, and prints Markdown tables.

    python benchmarks/check.py [--operations 200000] [--repeats 3] [SHAPE_OR_GROUP...]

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
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from operator import truediv
from pathlib import Path
from statistics import median
from typing import NamedTuple

from shapes import GROUPS, SHAPES

SETTINGS = {"LATTICEWORK_CONTRACTS": "0", "PYTHONDONTWRITEBYTECODE": "", "OPENBLAS_NUM_THREADS": "1"}
HEADINGS = """\
| Shape | `json.loads` | `check` | Ratio | Peak memory | Against a tenth of the trace |
|---|--:|--:|--:|--:|--:|"""


def write(path: Path, shape: str, size: int) -> None:
    with path.open("w") as file:
        file.writelines(f"{json.dumps(record)}\n" for record in SHAPES[shape](size))


def loads_seconds(path: Path) -> float:
    seconds = 0.0
    with path.open() as file:
        while lines := list(islice(file, 10_000)):
            start = time.process_time()
            deque(map(json.loads, lines), maxlen=0)
            seconds += time.process_time() - start
    return seconds


class Cost(NamedTuple):
    seconds: float  # of CPU
    elapsed: float
    gigabytes: float  # at the peak


def cost(*arguments: str) -> Cost:
    """Of running Python, with its bytecode cached as it is for an installed package."""
    command, start = [sys.executable, *arguments], time.perf_counter()
    process = subprocess.Popen(
        command, env=os.environ | SETTINGS, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        raise SystemExit(f"{' '.join(command)} exited with status {process.returncode}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, peak / 1e9)


def check_cost(path: Path, *options: str) -> Cost:
    return cost("-m", "latticework", "check", str(path), *options)


def spread(numbers: Sequence[float], digits: int, unit: str = "") -> str:
    extremes = f" ({min(numbers):.{digits}f} to {max(numbers):.{digits}f})" if len(numbers) > 1 else ""
    return f"{median(numbers):.{digits}f}{unit}{extremes}"


def figures(whole: Path, tenth: Path, repeats: int, *options: str) -> str:
    runs = [
        (loads_seconds(whole), *check_cost(whole, *options), check_cost(tenth, *options).seconds)
        for _ in range(repeats)
    ]
    baselines, seconds, _, gigabytes, tenths = zip(*runs, strict=True)
    ratios = list(map(truediv, seconds, baselines))
    return (
        f"{median(baselines):.1f} s | {median(seconds):.1f} s | {spread(ratios, 1)}"
        f" | {max(gigabytes):.2f} GB | {median(map(truediv, seconds, tenths)):.1f} times"
    )


def start_up(path: Path, repeats: int) -> str:
    """By the clock, as a user waits for it. The first run only fills the caches."""
    runs = [
        (check_cost(path).elapsed, cost("-c", "import msgspec, numpy").elapsed) for _ in range(repeats + 1)
    ]
    seconds, baselines = zip(*runs[1:], strict=True)
    return f"{spread(seconds, 2, ' s')}, beside {median(baselines):.2f} s to import msgspec and NumPy"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*", default=["usual"], help=f"of {', '.join([*GROUPS, *SHAPES])}")
    parser.add_argument("--operations", type=int, default=200_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.shapes) - SHAPES.keys() - GROUPS.keys():
        parser.error(f"no shape is named {', '.join(sorted(unknown))}")
    # Another process writes the traces, as Linux counts the peak memory of this one towards its children's.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
        whole, tenth = Path(folder, "whole.jsonl"), Path(folder, "tenth.jsonl")
        write(whole, "every-field", 10)
        print(f"A trace of 10 operations: {start_up(whole, 5 * args.repeats)}. Of {args.operations:,}:\n")
        print(HEADINGS)
        for name in (name for each in args.shapes for name in GROUPS.get(each, [each])):
            writer.submit(write, whole, name, args.operations).result()
            writer.submit(write, tenth, name, args.operations // 10).result()
            print(f"| {name} | {figures(whole, tenth, args.repeats)} |", flush=True)


if __name__ == "__main__":
    main()
