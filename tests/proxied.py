"""The official MCP client, connected to a server through `latticework mcp`."""

import asyncio
import functools
import shutil
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters
from postgres import unavailable

HERE = Path(__file__).parent / "proxy"
NOTES = [sys.executable, "-S", str(HERE / "notes_server.py")]


def reference(name):
    program = shutil.which(f"mcp-server-{name}", path=HERE / "node_modules" / ".bin")
    if not program or not shutil.which("node"):
        unavailable(f"server-{name} is not installed: npm install --no-package-lock --prefix tests/proxy")
    return program


def guarded(command, *options):
    return [sys.executable, "-m", "latticework", "mcp", *map(str, options), "--", *map(str, command)]


def connect(command, home, env=None, **options):
    env = {"HOME": str(home), **(env or {})}
    return Client(StdioServerParameters(command=command[0], args=command[1:], env=env), **options)


def in_a_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 300))

    return run


async def made(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.content[0].text


async def refused(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error and result.content[0].text.startswith("Refused"), result.content[0].text
    return result.content[0].text


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)


def private_url(home):
    (store,) = (home / ".local/state/latticework/mcp").glob("*.db")
    return f"sqlite:///{store}"
