"""The little that the proxy has to know of JSON-RPC and MCP."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
Id = str | int | float

CALL, READ, LIST, CANCEL = "tools/call", "resources/read", "tools/list", "notifications/cancelled"
PARSE_ERROR, INTERNAL_ERROR = -32700, -32603
NOT_ACCEPTED = (-32600, -32601, -32602)  # errors about the request itself, which the server never began
_VERSION = "io.modelcontextprotocol/protocolVersion"  # in each request, from protocol 2026-07-28
_OF_ONE_REQUEST = ("progressToken", "io.modelcontextprotocol/logLevel")


@dataclass(frozen=True)
class Message:
    body: Json
    line: bytes  # as it came, so that passing it on changes nothing

    @property
    def id(self) -> Id | None:
        return as_id(self.body.get("id"))

    @property
    def method(self) -> Any:
        return self.body.get("method")

    @property
    def params(self) -> Json:
        return table(self.body, "params")

    @property
    def result(self) -> Json:
        return table(self.body, "result")

    @property
    def meta(self) -> Json:
        """The parameters that a request of the proxy's own needs, to be taken for this client's."""
        kept = {key: each for key, each in table(self.params, "_meta").items() if key not in _OF_ONE_REQUEST}
        return {"_meta": kept} if kept else {}

    @property
    def is_modern(self) -> bool:
        return _VERSION in table(self.params, "_meta")

    @property
    def has_failed(self) -> bool:
        return "result" not in self.body or self.result.get("isError") is True

    @property
    def needs_input(self) -> bool:
        """The call has not been made. The client is to send it again, with answers."""
        return self.result.get("resultType") == "input_required"

    @property
    def task(self) -> Any:
        """The id under which the server goes on working, if this answer only says that it has begun."""
        started = self.result if self.result.get("resultType") == "task" else table(self.result, "task")
        return started.get("taskId")

    @property
    def content(self) -> Any:
        """What an answer tells the model."""
        if "result" not in self.body:
            return self.body.get("error")
        return {key: each for key, each in self.result.items() if key not in ("_meta", "ttlMs")}


def table(body: Mapping[str, Any], key: str) -> Json:
    found = body.get(key)
    return found if isinstance(found, dict) else {}


def as_id(value: Any) -> Id | None:
    return value if isinstance(value, Id) else None


def message(**body: Any) -> Message:
    body = {"jsonrpc": "2.0", **body}
    return Message(body, json.dumps(body).encode() + b"\n")


def parsed(line: bytes) -> list[Message] | None:
    """A batch is taken apart, or the calls in it would go unguarded. None if the line is no message."""
    try:
        body = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    if isinstance(body, dict):
        return [Message(body, line if line.endswith(b"\n") else line + b"\n")]
    if isinstance(body, list) and body and all(isinstance(each, dict) for each in body):
        return [Message(each, json.dumps(each).encode() + b"\n") for each in body]
    return None


def error(id: Id | None, text: str, code: int = INTERNAL_ERROR) -> Message:
    return message(id=id, error={"code": code, "message": f"latticework: {text}"})


def answer(request: Message, result: Json) -> Message:
    return message(id=request.id, result=result | ({"resultType": "complete"} if request.is_modern else {}))


def said(text: str, is_error: bool = False) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}
