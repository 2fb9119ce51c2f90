"""Reads OTLP JSON: the tool calls in it, by either convention, and the agent's run that made each."""

import codecs
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import msgspec

from latticework.traces.assembled import Place
from latticework.traces.errors import Fault, TraceError, faults_of
from latticework.traces.lines import Batch, batches, broken

_LANGCHAIN_AGENT = re.compile(r'"lc_agent_name": ("(?:[^"\\]|\\.)*")')
_ERROR = (2, "STATUS_CODE_ERROR")
_HIDDEN = "__REDACTED__"  # what OpenInference writes in place of content

# For each convention: the attribute that tells a span's kind, and the setting that captures content.
GENAI, OPENINFERENCE = "gen_ai.operation.name", "openinference.span.kind"
SETTINGS = {
    GENAI: "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY",
    OPENINFERENCE: "unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS",
}


class _Message(msgspec.Struct, rename="camel", gc=False):
    """Protocol Buffers' JSON allows null for a field that is at its default."""


class _Attribute(_Message):
    key: str
    value: dict[str, Any] | None = None


class _Status(_Message):
    code: int | str | None = None


class _Span(_Message):
    trace_id: str
    span_id: str
    start_time_unix_nano: int
    end_time_unix_nano: int
    parent_span_id: str | None = None
    name: str | None = None
    attributes: list[_Attribute] | None = None
    status: _Status | None = None


class _Scope(_Message):
    spans: list[_Span] | None = None


class _Resource(_Message):
    scope_spans: list[_Scope] | None = None


class _Export(_Message):
    resource_spans: list[_Resource] = []


_decode = msgspec.json.Decoder(_Export, strict=False).decode  # 64-bit numbers come as text


class ToolSpan(msgspec.Struct, frozen=True, gc=False):
    key: str  # in the tree
    id: str
    place: Place
    tool: str
    agent: str | None  # if the span itself says
    start: int
    end: int
    arguments: Any  # None if they were not captured, and likewise the result
    result: Any
    failed: bool
    convention: str


class _Node(msgspec.Struct, frozen=True, gc=False):
    parent: str
    name: str
    is_agent: bool
    tool: str | None


class Tree:
    """Who is whose parent. A parent ends last, so it is known only once every file has been read."""

    def __init__(self) -> None:
        self._nodes: dict[str, _Node] = {}
        self._runs: dict[str, tuple[str, str]] = {}

    def __len__(self) -> int:
        return len(self._nodes)

    def read(self, path: str) -> Iterator[ToolSpan]:
        """A span that was exported twice counts once."""
        for span, line in _spans(path):
            key = span.trace_id + span.span_id
            if key not in self._nodes:
                told = {each.key: each.value for each in span.attributes or ()}
                call = _tool_span(key, span, told, Place(path, line))
                agent = None if call else _agent(span, told)
                parent, name = (
                    span.trace_id + (span.parent_span_id or ""),
                    sys.intern(agent or span.name or ""),
                )
                self._nodes[key] = _Node(parent, name, agent is not None, call.tool if call else None)
                if call:
                    yield call

    def is_repeat(self, key: str) -> bool:
        """Two instrumentors, or a client and its server, tell of one call in two spans."""
        node = self._nodes[key]
        return node.parent in self._nodes and self._nodes[node.parent].tool == node.tool

    def run_of(self, key: str) -> tuple[str, str]:
        """The key and name of the nearest agent above the span; else its trace, by the name of the root."""
        passed: dict[str, None] = {}
        above, name = self._nodes[key].parent, ""
        while above not in self._runs:
            node = None if above in passed else self._nodes.get(above)
            if node is None:
                self._runs[above] = key[:32], name
            elif node.is_agent:
                self._runs[above] = above, node.name
            else:
                passed[above], above, name = None, node.parent, node.name
        self._runs |= dict.fromkeys(passed, self._runs[above])
        return self._runs[above]


