"""Epochs, frontiers and branches."""

import asyncio
import gc
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from effects_world import Refused, World, give_up

from latticework import Runtime, check
from latticework.runtimes.errors import Finished, LeaseExpired
from latticework.runtimes.gated import Behind, Overtaken, Unsettled
from latticework.runtimes.gated.worker import Worker
from latticework.spec.errors import UsageError


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.mark.parametrize("store", [None, "sqlite:///{}/agents.db"])
def test_eight_threads_apply_each_of_1600_effects_once(store, tmp_path):
    runtime, applied = Runtime("gated", store and store.format(tmp_path)), []
    runtime.declare("send", lambda n, inbox: applied.append(n), "irreversible", resources=["inbox/{inbox}"])

    def work(numbers, tx):
        tx.add("sent", len(numbers))
        for n in numbers:
            tx.call("send", n, numbers[0] // 5 % 3)

    def thread(first):
        for start in range(first, first + 200, 5):
            runtime.run(f"agent {first}", lambda tx: work(range(start, start + 5), tx))  # noqa: B023

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(thread, range(0, 1600, 200)))
    finally:
        sys.setswitchinterval(interval)
    assert Counter(applied) == Counter(range(1600))
    assert (runtime.get("sent"), runtime.outbox.ledgers()) == (1600, [])
    assert not check(runtime.history()).found


@pytest.mark.parametrize("apart", [False, True], ids=["one runtime", "a runtime each"])
def test_epochs_that_finish_as_2_1_0_are_applied_as_0_1_2(durable_url, apart):
    world = World(durable_url)
    runtimes = [world.declare_on(World(durable_url).runtime) if apart else world.runtime for _ in range(3)]
    txs = [runtime.begin("agent") for runtime in runtimes]
    for tx in txs:
        tx.reserve(["inbox"])
    with ThreadPoolExecutor(3) as pool:
        commits = []
        for tx in reversed(txs):
            assert world.log == []
            tx.call("mail", f"epoch {tx.epoch}")
            commits.append(pool.submit(tx.commit))
            until(lambda: tx._sealed)  # noqa: B023
        assert [commit.result(60) for commit in commits] == [3, 2, 1]
    assert world.log == ["mail epoch 0", "mail epoch 1", "mail epoch 2"]


def test_only_a_shared_resource_makes_a_commit_wait(world):
    first, same, other = world.begin("mail bob"), world.begin("mail bob"), world.begin("mail bobby")
    other.commit(block=False)
    with pytest.raises(Behind, match="'bob'"):
        same.commit(block=False)
    first.abandon()
    same.commit(block=False)
    assert world.log == ["mail bobby", "mail bob"]


def test_the_frontier_is_held_until_the_release_is_over(world):
    first, second = world.begin("mail bob"), world.begin("mail bob")

    def try_to_pass():
        with pytest.raises(Behind):
            second.commit(block=False)

    world.faults = {"mail": [try_to_pass]}
    assert (first.commit(), second.commit(block=False), world.faults) == (1, 2, {"mail": []})


def test_an_epoch_cannot_come_late_to_a_resource(world):
    early = world.begin("book flight")
    world.run("mail bob")
    with pytest.raises(Overtaken):
        early.call("mail", "bob")


def test_a_nested_run_on_the_same_resource_fails_at_once(world):
    with pytest.raises(UsageError, match="would never end"):
        world.run("mail bob", then=lambda tx: world.run("mail bob"))
    assert (world.log, world.runtime.outbox.ledgers()) == ([], [])


@pytest.mark.parametrize("store", [None, "sqlite:///{}/agents.db"])
@pytest.mark.parametrize("when", ["generating", "calling", "waiting"])
def test_one_cancelled_call_does_not_block_the_next_hundred(when, store, tmp_path):
    runtime, sent = Runtime("gated", store and store.format(tmp_path), lease=10_000), []

    async def main():
        stuck = asyncio.Event()

        async def hang():
            stuck.set()
            await asyncio.Event().wait()

        async def send(n):
            await hang() if n is None else sent.append(n)

        async def doomed(tx):
            await tx.acall("book" if when == "calling" else "send", None)
            if when == "generating":
                await hang()
            if when == "waiting":
                asyncio.get_running_loop().call_later(0.01, stuck.set)

        runtime.declare("send", send, "irreversible", resources=["inbox"], deduplicates=True)
        runtime.declare("book", send, "reversible", undo=lambda: None, resources=["inbox"], deduplicates=True)
        first = runtime.begin("first")
        if when == "waiting":
            first.reserve(["inbox"])
        victim = asyncio.create_task(runtime.arun("victim", doomed))
        await stuck.wait()
        rest = asyncio.gather(
            *(runtime.arun("agent", lambda tx, n=n: tx.acall("send", n)) for n in range(100))
        )
        await asyncio.sleep(0.01)
        victim.cancel()
        with pytest.raises(asyncio.CancelledError):
            await victim
        first.abandon()
        await asyncio.wait_for(rest, 60)

    asyncio.run(main())
    assert sorted(sent) == list(range(100))
    states = [effect.state for effect in runtime.unfinished_effects()]
    assert states == (["in doubt"] if when == "calling" else [])


