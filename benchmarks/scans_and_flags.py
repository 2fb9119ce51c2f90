"""The cost of a scan among other cells, and of a commit at L5 among effects that it does not supersede."""

import argparse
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=100_000)
    parser.add_argument("--effects", type=int, default=10_000)
    asked = parser.parse_args()
    names = [f"booking/{n}" for n in range(LISTED)]
    with tempfile.TemporaryDirectory() as folder:
        for store in ("memory", "sqlite"):
            urls = (None if store == "memory" else f"sqlite:///{folder}/{n}.db" for n in range(5))
            few, many = with_cells(next(urls), 0), with_cells(next(urls), asked.cells)
            by_name, scan = (lambda tx: tx.read_many(names)), (lambda tx: tx.scan("booking/"))
            named, alone, among = medians([(few, by_name), (few, scan), (many, scan)])
            print(
                f"{store}: {LISTED} cells by name {named:.0f} µs, by scan {alone:.0f} µs, "
                f"among {asked.cells:,} others {among:.0f} µs"
            )
            cases = [("L4", 1), ("L5", 1), ("L5", asked.effects)]
            plain, one, all = medians([(with_effects(level, next(urls), n), write) for level, n in cases])
            print(
                f"{store}: a commit at L4 {plain:.0f} µs, at L5 with one effect {one:.0f} µs, "
                f"with {asked.effects:,} {all:.0f} µs"
            )


if __name__ == "__main__":
    main()
