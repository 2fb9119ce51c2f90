"""The run is the window: one node reads, a later one puts, perhaps after a pause."""

import gc
from contextlib import nullcontext

import pytest
from graphs.kit import NS, THREAD, found, invoke, meanwhile, parallel
from graphs.stores import opened
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt

from latticework.langgraph import GuardedStore, Recorder, guarded
from latticework.runtimes.errors import StaleRead
from latticework.runtimes.langgraph import internals

LOST = {"A1", "lost-update"}


def plain(node):
    return node


@pytest.fixture
def store():
    store = GuardedStore(InMemoryStore())
    put(store, 0)
    return store


def get(store):
    return store.get(NS, "n").value["n"]


def put(store, n):
    store.put(NS, "n", {"n": n})


def load(state):
    return {"n": get(get_store())}


def save(state):
    put(get_store(), state["n"] + 1)
    return state


def pause(state):
    interrupt("go on?")
    return state


def rival(store, n=10):
    def model(state):
        meanwhile(lambda: put(store, n))
        return state

    return model


def chain(*nodes, **options):
    graph = StateGraph(dict).add_sequence([(f"n{i}", node) for i, node in enumerate(nodes)])
    return graph.add_edge(START, "n0").compile(**options)


def test_unguarded_the_update_is_lost_and_that_is_found(mode, store):
    recorder = Recorder()
    invoke(mode, recorder.watch(chain(load, rival(store), save, store=store)), {})
    assert (get(store), found(recorder)) == (1, LOST)


@pytest.mark.parametrize(("reader", "writer"), [(guarded, guarded), (plain, guarded), (guarded, plain)])
@pytest.mark.parametrize("nested", [False, True])
def test_with_either_end_guarded_the_put_is_refused(mode, store, reader, writer, nested):
    recorder, first = Recorder(), chain(reader(load)) if nested else reader(load)
    with pytest.raises(StaleRead, match=r"looked for 'memory/n' earlier, and outside has changed it"):
        invoke(mode, recorder.watch(chain(first, rival(store), writer(save), store=store)), {})
    assert (get(store), found(recorder)) == (10, set())


def test_a_run_that_reads_again_or_that_nobody_raced_is_not_refused(mode, store):
    recorder, loading, saving = Recorder(), guarded(load), guarded(save)
    again = guarded(lambda state: save(load(state)))
    for nodes, total in [
        ((loading, saving, saving), 1),
        ((loading, rival(store), loading, saving), 11),
        ((loading, rival(store, 20), again), 21),
        ((rival(store), saving), 6),
    ]:
        invoke(mode, recorder.watch(chain(*nodes, store=store)), {"n": 5})
        assert (get(store), found(recorder) - {"blind-overwrite"}) == (total, set())


def test_of_two_branches_that_put_what_their_run_loaded_one_is_refused(mode, store):
    graph = StateGraph(dict).add_node("load", load).add_edge(START, "load")
    for name in "ab":
        graph.add_node(name, guarded(lambda state: put(store, state["n"] + 1))).add_edge("load", name)
    with pytest.raises(StaleRead):
        invoke(mode, graph.compile(store=store), {})


def test_a_search_in_an_earlier_node_guards_a_put_under_it(store):
    def look(state):
        return {"known": bool(store.search(("tastes",), filter={"likes": "tea"}))}

    def other(state):
        meanwhile(lambda: store.put(("tastes",), "theirs", {"likes": "tea"}))
        return state

    def add(state):
        store.put(("tastes",), str(len(store.inner._data[("tastes",)])), {"likes": "tea"})
        return state

    with pytest.raises(StaleRead, match="tastes/theirs"):
        chain(look, other, guarded(add), store=store).invoke({})
    chain(look, guarded(add), guarded(add), store=store).invoke({})
    assert len(store.search(("tastes",))) == 3


@pytest.mark.parametrize("reader", [plain, guarded])
@pytest.mark.parametrize("drink", ["tea", "rum", "milk"])
def test_each_of_its_searches_in_one_namespace_does(store, reader, drink):
    def look(state):
        return {each: bool(store.search(("tastes",), filter={"likes": each})) for each in ("tea", "rum")}

    def other(state):
        meanwhile(lambda: store.put(("tastes",), "theirs", {"likes": drink}))
        return state

    add = guarded(lambda state: store.put(("tastes",), "ours", {}))
    app = chain(reader(look), other, pause, add, store=store, checkpointer=InMemorySaver())
    app.invoke({}, THREAD)
    with nullcontext() if drink == "milk" else pytest.raises(StaleRead, match="tastes/theirs"):
        app.invoke(Command(resume=1), THREAD)
    assert len(store.search(("tastes",))) == 1 + (drink == "milk")


