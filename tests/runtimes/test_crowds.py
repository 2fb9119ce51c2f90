"""With default options, an operation that has lost a race queues, and then commits."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from latticework import Conflict, Runtime, Unrepeatable, check
from latticework.runtimes.engine import queueing
from latticework.runtimes.engine.places import WAITERS, whole_line


def gather(calls):
    async def main():
        return await asyncio.gather(*calls())

    return asyncio.run(main())


async def increment(tx):
    n = tx.read("n") or 0
    await asyncio.sleep(0)
    tx.write("n", n + 1)
    return tx.attempt


@pytest.mark.parametrize(
    ("store", "level", "agents"),
    [
        ("memory", "L4", 1000),
        *(("memory", level, 32) for level in ("snapshot", "locking", "L1", "gated")),
        ("sqlite", "L4", 32),
        ("postgres", "L4", 32),
    ],
)
def test_all_tasks_commit_within_two_attempts(make, level, agents):
    runtime = make(level)
    attempts = gather(lambda: (runtime.arun(str(n), increment) for n in range(agents)))
    assert (runtime.get("n"), max(attempts), check(runtime.history()).found) == (agents, 2, ())


@pytest.mark.parametrize("store", ["sqlite"])
def test_what_goes_to_and_from_the_store_grows_in_step_with_the_queue(make, monkeypatch):
    runtime, traffic = make(), []
    send = runtime.store._send

    def counted(connection, statements):
        rows = send(connection, statements)
        traffic[-1] += len(repr((statements, rows)))
        return rows

    async def crowd(agents):
        door = runtime.enqueue("door", ["n"])
        tasks = [asyncio.create_task(runtime.arun("a", increment, queue=["n"])) for _ in range(agents)]
        while len(runtime.claims._near) <= agents:
            await asyncio.sleep(0.01)
        door.release()
        await asyncio.gather(*tasks)

    monkeypatch.setattr(runtime.store, "_send", counted)
    for agents in (50, 200):
        traffic.append(0)
        asyncio.run(crowd(agents))
    assert traffic[1] < 4.5 * traffic[0]


def test_waiters_keep_their_order_as_others_leave_the_middle(make):
    runtime = make()
    places = [runtime.enqueue(str(n), ["n", "n 1"] if n % 3 else ["n"]) for n in range(12)]
    for place in (*places[3:6], places[-1]):
        place.release()
    for place in (*places[:3], *places[6:-1], runtime.enqueue("late", ["n"])):
        assert whole_line(runtime.store, "n")[0] == place.token and place.ready()
        place.release()
    assert runtime.store.scan(WAITERS) == []


def test_a_deadlock_far_back_in_two_lines_costs_none_of_those_between(monkeypatch):
    monkeypatch.setattr(queueing, "WATCH", 0.005)
    runtime, crowd = Runtime(), queueing.FEW + 2
    runtime.tools.offer("call", lambda: None)
    all_have_called = asyncio.Barrier(2 + 2 * crowd)

    async def work(own, other, tx):
        await tx.aread(own)
        await tx.acall("call")
        await all_have_called.wait()
        while own in "ab" and len(whole_line(runtime.store, other)) <= crowd:
            await asyncio.sleep(0.001)
        await tx.aread(other)

    async def main():
        pairs = [("a", "b"), ("b", "a"), *((f"{cell}{n}", cell) for cell in "ab" for n in range(crowd))]
        runs = (runtime.arun(own, partial(work, own, other)) for own, other in pairs)
        return await asyncio.wait_for(asyncio.gather(*runs, return_exceptions=True), 20)

    assert [type(each) for each in asyncio.run(main()) if each] == [Unrepeatable]


def test_a_commit_gets_a_thread_though_the_loops_executor_is_full(tmp_path):
    async def main(runtime):
        loop, free = asyncio.get_running_loop(), threading.Event()
        loop.set_default_executor(ThreadPoolExecutor(1))
        blocked = loop.run_in_executor(None, free.wait, 30)
        await runtime.arun("a", increment)
        free.set()
        return await blocked

    with Runtime("L4", f"sqlite:///{tmp_path}/a.db") as runtime:
        assert asyncio.run(main(runtime))


def test_all_threads_commit(make):
    runtime, all_have_read = make(), threading.Barrier(32)

    def work(tx):
        tx.write("n", (tx.read("n") or 0) + 1)
        if tx.attempt == 1:
            all_have_read.wait(60)

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(lambda n: runtime.run(str(n), work), range(32)))
    assert runtime.get("n") == 32


def test_latecomers_do_not_take_the_turn_of_a_holder_whose_cells_depend_on_what_it_reads():
    runtime = Runtime()

    async def work(tx):
        n = tx.read("n") or 0
        for _ in range(5):
            await asyncio.sleep(0)
        tx.write("n", n + 1)
        tx.write(f"ticket/{n}", tx.agent)
        return tx.attempt

    async def arrive(number):
        for _ in range(number):
            await asyncio.sleep(0)
        return await runtime.arun(str(number), work)

    assert max(gather(lambda: map(arrive, range(100)))) == 2
    assert len(set(runtime.state("ticket/").values())) == 100


def test_a_retry_of_work_that_is_slower_than_a_lease_keeps_its_turn():
    now = [0.0]
    runtime = Runtime(clock=lambda: now[0])

    def rival():
        tx = runtime.begin("rival")
        tx.add("n", 10)
        try:
            tx.commit()
        except Conflict:
            tx.abandon()

    def slow(tx):
        n = tx.read("n") or 0
        now[0] += 90
        with ThreadPoolExecutor(1) as pool:
            pool.submit(rival).result()
        tx.write("n", n + 1)
        return tx.attempt

    assert (runtime.run("slow", slow), runtime.get("n")) == (2, 11)


def test_a_plain_run_on_the_loop_gets_through_a_crowd_of_its_tasks():
    runtime = Runtime()

    async def interrupt():
        for _ in range(10):
            await asyncio.sleep(0)
            runtime.run("user", lambda tx: tx.add("m", 1))
        runtime.run("user", lambda tx: tx.add("n", 100))

    gather(lambda: [interrupt(), *(runtime.arun(str(n), increment) for n in range(30))])
    assert runtime.get("n") == 130


def test_speculators_all_commit():
    runtime = Runtime("gated")
    gather(lambda: (runtime.aspeculate(str(n), [increment, increment], score=int) for n in range(32)))
    assert (runtime.get("n"), runtime.store.scan("claims")) == (32, [])


def test_one_that_is_overtaken_reserves_its_resources_the_next_time():
    runtime, sent = Runtime("gated", backoff=0), []
    runtime.declare("send", lambda to: sent.append(to), "irreversible", resources=["{to}"])
    done = []

    async def slow(tx):
        await tx.acall("send", "first")
        for _ in range(20):
            await asyncio.sleep(0.001)
        await tx.acall("send", "busy")
        done.append(tx.attempt)

    async def busy():
        while not done:
            await runtime.arun("busy", lambda tx: tx.acall("send", "busy"))

    gather(lambda: [asyncio.wait_for(runtime.arun("slow", slow), 60), asyncio.wait_for(busy(), 60)])
    assert (done[0] <= 2, sent.count("first")) == (True, 1)
