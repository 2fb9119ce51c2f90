"""`GuardedStore` stands in for the store that it wraps."""

import asyncio
import threading
from datetime import date

import pytest
from graphs.kit import LONG, NS
from langgraph.store.base import GetOp, PutOp
from langgraph.store.memory import InMemoryStore

from latticework.langgraph import GuardedStore, guarded
from latticework.runtimes.langgraph.items import cell_of, lookup
from latticework.runtimes.recording.values import digest, traced
from latticework.spec.errors import UsageError


class Spy(InMemoryStore):
    supports_ttl = True
    ttl_config = {"default_ttl": 5, "refresh_on_read": True}  # noqa: RUF012

    def __init__(self):
        super().__init__()
        self.seen = []

    def batch(self, ops):
        self.seen.append(("sync", ops))
        return super().batch(ops)

    async def abatch(self, ops):
        self.seen.append(("async", ops))
        return await super().abatch(ops)


def test_ttl_and_index_settings_are_forwarded_and_validation_prolongs_nothing(mode):
    store = GuardedStore(Spy())

    def work():
        store.get(NS, "a"), store.put(NS, "a", {}), store.put(NS, "b", {}, index=False, ttl=9)

    async def awork():
        await store.aget(NS, "a"), await store.aput(NS, "a", {}), await store.aput(NS, "b", {}, False, ttl=9)

    guarded(work)() if mode == "sync" else asyncio.run(guarded(awork)())
    assert store.inner.seen == [
        (mode, [GetOp(NS, "a", refresh_ttl=True)]),
        (mode, [GetOp(NS, "a", refresh_ttl=False)]),
        (mode, [PutOp(NS, "a", {}, ttl=5), PutOp(NS, "b", {}, index=False, ttl=9)]),
    ]
    with pytest.raises(NotImplementedError, match="TTL"):
        GuardedStore(InMemoryStore()).put(NS, "a", {}, ttl=9)


@pytest.mark.parametrize(
    ("wrap", "left"), [(lambda store: store, ["put", "get", "search"]), (GuardedStore, [])]
)
def test_values_are_shared_with_a_bare_store_and_copied_both_ways_by_the_wrapper(wrap, left):
    store, value = wrap(InMemoryStore()), {"list": [], "client": threading.Lock()}
    store.put(NS, "a", value)
    value["list"].append("put")
    store.get(NS, "a").value["list"].append("get")
    store.search(NS)[0].value["list"].append("search")
    assert store.get(NS, "a").value["list"] == left


def test_it_answers_as_the_store_does():
    def story(store):
        store.put(("a", "b"), "long", {"text": "xxxx", "kind": 1})
        store.put(("a", "c"), "short", {"text": "x", "kind": 2})
        mixed = store.batch([PutOp(("a",), "new", {}), GetOp(("a",), "new"), PutOp(("z",), "none", None)])
        ranked = [(hit.key, hit.score) for hit in store.search(("a",), query="x")]
        return mixed, ranked, store.search(("a",), filter={"kind": 2})[0].value, store.list_namespaces()

    index = {"dims": 2, "embed": lambda texts: [[1.0, len(text)] for text in texts], "fields": ["text"]}
    assert story(GuardedStore(InMemoryStore(index=index))) == story(InMemoryStore(index=index))


def test_it_wraps_from_outside_so_the_inner_store_may_call_itself():
    class Bridged(InMemoryStore):
        async def abatch(self, ops):
            return await asyncio.to_thread(self.batch, ops)

    store = GuardedStore(Bridged())
    asyncio.run(asyncio.wait_for(store.aput(NS, "a", {"n": 1}), LONG))
    assert store.get(NS, "a").value == {"n": 1}


def test_a_slow_write_holds_up_its_own_item_only_and_lets_go_when_cancelled():
    class Stuck(InMemoryStore):
        async def abatch(self, ops):
            if isinstance(ops[0], PutOp):
                await asyncio.sleep(LONG)
            return self.batch(ops)

    async def story(store):
        writing = asyncio.create_task(store.aput(NS, "a", {}))
        waiting = [asyncio.create_task(each) for each in (store.aget(NS, "a"), store.asearch(NS))]
        await asyncio.sleep(0.01)
        assert await store.aget(NS, "b") is None
        assert not any(task.done() for task in waiting)
        with pytest.raises(UsageError, match="block the event loop"):
            store.get(NS, "a")
        writing.cancel()
        assert await asyncio.wait_for(asyncio.gather(*waiting), LONG) == [None, []]

    asyncio.run(story(GuardedStore(Stuck())))


def test_a_failure_of_the_store_is_raised_and_holds_nothing():
    class Full(InMemoryStore):
        def batch(self, ops):
            if isinstance(ops[0], PutOp):
                raise OSError("disk full")
            return super().batch(ops)

    store = GuardedStore(Full())
    with pytest.raises(OSError, match="disk full"):
        guarded(lambda: store.put(NS, "a", {}))()
    assert store.get(NS, "a") is None


@pytest.mark.parametrize("thing", [None, {}, GuardedStore(InMemoryStore())])
def test_only_a_bare_store_can_be_wrapped(thing):
    with pytest.raises(UsageError, match="wraps a LangGraph store"):
        GuardedStore(thing)


def test_each_item_has_a_cell_of_its_own():
    places = [(("a", "b"), "c"), (("a/b",), "c"), (("a",), "b/c"), (("a",), "b%2Fc"), (("a",), "")]
    assert [lookup(cell_of(*place))[:2] for place in places] == places


def test_any_value_can_be_traced():
    loop = []
    loop.append(loop)
    value = {1: {3, 2}, "day": date(2026, 6, 14), "nan": float("nan"), "loop": loop, "odd": "\ud800"}
    assert traced(value) == {
        "1": [2, 3],
        "day": "2026-06-14",
        "nan": "nan",
        "loop": ["..."],
        "odd": "\\ud800",
    }
    assert traced("x" * 20_000).startswith("20,002 characters with digest ")
    assert digest({"a": 1, "b": 2}) == digest({"b": 2.0, "a": 1}) != digest({"a": True, "b": 2})