def test_a_call_that_the_agent_times_out_is_undone_and_the_work_runs_again():
    runtime, log = Runtime("gated", backoff=0), []

    async def book(attempt):
        log.append(f"book {attempt}")
        await asyncio.sleep(60 if len(log) == 1 else 0)

    async def work(tx):
        try:
            await asyncio.wait_for(tx.acall("book", tx.attempt), 0.01 if tx.attempt == 1 else 60)
        except TimeoutError:
            log.append("timed out")

    runtime.declare("book", book, "reversible", undo=lambda: log.append("cancel"), deduplicates=True)
    asyncio.run(runtime.arun("agent", work))
    assert log == ["book 1", "timed out", "book 1", "cancel", "book 2"]


def test_a_commit_does_no_more_work_when_10000_unrelated_transactions_wait():
    runtime = Runtime("gated", lease=10_000)
    runtime.declare("send", lambda to: None, "irreversible", resources=["{to}"])

    async def lines_run_by_a_commit():
        """Also those of any task that wakes meanwhile. A count is the same on a busy machine."""
        events = []
        gc.collect()
        gc.disable()  # or the finalisers of other tests' garbage would be counted
        sys.settrace(trace := lambda frame, event, arg: events.append(frame.f_globals["__name__"]) or trace)
        try:
            await runtime.arun("agent", lambda tx: tx.acall("send", "quiet"))
            await asyncio.sleep(0.06)
        finally:
            sys.settrace(None)
            gc.enable()
        return sum(name.startswith("latticework.") for name in events)  # asyncio's heap of timers grows

    async def main():
        await lines_run_by_a_commit()
        alone, holder = await lines_run_by_a_commit(), runtime.begin("holder")
        holder.reserve([f"busy {n}" for n in range(10)])
        txs = [runtime.begin("waiter") for _ in range(10_000)]
        for n, tx in enumerate(txs):
            tx.reserve([f"busy {n % 10}"])
        waiting = [asyncio.create_task(tx.acommit()) for tx in txs]
        await asyncio.sleep(0)
        crowded = await lines_run_by_a_commit()
        assert all(tx._sealed and tx.status == "open" for tx in txs)
        for task in waiting:
            task.cancel()
        return alone, crowded

    alone, crowded = asyncio.run(main())
    assert crowded <= alone * 1.05


def test_a_silent_transaction_is_undone_by_whoever_waits_behind_it(stored_world):
    world = stored_world
    silent = world.begin("book hotel", "mail bob")
    world.outlast_leases()
    world.run("mail bob")
    assert world.log == ["book hotel", "cancel hotel", "mail bob"]
    with pytest.raises(LeaseExpired):
        silent.commit()
    silent.abandon()
    assert (len(world.log), world.runtime.outbox.ledgers()) == (3, [])


def test_a_waiter_keeps_its_own_lease_alive():
    def sleep(seconds):
        world.clock.now += 10
        if world.clock.now < 300:
            first.renew()
        world.runtime.recover()

    world = World(sleep=sleep)
    first = world.begin("mail bob")
    assert (world.run("pay bob").attempt, world.log, world.clock.now) == (1, ["pay bob"], 350)


def test_a_sleeping_waiter_wakes_when_the_lease_ahead_runs_out():
    world = World(lease=0.1, clock=time.time)
    world.begin("mail bob")
    world.run("pay bob")
    assert world.log == ["pay bob"]


def test_a_worker_that_has_been_taken_over_starts_nothing_but_its_answer_counts(world):
    def be_slow():
        world.outlast_leases()
        assert [effect.state for effect in world.runtime.recover()] == ["in doubt", "not sent"]

    world.faults = {"mail": [be_slow]}
    with pytest.raises(Unsettled):
        world.run("mail bob", "pay rent")
    assert (world.log, world.unfinished()) == (["mail bob"], [("pay", "not sent")])
    assert (world.runtime.recover(), world.log) == ([], ["mail bob", "pay rent"])


def test_a_tool_that_outlasts_two_workers_is_parked_and_takes_no_third(world):
    def hang_while(call):
        return lambda: world.outlast_leases() or in_a_thread(call)

    def in_a_thread(call):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(world.run, call).result(60)

    world.faults = {"pay": [hang_while("mail bob"), hang_while("save bob")]}
    world.run("pay bob")
    assert (world.log, world.runtime.outbox.ledgers()) == (["save bob", "pay bob", "mail bob"], [])


