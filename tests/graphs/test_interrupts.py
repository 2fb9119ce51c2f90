"""Approvals. Each resume builds the app and its guard afresh, as after a restart: only checkpoints remain."""

import threading

import pytest
from graphs.kit import LONG, NS, THREAD, agent, answers, found, invoke, meanwhile, parallel, scripted
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, after_model
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolRuntime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt

from latticework.langgraph import GuardedStore, Recorder, ToolGuard, guarded, read_only
from latticework.spec.errors import UsageError

BATCH = [("send", {"to": "a"}), ("pay", {"to": "b"}), ("send", {"to": "c"})]


class World:
    def __init__(self):
        self.effects, self.saver = [], InMemorySaver()

        def send(to: str):
            """Send."""
            self.effects.append(to)
            return f"sent {to}"

        def pay(to: str):
            """Pay, if the user agrees."""
            answer = interrupt(to)
            self.effects.append(to)
            return f"{answer} {to}"

        self.tools = [send, pay]

    def app(self, host, guard, batch=BATCH):
        return agent(host, scripted(batch), self.tools, guard, checkpointer=self.saver)


def asked(state):
    return [each.value for each in state.get("__interrupt__", ())]


def test_an_effect_beside_an_interrupt_runs_twice_on_resume(mode):
    world, recorder = World(), Recorder(needs_store=False)
    for given in ((), Command(resume="yes")):
        invoke(mode, recorder.watch(world.app("ToolNode", None, BATCH[:2])), given, THREAD)
    assert sorted(world.effects) == ["a", "a", "b"]
    assert found(recorder) == {"duplicate-effect"}


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_under_the_guard_it_runs_once_and_later_calls_wait_for_the_approval(host, mode, durability):
    world, recorder = World(), Recorder(needs_store=False)
    state = invoke(mode, recorder.watch(world.app(host, ToolGuard())), (), THREAD, durability=durability)
    assert (world.effects, asked(state), found(recorder)) == (["a"], ["b"], set())
    app = recorder.watch(world.app(host, ToolGuard()))
    assert [each.value for each in app.get_state(THREAD).interrupts] == ["b"]
    state = invoke(mode, app, Command(resume="yes"), THREAD, durability=durability)
    assert (world.effects, answers(state)) == (["a", "b", "c"], ["sent a", "yes b", "sent c"])
    assert [record["co"] for record in recorder.history()] == [["0:send", "1:pay", "2:send"]]


class NaiveGate(AgentMiddleware):
    """What one would write first: kept in memory, and released in `finally`."""

    def __init__(self, patience):
        self.done, self.patience = [threading.Event() for _ in BATCH], patience

    def wrap_tool_call(self, request, handler):
        place = int(request.tool_call["id"][-1])
        if place and not self.done[place - 1].wait(self.patience):
            raise TimeoutError
        try:
            return handler(request)
        finally:
            self.done[place].set()


def test_a_gate_released_in_finally_skips_the_approval_and_one_in_memory_hangs_after_a_restart():
    world = World()
    assert asked(invoke("sync", world.app("create_agent", NaiveGate(LONG)), (), THREAD)) == ["b"]
    assert world.effects == ["a", "c"]
    with pytest.raises(TimeoutError):
        invoke("sync", world.app("create_agent", NaiveGate(0.05)), Command(resume="yes"), THREAD)


def test_each_approval_goes_to_the_call_that_asked(host, mode):
    world, batch = World(), [("pay", {"to": to}) for to in "abc"]
    state = invoke(mode, world.app(host, ToolGuard(), batch), (), THREAD)
    for number, to in enumerate("abc"):
        assert (asked(state), world.effects) == ([to], list("abc"[:number]))
        state = invoke(mode, world.app(host, ToolGuard(), batch), Command(resume=f"ok{number}"), THREAD)
    assert answers(state) == ["ok0 a", "ok1 b", "ok2 c"]


def test_a_read_only_call_may_ask_while_its_neighbour_finishes(host, mode):
    world, has_asked = World(), threading.Event()

    def ask():
        """Ask the user."""
        try:
            return interrupt("which?")
        finally:
            has_asked.set()

    def look():
        """Look."""
        has_asked.wait(LONG)
        return "seen"

    world.tools += [read_only(ask), read_only(look)]
    for given in ((), Command(resume="this"), Command(resume="yes")):
        state = invoke(
            mode, world.app(host, ToolGuard(), [("ask", {}), ("look", {}), BATCH[1]]), given, THREAD
        )
    assert (world.effects, answers(state)) == (["b"], ["this", "seen", "yes b"])


def test_puts_that_a_resume_would_not_make_again_are_refused():
    store = GuardedStore(InMemoryStore())
    inner = parallel({"put": lambda state: store.put(NS, "n", {})})
    node = guarded(lambda state: inner.invoke({}))
    with pytest.raises(UsageError, match="guard the inner node"):
        parallel({"node": node}, store=store, checkpointer=InMemorySaver()).invoke({}, THREAD)
    parallel({"node": node}, store=store).invoke({})
    assert store.get(NS, "n")


def test_each_subagent_resumes_as_itself(host, mode):
    world = World()
    helper = parallel({"work": lambda state: {"said": f"{interrupt(state['to'])} {state['to']}"}})

    def delegate(to: str):
        """Ask a subagent."""
        return helper.invoke({"to": to})["said"]

    world.tools, batch = [delegate], [("delegate", {"to": to}) for to in "ab"]
    for given in ((), Command(resume="first"), Command(resume="second")):
        state = invoke(mode, world.app(host, ToolGuard(), batch), given, THREAD)
    assert answers(state) == ["first a", "second b"]


