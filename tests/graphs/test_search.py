"""Searches and `list_namespaces`, guarded and recorded."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from graphs.kit import LONG, NS, agent, answers, found, invoke, meanwhile, parallel, scripted
from graphs.stores import opened, play
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.config import get_store
from langgraph.store.memory import InMemoryStore

from latticework.langgraph import GuardedStore, Recorder, ToolGuard, guarded, read_only
from latticework.spec.errors import UsageError

INDEX = {"dims": 2, "embed": lambda texts: [[1.0, len(text)] for text in texts], "fields": ["text"]}
TEA = {"text": "tea"}
LOOKS = {
    "listing": lambda store: store.search(NS),
    "filter": lambda store: store.search(NS, filter=TEA, limit=1),
    "vector": lambda store: store.search(NS, query="tea", limit=1),
    "namespaces": lambda store: store.list_namespaces(prefix=NS),
}


def race(store, look, guard, size=2):
    everyone, waited, recorder = threading.Barrier(size, timeout=LONG), set(), Recorder()

    def remember(state, store):
        is_known = look(store)
        if state["key"] not in waited:
            waited.add(state["key"])
            everyone.wait()
        if not is_known:
            store.put(NS, state["key"], TEA)

    app = recorder.watch(parallel({"remember": guard(remember)}, store=store))
    app.batch([{"key": str(key)} for key in range(size)], {"max_concurrency": size})
    return len(store.search(NS)), found(recorder)


@pytest.mark.parametrize(
    ("look", "anomaly"),
    [("listing", "phantom-read"), ("filter", "A1"), ("vector", "A1"), ("namespaces", "A1")],
)
def test_search_then_insert_is_found_unguarded_and_stores_once_guarded(look, anomaly):
    count, anomalies = race(InMemoryStore(index=INDEX), LOOKS[look], lambda node: node)
    assert (count, anomaly in anomalies) == (2, True)
    assert race(GuardedStore(InMemoryStore(index=INDEX)), LOOKS[look], guarded, 6) == (1, set())


@pytest.mark.parametrize("look", ["listing", "filter", "namespaces"])
def test_it_stores_once_in_sql_too(shared, mode, look):
    assert play(mode, shared, lambda store: race(store, LOOKS[look], guarded, 3)) == (1, set())


def test_a_crowd_that_each_add_to_what_they_list_all_commit():
    def look(store):
        return len(store.search(NS, limit=100)) >= 100

    assert race(GuardedStore(InMemoryStore()), look, guarded(attempts=2), 8) == (8, set())


@pytest.mark.parametrize(("text", "runs"), [("tea", 2), ("coffee", 1)])
def test_only_a_change_of_the_result_is_a_conflict(text, runs):
    store, seen, recorder = GuardedStore(InMemoryStore()), [], Recorder()

    @guarded
    def node(state):
        seen.append(store.search(NS, filter=TEA))
        meanwhile(lambda: store.put(NS, "new", {"text": text}))

    recorder.watch(parallel({"node": node}, store=store)).invoke({})
    assert (len(seen), found(recorder)) == (runs, set())


def test_loops_over_a_search_end_with_nothing_left(place, mode):
    def story(store):
        for n in range(25):
            store.put(NS, str(n), {"s": "todo"})

        @guarded
        def finish():
            while hits := store.search(NS, filter={"s": "todo"}, limit=1):
                store.put(NS, hits[0].key, {"s": "done"})
            return len(store.search(NS, filter={"s": "done"}, limit=99))

        @guarded
        def clear():
            while hits := store.search(NS):
                for hit in hits:
                    store.delete(NS, hit.key)
            return store.list_namespaces()

        assert (finish(), clear(), store.search(NS)) == (25, store.list_namespaces(), [])

    play(mode, place, story)


VALUE = st.none() | st.fixed_dictionaries(
    {"n": st.integers(0, 2), "text": st.text("x", min_size=1, max_size=9)}
)
PUTS = st.dictionaries(st.tuples(st.sampled_from("ab"), st.sampled_from("uvwxyz")), VALUE, max_size=6)
FILTER = st.sampled_from([None, {"n": 1}, {"n": {"$gt": 0}}, {"n": {"$ne": 2}}])


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(PUTS, PUTS, FILTER, st.sampled_from([None, "xxx"]), st.integers(1, 4), st.integers(0, 2))
def test_a_search_over_own_puts_gives_what_the_store_gives_once_they_are_made(
    old, new, only, query, limit, offset
):
    store = GuardedStore(InMemoryStore(index=INDEX))

    def work(puts):
        for (namespace, key), value in puts.items():
            store.put((namespace,), key, value) if value else store.delete((namespace,), key)
        hits = store.search(("a",), filter=only, query=query, limit=limit, offset=offset)
        return [hit.score if query else (hit.key, hit.value) for hit in hits]

    work(old)
    assert guarded(work)(new) == pytest.approx(work({})) if query else guarded(work)(new) == work({})


def test_own_puts_are_compared_as_sqlite_does_and_refused_where_that_is_unknown(shared):
    with opened(shared) as inner:
        store = GuardedStore(inner)

        @guarded
        def work():
            store.put(NS, "a", {"day": "2026-06-14"}), store.put(NS, "b", {"day": "2026-06-21"})
            return [hit.key for hit in store.search(NS, filter={"day": {"$gt": "2026-06-15"}})]

        if "://" in shared:
            with pytest.raises(UsageError, match="search before putting"):
                work()
        else:
            assert work() == ["b"]


def test_two_puts_of_one_text_go_into_an_indexed_store():
    store = GuardedStore(InMemoryStore(index=INDEX))
    guarded(lambda: [store.put(NS, key, TEA) for key in "ab"])()
    assert [hit.score for hit in store.search(NS, query="tea")] == pytest.approx([1, 1])


@read_only
def recall():
    """List the memories."""
    return len(get_store().search(NS))


def save(key: str):
    """Save a memory."""
    get_store().put(NS, key, TEA)
    return "saved"


@pytest.mark.parametrize("guard", [None, ToolGuard()], ids=["plain", "guarded"])
def test_a_model_that_searched_before_another_saved_is_found_or_sent_back(host, guard):
    store, recorder = GuardedStore(InMemoryStore()), Recorder()

    def too_late():
        meanwhile(lambda: store.put(NS, "other", TEA))
        return [("save", {"key": "own"})]

    model = scripted([("recall", {})], too_late)
    said = answers(invoke("sync", recorder.watch(agent(host, model, [recall, save], guard, store=store))))
    if guard:
        assert (said[1].startswith("Not run. A search missed"), found(recorder)) == (True, set())
    else:
        assert (said[1], found(recorder)) == ("saved", {"phantom-read"})


@pytest.mark.parametrize("guard", [None, ToolGuard()], ids=["plain", "guarded"])
def test_a_models_own_saves_are_no_phantoms(host, guard):
    recorder, saves = Recorder(), [[("save", {"key": key}) for key in keys] for keys in ("ab", "c")]
    app = agent(host, scripted([("recall", {})], *saves), [recall, save], guard, store=InMemoryStore())
    assert (answers(invoke("sync", recorder.watch(app)))[1:], found(recorder) - {"A6"}) == (
        ["saved"] * 3,
        set(),
    )


def test_tools_that_search_and_then_insert_take_turns(place):
    def remember(key: str):
        """Save, unless it is known."""
        return "known" if get_store().search(NS, filter=TEA) else save(key)

    def story(store):
        def run(key):
            app = agent(
                "ToolNode", scripted([("remember", {"key": key})]), [remember], ToolGuard(), store=store
            )
            return answers(invoke("sync", app))[0]

        with ThreadPoolExecutor(4) as pool:
            assert sorted(pool.map(run, "abcd")) == ["known"] * 3 + ["saved"]

    play("sync", place, story)
