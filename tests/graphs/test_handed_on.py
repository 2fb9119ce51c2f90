"""One node reads the date, and a later one books a flight: another item, or an effect."""

import pytest
from graphs.kit import NS, THREAD, answers, found, invoke, meanwhile, scripted, showcase
from graphs.stores import opened, play
from graphs.test_runs import chain, pause, plain
from langchain.agents import create_agent
from langchain.agents.middleware import before_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from latticework import assert_race_free, find_races
from latticework.langgraph import GuardedStore, Recorder, ToolGuard, effect, guarded
from latticework.runtimes.errors import StaleRead

TRIP = ("trip",)


@pytest.fixture
def store():
    return trip(InMemoryStore())


def trip(inner):
    store = GuardedStore(inner)
    store.put(TRIP, "date", {"day": 14})
    return store


def get(state):
    return get_store().get(TRIP, "date").value


def search(state):
    return {"day": max(item.value["day"] for item in get_store().search(TRIP))}


def move(store, load=get):
    def model(state):
        meanwhile(lambda: store.put(TRIP, "date" if load is get else "new date", {"day": 21}))
        return state

    return model


def book(state):
    get_store().put(NS, "flight", state)
    return state


def flight(store):
    item = store.get(NS, "flight")
    return item and item.value["day"]


@pytest.mark.parametrize("load", [get, search])
@pytest.mark.parametrize("nested", [False, True])
def test_between_guarded_nodes_a_put_of_another_item_is_refused(mode, store, load, nested):
    recorder, first = Recorder(), chain(guarded(load)) if nested else guarded(load)
    with pytest.raises(StaleRead, match="date' earlier"):
        invoke(mode, recorder.watch(chain(first, move(store, load), guarded(book), store=store)), {})
    assert (flight(store), found(recorder)) == (None, set())
    invoke(mode, recorder.watch(chain(first, guarded(book), store=store)), {})
    assert (flight(store), found(recorder)) == (21, set())


@pytest.mark.parametrize("load", [get, search])
@pytest.mark.parametrize(("reader", "writer"), [(plain, plain), (plain, guarded), (guarded, plain)])
def test_with_an_end_unguarded_it_is_stored_and_that_is_found(mode, store, load, reader, writer):
    recorder = Recorder()
    invoke(mode, recorder.watch(chain(reader(load), move(store, load), writer(book), store=store)), {})
    assert (flight(store), found(recorder)) == (14, {"A1"})


def test_find_races_sees_the_race_and_its_cure():
    def scenario(guard):
        store = trip(InMemoryStore())
        app = chain(guard(get), guard(book), store=store)

        def user(state):
            store.put(TRIP, "date", {"day": 21})

        def traveller():
            try:
                app.invoke({})
            except StaleRead:
                app.invoke({})

        showcase.together(traveller, lambda: chain(guarded(user), store=store).invoke({}))

    assert find_races(lambda: scenario(plain)).anomalies == ("A1",)
    assert_race_free(lambda: scenario(guarded))


def test_it_outlives_a_pause_and_the_process(shared):
    saver = InMemorySaver()

    def run(inner, given):
        app = chain(guarded(get), pause, guarded(book), store=GuardedStore(inner), checkpointer=saver)
        app.invoke(given, THREAD)

    with opened(shared) as inner:
        trip(inner)
        run(inner, {})
    with opened(shared) as inner:
        GuardedStore(inner).put(TRIP, "date", {"day": 21})
        with pytest.raises(StaleRead):
            run(inner, Command(resume=1))
        run(inner, {}), run(inner, Command(resume=1))
        assert flight(inner) == 21


def test_a_crowd_of_runs_that_rest_on_one_item_all_commit(place, mode):
    def story(store):
        store.put(TRIP, "date", {"day": 14})
        load = guarded(lambda state: state | get(state))
        save = guarded(lambda state: get_store().put(NS, state["who"], state))
        chain(load, save, store=store).batch([{"who": str(n)} for n in range(8)], {"max_concurrency": 8})
        return len(store.search(NS))

    assert play(mode, place, story) == 8


