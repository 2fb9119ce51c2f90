"""A server on the official SDK, with all that is not a plain tool call."""

import os
from pathlib import Path

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp_types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult, ToolAnnotations
from pydantic import BaseModel

server, NOTE = MCPServer("all"), Path(os.environ["HOME"]) / "note"


class Name(BaseModel):
    name: str


@server.resource("note://greeting")
def greeting() -> str:
    return "hello"


@server.prompt()
def review(code: str) -> str:
    return f"Review {code}"


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def read() -> str:
    return NOTE.read_text()


@server.tool()
async def count(ctx: Context) -> str:
    for done in (1, 2):
        await ctx.report_progress(done, 2)
    return "counted"


@server.tool()
async def sign(ctx: Context) -> str | InputRequiredResult:
    if ctx.protocol_version < "2026":
        return (await ctx.elicit("Who?", Name)).data.name
    if ctx.input_responses:
        return ctx.input_responses["who"].content["name"]
    form = ElicitRequestFormParams(message="Who?", requested_schema=Name.model_json_schema())
    return InputRequiredResult(input_requests={"who": ElicitRequest(params=form)})


@server.tool()
async def hang() -> str:
    NOTE.write_text("begun")
    try:
        await anyio.sleep_forever()
    finally:
        NOTE.write_text("cancelled")


server.run()
