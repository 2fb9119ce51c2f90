import asyncio
import threading

import pytest

from latticework.runtimes.errors import Finished, LeaseExpired, Locked, MergeConflict, StaleRead
from latticework.runtimes.reducers import merge_appends, merge_sums
from latticework.runtimes.runtime import Runtime
from latticework.spec.errors import UsageError
from latticework.traces.api import check


class Clock:
    now = 0.0

    def __call__(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


def test_a_holder_that_outlives_its_lease_cannot_commit(make):
    clock = Clock()
    runtime = make("locking", lease=10, clock=clock)
    tx = runtime.begin("slow")
    tx.write("n", tx.read("n"))
    clock.now = 9
    tx.renew()
    clock.now = 18
    with pytest.raises(Locked, match='"n" is held by slow'):
        runtime.begin("b").read("n")
    clock.now = 19
    with pytest.raises(LeaseExpired):
        tx.commit()
    with pytest.raises(LeaseExpired):
        tx.renew()


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_an_evicted_holder_cannot_commit_though_its_own_clock_is_slow(make):
    tx = make("locking", clock=lambda: 0).begin("slow")
    tx.write("n", tx.read("n") or "stale")
    make("locking", clock=lambda: 1000).run("fast", lambda other: other.write("n", "fresh"))
    with pytest.raises(LeaseExpired):
        tx.commit()


def test_run_waits_out_a_dead_holder():
    clock = Clock()
    runtime = Runtime("locking", lease=3, clock=clock, sleep=clock.sleep)
    runtime.begin("dead").read("n")
    assert runtime.run("b", lambda tx: (tx.read("n"), tx.attempt)) == (None, 2)
    assert 3 <= clock.now < 3.1


def test_a_waiter_keeps_its_place_for_longer_than_a_lease():
    clock = Clock()
    runtime = Runtime(lease=1, clock=clock)
    first, second = runtime.enqueue("a", ["n"]), runtime.enqueue("b", ["n"])
    for _ in range(20):
        clock.now += 0.3
        assert (first.ready(), second.ready()) == (True, False)
    first.release()
    assert second.ready()


@pytest.mark.parametrize("level", ["locking", "L4"])
def test_waiting_for_ones_own_enclosing_operation_is_refused_at_once(level):
    runtime = Runtime(level)

    def outer(tx):
        runtime.run("inner", lambda inner: inner.write("n", 1))

    with pytest.raises(Locked):
        runtime.run("outer", outer, queue=["n"])

    async def outer_task(tx):
        await runtime.arun("inner", lambda inner: inner.write("n", 1))

    with pytest.raises(Locked):
        asyncio.run(runtime.arun("outer", outer_task, queue=["n"]))
    assert runtime.store.scan("claims") == []


def test_the_queue_serves_in_order_of_arrival_with_no_retry():
    runtime, served = Runtime(), []

    async def work(tx):
        served.append(tx.agent)
        n = tx.read("n") or 0
        await asyncio.sleep(0.001)
        tx.write("n", n + 1)

    async def main():
        await asyncio.gather(*(runtime.arun(str(n), work, attempts=1, queue=["n"]) for n in range(20)))

    asyncio.run(main())
    assert (served, runtime.get("n")) == ([str(n) for n in range(20)], 20)


def test_an_outsider_cannot_write_a_queued_cell_but_can_write_others(make):
    runtime = make()
    with runtime.transaction("slow", queue=["n"]):
        runtime.run("quick", lambda tx: tx.write("other", tx.read("n")), attempts=1)
        with pytest.raises(Locked), runtime.transaction("quick") as tx:
            tx.write("n", 1)


def test_locks_taken_in_opposite_orders_do_not_deadlock():
    runtime, both_hold = Runtime("locking"), threading.Barrier(2, timeout=30)

    def swap(first, second):
        def work(tx):
            tx.read(first)
            if tx.attempt == 1:
                both_hold.wait()
            tx.write(second, (tx.read(second) or 0) + 1)

        runtime.run(first, work, attempts=2)

    threads = [threading.Thread(target=swap, args=cells) for cells in ("ab", "ba")]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert runtime.state() == {"a": 1, "b": 1}


def test_a_cancelled_waiter_leaves_the_queue():
    runtime = Runtime()

    async def main():
        holder = runtime.enqueue("holder", ["n"])
        waiter = asyncio.create_task(runtime.arun("waiter", print, queue=["n"]))
        await asyncio.sleep(0)
        waiter.cancel()
        await asyncio.wait([waiter])
        holder.release()

    asyncio.run(main())
    assert runtime.store.scan("claims") == []


def test_a_string_is_not_taken_for_a_list_of_cells():
    with pytest.raises(UsageError):
        Runtime().run("a", print, queue="notes")


@pytest.mark.parametrize("level", ["L0", "snapshot", "locking", "L4"])
def test_overlapping_contributions_all_commit_and_leave_a_clean_history(make, level):
    runtime = make(level)
    txs = [runtime.begin(f"agent{n}") for n in range(5)]
    for n, tx in enumerate(txs):
        tx.read(f"own{n}")
        tx.append("notes", n)
        tx.add("total", n)
        tx.reduce("best", lambda old, new: max(old or 0, new), n)
    for tx in reversed(txs):
        tx.commit()
    assert runtime.state() == {"notes": [4, 3, 2, 1, 0], "total": 10, "best": 4}
    assert check(runtime.history()).found == ()


def test_a_contribution_is_seen_by_a_later_read_which_is_then_validated():
    runtime = Runtime()
    tx = runtime.begin("a")
    tx.append("notes", 1)
    assert tx.read("notes") == [1]
    tx.append("notes", 2)
    assert tx.read("notes") == [1, 2]
    runtime.run("b", lambda other: other.append("notes", 0))
    with pytest.raises(StaleRead):
        tx.commit()


def test_a_stale_unguarded_operation_still_drops_no_contribution():
    runtime = Runtime("L0")
    with runtime.transaction("a") as tx:
        tx.read("n")
        tx.append("notes", "a")
        runtime.run("b", lambda other: (other.write("n", 1), other.append("notes", "b")))
    assert runtime.get("notes") == ["b", "a"]


def test_a_reducer_that_fails_commits_nothing(make):
    runtime = make()
    runtime.run("a", lambda tx: tx.write("notes", "text"))
    with pytest.raises(UsageError, match="only a list"):
        runtime.run("a", lambda tx: (tx.write("other", 1), tx.append("notes", 1)))
    assert runtime.state() == {"notes": "text"}


def test_a_sandbox_works_alone_reports_every_conflict_and_then_merges(make):
    runtime = make()
    runtime.run("a", lambda tx: (tx.write("notes", ["base"]), tx.write("total", 10)))
    sandbox = runtime.fork("researcher")
    runtime.run("critic", lambda tx: (tx.append("notes", "theirs"), tx.add("total", 5)))
    sandbox.write("notes", [*sandbox.read("notes"), "ours"])
    sandbox.write("total", sandbox.read("total") + 1)
    sandbox.write("report", "done")
    with pytest.raises(MergeConflict) as caught:
        sandbox.merge()
    told = [(each.cell, each.writer, each.seen, each.current) for each in caught.value.conflicts]
    assert told == [("notes", "critic", ["base"], ["base", "theirs"]), ("total", "critic", 10, 15)]
    assert runtime.get("report") is None
    assert sandbox.merge({"notes": merge_appends, "total": merge_sums}) == 3
    assert runtime.state() == {"notes": ["base", "theirs", "ours"], "total": 16, "report": "done"}
    assert check(runtime.history()).found == ()
    with pytest.raises(Finished):
        sandbox.merge()
    with pytest.raises(Finished):
        sandbox.read("notes")


def test_a_sandbox_that_only_read_a_changed_cell_conflicts():
    runtime = Runtime()
    sandbox = runtime.fork("a")
    sandbox.write("flight", sandbox.read("date"))
    runtime.run("user", lambda tx: tx.write("date", "June 21"))
    with pytest.raises(MergeConflict):
        sandbox.merge()


def test_a_merge_depends_on_what_its_sandbox_saw():
    runtime = Runtime()
    runtime.run("a", lambda tx: tx.write("total", 10))
    early, late = runtime.fork("early"), runtime.fork("late")
    for sandbox in (early, late):
        sandbox.write("total", sandbox.read("total") * 2)
    runtime.run("b", lambda tx: tx.write("total", 1))
    merge = early.merge({"total": merge_sums})
    assert [operation.id for operation in runtime.retract(1)] == [1, merge]
    with pytest.raises(MergeConflict, match="has been retracted"):
        late.merge({"total": merge_sums})
