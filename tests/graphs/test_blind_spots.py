"""Ways in which a guard might guard nothing, or a recorder see nothing."""

import asyncio
import threading

import pytest
from graphs.kit import LONG, NS, ScriptedModel, agent, answers, found, invoke, meanwhile, parallel, scripted
from graphs.stores import aopened, opened
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langgraph.config import get_store
from langgraph.func import entrypoint, task
from langgraph.prebuilt import ToolRuntime
from langgraph.store.memory import InMemoryStore

from latticework import assert_clean, check, cli
from latticework.langgraph import GuardedStore, Recorder, ToolGuard, guarded, read_only
from latticework.spec.errors import UsageError

LOST = {"A1", "lost-update"}


def counter(find_store=get_store):
    both = threading.Barrier(2, timeout=LONG)

    def count(state):
        item = find_store().get(NS, "n")
        if item is None:
            both.wait()
        find_store().put(NS, "n", {"n": item.value["n"] + 1 if item else 1, "by": threading.get_ident()})

    return count


def test_the_inner_store_is_guarded_when_a_node_has_it_by_closure(place):
    with opened(place) as inner:
        parallel({"count": guarded(counter(lambda: inner))}, store=GuardedStore(inner)).batch([{}, {}])
        assert inner.get(NS, "n").value["n"] == 2


def test_so_is_an_async_one(place):
    async def story():
        async with aopened(place) as inner:

            async def count(state):
                item = await inner.aget(NS, "n")
                await asyncio.sleep(0.02)
                await inner.aput(NS, "n", {"n": item.value["n"] + 1 if item else 1})

            await parallel({"count": guarded(count)}, store=GuardedStore(inner)).abatch([{}] * 3)
            return (await inner.aget(NS, "n")).value["n"]

    assert asyncio.run(story()) == 3


@pytest.mark.parametrize("takes", ["store", "runtime"])
def test_a_pool_inside_a_guarded_node_is_part_of_it(mode, takes):
    def with_store(state, store):
        def count():
            item = store.get(NS, "n")
            if item is None:
                both.wait()
            store.put(NS, "n", {"n": item.value["n"] + 1 if item else 1})

        async def acount():
            item = await store.aget(NS, "n")
            if item is None:
                both.wait()
            await store.aput(NS, "n", {"n": item.value["n"] + 1 if item else 1})

        meanwhile((lambda: asyncio.run(acount())) if mode == "async" else count)

    def with_runtime(state, runtime):
        with_store(state, runtime.store)

    both, store = threading.Barrier(2, timeout=LONG), GuardedStore(InMemoryStore())
    parallel({"count": guarded(with_store if takes == "store" else with_runtime)}, store=store).batch(
        [{}, {}]
    )
    assert store.get(NS, "n").value["n"] == 2


def test_a_pool_inside_a_tool_does_not_wait_for_what_the_tool_holds(host, mode):
    def edit(runtime: ToolRuntime):
        """Edit."""
        runtime.store.get(NS, "doc")
        meanwhile(lambda: runtime.store.put(NS, "doc", {}))

    app = agent(host, scripted([("edit", {})]), [edit], ToolGuard(), store=GuardedStore(InMemoryStore()))
    assert (answers(invoke(mode, app)), app.store.get(NS, "doc").value) == (["null"], {})


def test_two_wrappers_of_one_store_are_one():
    inner = InMemoryStore()
    assert GuardedStore(inner).mirror is GuardedStore(inner).mirror


def test_a_store_that_nothing_wraps_is_refused_watched_or_not():
    bare = InMemoryStore()
    with pytest.raises(UsageError, match="`bare`, which no GuardedStore wraps"):
        parallel({"node": guarded(lambda state: bare.get(NS, "n"))}).invoke({})
    app = parallel({"node": guarded(lambda state: None)}, store=bare)
    hidden = parallel({"node": guarded(counter(lambda: bare))})
    for each in (app, Recorder().watch(app), hidden):
        with pytest.raises(UsageError, match=r"store=GuardedStore\(store\)"):
            each.invoke({})