def effects(paid):
    def pay(day: int):
        """Pay."""
        paid.append(day)

    keyed, guarded_tool = effect(key="pay/{day}")(pay), tool(guarded(pay))
    return {
        "key": guarded(lambda state: keyed(**state) or state),
        "tool": guarded(lambda state: tool(pay).invoke(state) or state),
        "guarded tool": lambda state: guarded_tool.invoke(state) or state,
    }


@pytest.mark.parametrize("kind", effects([]))
def test_an_effect_is_refused_too(mode, store, kind):
    paid = []
    with pytest.raises(StaleRead):
        invoke(mode, chain(guarded(get), move(store), effects(paid)[kind], store=store), {})
    invoke(mode, chain(guarded(get), effects(paid)[kind], store=store), {})
    assert paid == [21]


@pytest.mark.parametrize("kind", effects([]))
def test_once_an_effect_is_made_its_record_is_stored_but_no_further_effect_is_made(store, kind):
    paid = []
    nodes = guarded(get), effects(paid)[kind], move(store), guarded(book), effects(paid)["tool"]
    with pytest.raises(StaleRead):
        chain(*nodes, store=store).invoke({})
    assert (paid, flight(store)) == ([14], 14)


@pytest.mark.parametrize("is_raced", [False, True])
def test_a_tool_guard_tells_the_model(mode, store, is_raced):
    def pay():
        """Pay."""
        return "Paid."

    @before_agent
    def brief(state, runtime):
        guarded(get)(state)
        if is_raced:
            move(store)(state)

    app = create_agent(scripted([("pay", {})]), [pay], middleware=[ToolGuard(), brief], store=store)
    (answer,) = answers(invoke(mode, app))
    assert answer.startswith('Not run. The stored item "trip/date" changed' if is_raced else "Paid.")


def postpone(state):
    get_store().put(TRIP, "date", {"day": get(state)["day"] + 1})
    return {"day": 15}


def hand_on_nothing(state):
    get(state)


@pytest.mark.parametrize(
    "before",
    [[postpone], [get, postpone], [search, postpone], [hand_on_nothing]],
    ids=lambda nodes: " ".join(node.__name__ for node in nodes),
)
def test_what_the_run_has_put_or_not_handed_on_binds_no_other_item(store, before):
    recorder, moved = Recorder(), move(store, search if search in before else get)
    invoke(
        "sync", recorder.watch(chain(*map(guarded, before), moved, guarded(book), store=store)), {"day": 15}
    )
    assert (flight(store), found(recorder)) == (15, set())


def test_a_node_that_reads_again_or_only_reads_is_not_refused(store):
    idle, again = guarded(lambda state: flight(store) or state), guarded(lambda state: book(get(state)))
    chain(guarded(get), move(store), idle, again, guarded(book), store=store).invoke({})
    assert flight(store) == 21


@pytest.mark.parametrize("load", [get, search])
@pytest.mark.parametrize("guard", [plain, guarded])
def test_a_look_that_finds_nothing_new_does_not_free_the_run(store, load, guard):
    glance = guard(lambda state: load(state) and None)
    with pytest.raises(StaleRead):
        chain(guarded(load), glance, move(store, load), guarded(book), store=store).invoke({})


def test_what_only_a_dropped_attempt_read_binds_nothing(store):
    @guarded
    def load(state):
        if not store.get(NS, "is fixed"):
            get(state)
            meanwhile(lambda: store.put(NS, "is fixed", {}))
        return {"day": 1}

    chain(load, move(store), guarded(book), store=store).invoke({})
    assert flight(store) == 1


@pytest.mark.parametrize("guard", [plain, guarded])
@pytest.mark.parametrize("load", [get, search])
def test_a_branch_that_puts_the_item_does_not_race_its_own_run(guard, load):
    def scenario():
        key = "date" if load is get else "new date"
        graph = StateGraph(dict).add_node("load", guard(load)).add_edge(START, "load")
        graph.add_node("move", guard(lambda state: get_store().put(TRIP, key, {"day": 21})))
        graph.add_node("book", guard(book)).add_edge("load", "move").add_edge("load", "book")
        graph.compile(store=trip(InMemoryStore())).invoke({})

    assert_race_free(scenario)
