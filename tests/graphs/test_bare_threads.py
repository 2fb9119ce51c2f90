"""A guarded node starts a pool, whose jobs get no context and have the store by closure."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from contextvars import Context

import pytest
from graphs.kit import LONG, NS, agent, answers, found, invoke, meanwhile, parallel, scripted, showcase
from graphs.stores import opened
from graphs.test_runs import chain, plain
from langchain_core.tools import tool
from langgraph.store.memory import InMemoryStore

from latticework import Unrepeatable, assert_race_free, find_races
from latticework.langgraph import GuardedStore, Recorder, ToolGuard, effect, guarded, read_only
from latticework.runtimes.errors import StaleRead
from latticework.spec.errors import UsageError


def in_a_pool(job):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(job).result()


def count(store, key="n"):
    item = store.get(NS, key)
    return item.value["n"] if item else 0


def add_one(store, key="n"):
    store.put(NS, key, {"n": count(store, key) + 1})


INCREMENTS = {
    "get": lambda store: store.put(NS, "n", {"n": in_a_pool(lambda: count(store)) + 1}),
    "search": lambda store: store.put(
        NS, "n", {"n": sum(item.value["n"] for item in in_a_pool(lambda: store.search(NS))) + 1}
    ),
    "get and put": lambda store: in_a_pool(lambda: add_one(store)),
}


@pytest.mark.parametrize("part", INCREMENTS)
def test_no_update_is_lost(part):
    def scenario(guard):
        store = GuardedStore(InMemoryStore())
        parallel({"add": guard(lambda state: INCREMENTS[part](store))}, store=store).batch([{}, {}])
        assert count(store) == 2

    assert find_races(lambda: scenario(plain)).verdict == "refuted"
    assert_race_free(lambda: scenario(guarded))


def search_then_insert(store, key, look, put):
    if not look(lambda: store.search(NS)):
        put(lambda: store.put(NS, key, {}))


def here(job):
    return job()


@pytest.mark.parametrize(("look", "put"), [(in_a_pool, here), (here, in_a_pool)])
def test_find_races_follows_a_search_into_and_out_of_a_job(look, put):
    def scenario(keys):
        store = InMemoryStore()
        app = parallel({"add": lambda state: search_then_insert(store, state["key"], look, put)}, store=store)
        showcase.together(*(lambda key=key: app.invoke({"key": key}) for key in keys), lambda: count(store))

    assert "A1" in find_races(lambda: scenario("ab")).anomalies
    if put is here:  # a job's put would be another agent's, inside the node's window
        assert_race_free(lambda: scenario("a"))


def test_two_jobs_of_one_node_race_each_other():
    def app(store, think):
        def job():
            n = count(store)
            think()
            store.put(NS, "n", {"n": n + 1})

        return parallel({"add": lambda state: showcase.together(job, job) and None}, store=store)

    assert "lost-update" in find_races(lambda: app(InMemoryStore(), int).invoke({})).anomalies
    recorder = Recorder()
    recorder.watch(app(InMemoryStore(), threading.Barrier(2, timeout=LONG).wait)).invoke({})
    assert found(recorder) == {"lost-update"}


@pytest.mark.parametrize("part", INCREMENTS)
@pytest.mark.parametrize("guard", [plain, guarded])
def test_a_recording_shows_the_update_that_is_lost_and_no_other(part, guard):
    both, waited = threading.Barrier(2, timeout=LONG), set()

    class Slow:
        """The first put of each run comes once both have read."""

        def __init__(self, run):
            self.run, self.get, self.search = run, store.get, store.search

        def put(self, *item):
            if self.run not in waited:
                waited.add(self.run)
                both.wait()
            store.put(*item)

    store, recorder = GuardedStore(InMemoryStore()), Recorder()
    store.put(NS, "n", {"n": 0})
    app = parallel({"add": guard(lambda state: INCREMENTS[part](Slow(state["run"])))}, store=store)
    recorder.watch(app).batch([{"run": 1}, {"run": 2}])
    expected = (2, set()) if guard is guarded else (1, {"lost-update"})
    assert (count(store), found(recorder) - ({"A1"} if guard is plain else set())) == expected


@pytest.mark.parametrize("is_in_a_graph", [False, True])
def test_a_function_is_run_again_if_what_its_thread_got_has_changed(place, is_in_a_graph):
    with opened(place) as inner:
        store, seen = GuardedStore(inner), []

        @guarded
        def copy(state):
            seen.append(in_a_pool(lambda: count(store)))
            if len(seen) == 1:
                rival.submit(add_one, store).result()
            store.put(NS, "copy", {"n": seen[-1]})

        with Stranger() as rival:
            parallel({"copy": copy}, store=store).invoke({}) if is_in_a_graph else copy({})
        assert (seen, count(store, "copy")) == ([0, 1], 1)


class Stranger(ThreadPoolExecutor):
    """Its jobs are nobody's, as those of another process are."""

    def submit(self, *job):
        return Context().run(super().submit, *job)


