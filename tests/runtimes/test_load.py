"""Real concurrency: counters and money, with nothing lost and a history that `check` finds clean."""

import asyncio
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from latticework.runtimes.runtime import Runtime
from latticework.traces.api import check

ACCOUNTS = ("a", "b", "c")
WORKERS, ROUNDS, ATTEMPTS = 4, 6, 500
GUARDED = ["locking", "L1", "L2", "L3", "L4"]
FORK = multiprocessing.get_context("fork")


def read(tx, worker, round):
    source, target = ACCOUNTS[(worker + round) % 3], ACCOUNTS[(worker + round + 1 + worker % 2) % 3]
    balances = {source: (tx.read(source) or 0) - worker - 1, target: (tx.read(target) or 0) + worker + 1}
    return balances | {"count": (tx.read("count") or 0) + 1}


def write(tx, values):
    for cell, value in values.items():
        tx.write(cell, value)


def work(runtime, worker, barrier):
    """All workers' first attempts have begun before any commits, so that the race is never missed."""
    for round in range(ROUNDS):

        def transfer(tx, round=round):
            meets = (round, tx.attempt) == (0, 1)
            try:
                values = read(tx, worker, round)
            finally:
                if meets:
                    barrier.wait(60)
            time.sleep(0.0005)
            write(tx, values)

        runtime.run(f"agent{worker}", transfer, attempts=ATTEMPTS)


def threads(runtime, url):
    barrier = threading.Barrier(WORKERS)
    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(lambda worker: work(runtime, worker, barrier), range(WORKERS)))


def tasks(runtime, url):
    async def work(worker, barrier):
        for round in range(ROUNDS):

            async def transfer(tx, round=round):
                try:
                    values = read(tx, worker, round)
                finally:
                    if (round, tx.attempt) == (0, 1):
                        await barrier.wait()
                await asyncio.sleep(0.0005)
                write(tx, values)

            await runtime.arun(f"agent{worker}", transfer, attempts=ATTEMPTS)

    async def main():
        barrier = asyncio.Barrier(WORKERS)
        await asyncio.gather(*(work(worker, barrier) for worker in range(WORKERS)))

    asyncio.run(main())


def processes(runtime, url):
    barrier = FORK.Barrier(WORKERS)

    def main(worker):
        work(Runtime(runtime.name, url, backoff=runtime.backoff), worker, barrier)

    children = [FORK.Process(target=main, args=(worker,)) for worker in range(WORKERS)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0] * WORKERS


def serial_state():
    runtime = Runtime()
    for worker in range(WORKERS):
        for round in range(ROUNDS):
            with runtime.transaction("alone") as tx:
                write(tx, read(tx, worker, round))
    return runtime.state()


every_way = pytest.mark.parametrize(
    ("store", "workers"),
    [
        (store, workers)
        for store in ("memory", "sqlite", "postgres")
        for workers in (threads, tasks, processes)
        if (store, workers) != ("memory", processes)
    ],
)


@every_way
@pytest.mark.parametrize("level", GUARDED)
def test_nothing_is_lost(make, workers, level, tmp_path):
    runtime = make(level, backoff=0.001)
    workers(runtime, make.url)
    assert runtime.state() == serial_state()
    assert runtime.get("count") == WORKERS * ROUNDS
    runtime.export(tmp_path / "run.jsonl")
    assert check(tmp_path / "run.jsonl").found == ()


@every_way
def test_unguarded_loses_updates_on_the_same_workload(make, workers):
    runtime = make("unguarded")
    workers(runtime, make.url)
    assert runtime.get("count") < WORKERS * ROUNDS
    assert {"A1", "lost-update"} <= set(check(runtime.history()).found)


@pytest.mark.parametrize("level", ["locking", "L4"])
def test_eight_threads_make_800_increments(level):
    runtime = Runtime(level, backoff=0.0005)

    def increment(tx):
        n = tx.read("n") or 0
        time.sleep(0)
        tx.write("n", n + 1)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: runtime.run(f"agent{n % 8}", increment, attempts=ATTEMPTS), range(800)))
    assert runtime.get("n") == 800


def test_retractions_racing_with_commits_leave_no_cascade(make):
    runtime = make("L2", backoff=0.001)

    def transfer_or_retract(worker):
        for round in range(12):
            if worker:
                runtime.run(
                    f"agent{worker}", lambda tx, n=round: write(tx, read(tx, worker, n)), attempts=ATTEMPTS
                )
            elif standing := [operation.id for operation in runtime.history() if not operation.aborted]:
                runtime.retract(standing[-2:][0])
            time.sleep(0.001)

    runtime.run("first", lambda tx: write(tx, read(tx, 0, 0)))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(transfer_or_retract, range(4)))
    history = runtime.history()
    assert any(operation.aborted for operation in history)
    assert (runtime.get("count") or 0) == sum(not operation.aborted for operation in history)
    assert sum(runtime.get(account) or 0 for account in ACCOUNTS) == 0
    assert check(history).found == ()