def test_of_branches_by_hand_one_commits_whatever_its_epoch(stored_world):
    world = stored_world
    branches = world.runtime.branch("agent", 3)
    for branch, hotel in zip(branches, "ABC", strict=True):
        branch.call("book", hotel)
        branch.call("mail", "bob")
        branch.write("hotel", hotel)
    branches[2].seal()
    with pytest.raises(Finished, match="has lost"):
        branches[0].commit()
    branches[2].commit(block=False)
    assert (world.log[3:], world.runtime.get("hotel")) == (["cancel B", "cancel A", "mail bob"], "C")


def offer(hotel, price, wait=lambda: None):
    def work(tx):
        tx.call("book", hotel)
        tx.call("mail", hotel)
        wait()
        return price

    return work


def test_the_first_branch_to_return_wins_and_does_not_wait_for_the_rest(world):
    booked, release = threading.Event(), threading.Event()
    slow = offer("A", 1, lambda: booked.set() or release.wait(60))
    assert world.runtime.speculate("agent", [slow, offer("B", 2, booked.wait), give_up]) == 2
    release.set()
    assert (sorted(world.log[:2]), world.log[2:]) == (["book A", "book B"], ["cancel A", "mail B"])


def test_the_best_score_wins_and_a_conflict_runs_all_branches_again(world):
    def disturbed(tx):
        tx.read("date")
        if tx.attempt == 1:
            world.runtime.run("user", lambda other: other.write("date", "June 21"))
        return offer("B", 80)(tx)

    assert world.runtime.speculate("agent", [offer("A", 90), disturbed], score=lambda price: -price) == 80
    assert Counter(world.log) == {"book A": 2, "book B": 2, "cancel A": 2, "cancel B": 1, "mail B": 1}


def test_async_losers_are_cancelled(world):
    async def slow(tx):
        await tx.acall("book", "A")
        await asyncio.Event().wait()

    async def main():
        result = await world.runtime.aspeculate("agent", [slow, lambda tx: tx.acall("book", "B")])
        await asyncio.sleep(0)
        return result, len(asyncio.all_tasks())

    assert asyncio.run(main()) == ("B #1", 1)
    assert world.log == ["book A", "book B", "cancel A"]
    with pytest.raises(UsageError, match="aspeculate"):
        world.runtime.speculate("agent", [slow])


def test_no_branch_wins_if_all_fail_or_a_loser_cannot_be_undone(world):
    with pytest.raises(ExceptionGroup, match="every branch failed"):
        world.runtime.speculate("agent", [lambda tx: give_up(tx.call("book", "A")), give_up])
    assert world.log == ["book A", "cancel A"]
    world.faults = {"cancel": ["refuse"] * 3}
    with pytest.raises(Unsettled):
        world.runtime.speculate("agent", [offer("B", 1), offer("C", 2)], score=int)
    assert (world.log[4:], world.unfinished()) == (["cancel C"], [("book", "not undone")])


def test_a_cancellation_between_the_record_and_the_call_leaves_no_doubt(tmp_path, monkeypatch):
    world, start = World(f"sqlite:///{tmp_path}/agents.db"), Worker.start

    async def main():
        loop, task, cancelled = asyncio.get_running_loop(), asyncio.current_task(), threading.Event()

        def start_and_be_cancelled(worker):
            loop.call_soon_threadsafe(lambda: (task.cancel(), cancelled.set()))
            assert cancelled.wait(60)
            return start(worker)

        monkeypatch.setattr(Worker, "start", start_and_be_cancelled)
        await world.runtime.arun("agent", lambda tx: tx.acall("lock", "room"))

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    monkeypatch.undo()
    assert (world.log, world.unfinished()) == ([], [])
    assert (world.runtime.recover(), world.log) == ([], [])


def test_the_late_refusal_of_a_call_does_not_hide_a_repeat_that_an_impatient_abort_has_made():
    world, go_on = World(lease=0.01), threading.Event()
    tx = world.begin()

    def be_refused_late():
        assert go_on.wait(60)
        raise Refused

    def arrive_and_lose_the_answer():
        world.log.append("book hotel")
        go_on.set()
        caller.exception(60)
        raise TimeoutError

    world.faults = {"book": [be_refused_late, arrive_and_lose_the_answer, "refuse", "refuse"]}
    with ThreadPoolExecutor(1) as pool:
        caller = pool.submit(tx.call, "book", "hotel")
        until(lambda: len(world.faults["book"]) == 3)
        with pytest.raises(Unsettled, match="in doubt"):
            tx.abandon()
