"""What happens around a round trip to the store. Tasks of one loop take turns in a fixed order."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from graphs.kit import LONG, NS, meanwhile
from graphs.stores import put_past_the_guard
from langgraph.store.base import PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from latticework.langgraph import GuardedStore, guarded
from latticework.runtimes.adapters import guard
from latticework.runtimes.errors import StaleRead


async def others_run(turns=20):
    for _ in range(turns):
        await asyncio.sleep(0)


class Remote(InMemoryStore):
    """Lets other tasks run while a request is on its way, and while its answer is."""

    async def abatch(self, ops):
        await others_run(3)
        answers = self.batch(ops)
        await others_run(30 if isinstance(ops[0], SearchOp) else 3)
        return answers


class Gated(InMemoryStore):
    """An async put waits to be let through."""

    def __init__(self):
        super().__init__()
        self.reached, self.opened = asyncio.Event(), asyncio.Event()

    async def abatch(self, ops):
        if isinstance(ops[0], PutOp):
            self.reached.set()
            await self.opened.wait()
        return self.batch(ops)


def run(story):
    return asyncio.run(asyncio.wait_for(story, LONG))


async def get(store, key="n"):
    item = await store.aget(NS, key)
    return item.value["n"] if item else 0


def incrementing(store, runs):
    @guarded
    async def increment():
        runs.append(await get(store))
        await store.aput(NS, "n", {"n": runs[-1] + 1})

    return increment


def test_an_item_that_was_only_read_is_held_until_the_puts_have_landed():
    store = GuardedStore(Gated())

    @guarded
    async def copy():
        await store.aput(NS, "copy", {"n": await get(store)})

    async def story():
        copying = asyncio.create_task(copy())
        await store.inner.reached.wait()
        store.inner.reached.clear()
        changing = asyncio.create_task(store.aput(NS, "n", {"n": 1}))
        await others_run()
        assert not store.inner.reached.is_set()
        store.inner.opened.set()
        await asyncio.gather(copying, changing)

    run(story())
    assert {hit.key: hit.value["n"] for hit in store.search(NS)} == {"copy": 0, "n": 1}


def test_there_is_no_write_skew():
    store = GuardedStore(Remote())

    @guarded
    async def go_home(me, other):
        is_away = await get(store, other)
        await others_run()
        if not is_away:
            await store.aput(NS, me, {"n": 1})

    async def story():
        await asyncio.gather(go_home("alice", "bob"), go_home("bob", "alice"))

    run(story())
    assert [hit.key for hit in store.search(NS)] == ["alice"]


def test_a_crowd_all_commits_by_its_second_attempt(mode):
    store, size, seen = GuardedStore(Remote()), 12, []
    all_have_read = threading.Barrier(size, timeout=LONG)

    @guarded(attempts=2)
    def increment(_):
        item = store.get(NS, "n")
        seen.append(item)
        all_have_read.wait() if item is None else time.sleep(0.002)
        store.put(NS, "n", {"n": item.value["n"] + 1 if item else 1})

    @guarded(attempts=2)
    async def aincrement():
        n = await get(store)
        seen.append(n)
        await others_run()
        await store.aput(NS, "n", {"n": n + 1})

    async def story():
        await asyncio.gather(*(aincrement() for _ in range(size)))

    with ThreadPoolExecutor(size) as pool:
        list(pool.map(increment, range(size))) if mode == "sync" else run(story())
    assert (store.get(NS, "n").value["n"], len(seen)) == (size, 2 * size - 1)


@pytest.mark.parametrize("wrap", [lambda function: function, guarded(level="L0")], ids=["plain", "L0"])
def test_what_validates_nothing_never_waits_for_a_retry_to_think(wrap):
    store, seen = GuardedStore(InMemoryStore()), []

    @guarded(backoff=0)
    def work():
        seen.append(store.get(NS, "n"))
        if len(seen) < 3:
            meanwhile(wrap(lambda: (store.search(NS), store.put(NS, "n", {"n": len(seen)}))))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result(LONG)
    assert [item and item.value["n"] for item in seen] == [None, 1, 2]


def test_busy_writers_do_not_starve_a_slow_search():
    store = GuardedStore(Remote())

    async def write(key):
        for n in range(10**9):
            await store.aput(NS, key, {"n": n})

    async def story():
        writers = [asyncio.create_task(write(key)) for key in "aabb"]
        await others_run()
        found = await store.asearch(NS)
        for writer in writers:
            writer.cancel()
        return [hit.key for hit in found]

    assert run(story()) == ["a", "b"]


def test_a_write_that_outlasts_the_lease_keeps_its_item():
    store, runs = GuardedStore(Gated()), []

    async def story():
        slow = asyncio.create_task(store.aput(NS, "n", {"n": 1}))
        await store.inner.reached.wait()
        store.mirror.claims.clock = lambda: time.time() + 2 * store.mirror.lease
        store.inner.reached.clear()
        later = asyncio.create_task(store.aput(NS, "n", {"n": 2}))
        await others_run()
        assert not store.inner.reached.is_set()
        store.inner.opened.set()
        await asyncio.gather(slow, later, incrementing(store, runs)())

    run(story())
    assert store.get(NS, "n").value == {"n": 3}


def test_puts_that_have_landed_are_not_made_again():
    store, runs = GuardedStore(Gated()), []

    @guarded
    async def work():
        runs.append(await get(store, "other"))
        await store.aput(NS, "n", {"n": 1})

    async def story():
        working = asyncio.create_task(work())
        await store.inner.reached.wait()
        put_past_the_guard(store, NS, "other", {"n": 5})
        assert await get(store, "other") == 5
        store.inner.opened.set()
        await working

    run(story())
    assert runs == [0]


@pytest.mark.parametrize("delay", range(0, 16, 3))
def test_a_put_that_the_function_did_not_wait_for_is_held_and_made(delay):
    class Watchful(Remote):
        def batch(self, ops):
            cells = [f"memory/{op.key}" for op in ops if isinstance(op, PutOp)]
            assert all(version.line for version in store.mirror.store.look(cells)[1].values())
            return super().batch(ops)

    store, left = GuardedStore(Watchful()), []

    async def late():
        await others_run(delay)
        await store.aput(NS, "late", {"n": 1})

    @guarded
    async def work():
        await store.aput(NS, "n", {"n": await get(store) + 1})
        left.append(asyncio.create_task(late()))

    async def story():
        await work()
        await asyncio.gather(*left)

    run(story())
    assert ({hit.key for hit in store.search(NS)}, len(left)) == ({"n", "late"}, 1)


def test_a_search_of_a_store_in_memory_survives_a_put_in_the_middle():
    store = GuardedStore(InMemoryStore())

    class Interrupting(str):
        def __eq__(self, other):
            meanwhile(lambda: store.put(NS, "new", {"kind": "a"}))
            return super().__eq__(other)

    store.put(NS, "old", {"kind": "a"})
    assert [hit.key for hit in store.search(NS, filter={"kind": Interrupting("a")})] == ["old", "new"]


@pytest.mark.parametrize("key", ["k" * 2000, "\0", "\ud800"], ids=["long", "NUL", "surrogate"])
def test_any_key_of_the_stores_can_be_guarded(key):
    store = GuardedStore(InMemoryStore())
    guarded(lambda: store.put(NS, key, {"old": store.get(NS, key)}))()
    assert store.get(NS, key).value == {"old": None}


def test_nothing_is_kept_of_finished_work():
    store, runs = GuardedStore(Remote()), []

    async def story():
        increment = incrementing(store, runs)
        await asyncio.gather(*(increment() for _ in range(5)), store.aput(NS, "n", {"n": 9}))
        put_past_the_guard(store, NS, "n", {"n": 0})
        await get(store)

    run(story())
    kept = store.mirror.store
    assert kept.head().clock > 5
    assert (list(kept.entries()), kept.scan("claims"), kept.names()) == ([], [], ["memory/n"])


def test_only_a_retry_that_lost_in_spite_of_its_turn_backs_off(monkeypatch):
    store, pauses = GuardedStore(InMemoryStore()), []
    monkeypatch.setattr(guard, "backoff_pause", lambda *given: pauses.append(given) or 0)

    @guarded(attempts=4, backoff=0.5)
    def work():
        old = store.get(NS, "n")
        meanwhile(lambda: store.put(NS, "n", {"after": old and old.value}))

    with pytest.raises(StaleRead):
        work()
    assert pauses == [(0.5, 1), (0.5, 2)]
