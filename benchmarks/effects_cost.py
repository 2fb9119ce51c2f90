"""The cost of a commit with one effect under `gated`: alone, beside L4, and while 10,000 others wait."""

import argparse
import asyncio
import statistics
import tempfile
import time

from latticework import Runtime

ROUNDS, COMMITS = 31, 20


async def send(to):
    """Costs nothing and needs no thread, so that the runtime's share shows."""


async def cost(runtime):
    """Of one commit, in microseconds of CPU time."""
    start = time.process_time()
    for _ in range(COMMITS):
        await runtime.arun("agent", lambda tx: tx.acall("send", "quiet"))
        await asyncio.sleep(0)
    return (time.process_time() - start) / COMMITS * 1e6


async def row(url, waiters):
    """Medians over rounds that take turns, so that all three meet the same noise."""
    plain = Runtime("L4", url and f"{url}/plain.db")
    plain.tools.offer("send", send)
    alone, crowded = (
        Runtime("gated", url and f"{url}/{name}.db", lease=3600) for name in ("alone", "crowded")
    )
    for runtime in (alone, crowded):
        runtime.declare("send", send, "irreversible", resources=["{to}"])
    with plain, alone, crowded:
        crowded.begin("holder").reserve([f"busy {n}" for n in range(10)])
        txs = [crowded.begin("waiter") for _ in range(waiters)]
        with crowded.store.atomic():
            for n, tx in enumerate(txs):
                tx.reserve([f"busy {n % 10}"])
        waiting = [asyncio.create_task(tx.acommit()) for tx in txs]
        await until_quiet()
        rounds = [[await cost(runtime) for runtime in (plain, alone, crowded)] for _ in range(ROUNDS)]
        assert not any(task.done() for task in waiting)
        for task in waiting:
            task.cancel()
        await asyncio.wait(waiting)
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


async def until_quiet():
    while True:
        start = time.process_time()
        await asyncio.sleep(0.5)
        if time.process_time() - start < 0.005:
            return


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--waiters", type=int, default=10_000)
    args = parser.parse_args()
    print(f"| Store | L4 | `gated` | `gated`, {args.waiters:,} waiting |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for store, url in (("memory", None), ("SQLite", f"sqlite:///{folder}")):
            costs = asyncio.run(row(url, args.waiters))
            print(f"| {store} | {' | '.join(f'{each:,.0f} µs' for each in costs)} |", flush=True)


if __name__ == "__main__":
    main()
