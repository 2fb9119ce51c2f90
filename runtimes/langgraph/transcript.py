"""What the guard notes on messages. The notes are checkpointed with them, so they outlive the process."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage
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


def read_only(tool: Tool) -> Any:
    """A copy of the tool or function, marked as changing nothing: no effect, so it may run in parallel."""
    if not (inspect.isfunction(tool) or inspect.ismethod(tool)):
        tool = _tool(tool)
        return tool.model_copy(update={"metadata": {**(tool.metadata or {}), READ_ONLY: True}})
    function: Callable[..., Any] = tool

    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    async def acall(*args: Any, **kwargs: Any) -> Any:
        return await function(*args, **kwargs)

    marked = functools.wraps(function)(acall if inspect.iscoroutinefunction(function) else call)
    setattr(marked, READ_ONLY, True)  # it stays a function, which is all that `@tool` takes
    return marked


def is_read_only(tool: BaseTool | None) -> bool:
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    return bool(tool and ((tool.metadata or {}).get(READ_ONLY) or hasattr(function, READ_ONLY)))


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


def last_spoken(messages: Sequence[Any]) -> int | None:
    """The place of the user's last message. A summary of the transcript only looks like one."""
    for place in reversed(range(len(messages))):
        message = messages[place]
        if (
            isinstance(message, HumanMessage)
            and message.additional_kwargs.get("lc_source") != "summarization"
        ):
            return place
    return None


Noted = dict[str, list[Any]]  # for each cell: a digest of its value, its count of changes, and who counted


def knowledge(messages: Sequence[Any]) -> tuple[Noted, dict[str, str]]:
    """What the model has read since the user last spoke, with its own writes, and which tool read each.

    Each plan repeats what was known by then, as the answers that told of it may be summarised away.
    """
    known: Noted = {}
    sources: dict[str, str] = {}
    for message in messages[last_spoken(messages) or 0 :]:
        note = note_on(message) if isinstance(message, BaseMessage) else {}
        known = note.get("known", {}) | known | note.get("reads", {})
        sources = (
            note.get("sources", {})
            | sources
            | dict.fromkeys(note.get("reads", ()), str(getattr(message, "name", "")))
        )
        known |= {cell: seen for cell, seen in note.get("writes", {}).items() if cell in known}
    return known, sources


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
