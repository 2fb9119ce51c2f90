"""Several processes on one real SQL store."""

import asyncio
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from enum import Enum
from pathlib import Path
from uuid import UUID

import pytest
from graphs.kit import NS, agent, answers, found, invoke, parallel, scripted
from graphs.stores import aopened, opened, play
from langgraph.config import get_store
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from postgres import shared_server

from latticework import Runtime, assert_clean, check
from latticework.langgraph import GuardedStore, Recorder, ToolGuard, effect, guarded, read_only
from latticework.runtimes.errors import KeyInDoubt, StoreError, Unrepeatable
from latticework.spec.errors import UsageError

WORKER = [sys.executable, str(Path(__file__).with_name("worker.py"))]


def together(*jobs):
    with ExitStack() as stack:
        workers = []
        for job in jobs:  # one by one, as LangGraph's `setup` is not safe side by side
            worker = subprocess.Popen(
                [*WORKER, *job], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            workers.append(stack.enter_context(worker))
            assert worker.stdout.readline() == "ready\n"
        for worker in workers:
            worker.stdin.close()
        assert [worker.wait(120) for worker in workers] == [0] * len(jobs)


def killed(job, place):
    done = subprocess.run([*WORKER, job, place, "sync"], capture_output=True, text=True, check=False)
    assert done.returncode == -signal.SIGKILL, done.stderr
    return done.stdout.split()


def total(store):
    item = store.get(NS, "n")
    return item.value["n"] if item else 0


def test_a_sync_and_an_async_worker_lose_nothing_and_leave_one_clean_history(shared, tmp_path):
    url = shared if "://" in shared else f"sqlite:///{tmp_path}/run.db"
    together(("count", shared, "sync", url), ("count", shared, "async", url))
    with opened(shared) as store:
        assert total(store) == 50
    assert_clean(url)
    history = Recorder(url).history()
    assert [each["write_values"]["memory/n"]["n"] for each in history if not each["aborted"]] == [
        *range(1, 51)
    ]


def test_one_history_shows_the_update_that_two_unguarded_workers_lose(shared, tmp_path):
    url = f"sqlite:///{tmp_path}/run.db"
    together(*[("race", shared, "sync", url)] * 2)
    assert set(check(url).found) == {"A1", "lost-update"}


@pytest.mark.parametrize(("when", "left"), [("before", 0), ("after", 1)])
def test_a_worker_killed_around_its_write_holds_the_item_for_its_lease_and_nothing_is_lost(
    shared, when, left
):
    killed(f"dies {when} the write", shared)
    with opened(shared) as inner:
        store = GuardedStore(inner)
        assert total(inner) == left
        guarded(lambda: store.put(NS, "n", {"n": total(store) + 1}))()
        assert total(inner) == left + 1


def test_an_effect_outlives_the_process_that_made_it_and_a_doubt_is_not_paid_again(tmp_path):
    @effect(key="refund/{order}")
    def pay(order):
        raise AssertionError("paid again")

    def refund(place):
        with opened(place) as inner:
            return parallel({"node": guarded(lambda state: pay(17))}, store=GuardedStore(inner)).invoke({})

    after, during = str(tmp_path / "after.db"), str(tmp_path / "during.db")
    _, receipt = killed("dies after the effect", after)
    assert refund(after) == {"receipt": int(receipt)}
    assert killed("dies in the effect", during) == ["paid"]
    with pytest.raises(KeyInDoubt):
        refund(during)


def test_a_live_process_keeps_its_items_beyond_its_lease(tmp_path):
    place = str(tmp_path / "store.db")
    with opened(place) as one, opened(place) as two, ThreadPoolExecutor(1) as pool:
        slow, other, later = GuardedStore(one, lease=1), GuardedStore(two, lease=1), []

        @effect(key="slow", store=slow)
        def dawdle():
            later.append(pool.submit(guarded(lambda: other.put(NS, "n", {"n": total(other) + 1}))))
            time.sleep(2)

        @guarded
        def work():
            n = total(slow)
            dawdle()
            slow.put(NS, "n", {"n": n + 1})

        work(), later[0].result()
        assert total(one) == 2


def test_a_process_that_stalls_past_its_lease_in_the_write_is_told_and_not_run_again(tmp_path):
    with opened(str(tmp_path / "store.db")) as inner:
        store, real, runs = GuardedStore(inner), inner.batch, []

        def batch(ops):
            mirror = store.mirror
            if hasattr(ops[0], "value"):
                with mirror.store.atomic():
                    mirror.claims.evict(mirror.store.scan("claims")[0][0])
            return real(ops)

        inner.batch = batch
        with pytest.raises(Unrepeatable, match="which has its puts"):
            guarded(lambda: runs.append(store.put(NS, "n", {"n": total(store) + 1})))()
        assert (total(store), len(runs)) == (1, 1)


def test_a_crowd_that_thinks_all_commits(place, mode):
    def count(state, store):
        n = total(store)
        time.sleep(0.2 if place == "memory" else 0.02)
        store.put(NS, "n", {"n": n + 1})

    async def acount(state, store):
        item = await store.aget(NS, "n")
        await asyncio.sleep(0.2 if place == "memory" else 0.02)
        await store.aput(NS, "n", {"n": item.value["n"] + 1 if item else 1})

    async def story():
        async with aopened(place) as inner:
            await parallel({"count": guarded(acount)}, store=GuardedStore(inner)).abatch([{}] * 10)
            return (await inner.aget(NS, "n")).value["n"]

    def crowd(store):
        parallel({"count": guarded(count)}, store=store).batch([{}] * 10, {"max_concurrency": 10})
        return total(store)

    assert (play(mode, place, crowd) if mode == "sync" else asyncio.run(story())) == 10


class Colour(Enum):
    RED = "red"


class Size(str, Enum):  # noqa: UP042
    BIG = "big"


def test_a_value_that_comes_back_changed_is_still_the_agents_own(shared, mode):
    odd = {"size": Size.BIG, "big": 1.1e300} | (
        {} if "://" in shared else {"id": UUID(int=7), "is": Colour.RED}
    )

    def write(n: int):
        """Write."""
        get_store().put(NS, "doc", odd | {"n": n})

    @read_only
    def read():
        """Read."""
        return str(get_store().get(NS, "doc"))

    def story(store):
        recorder, model = Recorder(), scripted([("read", {})], *([("write", {"n": n})] for n in (1, 2)))
        state = invoke(
            "sync", recorder.watch(agent("ToolNode", model, [read, write], ToolGuard(), store=store))
        )
        assert (answers(state)[1:], found(recorder)) == (["null", "null"], set())
        assert_clean(recorder.history())

    play(mode, shared, story)


def test_a_pool_and_the_default_schema_need_no_url_either():
    url = shared_server().new_database()
    with opened(url, pool_config={"max_size": 2}) as one, opened(url) as two:
        mirrors = GuardedStore(one).mirror, GuardedStore(two).mirror
        assert mirrors[0].store is mirrors[1].store


def test_a_runtime_in_the_same_database_keeps_its_history():
    url = shared_server().new_schema()
    with Runtime("L0", url) as runtime, opened(url) as inner:
        runtime.run("agent", lambda tx: tx.write("cell", 1))
        with pytest.raises(StoreError, match="a Runtime has its history"):
            GuardedStore(inner).put(NS, "n", {})
        assert len(runtime.history()) == 1


def test_a_runtime_may_not_take_over_the_guards_tables():
    url = shared_server().new_schema()
    with opened(url) as inner:
        store = GuardedStore(inner)
        store.put(NS, "n", {"n": 1})
        with Runtime("L4", url) as runtime, pytest.raises(StoreError, match="a GuardedStore coordinates"):
            runtime.run("agent", lambda tx: tx.write("cell", 1))
        store.put(NS, "n", {"n": 2})


class Elsewhere(BaseStore):
    def __init__(self, data):
        self.data = data

    def batch(self, ops):
        return self.data.batch(ops)

    async def abatch(self, ops):
        return self.batch(ops)


def test_any_other_store_says_where_to_coordinate(tmp_path):
    data, url = InMemoryStore(), f"sqlite:///{tmp_path}/guard.db"
    with pytest.raises(UsageError, match="url="):
        GuardedStore(Elsewhere(data))
    one, two = GuardedStore(Elsewhere(data), url=url), GuardedStore(Elsewhere(data), url=url)
    with pytest.raises(UsageError, match="another `url`"):
        GuardedStore(one.inner, url=f"{url}2")

    def count(store):
        for _ in range(10):
            guarded(lambda: store.put(NS, "n", {"n": total(store) + 1}))()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(count, (one, two)))
    assert total(data) == 20
