"""The cost of a scan among other cells, and of a commit at L5 among effects that it does not supersede."""

import argparse
import itertools
import statistics
import tempfile
import time

from latticework import Runtime

ROUNDS, OPERATIONS, LISTED = 15, 20, 10


def cost(runtime, work):
    """Of one operation, in microseconds of CPU time."""
    start = time.process_time()
    for _ in range(OPERATIONS):
        runtime.run("agent", work)
    return (time.process_time() - start) / OPERATIONS * 1e6


def medians(cases):
    """The rounds take turns, so that all meet the same noise."""
    rounds = [[cost(runtime, work) for runtime, work in cases] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def with_cells(url, others):
    runtime = Runtime("L4", url)
    with runtime.transaction("setup") as tx:
        for cell in (*(f"booking/{n}" for n in range(LISTED)), *(f"other/{n}" for n in range(others))):
            tx.write(cell, 1)
    return runtime


def with_effects(level, url, effects):
    runtime = Runtime(level, url)
    runtime.tools.offer("book", lambda: None)
    runtime.run("user", lambda tx: tx.write("date", 14))
    with runtime.store.atomic():  # one sync for all
        for _ in range(effects):
            runtime.run("booker", lambda tx: (tx.read("date"), tx.call("book")))
    return runtime


def write(tx):
    tx.write("date", 14)  # the value on which they all rest
    tx.write("n", (tx.read("n") or 0) + 1)


def column(urls, cells, effects):
    names = [f"booking/{n}" for n in range(LISTED)]
    few, many = with_cells(next(urls), 0), with_cells(next(urls), cells)
    by_name, scan = (lambda tx: tx.read_many(names)), (lambda tx: tx.scan("booking/"))
    reading = medians([(few, by_name), (few, scan), (many, scan)])
    cases = [("L4", 1), ("L5", 1), ("L5", effects)]
    return reading + medians([(with_effects(level, next(urls), n), write) for level, n in cases])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=100_000)
    parser.add_argument("--effects", type=int, default=10_000)
    asked = parser.parse_args()
    rows = (
        f"{LISTED} cells read by name (baseline)",
        "The same by a scan",
        f"The same scan among {asked.cells:,} other cells",
        "A commit of two cells at L4 (baseline)",
        "The same at L5, with one effect resting on a value that it writes again",
        f"The same with {asked.effects:,} such effects",
    )
    with tempfile.TemporaryDirectory() as folder:
        stores = itertools.repeat(None), (f"sqlite:///{folder}/{n}.db" for n in itertools.count())
        columns = [column(urls, asked.cells, asked.effects) for urls in stores]
    print("| Operation | Memory | SQLite |\n|---|--:|--:|")
    for row, memory, sqlite in zip(rows, *columns, strict=True):
        print(f"| {row} | {memory:,.0f} µs | {sqlite:,.0f} µs |")


if __name__ == "__main__":
    main()
