"""Two real agents on one note, under a real instrumentor. Instrumentors patch for good, so this is a script.

python apps.py FRAMEWORK CONVENTION FOLDER writes race.jsonl and in-turn.jsonl there.
"""

import asyncio
import importlib
import sys
from pathlib import Path

from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

framework, convention, folder = sys.argv[1:]
notes, turn = {"n": "0"}, {}


async def read_note(key: str) -> str:
    """Read a note."""
    value = notes[key]
    await turn["read"].wait()
    return value


async def write_note(key: str, value: str) -> str:
    """Write a note."""
    if value == "fails":
        raise ValueError("the disk is full")
    notes[key] = value
    return "ok"


def calls(name):
    writes = [("write_note", {"key": "n", "value": value}) for value in ("fails", name)]
    return [("read_note", {"key": "n"}), *writes]


async def on_langchain(name):
    from langchain.agents import create_agent
    from langchain.agents.middleware import ToolRetryMiddleware
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    plans = [
        AIMessage("", tool_calls=[{"name": tool, "args": args, "id": f"{name}{n}"}])
        for n, (tool, args) in enumerate(calls(name))
    ]
    model, goes_on = Model(messages=iter([*plans, "done"])), ToolRetryMiddleware(max_retries=0)
    await create_agent(model, [read_note, write_note], name=name, middleware=[goes_on]).ainvoke(
        {"messages": "go"}
    )


async def on_openai_agents(name):
    from agents import Agent, Runner, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    plans = [[function_call(tool, args, call_id=f"{name}{n}")] for n, (tool, args) in enumerate(calls(name))]
    model = ScriptedModel([*plans, [assistant_message("done")]])
    await Runner.run(Agent(name, model=model, tools=[*map(function_tool, (read_note, write_note))]), "go")


async def race():
    turn["read"] = asyncio.Barrier(2)
    await asyncio.gather(run("alice"), run("bob"))


async def in_turn():
    turn["read"] = asyncio.Barrier(1)
    await run("carol")
    await run("dave")


run = {"langchain": on_langchain, "openai_agents": on_openai_agents}[framework]
if framework == "openai_agents":
    importlib.import_module("agents").set_trace_processors([])  # or it sends its traces to OpenAI
package = {"genai": "opentelemetry.instrumentation.genai", "openinference": "openinference.instrumentation"}
name = {"langchain": "LangChainInstrumentor", "openai_agents": "OpenAIAgentsInstrumentor"}[framework]
provider, spans = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(spans))
getattr(importlib.import_module(f"{package[convention]}.{framework}"), name)().instrument(
    tracer_provider=provider
)
for file, scenario in {"race.jsonl": race, "in-turn.jsonl": in_turn}.items():
    asyncio.run(scenario())
    exporter = FileSpanExporter(Path(folder, file))
    for span in spans.get_finished_spans():
        exporter.export([span])
    exporter.shutdown()
    spans.clear()
