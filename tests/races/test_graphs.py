"""LangGraph apps, as they are."""

import asyncio
import math
import operator
import sqlite3
import subprocess
import sys
import threading
import time
import uuid
from typing import Annotated, TypedDict

import pytest
from races.scenes import HISTORY, outcomes, together

from latticework import ScenarioError, assert_race_free, find_races, shared

pytest.importorskip("langgraph")

from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedStore, ToolNode
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Send

from latticework.langgraph import GuardedStore, Recorder, guarded
from latticework.proofs.schedules.explorer import Explorer

POINTS = ("points",)


class State(TypedDict, total=False):
    user: str


def award(state: State, store: BaseStore):
    item = store.get(POINTS, state["user"])
    store.put(POINTS, state["user"], {"n": (item.value["n"] if item else 0) + 1})


async def async_award(state: State, store: BaseStore):
    item = await store.aget(POINTS, state["user"])
    await store.aput(POINTS, state["user"], {"n": (item.value["n"] if item else 0) + 1})


def awarding(shape="batch", mode="sync", users="aa", guard=False, inner=InMemoryStore, **options):
    node = async_award if mode == "async" else award
    node, graph = guarded(node) if guard else node, StateGraph(State)
    inputs = [{"user": user} for user in users]
    if shape == "branches":
        graph.add_node("left", node).add_node("right", node).add_edge(START, "left").add_edge(START, "right")
    elif shape == "send":
        graph.add_node("award", node).add_conditional_edges(
            START, lambda _: [Send("award", i) for i in inputs]
        )
    elif shape == "subgraph":
        graph.add_node("outer", StateGraph(State).add_node("award", node).add_edge(START, "award").compile())
        graph.add_edge(START, "outer")
    else:
        graph.add_node("award", node).add_edge(START, "award")

    def scenario():
        store = GuardedStore(inner()) if guard else inner()
        app = graph.compile(store=store, checkpointer=InMemorySaver() if shape == "saved" else None)
        given = inputs[:1] if shape in ("branches", "send") else inputs
        configs = [{"configurable": {"thread_id": str(each)}} | options for each in range(len(given))]
        app.batch(given, configs) if mode == "sync" else asyncio.run(app.abatch(given, configs))
        return tuple(store.get(POINTS, user).value["n"] for user in sorted(set(users)))

    return scenario


SHAPES = pytest.mark.parametrize("shape", ["batch", "branches", "send", "subgraph", "saved"])
MODES = pytest.mark.parametrize("mode", ["sync", "async", "sync nodes in an async run"])


@SHAPES
@MODES
def test_a_lost_update_is_found_without_an_assertion(shape, mode):
    report = find_races(awarding(shape, mode))
    assert (report.anomalies[0], report.preemptions) == ("lost-update", 1)
    assert 'writes points/a = {"n": 1}  tests/races/test_graphs.py:' in str(report)
    again = find_races(awarding(shape, mode), replay=report.schedule)
    assert str(again).splitlines()[1:] == str(report).splitlines()[1:]


@SHAPES
@MODES
def test_and_is_gone_with_the_guard(shape, mode):
    found = set()
    scenario = awarding(shape, mode, guard=True)
    assert_race_free(lambda: found.add(scenario()))
    assert found == {(2,)}


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("shape", ["batch", "branches"])
def test_counts(shape, mode):
    assert assert_race_free(awarding(shape, mode), ignore=HISTORY, reduce=False).schedules == 6


@MODES
@pytest.mark.parametrize("shape", ["batch", "send"])
@pytest.mark.parametrize("guard", [False, True])
def test_five_runs_on_five_items(shape, mode, guard):
    assert assert_race_free(awarding(shape, mode, "abcde", guard, max_concurrency=None)).schedules <= 5


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_max_concurrency_is_respected(mode):
    assert outcomes(awarding("send", mode, "aa", max_concurrency=1)) == {(2,)}