@pytest.mark.parametrize("is_raced", [False, True])
def test_a_summary_does_not_make_the_guard_or_the_recorder_forget(mode, is_raced):
    @read_only
    def read():
        """Read."""
        return str(get_store().get(NS, "doc"))

    def idle():
        """Do nothing."""

    def mail():
        """Mail what was read."""
        return "mailed"

    def run(*guards):
        store, recorder = GuardedStore(InMemoryStore()), Recorder()
        plans = iter([[("read", {})], [("idle", {})], [("idle", {})], [("mail", {})], "Done."])

        def reply(messages):
            plan = next(plans)
            if is_raced and plan == [("mail", {})]:
                assert all(message.name != "read" for message in messages)
                meanwhile(lambda: store.put(NS, "doc", {}))
            return plan

        summary = SummarizationMiddleware(
            ScriptedModel(reply=lambda _: "So far."), trigger=("messages", 4), keep=("messages", 2)
        )
        app = create_agent(
            ScriptedModel(reply=reply), [read, idle, mail], middleware=[*guards, summary], store=store
        )
        return answers(invoke(mode, recorder.watch(app)))[-1][:8], found(recorder)

    assert run() == ("mailed", {"A1"} if is_raced else set())
    assert run(ToolGuard()) == ("Not run." if is_raced else "mailed", set())


@pytest.mark.parametrize(("guard", "anomalies"), [(lambda node: node, LOST), (guarded, set())])
def test_parallel_tasks_are_told_apart(guard, anomalies):
    count, recorder = task(guard(counter())), Recorder()

    @entrypoint(store=GuardedStore(InMemoryStore()))
    def flow(given):
        return [each.result() for each in [count({}), count({})]]

    recorder.watch(flow).invoke({})
    assert found(recorder) == anomalies


@pytest.mark.parametrize("as_a_node", [False, True])
@pytest.mark.parametrize("has_a_store", [False, True])
def test_a_watched_graph_inside_an_unwatched_one_is_recorded(as_a_node, has_a_store):
    recorder, store = Recorder(), InMemoryStore()
    inner = recorder.watch(parallel({"count": counter()}, store=store if has_a_store else None))
    parallel({"inner": inner if as_a_node else lambda state: inner.invoke({})}, store=store).batch([{}, {}])
    assert found(recorder) == LOST


def test_a_watched_node_that_has_the_store_by_closure_is_recorded():
    recorder, store = Recorder(), InMemoryStore()
    recorder.watch(parallel({"count": counter(lambda: store)}, store=store)).batch([{}, {}])
    assert found(recorder) == LOST


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_recording_that_saw_no_store_is_inconclusive(tmp_path, is_shared):
    def save():
        """Save."""
        InMemoryStore().put(NS, "n", {})

    def run(name, **options):
        recorder = Recorder(f"sqlite:///{tmp_path}/{name}.db" if is_shared else None, **options)
        invoke("sync", recorder.watch(agent("ToolNode", scripted([("save", {})]), [save])))
        return recorder.history()

    with pytest.raises(AssertionError, match="no access"):
        assert_clean(run("one"))
    assert_clean(run("two", needs_store=False))


def test_a_change_by_somebody_unseen_is_inconclusive_but_a_seed_is_not(tmp_path):
    recorder, store = Recorder(), InMemoryStore()
    store.put(NS, "n", {"n": 1})
    app = recorder.watch(parallel({"count": counter()}, store=store))
    app.invoke({})
    assert_clean(recorder.history())
    store.put(NS, "n", {"n": 7})
    app.invoke({})
    recorder.export(tmp_path / "run.jsonl")
    assert check(tmp_path / "run.jsonl").status == 3


@pytest.mark.parametrize(("doubt", "status"), [("rival", 3), ("no store", 3), ("effects", 0)])
def test_each_doubt_reaches_check_from_a_url_and_from_an_export(shared, mode, doubt, status, tmp_path):
    url, export = f"sqlite:///{tmp_path}/run.db", tmp_path / "run.jsonl"
    with opened(shared) as ours, opened(shared) as theirs:

        def node(state):
            if doubt != "no store":
                ours.get(NS, "n"), ours.put(NS, "n", {"n": 1})
            if doubt == "rival":  # after the run's last look
                theirs.put(NS, "n", {"n": 2})

        recorder = Recorder(url)
        invoke(mode, recorder.watch(parallel({"node": node}, store=ours)), {})
    recorder.export(export)
    for source in (url, str(export)):
        assert check(source).status == status
        assert check(source).anomalies["duplicate-effect"].status == "unchecked"
        assert cli.main(["check", source, "--level", "L3"]) == 3
