import asyncio
import sys

import pytest
from mcp_types import ElicitResult
from proxied import HERE, connect, guarded, in_a_loop, made, private_url, refused, until

from latticework import Runtime


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
@in_a_loop
async def test_all_else_passes_through(tmp_path, mode):
    note, progress = tmp_path / "note", []

    async def elicit(context, params):
        return ElicitResult(action="accept", content={"name": "Ada"})

    async def hear(done, total, message):
        progress.append(done)

    command = guarded([sys.executable, HERE / "sdk_server.py"])
    async with connect(command, tmp_path, mode=mode, elicitation_callback=elicit) as client:
        assert len((await client.list_tools()).tools) == 4
        assert (await client.read_resource("note://greeting")).contents[0].text == "hello"
        assert (await client.get_prompt("review", {"code": "x"})).messages[0].content.text == "Review x"
        note.write_text("old")
        await made(client, "read")
        await client.call_tool("count", progress_callback=hear)
        await until(lambda: progress == [1, 2])
        assert await made(client, "sign") == "Ada"
        note.write_text("new")
        await refused(client, "count")
        await made(client, "read")
        with Runtime(url=private_url(tmp_path)) as runtime:
            assert [each.io for each in runtime.history() if each.io] == [("0:count",), ("0:sign",)]

        hanging = asyncio.create_task(client.call_tool("hang"))
        await until(lambda: note.read_text() == "begun")
        hanging.cancel()
        await until(lambda: note.read_text() == "cancelled")
