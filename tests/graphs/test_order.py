"""The order in which a batch of tool calls takes effect, and what a failure does to the rest."""

import asyncio
import gc
import threading

import pytest
from graphs.kit import LONG, THREAD, agent, answers, found, invoke, scripted
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.store.memory import InMemoryStore
from langgraph.types import RetryPolicy

from latticework.langgraph import GuardedStore, Recorder, ToolGuard, guarded, read_only
from latticework.runtimes.errors import OutOfTurn
from latticework.runtimes.langgraph import gate
from latticework.spec.errors import UsageError

STEPS = [("step", {"n": n}) for n in range(3)]


class Backwards(BaseCallbackHandler):
    """Each call lets the next one end first, if that does so within `patience`."""

    run_inline = True

    def __init__(self, patience):
        self.world, self.ended = [], [threading.Event() for _ in range(4)]
        self.ended[3].set()

        def step(n: int):
            self.ended[n + 1].wait(patience)
            self.world.append(n)
            return str(n)

        async def astep(n: int):
            return await asyncio.to_thread(step, n)

        self.tool = StructuredTool.from_function(step, astep, description="A step.")

    def on_tool_end(self, output, **details):
        self.ended[int(output.content)].set()


def one_node(node, **options):
    return StateGraph(MessagesState).add_node("tools", node, **options).add_edge(START, "tools").compile()


def planned(calls=STEPS, ids="abc"):
    calls = [{"name": name, "args": args, "id": id} for (name, args), id in zip(calls, ids, strict=True)]
    return {"messages": [AIMessage("", tool_calls=calls)]}


def test_calls_issued_0_1_2_take_effect_2_1_0_while_the_transcript_shows_0_1_2(host, mode):
    race, recorder = Backwards(LONG), Recorder(needs_store=False)
    state = invoke(mode, recorder.watch(agent(host, scripted(STEPS), [race.tool])), (), {"callbacks": [race]})
    assert (race.world, answers(state)) == ([2, 1, 0], ["0", "1", "2"])
    [batch] = recorder.history()
    assert batch["co"] == batch["io"][::-1] == ["2:step", "1:step", "0:step"]
    assert found(recorder) == {"A6"}


@pytest.mark.parametrize("limit", [None, 1, 2])
def test_the_guard_orders_them(host, mode, limit):
    race, recorder = Backwards(0.03), Recorder(needs_store=False)
    app = recorder.watch(agent(host, scripted(STEPS), [race.tool], ToolGuard()))
    state = invoke(mode, app, (), {"callbacks": [race], "max_concurrency": limit})
    assert (race.world, answers(state), found(recorder)) == ([0, 1, 2], ["0", "1", "2"], set())
    assert recorder.history()[0]["co"] == ["0:step", "1:step", "2:step"]


def test_max_concurrency_does_not_order_the_async_node():
    race = Backwards(LONG)
    invoke("async", one_node(ToolNode([race.tool])), planned(), {"callbacks": [race], "max_concurrency": 1})
    assert race.world == [2, 1, 0]


def test_the_async_hook_alone_does_not_order_the_sync_node():
    race = Backwards(LONG)
    node = ToolNode([race.tool], awrap_tool_call=ToolGuard().awrap_tool_call)
    invoke("sync", one_node(node), planned(), {"callbacks": [race]})
    assert race.world == [2, 1, 0]


def test_the_sync_hook_alone_cannot_run_an_async_tool():
    async def step(n: int):
        """A step."""

    with pytest.raises(NotImplementedError, match="sync"):
        invoke("async", one_node(ToolNode([step], wrap_tool_call=ToolGuard().wrap_tool_call)), planned())


def test_read_only_calls_run_side_by_side_between_the_writes_around_them(host, mode):
    world, both, recorder = [], threading.Barrier(2, timeout=LONG), Recorder(needs_store=False)

    @read_only
    def look():
        """Look."""
        both.wait()
        return str(world)

    def step(n: int):
        """A step."""
        world.append(n)
        return "ok"

    model = scripted([STEPS[0], ("look", {}), ("look", {}), STEPS[1]])
    state = invoke(mode, recorder.watch(agent(host, model, [look, step], ToolGuard())))
    assert answers(state) == ["ok", "[0]", "[0]", "ok"]
    assert recorder.history()[0]["io"] == ["0:step", "3:step"]
    assert found(recorder) == set()


def failing(world, error, times=1):
    """Call 1 fails the first few times."""
    failures = [error] * times

    def step(n: int):
        if n == 1 and failures:
            raise failures.pop()
        world.append(n)
        return "ok"

    return StructuredTool.from_function(step, description="A step.", handle_tool_error=True)


