"""A resume runs a task again from its start. What that task had already done is not done twice in silence."""

from contextlib import nullcontext

import pytest
from graphs.kit import NS, THREAD, agent, answers, found, invoke, parallel, scripted
from graphs.stores import opened
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.graph import END, START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt

from latticework.langgraph import GuardedStore, Recorder, ToolGuard, effect, guarded, read_only
from latticework.runtimes.errors import Unrepeatable
from latticework.spec.errors import UsageError


class Crash(BaseException):
    """Like the end of the process, it leaves no handler of errors a chance to note anything."""


def crashing_once():
    crashes = [Crash]

    def crash():
        if crashes:
            raise crashes.pop()

    return crash


def increment(state):
    item = get_store().get(NS, "n")
    get_store().put(NS, "n", {"n": item.value["n"] + 1 if item else 1})


def set_once(state):
    get_store().get(NS, "n"), get_store().put(NS, "n", {"n": 1})


def counting(node, store, saver, after=lambda: None):
    graph = StateGraph(dict).add_node("count", guarded(node)).add_edge(START, "count")
    graph.add_conditional_edges("count", lambda state: after() or END)
    return graph.compile(store=store, checkpointer=saver)


@pytest.mark.parametrize("node", [increment, set_once])
def test_puts_that_landed_before_the_checkpoint_are_not_added_again(place, node):
    with opened(place) as inner:
        app = counting(node, GuardedStore(inner), InMemorySaver(), crashing_once())
        with pytest.raises(Crash):
            app.invoke({}, THREAD)
        if node is increment:
            for _ in range(2):
                with pytest.raises(Unrepeatable, match="a second time"):
                    app.invoke(None, THREAD)
            app.update_state(THREAD, {}, as_node="count")
        app.invoke(None, THREAD)
        assert (inner.get(NS, "n").value, app.get_state(THREAD).next) == ({"n": 1}, ())


@pytest.mark.parametrize("has_landed", [False, True])
def test_a_crash_in_the_stores_write_is_resumed_only_if_it_had_not_landed(has_landed):
    class Crashing(InMemoryStore):
        def batch(self, ops):
            is_put = hasattr(ops[0], "value")
            if is_put and has_landed:
                super().batch(ops)
            return (is_put and crash()) or super().batch(ops)

    crash = crashing_once()
    app = counting(increment, GuardedStore(Crashing()), InMemorySaver())
    with pytest.raises(Crash):
        app.invoke({}, THREAD)
    with pytest.raises(Unrepeatable) if has_landed else nullcontext():
        app.invoke(None, THREAD)
    assert app.store.get(NS, "n").value == {"n": 1}


def test_a_new_run_or_a_replay_from_an_old_checkpoint_puts_again():
    app = counting(increment, GuardedStore(InMemoryStore()), InMemorySaver())
    app.invoke({}, THREAD), app.invoke({}, THREAD)
    app.invoke(None, next(each for each in app.get_state_history(THREAD) if each.next).config)
    assert app.store.get(NS, "n").value == {"n": 3}


@pytest.mark.parametrize("kind", ["plain", "keyed", "subgraph"])
def test_a_call_that_a_crash_cut_off_is_made_again_only_if_that_is_safe(host, kind):
    paid, crash, store, saver = [], crashing_once(), GuardedStore(InMemoryStore()), InMemorySaver()
    steps = StateGraph(dict).add_sequence([("pay", lambda _: paid.append(1)), ("end", lambda _: crash())])
    subgraph = steps.add_edge(START, "pay").compile()

    def pay():
        """Pay."""
        if kind == "subgraph":
            subgraph.invoke({})
        else:
            effect(key="pay")(lambda: paid.append(1))() if kind == "keyed" else paid.append(1)
            crash()
        return "paid"

    app = agent(host, scripted([("pay", {})]), [pay], ToolGuard(), store=store, checkpointer=saver)
    with pytest.raises(Crash):
        invoke("sync", app, (), THREAD)
    [answer] = answers(invoke("sync", app, None, THREAD))
    assert paid == [1]
    assert "may have taken effect" in answer if kind == "plain" else answer == "paid"


def test_nor_does_update_state_make_it_again(host):
    paid, crash = [], crashing_once()

    def pay():
        """Pay."""
        paid.append(1)
        crash()

    app = agent(host, scripted([("pay", {})]), [pay], ToolGuard(), checkpointer=InMemorySaver())
    with pytest.raises(Crash):
        invoke("sync", app, (), THREAD)
    app.update_state(THREAD, {"messages": []}, as_node="model")
    [answer] = answers(invoke("sync", app, None, THREAD))
    assert (paid, "may have taken effect" in answer) == ([1], True)


@pytest.mark.parametrize(
    ("marks", "calls"),
    [((tool,), None), ((effect(key="pay"), tool), 1), ((read_only, tool), 2), ((tool, read_only), 2)],
)
def test_a_guarded_node_may_not_pause_after_a_tool_that_a_resume_would_repeat(mode, marks, calls):
    made, recorder = [], Recorder(needs_store=False)

    def pay():
        """Pay."""
        made.append(1)

    for mark in marks:
        pay = mark(pay)

    async def anode(state):
        await pay.ainvoke({}), interrupt("go on?")

    node = guarded(
        anode if mode == "async" else lambda state: {"said": (pay.invoke({}), interrupt("go on?"))}
    )
    app = recorder.watch(
        parallel({"node": node}, store=GuardedStore(InMemoryStore()), checkpointer=InMemorySaver())
    )
    with nullcontext() if calls else pytest.raises(UsageError, match="called pay, which a resume"):
        invoke(mode, app, {}, THREAD), invoke(mode, app, Command(resume=1), THREAD)
    assert len(made) == (calls or 1)
    assert any(each["co"] for each in recorder.history()) == (read_only not in marks)
    assert found(recorder) == set()
