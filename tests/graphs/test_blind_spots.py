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
from langgraph.store.memory import InMemoryStore

from latticework import assert_clean, check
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


def test_two_wrappers_of_one_store_are_one():
    inner = InMemoryStore()
    assert GuardedStore(inner).mirror is GuardedStore(inner).mirror


def test_a_store_that_nothing_wraps_is_refused_watched_or_not():
    bare = InMemoryStore()
    with pytest.raises(UsageError, match="`bare`, which no GuardedStore wraps"):
        parallel({"node": guarded(lambda state: bare.get(NS, "n"))}).invoke({})
    app = parallel({"node": guarded(lambda state: None)}, store=bare)
    for each in (app, Recorder().watch(app)):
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