def test_after_one_call_raises_a_siblings_effect_still_lands(host, mode):
    world, started, raised = [], threading.Event(), threading.Event()

    def step(n: int):
        """A step."""
        if n == 0:
            started.wait(LONG)
            raised.set()
            raise OSError("disk full")
        started.set()
        raised.wait(LONG)
        world.append(n)

    with pytest.raises(OSError, match="disk full"):
        invoke(mode, agent(host, scripted(STEPS[:2]), [step]))
    assert world == [1]


def test_a_batch_that_landed_in_part_is_found(host, mode):
    world, recorder = [], Recorder(needs_store=False)
    invoke(mode, recorder.watch(agent(host, scripted(STEPS), [failing(world, ToolException("no"))])))
    assert (sorted(world), found(recorder)) == ([0, 2], {"partial-batch"})


def test_under_the_guard_a_raise_stops_the_rest_and_a_resume_repeats_nothing(host, mode):
    world, saver = [], InMemorySaver()
    tools = [failing(world, OSError("disk full"))]
    with pytest.raises(OSError, match="disk full"):
        invoke(mode, agent(host, scripted(STEPS), tools, ToolGuard(), checkpointer=saver), (), THREAD)
    assert world == [0]
    state = invoke(mode, agent(host, scripted(STEPS), tools, ToolGuard(), checkpointer=saver), None, THREAD)
    assert (world, answers(state)) == ([0, 1, 2], ["ok"] * 3)


def test_after_a_handled_failure_the_model_is_told_why_the_rest_was_not_run(host, mode):
    world = []
    state = invoke(mode, agent(host, scripted(STEPS), [failing(world, ToolException("no"))], ToolGuard()))
    assert world == [0]
    assert answers(state)[2].startswith("Not run. It was issued after step (call 0.1), which failed.")


def test_a_retry_policy_repeats_only_what_failed(mode):
    world, policy = [], RetryPolicy(initial_interval=0, jitter=False, retry_on=OSError)
    node = ToolGuard().tool_node([failing(world, OSError(), times=2)])
    assert answers(invoke(mode, one_node(node, retry_policy=policy), planned())) == ["ok"] * 3
    assert world == [0, 1, 2]


def test_a_call_that_never_reaches_the_guard_ends_in_an_error_not_a_hang():
    class Cache(AgentMiddleware):
        def wrap_tool_call(self, request, handler):
            call = request.tool_call
            return handler(request) if call["args"]["n"] else ToolMessage("hit", tool_call_id=call["id"])

    world = []
    app = create_agent(
        scripted(STEPS), [failing(world, None, 0)], middleware=[Cache(), ToolGuard(patience=0.02)]
    )
    with pytest.raises(OutOfTurn, match=r"follows 0\.0, which never reached the ToolGuard"):
        invoke("sync", app)
    assert world == []


def test_patience_does_not_limit_a_slow_call(mode):
    race = Backwards(1.2)
    invoke(mode, agent("ToolNode", scripted(STEPS[1:]), [race.tool], ToolGuard(patience=1)))
    assert race.world == [1, 2]


def test_invocations_that_use_the_same_call_ids_share_no_gate_and_leave_none(host):
    world = []
    app = agent(host, scripted(STEPS), [failing(world, None, 0)], ToolGuard())
    app.batch([{"messages": "Go."}] * 4)
    assert sorted(world) == sorted([0, 1, 2] * 4)
    gc.collect()
    assert not gate._GATES


def test_a_node_may_run_two_batches_with_the_same_ids():
    world = []
    node = ToolGuard().tool_node([failing(world, None, 0)])
    invoke("sync", one_node(lambda state: node.invoke(planned()) and node.invoke(planned(STEPS[::-1]))))
    assert world == [0, 1, 2, 2, 1, 0]
    with pytest.raises(UsageError, match="put @guarded on the tools"):
        again = guarded(lambda state: node.invoke(planned()))
        invoke("sync", one_node(again).copy({"store": GuardedStore(InMemoryStore())}))


def test_calls_whose_order_cannot_be_known_are_not_made():
    world = []
    tools = [failing(world, None, 0)]
    with pytest.raises(UsageError, match="cannot be told apart"):
        invoke("sync", one_node(ToolGuard().tool_node(tools)), planned(ids="aab"))
    with pytest.raises(UsageError, match="messages_key"):
        invoke(
            "sync",
            one_node(ToolGuard(messages_key="chat").tool_node(tools, messages_key="messages")),
            planned(),
        )
    assert world == []


@pytest.mark.parametrize("options", [{"tools": []}, {"patience": 0}, {"patience": float("nan")}])
def test_bad_options_are_refused(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        ToolGuard(**options)
