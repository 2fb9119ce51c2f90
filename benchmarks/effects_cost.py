"""The cost of a commit with one effect under `gated`: alone, beside L4, and while 10,000 others wait."""

import argparse
import asyncio
import statistics
import tempfile
import time

from latticework import Runtime

ROUNDS, COMMITS = 15, 40


def send(to):
    """Costs nothing, so that the runtime's share shows."""


async def cost(runtime):
    """The median over rounds, in microseconds of CPU time, which also counts any waiter that wakes."""
    rounds = []
    for _ in range(ROUNDS):
        start = time.process_time()
        for _ in range(COMMITS):
            await runtime.arun("agent", lambda tx: tx.acall("send", "quiet"))
            await asyncio.sleep(0)
        rounds.append((time.process_time() - start) / COMMITS * 1e6)
    return statistics.median(rounds)


async def row(url, waiters):
    with Runtime("L4", url) as plain:
        plain.tools.offer("send", send)
        baseline = await cost(plain)
    with Runtime("gated", url, lease=3600) as runtime:
        runtime.declare("send", send, "irreversible", resources=["{to}"])
        alone = await cost(runtime)
        runtime.begin("holder").reserve([f"busy {n}" for n in range(10)])
        txs = [runtime.begin("waiter") for _ in range(waiters)]
        with runtime.store.atomic():
            for n, tx in enumerate(txs):
                tx.reserve([f"busy {n % 10}"])
        waiting = [asyncio.create_task(tx.acommit()) for tx in txs]
        await until_quiet()
        crowded = await cost(runtime)
        assert not any(task.done() for task in waiting)
        for task in waiting:
            task.cancel()
        await asyncio.wait(waiting)
    return baseline, alone, crowded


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
        for store, url in (("memory", None), ("SQLite", f"sqlite:///{folder}/agents.db")):
            costs = asyncio.run(row(url, args.waiters))
            print(f"| {store} | {' | '.join(f'{each:,.0f} µs' for each in costs)} |", flush=True)


if __name__ == "__main__":
    main()
