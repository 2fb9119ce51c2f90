"""Tools that are removed or changed between the model's plan and the call."""

import pytest
from graphs.kit import THREAD, agent, answers, found, invoke, scripted
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver

from latticework import check
from latticework.langgraph import Recorder, ToolGuard
from latticework.runtimes.langgraph.transcript import note_on
from latticework.spec.errors import UsageError


def named(name, function):
    return StructuredTool.from_function(function, name=name, description="A tool.")


def in_dollars(amount: int):
    return f"paid {amount} dollars"


def in_cents(amount: int, unit: str = "cents"):
    return f"paid {amount} {unit}"


OLD, NEW, OTHER = named("pay", in_dollars), named("pay", in_cents), named("invoice", in_dollars)
PAY = [("pay", {"amount": 5})]


def while_thinking(change):
    return lambda: change() or PAY


def test_a_removed_tool_is_refused_and_the_model_can_act_on_that(host, mode):
    offered, recorder = [OLD, OTHER], Recorder(needs_store=False)
    model = scripted(while_thinking(lambda: offered.remove(OLD)), [("invoice", {"amount": 5})])
    app = recorder.watch(agent(host, model, [], ToolGuard(lambda: offered)), tools=lambda: offered)
    refusal, done = answers(invoke(mode, app))
    assert refusal.startswith("Not run. You planned to use pay@")
    assert refusal.endswith(
        "no longer on offer. Look at the tools again and make a new plan. On offer now: invoice."
    )
    assert (done, check(recorder.history()).level) == ("paid 5 dollars", "L4")


def test_a_changed_tool_is_refused_once_and_then_used_as_it_is_now(host, mode):
    offered = {"pay": OLD}
    model = scripted(while_thinking(lambda: offered.update(pay=NEW)), [("pay", {"amount": 500})])
    refusal, done = answers(invoke(mode, agent(host, model, [], ToolGuard(offered.values))))
    assert "has been replaced by pay@" in refusal
    assert done == "paid 500 cents"


@pytest.mark.parametrize(("guard", "answer"), [(lambda: None, "paid 5 cents"), (ToolGuard, "Not run.")])
def test_a_deploy_that_changes_a_tool_while_the_call_waits(host, mode, guard, answer):
    options = {"checkpointer": InMemorySaver(), "interrupt_before": ["tools"]}
    invoke(mode, agent(host, scripted(PAY), [OLD], guard(), **options), (), THREAD)
    state = invoke(mode, agent(host, scripted(PAY), [NEW], guard(), **options), None, THREAD)
    assert answers(state)[0].startswith(answer)


@pytest.mark.parametrize("change", [lambda tools: tools.clear(), lambda tools: tools.update(pay=NEW)])
def test_unguarded_the_recorder_finds_the_phantom_tool(host, mode, change):
    recorder = Recorder(needs_store=False)
    app = agent(host, scripted(while_thinking(lambda: change(app.nodes["tools"].bound.tools_by_name))), [OLD])
    invoke(mode, recorder.watch(app), interrupt_after=["tools"])
    assert found(recorder) == {"A2"}


def test_a_tool_that_was_never_offered_is_no_phantom(host):
    recorder = Recorder(needs_store=False)
    state = invoke("sync", recorder.watch(agent(host, scripted(PAY), [OTHER], ToolGuard())))
    assert "pay is not a valid tool" in answers(state)[0]
    assert found(recorder) == set()


def test_a2_is_unchecked_if_the_recorder_cannot_see_the_tools(host):
    recorder = Recorder(needs_store=False)
    invoke("sync", recorder.watch(agent(host, scripted(PAY), [], ToolGuard(lambda: [OLD]))))
    assert check(recorder.history()).anomalies["A2"].status == "unchecked"


def test_a_note_of_another_version_is_refused():
    with pytest.raises(UsageError, match="version 2"):
        note_on(AIMessage("", response_metadata={"latticework": {"version": 2}}))
