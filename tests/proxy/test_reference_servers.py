import asyncio
import json
import os
import stat
import subprocess
import sys

import pytest
from postgres import shared_server
from proxied import HERE, connect, guarded, in_a_loop, made, private_url, reference, refused

from latticework import Runtime
from latticework.cli import main


def entity(name):
    return [{"name": name, "entityType": "thing", "observations": []}]


@pytest.mark.parametrize("store", ["private", "postgresql"])
@in_a_loop
async def test_server_memory_loses_no_entity(tmp_path, store):
    options = [] if store == "private" else ["--url", shared_server().new_database()]
    command, graph = guarded([reference("memory")], *options), tmp_path / "graph.jsonl"
    env = {"MEMORY_FILE_PATH": str(graph)}
    async with connect(command, tmp_path, env) as a, connect(command, tmp_path, env | {"TZ": "UTC"}) as b:
        calls = [(client, f"{name}{n}") for n in range(5) for client, name in ((a, "a"), (b, "b"))]
        await asyncio.gather(*(made(each, "create_entities", entities=entity(name)) for each, name in calls))
        names = [json.loads(line)["name"] for line in graph.read_text().splitlines()]
        assert sorted(names) == sorted(name for _, name in calls)
        assert [name for name in names if name < "b"] == ["a0", "a1", "a2", "a3", "a4"]

        await a.read_resource("memory://knowledge-graph")
        await made(a, "create_entities", entities=entity("own"))
        await made(b, "delete_entities", entityNames=["b0"])
        for _ in range(2):
            assert "memory://knowledge-graph" in await refused(a, "delete_entities", entityNames=["b1"])
        await made(a, "read_graph")
        await made(a, "delete_entities", entityNames=["b1"])
    assert main(["check", options[1] if options else private_url(tmp_path)]) == 0


@in_a_loop
async def test_server_filesystem_loses_no_update(tmp_path):
    (folder := tmp_path / "s3cret-folder").mkdir()
    shopping, date, trip = (folder / name for name in ("shopping", "date", "trip"))
    command = guarded([reference("filesystem"), folder])
    async with connect(command, tmp_path) as a, connect(command, tmp_path) as b:
        shopping.write_text("".join(f"<{n}>" for n in range(6)))
        edits = [[{"oldText": f"<{n}>", "newText": str(n)}] for n in range(6)]
        await asyncio.gather(
            *(made((a, b)[n % 2], "edit_file", path=str(shopping), edits=edits[n]) for n in range(6))
        )
        assert shopping.read_text() == "012345"

        for client in (a, b):
            await made(client, "read_text_file", path=str(shopping))
        await made(a, "write_file", path=str(shopping), content="s3cret a")
        stale = {"path": str(shopping), "content": "b"}
        for _ in range(2):  # trying again is not enough
            assert f'read_text_file with {{"path": "{shopping}"}}' in await refused(b, "write_file", **stale)
        # Nor is a read that is sent with the call, which was thus made without its answer.
        await asyncio.gather(made(b, "read_text_file", path=str(shopping)), refused(b, "write_file", **stale))
        await made(b, "write_file", path=str(shopping), content="s3cret a b")

        date.write_text("June 14")
        await made(b, "read_text_file", path=str(date))
        date.write_text("June 21")  # a person changes another file
        assert str(date) in await refused(b, "write_file", path=str(trip), content="fly on June 14")
        assert not trip.exists()
        date.unlink()
        assert (await b.call_tool("read_text_file", {"path": str(date)})).is_error
        await made(b, "write_file", path=str(trip), content="stay")

        # Alone, it is never refused: not for what its own writes change, nor for a time of access.
        os.utime(trip, (0, 0))
        await made(b, "get_file_info", path=str(trip))
        await made(b, "read_text_file", path=str(trip))
        await made(b, "directory_tree", path=str(folder))
        for n in range(3):
            await asyncio.gather(
                made(b, "write_file", path=str(trip), content="x" * n),
                made(b, "list_directory_with_sizes", path=str(folder)),
                made(b, "write_file", path=str(folder / str(n)), content=""),
                made(b, "read_text_file", path=str(trip)),
            )
        assert (await b.call_tool("edit_file", {"path": str(date), "edits": edits[0]})).is_error

        stores = tmp_path / ".local/state/latticework/mcp"
        for path in (stores, *stores.iterdir()):
            assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path == stores else 0o600)
            assert path == stores or b"s3cret" not in path.read_bytes()

    assert main(["check", private_url(tmp_path)]) == 0
    with Runtime(url=private_url(tmp_path)) as runtime:
        history = runtime.history()
    assert (history[-1].aborted, history[-1].io, history[-1].co) == (True, ("0:edit_file",), ())
    first, second = [each for each in history if each.co == ("0:write_file",)][:2]
    (cell,) = second.read_values
    assert first.agent != second.agent and second.read_values[cell] == first.write_values[cell]
    assert first.id in second.preds and second.planned_tool.startswith("write_file@")


def test_the_example_loses_an_item_only_without_the_proxy():
    command = [sys.executable, HERE.parents[1] / "examples/mcp_shopping_list.py", reference("filesystem")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    direct, refusal, *_, behind = done.stdout.splitlines()
    assert direct in ("Directly: milk eggs", "Directly: milk tea") and refusal.startswith("Refused")
    assert sorted(behind.split()) == ["Guarded:", "eggs", "milk", "tea"]