@pytest.mark.parametrize("guard", [False, True])
def test_a_sql_store(guard, tmp_path):
    stores = pytest.importorskip("langgraph.store.sqlite")

    def inner():
        for old in tmp_path.iterdir():
            old.unlink()
        store = stores.SqliteStore(
            sqlite3.connect(tmp_path / "s.db", check_same_thread=False, isolation_level=None)
        )
        store.setup()
        return store

    assert find_races(awarding(inner=inner, guard=guard)).verdict == ("exhausted" if guard else "refuted")


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_two_connections_to_one_database(mode, tmp_path):
    stores, file = pytest.importorskip("langgraph.store.sqlite"), str(tmp_path / "s.db")
    with stores.SqliteStore.from_conn_string(file) as store:
        store.setup()

    def work():
        with stores.SqliteStore.from_conn_string(file) as store:
            award({"user": "a"}, store)

    async def async_work():
        async with stores.AsyncSqliteStore.from_conn_string(file) as store:
            await async_award({"user": "a"}, store)

    def scenario():
        with stores.SqliteStore.from_conn_string(file) as store:
            store.delete(POINTS, "a")
        together(work, work if mode == "sync" else lambda: asyncio.run(async_work()))

    assert "lost-update" in find_races(scenario).anomalies


def test_an_async_sql_store():
    stores = pytest.importorskip("langgraph.store.sqlite.aio")
    graph = StateGraph(State).add_node(async_award).add_edge(START, "async_award")

    async def scenario():
        async with stores.AsyncSqliteStore.from_conn_string(":memory:") as store:
            await store.setup()
            await graph.compile(store=store).abatch([{"user": "a"}] * 2)

    assert "lost-update" in find_races(scenario).anomalies


def test_a_store_of_the_users_own_that_is_slow():
    class Slow(InMemoryStore):
        def batch(self, ops):
            time.sleep(30)
            return super().batch(ops)

    assert outcomes(awarding(inner=Slow)) == {(1,), (2,)}


def test_a_store_without_a_graph():
    def scenario():
        store = InMemoryStore()
        store.put(POINTS, "a", {"n": 0})

        def work():
            value = store.get(POINTS, "a").value
            value["n"] += 1
            store.put(POINTS, "a", value)

        together(work, work)

    assert "lost-update" in find_races(scenario).anomalies


def test_a_node_that_only_reads_can_go_stale():
    def answer(state: State, store: BaseStore):
        return {"user": store.get(POINTS, "a").value["n"]}

    def scenario():
        store = InMemoryStore()
        store.put(POINTS, "a", {"n": 0})
        app = StateGraph(State).add_node(answer).add_edge(START, "answer").compile(store=store)
        together(lambda: app.invoke({}), lambda: store.put(POINTS, "a", {"n": 1}))

    assert find_races(scenario).anomalies == ("A1",)


def test_a_search_races_with_a_new_item():
    def scenario():
        store, seen = InMemoryStore(), []
        together(lambda: seen.extend(store.search(POINTS)), lambda: store.put((*POINTS, "new"), "a", {}))
        return len(seen)

    assert outcomes(scenario) == {0, 1}


def test_one_who_streams_sees_the_nodes_end_in_either_order():
    def scenario():
        cells, graph = shared({}), StateGraph(State)
        for name in "ab":
            graph.add_node(name, lambda state, name=name: cells.update({name: 1})).add_edge(START, name)
        return tuple(name for chunk in graph.compile().stream({}) for name in chunk)

    assert outcomes(scenario) == {("a", "b"), ("b", "a")}


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_two_runs_on_one_thread_race_for_its_checkpoint(mode):
    graph = StateGraph(Annotated[list, operator.add]).add_node("chat", lambda _: []).add_edge(START, "chat")
    config = {"configurable": {"thread_id": "1"}}

    def scenario():
        app = graph.compile(checkpointer=InMemorySaver())
        app.batch([["a"], ["b"]], config) if mode == "sync" else asyncio.run(
            app.abatch([["a"], ["b"]], config)
        )

    report = find_races(scenario)
    assert "lost-update" in report.anomalies
    assert "loads a checkpoint of thread 1" in str(report)


def test_an_update_of_the_state_races_with_a_run_unless_they_take_turns():
    graph = StateGraph(Annotated[list, operator.add]).add_node("chat", lambda _: []).add_edge(START, "chat")
    config = {"configurable": {"thread_id": "1"}}

    def scenario(turns):
        app, turn = graph.compile(checkpointer=InMemorySaver()), threading.Semaphore(turns)

        def use(method, *args):
            with turn:
                method(*args)

        together(lambda: use(app.invoke, ["a"], config), lambda: use(app.update_state, config, ["b"], "chat"))

    assert "lost-update" in find_races(lambda: scenario(2)).anomalies
    assert_race_free(lambda: scenario(1))


