"""The stores under a crowd: a long queue, many workers on one database, and large values.

python benchmarks/stores.py [queue] [workers] [size] [--postgres URL]

With a URL, each measurement gets a schema of its own there, which is dropped afterwards.
"""

import argparse
import asyncio
import multiprocessing
import random
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import psycopg
from places import Place, durable_places

from latticework import Runtime, Transaction

Worker = Callable[[str, str], Callable[[], object]]  # from a URL and a cell, one operation
FORK = multiprocessing.get_context("fork")
ROUNDS = 5


class Cost(NamedTuple):
    """In seconds. CPU time is that of the agents' process, without a server's."""

    wall: float
    cpu: float
    idle_cpu: float


async def increment(tx: Transaction) -> None:
    n = await tx.aread("n") or 0
    await asyncio.sleep(0)
    tx.write("n", n + 1)


def crowd(place: Place, agents: int, idle: float = 0) -> Cost:
    """All queue before the first has its turn, and then the queue stands still for `idle` seconds."""

    async def main(runtime: Runtime) -> float:
        door = runtime.enqueue("door", ["n"])
        tasks = [asyncio.create_task(runtime.arun(str(n), increment, queue=["n"])) for n in range(agents)]
        await asyncio.sleep(0)
        await runtime.arun("last", lambda tx: None)  # its steps are served after they have all joined
        before = time.process_time()
        await asyncio.sleep(idle)
        used = time.process_time() - before
        door.release()
        await asyncio.gather(*tasks)
        return used

    with place() as url, Runtime("L4", url) as runtime:
        wall, cpu = time.perf_counter(), time.process_time()
        idle_cpu = asyncio.run(main(runtime))
        assert runtime.get("n") == agents
        return Cost(time.perf_counter() - wall, time.process_time() - cpu, idle_cpu)


def queue(places: dict[str, Place], idle: float) -> None:
    """The queues that stand still do so side by side, each in a process."""
    print("| Store | 100 agents | 1,000 agents | Ratio | Ratio of CPU time | CPU while 1,000 wait |")
    print("|---|---|---|---|---|---|")
    with FORK.Pool(len(places)) as pool:
        still = pool.starmap(crowd, [(place, 1000, idle) for place in places.values()])
    for (name, place), waited in zip(places.items(), still, strict=True):
        # As many agents in all, so that both meet the garbage collector alike.
        few = Cost(*map(statistics.mean, zip(*(crowd(place, 100) for _ in range(10)), strict=True)))
        many = crowd(place, 1000)
        ratios = f"{many.wall / few.wall:.1f} | {many.cpu / few.cpu:.1f}"
        print(f"| {name} | {few.wall:.3f} s | {many.wall:.2f} s | {ratios} | {waited.idle_cpu / idle:.1%} |")


def ours(runtime: Runtime, cell: str) -> Callable[[], object]:
    return lambda: runtime.run("agent", lambda tx: tx.write(cell, (tx.read(cell) or 0) + 1))


def bare(url: str, cell: str) -> Callable[[], object]:
    connection = psycopg.connect(url, autocommit=True)
    connection.execute("INSERT INTO counters VALUES (%s, 0) ON CONFLICT DO NOTHING", [cell])

    def step() -> None:
        with connection.transaction():
            ((n,),) = connection.execute("SELECT n FROM counters WHERE name = %s FOR UPDATE", [cell])
            connection.execute("UPDATE counters SET n = %s WHERE name = %s", [n + 1, cell])

    return step


def rate(worker: Worker, url: str, count: int, kind: type, seconds: float = 0.4) -> float:
    """Operations a second, by so many processes or threads, each on its own cell."""
    together, counts = FORK.Barrier(count), FORK.SimpleQueue()

    def work(cell: str) -> None:
        step, done = worker(url, cell), 0
        for _ in range(20):
            step()
        together.wait()
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            step()
            done += 1
        counts.put(done)

    started = [kind(target=work, args=(f"cell{number}",)) for number in range(count)]
    for each in started:
        each.start()
    for each in started:
        each.join()
    assert not counts.empty(), "the workers failed"
    return sum(counts.get() for _ in started) / seconds


