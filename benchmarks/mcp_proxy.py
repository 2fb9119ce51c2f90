"""What `latticework mcp` adds to a call, and how many updates the reference servers lose with and without it.

It needs `npm install --no-package-lock --prefix tests/proxy`.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

from mcp import Client, StdioServerParameters

SERVERS = Path(__file__).parent.parent / "tests/proxy/node_modules/.bin"
PROXY = [sys.executable, "-m", "latticework", "mcp"]
TOOLS = """
tools.read_text_file.reads = "file/{path}"
tools.write_file = {writes = "file/{path}", value = "{content}"}
"""


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|")


async def connect(stack, folder, prefix, server):
    command = [*prefix, str(SERVERS / f"mcp-server-{server}"), *[str(folder)] * (server == "filesystem")]
    env = {"HOME": str(folder), "MEMORY_FILE_PATH": str(folder / "graph")}
    parameters = StdioServerParameters(command=command[0], args=command[1:], env=env)
    client = await stack.enter_async_context(Client(parameters))
    await client.list_tools()
    return client


async def timed(client, tool, **arguments):
    start = time.perf_counter()
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    return (time.perf_counter() - start) * 1000


async def times(stack, folder, rounds):
    (folder / "tools.toml").write_text(TOOLS)
    ways = {
        "direct": [],
        "proxy": [*PROXY, "--"],
        "tools file": [*PROXY, f"--tools={folder}/tools.toml", f"--url=sqlite:///{folder}/own.db", "--"],
    }
    clients = {way: await connect(stack, folder, prefix, "filesystem") for way, prefix in ways.items()}

    async def row(title, tool, **arguments):
        """The ways take turns, so that all meet the same noise."""
        samples = [
            [
                await timed(client, tool, path=f"{folder}/{way}-0", **arguments)
                for way, client in clients.items()
            ]
            for _ in range(rounds)
        ]
        show(title, *(f"{statistics.median(each):.1f}" for each in zip(*samples, strict=True)))

    show("Median, ms", *ways)
    show(*["---"] * 4)
    await row("write, nothing read", "write_file", content="x" * 1000)
    await row("read", "read_text_file")
    await row("write, 1 file read", "write_file", content="x" * 1000)
    for first, count in ((1, 10), (10, 100)):
        for way, client in clients.items():
            for n in range(first, count):
                (folder / f"{way}-{n}").write_text("x" * 1000)
                await timed(client, "read_text_file", path=f"{folder}/{way}-{n}")
        await row(f"write, {count} files read", "write_file", content="x" * 1000)


async def create_entities(folder, a, b):
    (folder / "graph").write_text("")
    entities = [[{"name": name, "entityType": "thing", "observations": []}] for name in ("<a>", "<b>")]
    await asyncio.gather(*map(lambda c, e: timed(c, "create_entities", entities=e), (a, b), entities))
    return (folder / "graph").read_text()


async def edit_file(folder, a, b):
    (path := folder / "edited").write_text("1 2")
    edits = [[{"oldText": old, "newText": new}] for old, new in (("1", "<a>"), ("2", "<b>"))]
    await asyncio.gather(*map(lambda c, e: timed(c, "edit_file", path=str(path), edits=e), (a, b), edits))
    return path.read_text()


async def write_file(folder, a, b):
    (path := folder / "written").write_text("")

    async def read(client):
        return (await client.call_tool("read_text_file", {"path": str(path)})).content[0].text

    for client, mark, seen in [(a, "<a>", await read(a)), (b, "<b>", await read(b))]:
        if (await client.call_tool("write_file", {"path": str(path), "content": seen + mark})).is_error:
            await timed(client, "write_file", path=str(path), content=await read(client) + mark)
    return path.read_text()


async def losses(stack, folder, trials):
    pairs = {
        server: [[await connect(stack, folder, way, server) for _ in "ab"] for way in ([], [*PROXY, "--"])]
        for server in ("memory", "filesystem")
    }
    print(f"\n| Updates lost in {trials} trials | direct | proxy |\n|---|---|---|")
    for server, race in (("memory", create_entities), ("filesystem", edit_file), ("filesystem", write_file)):
        for is_parallel in (False, True)[: 1 if race is write_file else 2]:
            counts = []
            for a, b in pairs[server]:
                texts = [await race(folder, a, a if is_parallel else b) for _ in range(trials)]
                counts.append(sum(not ("<a>" in text and "<b>" in text) for text in texts))
            title = f"{race.__name__}, {'parallel calls' if is_parallel else 'two processes'}"
            show(title, *counts)


async def main(args):
    for part, count in ((times, args.rounds), (losses, args.trials)):
        if not count:
            continue
        with tempfile.TemporaryDirectory() as folder:
            async with AsyncExitStack() as stack:
                await part(stack, Path(folder), count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="of each timed call")
    parser.add_argument("--trials", type=int, default=50, help="of each race")
    asyncio.run(main(parser.parse_args()))
