"""The cost of one operation at L4, a read and a write, beside unguarded baselines.

python benchmarks/runtime.py [--operations 100000] [--postgres URL]
"""

import argparse
import sqlite3
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import psycopg
from langgraph.store.memory import InMemoryStore
from places import durable_places

from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.runtime import Runtime

Step = Callable[[], object]
Clock = Callable[[], float]
ROUNDS = 41


def increment(tx: Transaction) -> None:
    """Each operation reads the last one's write, so they form one chain of dependencies."""
    tx.write("n", {"count": (tx.read("n") or {"count": 0})["count"] + 1})


def ours(runtime: Runtime) -> Step:
    return lambda: runtime.run("agent", increment)


def by_hand(runtime: Runtime) -> Step:
    """Without the retry loop and its scope."""

    def step() -> None:
        increment(tx := runtime.begin("agent"))
        tx.commit()

    return step


def langgraph() -> Step:
    store = InMemoryStore()
    store.put(("cells",), "n", {"count": 0})
    return lambda: store.put(("cells",), "n", {"count": store.get(("cells",), "n").value["count"] + 1})


def bare(connection, begin: str) -> Step:
    connection.execute("CREATE TABLE counter (id INTEGER PRIMARY KEY, n INTEGER)")
    connection.execute("INSERT INTO counter VALUES (1, 0)")

    def step() -> None:
        connection.execute(begin)
        connection.execute("UPDATE counter SET n = n + 1 WHERE id = 1")
        connection.execute("COMMIT")

    return step


def bare_sqlite(path: Path) -> Step:
    connection = sqlite3.connect(path, isolation_level=None)
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON"):
        connection.execute(f"PRAGMA {pragma}")
    return bare(connection, "BEGIN IMMEDIATE")


def microseconds(step: Step, count: int, clock: Clock) -> float:
    start = clock()
    for _ in range(count):
        step()
    return (clock() - start) / count * 1e6


def compare(name: str, step: Step, against: str, baseline: Step, count: int, clock: Clock) -> None:
    """In alternating rounds, so that both meet the same noise."""
    rounds = [(microseconds(step, count, clock), microseconds(baseline, count, clock)) for _ in range(ROUNDS)]
    cost, base = (statistics.median(each) for each in zip(*rounds, strict=True))
    print(f"| {name} | {cost:.1f} µs | {against} | {base:.1f} µs | {base / cost:.2f} |")


def growth(name: str, new_runtime: Callable[[int], Runtime], operations: int) -> None:
    """Stores of each size, in alternating rounds and by CPU time, so that noise does not pass for a trend."""
    steps = []
    for size in sizes(operations):
        runtime = new_runtime(size)
        steps.append(ours(runtime))
        for _ in range(size // 1000):
            with runtime.store.atomic():  # one flush for a thousand, only to fill the store sooner
                microseconds(steps[-1], 1000, time.process_time)
    rounds = [[microseconds(step, 25, time.process_time) for step in steps] for _ in range(ROUNDS)]
    costs = (statistics.median(each) for each in zip(*rounds, strict=True))
    print(f"| {name} | {' | '.join(f'{cost:.1f} µs' for cost in costs)} |")


def sizes(operations: int) -> list[int]:
    return [10**power for power in range(3, 10) if 10**power <= operations]


def bytes_kept(count: int) -> float:
    step = ours(Runtime("L4"))
    tracemalloc.start()
    microseconds(step, count, time.process_time)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return kept / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=100_000, help="how far the history grows")
    parser.add_argument(
        "--postgres", metavar="URL", help="a database to use, in place of a server of its own"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, durable_places(args.postgres) as places:
        folder = Path(name)
        print(
            "| Store | An operation | Baseline | Its cost | Our rate over its rate |\n|---|---|---|---|---|"
        )
        against = "get and put on LangGraph's `InMemoryStore`"
        compare("memory", ours(Runtime("L4")), against, langgraph(), 1000, time.process_time)
        compare("memory, by hand", by_hand(Runtime("L4")), "the same", langgraph(), 1000, time.process_time)
        against, runtime = "one-row `BEGIN IMMEDIATE … COMMIT`", Runtime("L4", f"sqlite:///{folder}/ours.db")
        compare("SQLite", ours(runtime), against, bare_sqlite(folder / "bare.db"), 200, time.perf_counter)
        if "PostgreSQL" in places:
            with places["PostgreSQL"]() as url, Runtime("L4", url) as runtime:
                against, baseline = "one-row `BEGIN … COMMIT`", psycopg.connect(url, autocommit=True)
                compare("PostgreSQL", ours(runtime), against, bare(baseline, "BEGIN"), 50, time.perf_counter)

        columns = [f"{size:,}" for size in sizes(args.operations)]
        print(
            f"\n| CPU time after this many operations | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}"
        )
        growth("memory", lambda size: Runtime("L4"), args.operations)
        growth("SQLite", lambda size: Runtime("L4", f"sqlite:///{folder}/{size}.db"), args.operations)
    print(f"\nIn memory, a chain of 20,000 operations keeps {bytes_kept(20_000):.0f} bytes for each.")


if __name__ == "__main__":
    main()
