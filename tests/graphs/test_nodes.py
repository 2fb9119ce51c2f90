"""`guarded`, and what happens without it."""

import asyncio
import contextvars
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypedDict

import pytest
from graphs.kit import LONG, NS, found, invoke, meanwhile, parallel
from graphs.stores import put_past_the_guard
from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from latticework.langgraph import GuardedStore, Recorder, guarded
from latticework.runtimes.errors import Finished, StaleRead
from latticework.spec.errors import UsageError


@pytest.fixture
def store():
    return GuardedStore(InMemoryStore())


def get(store, key="n"):
    item = store.get(NS, key)
    return item.value["n"] if item else 0


def put(store, n, key="n"):
    store.put(NS, key, {"n": n})


def unguarded(node):
    return node


@pytest.mark.parametrize(
    ("guard", "total", "anomalies"),
    [
        (unguarded, 1, {"A1", "lost-update"}),
        (guarded(level="L0"), 1, {"A1", "lost-update"}),
        *[(guarded(level=level), 2, set()) for level in ("snapshot", "L1", "L2", "L3", "L4")],
    ],
)
def test_get_think_put_from_two_threads(mode, guard, total, anomalies):
    both, recorder = threading.Barrier(2, timeout=LONG), Recorder()
    store, configs = GuardedStore(InMemoryStore()), [{"configurable": {"thread_id": id}} for id in "ab"]

    def think(n):
        if n == 0:
            both.wait()
        return {"n": n + 1, "by": threading.get_ident()}

    def count(state, store):
        store.put(NS, "n", think(get(store)))

    async def acount(state, store):
        item = await store.aget(NS, "n")
        await store.aput(NS, "n", await asyncio.to_thread(think, item.value["n"] if item else 0))

    app = recorder.watch(parallel({"count": guard(count if mode == "sync" else acount)}, store=store))
    app.batch([{}, {}], configs) if mode == "sync" else asyncio.run(app.abatch([{}, {}], configs))
    assert (get(store), found(recorder)) == (total, anomalies)
    assert {record["agent"] for record in recorder.history()} == {"count@a", "count@b"}


class Slow(InMemoryStore):
    """Lets others run in the middle of every batch, as a store across a network does."""

    def batch(self, ops):
        time.sleep(0.0005)
        return super().batch(ops)

    async def abatch(self, ops):
        await asyncio.sleep(0.0005)
        return super().batch(ops)


def test_threads_and_event_loops_together_lose_nothing():
    store, recorder = GuardedStore(Slow()), Recorder()
    guard = guarded(attempts=1000, backoff=0.0001)

    async def acount(state):
        item = await store.aget(NS, "n")
        await store.aput(NS, "n", {"n": item.value["n"] + 1})

    put(store, 0)
    nodes = {"sync": guard(lambda state: put(store, get(store) + 1)), "async": guard(acount)}
    apps = {
        mode: recorder.watch(parallel(dict.fromkeys("abcde", node), store=store))
        for mode, node in nodes.items()
    }
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda mode: invoke(mode, apps[mode], {}), ["sync", "async"] * 4))
    assert (get(store), found(recorder)) == (40, set())


@pytest.mark.parametrize(("level", "seen", "anomalies"), [("snapshot", 0, {"A1"}), ("L1", 1, set())])
def test_a_node_that_only_reads_is_validated_from_l1(mode, store, level, seen, anomalies):
    def node(state):
        n = get(store)
        meanwhile(lambda: put(store, 1))
        return {"seen": n}

    recorder = Recorder()
    state = invoke(mode, recorder.watch(parallel({"node": guarded(node, level=level)}, store=store)), {})
    assert (state["seen"], found(recorder)) == (seen, anomalies)


@pytest.mark.parametrize(
    ("change", "runs"),
    [
        (lambda store: put(store, 1), 1),
        (lambda store: store.put(("other",), "n", {"n": 5}), 1),
        (lambda store: (put(store, 2), put(store, 1)), 2),
        (lambda store: store.delete(NS, "n"), 2),
        (lambda store: (put(store.inner, 2), put(store.inner, 1)), 2),
        (lambda store: put_past_the_guard(store, NS, "n", {"n": 2}), 2),
        (lambda store: [put_past_the_guard(store, NS, "n", {"n": n}) for n in (2, 1)], 1),
    ],
    ids=["same value", "elsewhere", "and back", "deleted", "bare", "bypassing", "undone bypass is not seen"],
)
@pytest.mark.parametrize("read", [get, lambda store: store.search(NS)], ids=["get", "search"])
def test_what_makes_an_attempt_stale(store, read, change, runs):
    attempts = []

    @guarded(backoff=0)
    def work():
        attempts.append(read(store))
        if len(attempts) == 1:
            meanwhile(lambda: change(store))

    put(store, 1)
    work()
    assert len(attempts) == runs


@pytest.mark.parametrize(("guard", "left"), [(unguarded, 1), (guarded, 0)])
def test_a_put_survives_its_nodes_failure_unless_guarded(mode, store, guard, left):
    def node(state):
        put(store, 1)
        raise OSError("the model is down")

    recorder = Recorder()
    with pytest.raises(OSError, match="down"):
        invoke(mode, recorder.watch(parallel({"node": guard(node)}, store=store)), {})
    assert get(store) == left
    assert [record["aborted"] for record in recorder.history()] == [not left]