def test_a_search_by_a_dropped_attempt_does_not(store):
    @guarded
    def look(state):
        drink = "rum" if get(store) else "tea"
        store.search(("tastes",), filter={"likes": drink})
        if drink == "tea":
            meanwhile(lambda: (put(store, 1), store.put(("tastes",), "theirs", {"likes": "tea"})))
        return state

    chain(look, guarded(lambda state: store.put(("tastes",), "ours", {})), store=store).invoke({})
    assert store.get(("tastes",), "ours")


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_the_window_spans_a_pause_and_ends_with_the_run(mode, store, durability):
    def run(app, given):
        return invoke(mode, app, given, THREAD, durability=durability)

    def load_if_asked(state):
        return state if "n" in state else load(state)

    app = chain(
        load_if_asked, pause, plain(lambda s: s), guarded(save), store=store, checkpointer=InMemorySaver()
    )
    run(app, {}), run(app, Command(resume=1))
    put(store, 10)
    run(app, {"n": 3}), run(app, Command(resume=1))  # this run has read nothing
    assert get(store) == 4
    run(app, {})
    put(store, 20)
    with pytest.raises(StaleRead):
        run(app, Command(resume=1))
    assert get(store) == 20


def test_the_window_outlives_the_process(shared):
    saver = InMemorySaver()

    def run(given):
        with opened(shared) as inner:
            chain(load, pause, guarded(save), store=GuardedStore(inner), checkpointer=saver).invoke(
                given, THREAD
            )

    with opened(shared) as inner:
        put(inner, 0)
        run({})
        put(inner, 10)
        with pytest.raises(StaleRead):
            run(Command(resume=1))
        assert get(inner) == 10


@task
def add_one(n):
    return n + 1


THINKERS = {
    "task": lambda: add_one(get(get_store())).result(),
    "subgraph": lambda: chain(lambda state: {"n": state["n"] + 1}).invoke(load({}))["n"],
    "read in a task": lambda: task(load)({}).result()["n"] + 1,
}


def thinking(think):
    def node(state):
        n = think()
        interrupt("go on?")
        put(get_store(), n)

    return node


@pytest.mark.parametrize("think", THINKERS)
def test_a_replayed_result_is_stored_only_if_its_inputs_stand(store, think):
    app = parallel({"node": guarded(thinking(THINKERS[think]))}, store=store, checkpointer=InMemorySaver())
    app.invoke({}, THREAD), app.invoke(Command(resume=1), THREAD)
    assert get(store) == 1
    app.invoke({}, THREAD)
    put(store, 10)
    for _ in range(2):
        with pytest.raises(StaleRead, match="being replayed"):
            app.invoke(Command(resume=1), THREAD)
    app.invoke({}, THREAD), app.invoke(Command(resume=1), THREAD)
    assert get(store) == 11


@pytest.mark.parametrize("think", THINKERS)
def test_unguarded_it_is_stored_and_that_is_found(think):
    recorder, node = Recorder(), thinking(THINKERS[think])
    app = recorder.watch(parallel({"node": node}, store=InMemoryStore(), checkpointer=InMemorySaver()))
    put(app.store, 0)
    app.invoke({}, THREAD)
    put(app.store, 10)
    app.invoke(Command(resume=1), THREAD)
    assert (get(app.store), found(recorder)) == (1, LOST)


def test_a_node_that_thinks_afresh_after_the_pause_is_not_refused(store):
    @guarded
    def node(state):
        n = get(store)
        interrupt("go on?")
        put(store, add_one(n).result())

    app = parallel({"node": node}, store=store, checkpointer=InMemorySaver())
    app.invoke({}, THREAD), put(store, 10), app.invoke(Command(resume=1), THREAD)
    assert get(store) == 11


def test_an_entrypoint_is_a_run_too(store):
    @entrypoint(store=store, checkpointer=InMemorySaver())
    def flow(given):
        n = add_one(get(store)).result()
        interrupt("go on?")
        task(guarded(lambda: put(store, n)))().result()

    flow.invoke({}, THREAD), put(store, 10)
    with pytest.raises(StaleRead):
        flow.invoke(Command(resume=1), THREAD)
    assert get(store) == 10


def test_nothing_is_kept_of_a_finished_invocation(store):
    chain(load, guarded(save), store=store).invoke({})
    gc.collect()
    assert all(store.mirror.epoch not in key for notes in internals._INVOCATIONS.values() for key in notes)
