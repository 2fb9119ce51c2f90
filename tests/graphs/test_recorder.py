"""What the recorder makes of state channels and of gets and puts, and that it changes nothing."""

import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from graphs.kit import NS, THREAD, agent, found, invoke, meanwhile, parallel, scripted
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import AgentState
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import InvalidUpdateError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send, interrupt

from latticework import check
from latticework.langgraph import GuardedStore, Recorder, ToolGuard, guarded
from latticework.spec.errors import UsageError

LOST = {"A1", "lost-update"}


def keep(old, new):
    return old if new is None else new


def state_with(reducer):
    return TypedDict("State", {"todos": Annotated[list, reducer] if reducer else list, "other": int})


def adding(item):
    return lambda state: {"todos": [*state["todos"], item]}


WHOLE_LISTS = {"a": adding("a"), "b": adding("b")}


def test_without_a_reducer_the_conflict_is_loud(mode):
    recorder = Recorder(needs_store=False)
    with pytest.raises(InvalidUpdateError):
        invoke(mode, recorder.watch(parallel(WHOLE_LISTS, state_with(None))), {"todos": []})
    assert recorder.history() == []


@pytest.mark.parametrize("nested", [False, True])
def test_a_reducer_that_keeps_the_old_value_on_none_makes_it_a_silent_lost_update(mode, nested):
    recorder, app = Recorder(needs_store=False), parallel(WHOLE_LISTS, state_with(keep))
    app = parallel({"inner": app}, state_with(keep)) if nested else app
    assert invoke(mode, recorder.watch(app), {"todos": ["x"]}) == {"todos": ["x", "b"]}
    assert found(recorder) == LOST


@pytest.mark.parametrize(
    ("reducer", "updates"),
    [
        (operator.add, [{"todos": ["a"]}, {"todos": ["b"]}, {"todos": ["b"]}]),
        (operator.iadd, [{"todos": ["a"]}, {"todos": ["b"]}]),
        (lambda old, new: max(old, new), [{"todos": ["y"]}, {"todos": ["z"]}]),
        (keep, [{"todos": ["a"]}, {"todos": None}]),
        (keep, [{"todos": ["a"]}, {"todos": ["a"]}]),
        (keep, [{"todos": ["a"]}, {"other": 1}]),
    ],
    ids=["add", "in place", "max", "none", "agreeing", "other keys"],
)
def test_updates_that_lose_nothing_are_clean(mode, reducer, updates):
    recorder = Recorder(needs_store=False)
    app = parallel({f"n{i}": lambda state, u=u: u for i, u in enumerate(updates)}, state_with(reducer))
    state = invoke(mode, recorder.watch(app), {"todos": ["x"]})
    assert state == invoke(mode, app, {"todos": ["x"]})
    written = [record["write_values"].get("state:todos") for record in recorder.history()]
    assert (list(filter(None, written))[-1], found(recorder)) == (state["todos"], set())


def test_sends_and_commands_are_seen(mode):
    recorder, graph = Recorder(needs_store=False), StateGraph(state_with(keep))
    graph.add_node("work", lambda item: Command(update={"todos": [item]}))
    graph.add_conditional_edges(START, lambda state: [Send("work", item) for item in "abc"])
    invoke(mode, recorder.watch(graph.compile()), {"todos": []})
    assert check(recorder.history()).anomalies["lost-update"].count == 2


@pytest.mark.parametrize(("reducer", "anomalies"), [(keep, {"lost-update"}), (operator.add, set())])
def test_sibling_tool_calls_that_update_the_state_are_seen(host, reducer, anomalies):
    class State(AgentState):
        todos: Annotated[list, reducer]

    def note(item: str, runtime: ToolRuntime):
        """Note a to-do."""
        return Command(
            update={"todos": [item], "messages": [ToolMessage("", tool_call_id=runtime.tool_call_id)]}
        )

    recorder, model = Recorder(needs_store=False), scripted([("note", {"item": item}) for item in "ab"])
    app = agent(host, model, [note], ToolGuard(), state_schema=State)
    invoke("sync", recorder.watch(app))
    assert found(recorder) - {"A1"} == anomalies


def test_a_step_counts_once_it_is_applied_even_across_an_interrupt(mode):
    recorder = Recorder(needs_store=False)
    nodes = WHOLE_LISTS | {"c": lambda state: {"todos": [interrupt("what?")]}}
    app = recorder.watch(parallel(nodes, state_with(keep), checkpointer=InMemorySaver()))
    invoke(mode, app, {"todos": []}, THREAD)
    assert recorder.history() == []
    invoke(mode, app, Command(resume="c"), THREAD)
    assert check(recorder.history()).anomalies["lost-update"].count == 2