def _spans(path: str) -> Iterator[tuple[_Span, int]]:
    with faults_of(path):
        try:
            with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
                for batch in _whole_records(file):
                    for text, line in zip(batch.texts, batch.lines, strict=True):
                        export = _export(text, line, batch.last and line == batch.lines[-1])
                        scopes = (scope for each in export.resource_spans for scope in each.scope_spans or ())
                        yield from ((span, line) for scope in scopes for span in scope.spans or ())
        except OSError as error:
            raise Fault(None, None, f"cannot be read: {error.strerror or error}") from None


def _whole_records(file: IO[bytes]) -> Iterator[Batch]:
    """A viewer saves one export, over many lines."""
    found = batches(file)
    for first in found:
        if first.texts[0].strip() == b"{":
            lines = chain.from_iterable(each.texts for each in chain([first], found))
            yield Batch([b"\n".join(lines)], first.lines[:1], last=True)
        else:
            yield from chain([first], found)


def _export(text: bytes, line: int, last: bool) -> _Export:
    text = text.removeprefix(codecs.BOM_UTF8)  # left by joining files
    try:
        return _decode(text)
    except msgspec.ValidationError as error:
        raise Fault(line, None, f"not OTLP JSON: {error}") from None
    except (msgspec.DecodeError, UnicodeError):
        raise broken(text, line, last=last) from None


def _tool_span(key: str, span: _Span, told: dict[str, Any], place: Place) -> ToolSpan | None:
    if _plain(told.get(GENAI)) == "execute_tool":
        convention, names = (
            GENAI,
            ("gen_ai.tool.name", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
        )
    elif _plain(told.get(OPENINFERENCE)) == "TOOL":
        convention, names = OPENINFERENCE, ("tool.name", "input.value", "output.value")
    else:
        return None
    tool, arguments, result = (_plain(told.get(name)) for name in names)
    result, failed = _unwrapped(result)
    agent = _plain(told.get("gen_ai.agent.name"))
    if span.end_time_unix_nano < span.start_time_unix_nano:
        raise TraceError(*place, None, f"the span {span.span_id} ends before it starts")
    return ToolSpan(
        key,
        span.span_id,
        place,
        sys.intern(str(tool or (span.name or "").removeprefix("execute_tool "))),
        agent and sys.intern(str(agent)),
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        None if arguments == _HIDDEN else arguments,
        None if result == _HIDDEN else result,
        failed or (span.status is not None and span.status.code in _ERROR) or "error.type" in told,
        convention,
    )


def _agent(span: _Span, told: dict[str, Any]) -> str | None:
    """Its name, if the span is an agent's run. To OpenInference, one of LangChain's is just a chain."""
    if _plain(told.get(GENAI)) == "invoke_agent" or _plain(told.get(OPENINFERENCE)) == "AGENT":
        name = _plain(told.get("gen_ai.agent.name") or told.get("agent.name"))
        return str(name or (span.name or "").removeprefix("invoke_agent "))
    named = _LANGCHAIN_AGENT.search(str(_plain(told.get("metadata"))))
    return span.name if named and parsed(named[1]) == span.name else None


def _unwrapped(result: Any) -> tuple[Any, bool]:
    """The result without LangChain's message or MCP's around it, and whether that tells of a failure."""
    match parsed(result) if isinstance(result, str) and result.startswith("{") else result:
        case {"type": "tool", "data": {"content": content, **more}}:
            return content, more.get("status") == "error"
        case {"content": list(), "isError": True}:
            return result, True
    return result, False


def parsed(content: Any) -> Any:
    """An attribute is text, so 7 and "7" cannot be told apart, and are both taken as the number."""
    if isinstance(content, str):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return msgspec.json.decode(content)
    return content


def _plain(value: dict[str, Any] | None) -> Any:
    match value:
        case {"stringValue": plain} | {"boolValue": plain} | {"doubleValue": plain} | {"bytesValue": plain}:
            return plain
        case {"intValue": number}:
            return parsed(number)
        case {"arrayValue": dict(array)}:
            return list(map(_plain, array.get("values", ())))
        case {"kvlistValue": dict(pairs)}:
            return {each.get("key"): _plain(each.get("value")) for each in pairs.get("values", ())}
    return None