def workers(place: Place) -> None:
    """In alternating rounds, so that both meet the same noise."""
    print("\n| Workers | Operations a second | Bare transactions a second | Ratio |\n|---|---|---|---|")
    kinds = {"1 process": 1, "2 processes": 2, "4 processes": 4, "4 threads": 4}
    for name, count in kinds.items():
        kind = threading.Thread if "thread" in name else FORK.Process
        with place() as url, Runtime("L4", url) as runtime:
            with psycopg.connect(url) as connection:
                connection.execute("CREATE TABLE counters (name TEXT PRIMARY KEY, n INTEGER)")
            both = (lambda _, cell, runtime=runtime: ours(runtime, cell), bare)
            rounds = [[rate(worker, url, count, kind) for worker in both] for _ in range(ROUNDS)]
        our_rate, their_rate = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {name} | {our_rate:,.0f} | {their_rate:,.0f} | {our_rate / their_rate:.2f} |")


def text(chance: random.Random, length: int) -> str:
    return chance.randbytes(length // 2).hex()  # which a database can hardly compress


def appends(runtime: Runtime, chance: random.Random) -> None:
    for _ in range(1000):
        runtime.run("agent", lambda tx: tx.append("notes", text(chance, 200)))


def reads(runtime: Runtime, chance: random.Random) -> None:
    runtime.run("agent", lambda tx: tx.write("book", text(chance, 1_000_000)))
    for _ in range(101):
        runtime.run("agent", lambda tx: tx.read("book"))


def room_taken(url: str) -> str:
    if url.startswith("sqlite"):
        files = Path(url.removeprefix("sqlite:///")).parent.iterdir()
        return f"{sum(file.stat().st_size for file in files) / 1e6:.1f} MB"
    tables = [f"latticework_{name}" for name in ("head", "cells", "log", "records")]
    sql = "SELECT sum(pg_total_relation_size(name)) / 1e6 FROM unnest(%s::regclass[]) AS name"
    with psycopg.connect(url, autocommit=True) as connection:
        ((with_dead_rows,),) = connection.execute(sql, [tables])
        connection.execute(f"VACUUM FULL {', '.join(tables)}")
        ((live,),) = connection.execute(sql, [tables])
    return f"{live:.1f} MB, and {with_dead_rows:.1f} MB before a vacuum"


def exported(url: str) -> str:
    with Runtime("L4", url) as runtime, tempfile.TemporaryDirectory() as folder:
        runtime.export(export := Path(folder, "run.jsonl"))
        return f"{export.stat().st_size / 1e6:.0f} MB"


def size(places: dict[str, Place]) -> None:
    """An export is the baseline, as it copies every value whole."""
    print(f"\n| Work | {' | '.join(places)} | Its export |\n|---|---|{'---|' * len(places)}")
    for title, work in {"1,000 appends of 200 bytes": appends, "101 reads of 1 MB": reads}.items():
        sizes, baseline = [], ""
        for place in places.values():
            with place() as url, Runtime("L4", url) as runtime:
                work(runtime, random.Random(0))
                sizes.append(room_taken(url))
                baseline = baseline or exported(url)
        print(f"| {title} | {' | '.join(sizes)} | {baseline} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="queue, workers or size (default: all)")
    parser.add_argument(
        "--postgres", metavar="URL", help="a database to use, in place of a server of its own"
    )
    # Waiters renew their leases every 30 s, which a shorter wait would leave out.
    parser.add_argument("--idle", type=float, default=33, help="seconds for which a queue stands still")
    args = parser.parse_args()
    parts = args.parts or ["queue", "workers", "size"]
    with durable_places(args.postgres) as durable:
        if "queue" in parts:
            queue({"memory": nullcontext, **durable}, args.idle)
        if "workers" in parts and "PostgreSQL" in durable:
            workers(durable["PostgreSQL"])
        if "size" in parts:
            size(durable)


if __name__ == "__main__":
    main()