def test_watching_changes_no_stream_drawing_or_callback(host):
    class Count(BaseCallbackHandler):
        starts = 0

        def on_chain_start(self, *args, **details):
            self.starts += 1

    def noop():
        """Nothing."""

    def seen(app):
        count = Count()
        updates = [
            list(each)
            for each in app.stream({"messages": "Go."}, {"callbacks": [count]}, stream_mode="updates")
        ]
        return updates, count.starts, app.get_graph().draw_mermaid()

    app, recorder = agent(host, scripted([("noop", {})]), [noop], ToolGuard()), Recorder(needs_store=False)
    assert seen(app) == seen(recorder.watch(app))
    [batch] = recorder.history()
    assert batch["read_registry"] == batch["write_registry"] == [batch["planned_tool"]]


def test_events_can_be_streamed_from_a_guarded_and_watched_agent(host):
    def noop():
        """Nothing."""

    async def ends(app):
        return [event["event"] async for event in app.astream_events({"messages": "Go."})].count(
            "on_tool_end"
        )

    recorder = Recorder(needs_store=False)
    assert (
        asyncio.run(ends(recorder.watch(agent(host, scripted([("noop", {})] * 2), [noop], ToolGuard())))) == 2
    )
    assert recorder.history()[0]["co"] == ["0:noop", "1:noop"]


def test_graphs_on_one_store_share_its_wrapper_and_other_stores_are_kept_apart():
    recorder, store = Recorder(needs_store=False), InMemoryStore()
    node = {"node": lambda state, store: store.put(NS, "k", {})}
    one, two, apart = (recorder.watch(parallel(node, store=each)) for each in (store, store, InMemoryStore()))
    assert one.store is two.store
    one.invoke({}), apart.invoke({})
    assert [list(record["write_values"]) for record in recorder.history()] == [
        ["memory/k"],
        ["store 2:memory/k"],
    ]


def test_a_value_that_nobody_was_seen_to_write_is_put_down_to_an_unseen_writer():
    recorder, store = Recorder(needs_store=False), InMemoryStore()
    store.put(NS, "k", {"n": 1})
    recorder.watch(parallel({"node": lambda state, store: store.get(NS, "k").value}, store=store)).invoke({})
    assert [(each["agent"], each["preds"]) for each in recorder.history()] == [
        ("an unseen writer", []),
        ("node", [1]),
    ]
    assert found(recorder) == set()


STEP = st.tuples(st.sampled_from(["get", "put", "other"]), st.sampled_from("xyz"))


def play(script, guard):
    """One node gets and puts while another writer cuts in. Returns what is found, and what truly happened."""
    store, recorder, truth, cuts = GuardedStore(InMemoryStore()), Recorder(needs_store=False), set(), set()

    def node(state):
        read, stale, settled = set(), set(), True
        for number, (kind, key) in enumerate(script):
            if kind == "get":
                store.get(NS, key), read.add(key), stale.discard(key)
                settled = False
            elif kind == "put":
                store.put(NS, key, {"n": number})
                truth.update(["A1"] * bool(stale), ["lost-update"] * (key in stale))
                stale.discard(key)
                settled = True
            elif number not in cuts:
                cuts.add(number)
                meanwhile(lambda key=key, number=number: store.put(NS, key, {"n": number}))
                stale |= read & {key}
        truth.update(["A1"] * (bool(stale) and not settled))

    recorder.watch(parallel({"node": guard(node)}, store=store)).invoke({})
    return found(recorder) - {"blind-overwrite"}, truth


@settings(derandomize=True, database=None, deadline=None, max_examples=80)
@given(st.lists(STEP, min_size=4, max_size=10))
def test_a_stale_read_is_neither_hidden_nor_invented_and_the_guard_leaves_none(script):
    anomalies, truth = play(script, lambda node: node)
    assert anomalies == truth
    assert play(script, guarded(attempts=11, backoff=0))[0] == set()


def test_the_exported_file_is_the_history(tmp_path):
    recorder = Recorder(needs_store=False)
    recorder.watch(parallel(WHOLE_LISTS, state_with(keep))).invoke({"todos": ["é\n"]})
    recorder.export(tmp_path / "run.jsonl")
    assert check(tmp_path / "run.jsonl").anomalies["lost-update"].count == 1
    assert [path.name for path in tmp_path.iterdir()] == ["run.jsonl"]


def test_only_a_compiled_graph_can_be_watched_and_only_once():
    with pytest.raises(UsageError, match="compiled graph"):
        Recorder(needs_store=False).watch(StateGraph(MessagesState))
    with pytest.raises(UsageError, match="watched already"):
        Recorder(needs_store=False).watch(Recorder().watch(parallel(WHOLE_LISTS)))