def test_it_gives_up_with_the_reason_and_writes_nothing(mode, store):
    @guarded(attempts=3, backoff=0)
    def node(state):
        n = get(store)
        meanwhile(lambda: put(store, n + 1))
        put(store, 99, "result")

    with pytest.raises(StaleRead, match=r"as .*2.*, but outside changed it, and it is now .*3") as caught:
        invoke(mode, parallel({"node": node}, store=store), {})
    assert (caught.value.attempts, get(store, "result")) == (3, 0)


def test_a_stale_attempt_ends_at_its_next_read_even_in_a_task_group(store):
    seen = []

    @guarded(backoff=0)
    async def work():
        n = get(store)
        meanwhile(lambda: (put(store, 1), put(store, 1, "twin")))
        async with asyncio.TaskGroup() as group:
            twin = group.create_task(store.aget(NS, "twin"))
        seen.append((n, twin.result().value["n"]))

    asyncio.run(work())
    assert seen == [(1, 1)]


def test_swallowing_the_conflict_does_not_commit_the_attempt(store):
    @guarded(backoff=0)
    def work():
        n = get(store)
        meanwhile(lambda: put(store, 1))
        try:
            get(store, "other")
        except StaleRead:
            n = -1
        put(store, n, "result")

    work()
    assert get(store, "result") == 1


def test_an_attempt_sees_its_own_puts_and_nobody_else_does(store):
    put(store, 1, "kept"), put(store, 1, "gone")
    others = []

    @guarded
    def work():
        put(store, 2, "kept"), put(store, 2, "new"), store.delete(NS, "gone")
        meanwhile(lambda: others.append([get(store, key) for key in ("kept", "new", "gone")]))
        return get(store, "new"), store.get(NS, "gone"), {hit.key: hit.value["n"] for hit in store.search(NS)}

    assert work() == (2, None, {"kept": 2, "new": 2})
    assert others == [[1, 0, 1]]
    assert {hit.key for hit in store.search(NS)} == {"kept", "new"}


def test_a_cancelled_attempt_writes_nothing_then_or_later(store):
    contexts = []

    @guarded
    async def work():
        await store.aput(NS, "n", {"n": 1})
        contexts.append(contextvars.copy_context())
        await asyncio.sleep(LONG)

    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(work(), 0.01))
    with pytest.raises(Finished):
        contexts[0].run(put, store, 1)
    assert get(store) == 0


def test_langgraph_still_reads_the_nodes_signature(mode, store):
    class State(TypedDict):
        n: int

    @guarded
    def first(
        state: State, config: RunnableConfig, store: BaseStore, runtime: Runtime
    ) -> Command[Literal["last"]]:
        put(runtime.store, state["n"])
        return Command(goto="last", update={"n": get(store) + config["configurable"]["more"]})

    graph = StateGraph(State).add_node(first).add_node("last", lambda state: None).add_edge(START, "first")
    assert graph.nodes["first"].ends == ("last",)
    assert invoke(mode, graph.compile(store=store), {"n": 1}, {"configurable": {"more": 2}}) == {"n": 3}


def test_a_handover_to_the_parent_graph_commits(mode, store):
    inner = parallel({"leave": lambda state: Command(graph=Command.PARENT, update={"left": True})})

    @guarded
    def node(state):
        put(store, 1)
        inner.invoke({})

    invoke(mode, parallel({"node": node}, store=store), {})
    assert get(store) == 1


def test_what_could_not_be_guarded_is_refused(store):
    with pytest.raises(UsageError, match=r"store=GuardedStore\(store\)"):
        parallel({"node": guarded(lambda state: None)}, store=InMemoryStore()).invoke({})
    with pytest.raises(UsageError, match="called another"):
        guarded(guarded(lambda: None))()
    with pytest.raises(UsageError, match="one GuardedStore only"):
        guarded(lambda: (put(store, 1), put(GuardedStore(InMemoryStore()), 1)))()
    with pytest.raises(UsageError, match="async def"):
        guarded(lambda: store.aput(NS, "n", {"n": 1}))()
    assert get(store) == 0


@pytest.mark.parametrize(
    ("args", "options", "cause"),
    [
        ((), {"level": "L9"}, "no level or runtime `L9`"),
        ((), {"level": "locking"}, "latticework.Runtime"),
        ((), {"attempts": 0}, "attempts"),
        (("L1",), {}, 'level="L1"'),
        ((ToolNode([]),), {}, "takes a function"),
        ((lambda: (yield),), {}, "takes a function"),
    ],
)
def test_bad_arguments_are_refused(args, options, cause):
    with pytest.raises(UsageError, match=cause):
        guarded(*args, **options)


@pytest.mark.parametrize(("guard", "anomalies"), [(guarded, set()), (lambda node: node, {"A1"})])
@pytest.mark.parametrize("is_shared", [False, True])
def test_a_write_after_a_reader_has_committed_is_no_race(store, guard, anomalies, is_shared, tmp_path):
    def route(state):
        meanwhile(lambda: put(store, 2))
        return END

    recorder = Recorder(f"sqlite:///{tmp_path}/run.db" if is_shared else None)
    graph = StateGraph(dict).add_node("look", guard(lambda state: {"item": store.get(NS, "n")}))
    graph.add_edge(START, "look").add_conditional_edges("look", route)
    recorder.watch(graph.compile(store=store)).invoke({})
    assert found(recorder) == anomalies
    assert [list(each["read_values"]) for each in recorder.history() if each["agent"] == "look"] == [
        ["memory/n"]
    ]
