"""Small real graphs, driven by the examples' scripted model."""

import asyncio
import importlib.util
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from latticework import check

EXAMPLES = Path(__file__).parents[2] / "examples"
THREAD = {"configurable": {"thread_id": "t"}}
NS = ("memory",)
LONG = 20  # seconds; only a failing test waits this long

_spec = importlib.util.spec_from_file_location("showcase", EXAMPLES / "showcase.py")
showcase = sys.modules["showcase"] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(showcase)
ScriptedModel, meanwhile = showcase.ScriptedModel, showcase.meanwhile


def scripted(*turns):
    """Each turn is a batch of calls, or a function that returns one. After the last, the model is done."""

    def reply(messages):
        number = sum(isinstance(message, AIMessage) for message in messages)
        turn = turns[number] if number < len(turns) else "Done."
        return turn() if callable(turn) else turn

    return ScriptedModel(reply=reply)


def agent(host, model, tools, guard=None, **options):
    if host == "create_agent":
        return create_agent(model, tools, middleware=[guard] if guard else [], **options)
    bound = guard.bind_tools(model, tools) if guard else model
    graph = StateGraph(options.pop("state_schema", MessagesState))
    graph.add_node("model", (lambda state: state["messages"]) | bound | (lambda plan: {"messages": plan}))
    graph.add_node("tools", guard.tool_node(tools) if guard else ToolNode(tools))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(**options)


def parallel(nodes, state=dict, **options):
    graph = StateGraph(state)
    for name, node in nodes.items():
        graph.add_node(name, node).add_edge(START, name)
    return graph.compile(**options)


def invoke(mode, app, given=(), config=None, **options):
    given = {"messages": "Go."} if given == () else given
    if mode == "sync":
        return app.invoke(given, config, **options)
    return asyncio.run(asyncio.wait_for(app.ainvoke(given, config, **options), LONG))


def answers(state):
    return [message.text for message in state["messages"] if isinstance(message, ToolMessage)]


def found(recorder):
    """Advisory anomalies too."""
    return {name for name, each in check(recorder.history()).anomalies.items() if each.status == "found"}