def test_what_its_thread_got_is_handed_on_to_later_nodes():
    store = GuardedStore(InMemoryStore())
    load = guarded(lambda state: {"n": in_a_pool(lambda: count(store))})
    save = guarded(lambda state: store.put(NS, "n", {"n": state["n"] + 1}))
    with pytest.raises(StaleRead):
        chain(load, lambda state: meanwhile(lambda: add_one(store)) or state, save, store=store).invoke({})
    chain(load, save, store=store).invoke({})
    assert count(store) == 2


@pytest.mark.parametrize(("is_raced", "total"), [(False, 20), (True, 1)])
def test_a_tools_put_is_withheld_if_what_its_thread_got_has_changed(host, is_raced, total):
    store = GuardedStore(InMemoryStore())

    def add():
        """Add ten, and then ten more."""
        n = in_a_pool(lambda: count(store))
        if is_raced:
            with Stranger() as rival:
                rival.submit(add_one, store).result()
        store.put(NS, "n", {"n": n + 10})
        store.put(NS, "n", {"n": n + 20})

    state = invoke("sync", agent(host, scripted([("add", {})]), [add], ToolGuard(), store=store))
    assert (count(store), "a put was not stored" in state["messages"][-2].text) == (total, is_raced)


@pytest.mark.parametrize("guard", [plain, guarded])
def test_a_thread_does_not_wait_for_ever_for_what_its_starter_holds(place, guard):
    def edit():
        """Edit."""
        count(store)
        in_a_pool(guard(lambda: add_one(store)))

    with opened(place) as inner:
        store = GuardedStore(inner, lease=0.4)
        with pytest.raises(UsageError if guard is plain else Unrepeatable, match="would never end"):
            invoke("sync", agent("ToolNode", scripted([("edit", {})]), [edit], ToolGuard(), store=store))
        assert count(store) == 0


@pytest.mark.parametrize(("is_raced", "answer"), [(False, "Mailed."), (True, "Not run.")])
def test_the_model_knows_what_a_thread_of_a_read_only_tool_got(host, mode, is_raced, answer):
    store = GuardedStore(InMemoryStore())

    @read_only
    def look():
        """Look."""
        return in_a_pool(lambda: count(store))

    def mail():
        """Mail."""
        return "Mailed."

    def think():
        if is_raced:
            meanwhile(lambda: add_one(store))
        return [("mail", {})]

    app = agent(host, scripted([("look", {})], think), [look, mail], ToolGuard(), store=store)
    assert answers(invoke(mode, app))[-1].startswith(answer)


def test_a_thread_that_outlives_a_read_only_tool_is_no_longer_part_of_its_run():
    store, is_over, tasks = GuardedStore(InMemoryStore()), threading.Event(), []

    @read_only
    def look():
        """Look."""
        tasks.append(pool.submit(lambda: is_over.wait(LONG) and store.get(NS, "later")))

    def then(state):
        is_over.set()
        tasks[0].result()
        meanwhile(lambda: store.put(NS, "later", {"n": 1}))

    looking = agent("ToolNode", scripted([("look", {})]), [look], ToolGuard())
    save = guarded(lambda state: store.put(NS, "later", {"n": 2}))
    with ThreadPoolExecutor(1) as pool:
        chain(lambda state: looking.invoke({"messages": "Go."}), then, save, store=store).invoke({})
    assert count(store, "later") == 2


def run_twice(store, job):
    """In a pool, by a node whose first attempt goes stale."""

    @guarded
    def node(state):
        is_first = not count(store, "stale")
        in_a_pool(job)
        if is_first:
            meanwhile(lambda: add_one(store, "stale"))

    parallel({"node": node}, store=store).invoke({})


def test_a_retry_does_not_make_its_threads_update_again():
    store = GuardedStore(InMemoryStore())
    with pytest.raises(Unrepeatable, match="a put of 'memory/n'"):
        run_twice(store, lambda: add_one(store))
    assert count(store) == 1


@pytest.mark.parametrize("caller", ["itself", "sync", "async"])
@pytest.mark.parametrize(("mark", "calls"), [("none", 1), ("key", 1), ("read-only", 2)])
def test_nor_does_it_repeat_the_effect_of_a_tool(caller, mark, calls):
    store, sent = GuardedStore(InMemoryStore()), []

    def send():
        """Send."""
        sent.append(1)

    send = tool({"none": plain, "key": effect(key="send", store=store), "read-only": read_only}[mark](send))
    helper = agent("create_agent", scripted([("send", {})]), [send])
    with pytest.raises(Unrepeatable, match="called send") if mark == "none" else nullcontext():
        run_twice(store, lambda: send.invoke({}) if caller == "itself" else invoke(caller, helper))
    assert len(sent) == calls
