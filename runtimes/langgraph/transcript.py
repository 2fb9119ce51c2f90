"""What the guard notes on messages. The notes are checkpointed with them, so they outlive the process."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.types import Command

from latticework.runtimes.recording.values import digest
from latticework.spec.errors import UsageError

NOTE = "latticework"  # the key in `response_metadata`, which is not sent to the model
NOTE_VERSION = 1
READ_ONLY = "latticework_read_only"

Tool = BaseTool | Callable[..., Any]
Tools = Callable[[], Iterable[Tool]]


def read_only(tool: Tool) -> BaseTool:
    """A copy of the tool, marked as changing nothing: it may run beside other such tools."""
    tool = _tool(tool)
    return tool.model_copy(update={"metadata": {**(tool.metadata or {}), READ_ONLY: True}})


def is_read_only(tool: BaseTool | None) -> bool:
    return bool(tool and (tool.metadata or {}).get(READ_ONLY))


def require_tools(tools: Tools | None) -> None:
    if tools is not None and not callable(tools):
        raise UsageError("`tools` is a function that returns the tools on offer now, as in `lambda: tools`")


def by_name(tools: Iterable[Tool]) -> dict[str, BaseTool]:
    return {tool.name: tool for tool in map(_tool, tools)}


def signed(tool: BaseTool) -> str:
    """`name@signature`, where the signature stands for the schema of its arguments."""
    return f"{tool.name}@{digest(convert_to_openai_tool(tool)['function'].get('parameters'))[:8]}"


def note_on(message: BaseMessage) -> Mapping[str, Any]:
    note: Mapping[str, Any] = message.response_metadata.get(NOTE, {})
    if note and note.get("version") != NOTE_VERSION:
        raise UsageError(f"a message has a note of version {note.get('version')}; upgrade latticework")
    return note


def add_note(message: BaseMessage, **facts: Any) -> None:
    note = {**note_on(message), "version": NOTE_VERSION, **facts}
    message.response_metadata = {**message.response_metadata, NOTE: note}


def messages_in(state: Any, key: str = "messages") -> Sequence[Any]:
    found = state.get(key) if isinstance(state, Mapping) else getattr(state, key, state)
    return found if isinstance(found, list) else []


def answers_in(result: Any) -> Iterator[ToolMessage]:
    """The tool messages in what a tool or a node returned."""
    if isinstance(result, ToolMessage):
        yield result
    elif isinstance(result, Command):
        yield from answers_in(result.update)
    elif isinstance(result, dict | list | tuple):
        for part in result.values() if isinstance(result, dict) else result:
            yield from answers_in(part)


def answer_to(call_id: str | None, result: Any) -> ToolMessage | None:
    return next((each for each in answers_in(result) if each.tool_call_id == call_id), None)


def _tool(tool: Tool) -> BaseTool:
    if not isinstance(tool, BaseTool) and not callable(tool):
        raise UsageError(f"a tool is a BaseTool or a function, not {tool!r:.60}")
    if inspect.isfunction(tool) or inspect.ismethod(tool):
        return _from_function(tool)
    return tool if isinstance(tool, BaseTool) else as_tool(tool)


@functools.lru_cache(maxsize=256)
def _from_function(function: Callable[..., Any]) -> BaseTool:
    """This takes milliseconds, and the tools on offer are looked at for every call."""
    return as_tool(function)
