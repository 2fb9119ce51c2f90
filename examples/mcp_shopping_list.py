"""Two agents of the OpenAI Agents SDK each add an item to one file, through MCP's filesystem server.

Both read the file before either writes it. Directly, an item is lost. Behind `latticework mcp`, the second
write is refused, and its agent reads again. The models are scripted, so no key and no network is needed.

Run `python examples/mcp_shopping_list.py SERVER...`, where SERVER is, for one,
`npx -y @modelcontextprotocol/server-filesystem`. It needs `pip install openai-agents`.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

from agents import Agent, Runner, set_tracing_disabled
from agents.mcp import MCPServerStdio
from agents.testing import ModelCall, ModelStep, ScriptedModel, assistant_message, function_call

from latticework import assert_clean


def model(path: Path, item: str, both_have_read: asyncio.Barrier) -> ScriptedModel:
    """Reads, writes what it read and the item, and starts again if it is told to."""

    async def think(call: ModelCall) -> list:
        results = [each["output"][0]["text"] for each in call.input if "output" in each]
        id = f"call{len(results)}"
        if len(results) == 1:
            await both_have_read.wait()
        if len(results) % 2:
            written = {"path": str(path), "content": f"{results[-1]} {item}"}
            return [function_call("write_file", written, call_id=id)]
        if results and not results[-1].startswith("Refused"):
            return [assistant_message("Done.")]
        if results:
            print(results[-1])
        return [function_call("read_text_file", {"path": str(path)}, call_id=id)]

    return ScriptedModel([ModelStep.respond(think)] * 5)


async def shop(command: list[str], path: Path) -> str:
    path.write_text("milk")
    both_have_read = asyncio.Barrier(2)

    async def add(item: str) -> None:
        params = {"command": command[0], "args": command[1:]}
        # The time-out has to cover a wait for the turn. The SDK's own is 5 seconds.
        async with MCPServerStdio(params, client_session_timeout_seconds=60) as files:
            agent = Agent(item, model=model(path, item, both_have_read), mcp_servers=[files])
            await Runner.run(agent, f"Add {item} to the shopping list.")

    await asyncio.gather(add("eggs"), add("tea"))
    return path.read_text()


def main(server: list[str]) -> None:
    set_tracing_disabled(True)
    with tempfile.TemporaryDirectory() as folder:
        path, url = Path(folder) / "shopping.txt", f"sqlite:///{folder}/history.db"
        direct = [*server, folder]
        print("Directly:", asyncio.run(shop(direct, path)))
        guarded = [sys.executable, "-m", "latticework", "mcp", "--url", url, "--", *direct]
        print("Guarded:", asyncio.run(shop(guarded, path)))
        assert_clean(url)


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