@pytest.mark.parametrize("reader", ["an earlier node", "the caller"])
def test_a_write_rests_on_a_read_from_outside_its_node(reader):
    def load(n, store: BaseStore):
        return store.get(POINTS, "a").value["n"]

    def save(n, store: BaseStore):
        store.put(POINTS, "a", {"n": n + 1})

    nodes = [save] if reader == "the caller" else [load, save]
    graph = StateGraph(int).add_sequence(nodes).add_edge(START, nodes[0].__name__)

    def scenario():
        app = graph.compile(store=InMemoryStore())
        app.store.put(POINTS, "a", {"n": 0})
        together(*[lambda: app.invoke(load(0, app.store) if reader == "the caller" else 0)] * 2)

    assert find_races(scenario, ignore=["A1"]).anomalies == ("lost-update",)


@pytest.mark.parametrize(("topics", "verdict"), [("aa", "refuted"), ("ab", "exhausted")])
def test_a_filtered_search_races_only_with_what_it_would_find(topics, verdict):
    def remember(topic, store: BaseStore):
        if not store.search(POINTS, filter={"topic": topic}):
            store.put(POINTS, str(uuid.uuid4()), {"topic": topic})

    graph = StateGraph(str).add_node(remember).add_edge(START, "remember")
    assert find_races(lambda: graph.compile(store=InMemoryStore()).batch(list(topics))).verdict == verdict


def test_a_store_that_outlives_the_scenario():
    async def claim(who, store: BaseStore):
        if await store.aget(POINTS, "seat") is None:
            await store.aput(POINTS, "seat", {"who": who})

    app = StateGraph(str).add_node(claim).add_edge(START, "claim").compile(store=InMemoryStore())
    with pytest.raises(ScenarioError, match="afresh"):
        find_races(lambda: app.abatch(["a", "b"]))


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_parallel_tool_calls(mode):
    def note(key: str, store: Annotated[BaseStore, InjectedStore()]) -> str:
        """Count one more."""
        award({"user": key}, store)
        return "ok"

    def calling(keys):
        calls = [{"name": "note", "args": {"key": key}, "id": str(n)} for n, key in enumerate(keys)]
        graph = StateGraph(MessagesState).add_node("tools", ToolNode([note])).add_edge(START, "tools")

        def scenario():
            app, given = graph.compile(store=InMemoryStore()), {"messages": [AIMessage("", tool_calls=calls)]}
            app.invoke(given) if mode == "sync" else asyncio.run(app.ainvoke(given))

        return scenario

    assert find_races(calling("ab")).anomalies == ("A6",)
    assert assert_race_free(calling("abcde"), ignore=["A6"]).schedules <= 5
    assert "agent's call 2, note" in str(find_races(calling("aa"), ignore=["A6"]))


@pytest.mark.parametrize("tasks", [False, True])
def test_the_guard_with_each_section_as_a_step(tasks):
    """As `verify` does it over a dict, but through LangGraph's store."""

    def scenario():
        store = GuardedStore(InMemoryStore())
        store.put(POINTS, "a", {"n": 0})

        async def gather():
            await asyncio.gather(*(guarded(async_award)({"user": "a"}, store) for _ in range(2)))

        asyncio.run(gather()) if tasks else together(*[lambda: guarded(award)({"user": "a"}, store)] * 2)
        assert store.get(POINTS, "a").value == {"n": 2}

    found = Explorer(scenario, lambda history: {}, fine=True).explore(math.inf)
    assert found.verdict == "exhausted" and found.schedules > 10


def test_the_functional_api():
    def scenario():
        store = InMemoryStore()
        work = task(lambda: award({"user": "a"}, store), name="work")
        entrypoint()(lambda _: [each.result() for each in [work(), work()]]).invoke(0)

    assert "lost-update" in find_races(scenario).anomalies


def test_the_users_own_recorder_still_records():
    def scenario():
        recorder, graph = Recorder(), StateGraph(State).add_node(award).add_edge(START, "award")
        recorder.watch(graph.compile(store=InMemoryStore())).batch([{"user": "a"}] * 2)
        assert len(recorder.history()) == 2

    report = find_races(scenario)
    assert (report.anomalies[0], report.error) == ("lost-update", None)


@MODES
def test_one_run_is_no_concurrency(mode):
    with pytest.raises(ScenarioError, match="no concurrency"):
        find_races(awarding(mode=mode, users="a"))


def test_langgraph_may_first_be_imported_by_the_scenario():
    code = """
from latticework import find_races
def scenario():
    from races.test_graphs import awarding
    awarding()()
assert find_races(scenario).anomalies[0] == "lost-update"
"""
    subprocess.run([sys.executable, "-c", code], cwd="tests", check=True)
