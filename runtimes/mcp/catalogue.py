"""The server's tools: as the client was last told of them, and as they are."""

from collections.abc import Mapping

from latticework.runtimes.core import pins
from latticework.runtimes.errors import Conflict
from latticework.runtimes.mcp.messages import LIST, Json, Message, table
from latticework.runtimes.mcp.server import Server
from latticework.runtimes.recording.values import digest

PATIENCE = 30.0  # seconds for one page of the list
_SIGNED = ("description", "inputSchema", "outputSchema", "annotations")

Tools = dict[str, Json]


def tools_in(answer: Message) -> Tools:
    tools = answer.result.get("tools")
    found = tools if isinstance(tools, list) else ()
    return {each["name"]: each for each in found if isinstance(each, dict) and type(each.get("name")) is str}


def signed(tool: Json) -> str:
    return f"{tool['name']}@{digest([tool.get(part) for part in _SIGNED])[:8]}"


def is_read_only(tool: Json | None) -> bool:
    return table(tool or {}, "annotations").get("readOnlyHint") is True


def may_only_read(name: str, tools: Tools) -> bool:
    """A server that marks some tools as read-only is taken to have marked them all."""
    is_unmarked = name in tools and "readOnlyHint" not in table(tools[name], "annotations")
    return is_unmarked and not any(map(is_read_only, tools.values()))


async def offered(server: Server, call: Message) -> Tools:
    """The server is asked each time: not all announce a change, and newer ones only to a subscriber."""
    tools: Tools = {}
    cursors: list[Json] = [{}]
    for cursor in cursors:
        try:
            page = await server.ask(LIST, call.meta | cursor, PATIENCE)
        except TimeoutError:
            raise Conflict("The server did not list its tools in time. Try again.") from None
        tools |= tools_in(page)
        if (following := page.result.get("nextCursor")) and {"cursor": following} not in cursors:
            cursors.append({"cursor": following})
    return tools


def require_unchanged(planned: Json | None, tools: Mapping[str, Json]) -> None:
    now = tools.get(planned["name"]) if planned else None
    if planned and (changed := pins.refuse([signed(planned)], [signed(now)] if now else [])):
        raise changed