def test_a_command_survives_the_journal_also_in_a_subgraph(host, mode):
    world = World()

    def send(to: str, runtime: ToolRuntime):
        """Send."""
        world.effects.append(to)
        return Command(update={"messages": [ToolMessage(f"sent {to}", tool_call_id=runtime.tool_call_id)]})

    for given in ((), Command(resume="yes")):
        inner = agent(host, scripted(BATCH), [send, world.tools[1]], ToolGuard())
        state = invoke(
            mode, parallel({"inner": inner}, MessagesState, checkpointer=world.saver), given, THREAD
        )
    assert (world.effects, answers(state)) == (["a", "b", "c"], ["sent a", "yes b", "sent c"])


def test_a_replay_from_an_old_checkpoint_makes_the_calls_again(host):
    world = World()
    app = world.app(host, ToolGuard(), BATCH[::2])
    invoke("sync", app, (), THREAD)
    before = next(state for state in app.get_state_history(THREAD) if "tools" in state.next)
    invoke("sync", app, None, before.config)
    assert world.effects == ["a", "c", "a", "c"]


@pytest.mark.parametrize("is_addressed", [False, True])
@pytest.mark.parametrize(
    ("edits", "effects"),
    [([None], "abc"), ([1], "aBc"), ([1, 2], "aBC"), ([0], "aAbc")],
    ids=["none", "the one that asks", "two, in turn", "one that was made"],
)
def test_editing_the_batch_at_a_pause_repeats_no_call(host, mode, is_addressed, edits, effects):
    world = World()
    app = world.app(host, ToolGuard())
    plan = invoke(mode, app, (), THREAD)["messages"][1]
    for number in edits:
        if number is not None:
            plan.tool_calls[number]["args"] = {"to": "ABC"[number]}
        config = app.update_state(THREAD, {"messages": [plan]}, as_node="model")
    assert asked(invoke(mode, app, None, config if is_addressed else THREAD)) == [effects[-2]]
    state = invoke(mode, app, Command(resume="yes"), THREAD)
    assert "".join(world.effects) == effects
    assert answers(state) == [f"sent {effects[-3]}", f"yes {effects[-2]}", f"sent {effects[-1]}"]


@pytest.mark.parametrize("rewrites_the_plan", [False, True])
def test_nor_does_it_if_other_nodes_come_before_the_tools(mode, rewrites_the_plan):
    @after_model
    def review(state, runtime):
        return {"messages": state["messages"][-1:]} if rewrites_the_plan else None

    world = World()
    middleware = [ToolGuard(), review]
    app = create_agent(scripted(BATCH), world.tools, middleware=middleware, checkpointer=world.saver)
    plan = invoke(mode, app, (), THREAD)["messages"][1]
    plan.tool_calls[1]["args"] = {"to": "B"}
    app.update_state(THREAD, {"messages": [plan]}, as_node="model")
    invoke(mode, app, None, THREAD), invoke(mode, app, Command(resume="yes"), THREAD)
    assert world.effects == ["a", "B", "c"]


def test_a_call_that_the_user_rejects_holds_nobody_up_and_stops_the_rest(mode):
    world = World()
    middleware = [ToolGuard(), HumanInTheLoopMiddleware({"pay": True})]
    app = create_agent(scripted(BATCH), world.tools, middleware=middleware, checkpointer=world.saver)
    invoke(mode, app, (), THREAD)
    state = invoke(mode, app, Command(resume={"decisions": [{"type": "reject"}]}), THREAD)
    assert world.effects == ["a"]
    assert "after pay (call 0.1), which failed" in answers(state)[-1]


@pytest.mark.parametrize(("guard", "count"), [(lambda node: node, 2), (guarded, 1)])
def test_a_put_before_an_interrupt_is_made_twice_unless_guarded(mode, guard, count):
    def node(state, store):
        store.put(NS, "n", {"n": store.get(NS, "n").value["n"] + 1})
        interrupt("go on?")

    store = GuardedStore(InMemoryStore())
    store.put(NS, "n", {"n": 0})
    app = parallel({"node": guard(node)}, store=store, checkpointer=InMemorySaver())
    for given in ({}, Command(resume="yes")):
        invoke(mode, app, given, THREAD)
    assert store.get(NS, "n").value == {"n": count}


def test_a_tool_that_a_node_calls_before_an_interrupt_is_found_to_repeat(mode):
    world, recorder = World(), Recorder(needs_store=False)

    def node(state):
        tool(world.tools[0]).invoke({"to": "a"})
        interrupt("go on?")

    app = recorder.watch(parallel({"node": node}, checkpointer=world.saver))
    for given in ({}, Command(resume="yes")):
        invoke(mode, app, given, THREAD)
    assert (world.effects, found(recorder)) == (["a", "a"], {"duplicate-effect"})


def test_a_stale_attempt_does_not_ask_the_user_again(mode):
    store = GuardedStore(InMemoryStore())

    @guarded(backoff=0)
    def node(state):
        item = store.get(NS, "n")
        answer = interrupt("go on?")
        meanwhile(lambda: store.put(NS, "n", {"n": 1}))
        return {"seen": item and item.value, "answer": answer}

    app = parallel({"node": node}, store=store, checkpointer=InMemorySaver())
    invoke(mode, app, {}, THREAD)
    assert invoke(mode, app, Command(resume="yes"), THREAD) == {"seen": {"n": 1}, "answer": "yes"}
