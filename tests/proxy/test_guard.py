import asyncio
import json
import os
import signal
import subprocess
from contextlib import asynccontextmanager

import pytest
from mcp import MCPError
from proxied import NOTES, connect, guarded, in_a_loop, made, private_url, refused, until

from latticework import Runtime
from latticework.cli import main
from latticework.runtimes.mcp import guard, reads
from latticework.runtimes.mcp.history import TURN, History
from latticework.runtimes.mcp.proxy import relay

TOOLS = """
[tools.read]
reads = "note/{key}"
[tools.write]
writes = "note/{key}"
value = "{value}"
[tools.refund]
effect = "refund/{order}"
[tools.random]
"""


def notes(home, *options, **env):
    return connect(guarded(NOTES, *options), home, {"NOTES": str(home), **env})


def calls(home):
    """Since this was last asked."""
    log = home / "calls"
    log.touch()
    found = log.read_text().split()
    log.write_text("")
    return found


def line(id, tool, **arguments):
    return {
        "jsonrpc": "2.0",
        "id": id,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments},
    }


@in_a_loop
async def test_reads_that_vary_and_tools_that_change(tmp_path):
    (tmp_path / "x").write_text("old")
    async with notes(tmp_path) as client:
        await client.list_tools()
        for tool, arguments in (("clock", {}), ("random", {}), ("stamped", {"key": "x"})):
            await made(client, tool, **arguments)
        await asyncio.sleep(1)
        for _ in range(2):
            await made(client, "write", key="y", value="1")
        (tmp_path / "x").write_text("new")
        refusal = await refused(client, "write", key="y", value="2")
        assert "stamped" in refusal and "clock" not in refusal and "random" not in refusal
        await made(client, "stamped", key="x")

        async def list_all():
            page = await client.list_tools(cache_mode="refresh")
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)

        await list_all()
        changed = {"inputSchema": {"type": "object", "required": ["key"]}}
        (tmp_path / "tools").write_text(json.dumps({"write": changed, "read": "gone"}))
        calls(tmp_path)
        assert "has been replaced" in await refused(client, "write", key="y", value="2")
        assert "no longer on offer" in await refused(client, "read", key="x")
        assert calls(tmp_path) == []
        await list_all()
        await made(client, "write", key="y", value="2")


@in_a_loop
async def test_one_command_on_other_data_refuses_nothing_and_finds_nothing(tmp_path):
    (other := tmp_path / "other").mkdir()
    async with notes(tmp_path) as a, notes(tmp_path, NOTES=str(other)) as b:
        for client, value in ((a, "a"), (b, "b")):
            await made(client, "write", key="x", value=value)
            await made(client, "read", key="x")
        for client, value in ((a, "aa"), (b, "bb"), (a, "aaa")):
            await made(client, "write", key="x", value=value)
    assert main(["check", private_url(tmp_path)]) == 0


@in_a_loop
async def test_more_reads_than_are_repeated(tmp_path):
    async with notes(tmp_path) as a, notes(tmp_path) as b:
        for n in range(80):
            (tmp_path / f"<{n}>").write_text("old")
            await made(a, "read", key=f"<{n}>")
        calls(tmp_path)
        await made(a, "write", key="<0>", value="own")
        assert calls(tmp_path).count("read") == 2 * (reads.WINDOW + 1)
        await made(a, "write", key="<0>", value="own again")
        (tmp_path / "<1>").write_text("a person's")
        assert "<1>" in await refused(a, "write", key="<1>", value="lost")
        await made(a, "read", key="<1>")
        await made(b, "write", key="<2>", value="another client's")
        assert "<2>" in await refused(a, "write", key="elsewhere", value="stale")


@asynccontextmanager
async def in_this_process(runtime):
    (source, requests), (answers, sink) = (
        (os.fdopen(read, "rb"), os.fdopen(write, "wb", 0)) for read, write in (os.pipe(), os.pipe())
    )

    async def call(tool, **arguments):
        requests.write(json.dumps(line(1, tool, **arguments)).encode() + b"\n")
        return json.loads(await asyncio.to_thread(answers.readline))["result"]["content"][0]["text"]

    with source, answers, sink:
        proxy = asyncio.create_task(relay(NOTES, History(runtime, False), {}, source, sink))
        try:
            with requests:
                yield call
        finally:
            await proxy


def another_writes(runtime):
    return runtime.arun("another", lambda tx: tx.issue("write", str).aperform(), queue=[TURN])


@in_a_loop
async def test_past_the_last_bound_the_client_is_told(tmp_path, monkeypatch):
    monkeypatch.setattr(reads, "WINDOW", 1)
    monkeypatch.setattr(guard, "MOST", 1)
    monkeypatch.setenv("NOTES", str(tmp_path))
    async with in_this_process(runtime := Runtime()) as call:
        for key in "<>[]":
            await call("read", key=key)
        (tmp_path / "<").write_text("theirs")
        await another_writes(runtime)
        assert "oldest 2 reads are too many" in await call("write", key="z", value="1")
        assert await call("write", key="z", value="1") == "written"
        assert 'read with {"key": "<"}' in await call("write", key="<", value="1")


@in_a_loop
async def test_a_long_call_keeps_its_turn_and_a_lost_turn_hides_no_write(tmp_path, monkeypatch):
    monkeypatch.setenv("NOTES", str(tmp_path))
    now = [0.0]
    async with in_this_process(runtime := Runtime(lease=0.1, clock=lambda: now[0])) as call:
        await call("read", key="x")
        slow = asyncio.create_task(call("write", key="y", value="1", gate="open"))
        await until(lambda: "write" in (tmp_path / "calls").read_text())
        now[0] = 100  # as after a sleep of the machine
        await until(lambda: not list(runtime.claims.lapsed()))
        now[0] = 200
        await another_writes(runtime)
        (tmp_path / "x").write_text("theirs")
        (tmp_path / "open").touch()
        assert await slow == "written"
        assert 'read with {"key": "x"}' in await call("write", key="x", value="lost")


@in_a_loop
async def test_a_tools_file_guards_a_server_that_marks_nothing(tmp_path):
    (tmp_path / "tools.toml").write_text(TOOLS)
    url = f"sqlite:///{tmp_path}/named.db"
    options = ("--tools", tmp_path / "tools.toml", "--url", url, "--contents")
    async with notes(tmp_path, *options, UNMARKED="1") as a, notes(tmp_path, *options, UNMARKED="1") as b:
        for n in range(12):
            (tmp_path / f"<{n}>").write_text("old")
            await made(a, "read", key=f"<{n}>")
        await made(a, "random")
        await made(b, "write", key="unread", value="b")
        calls(tmp_path)
        await made(a, "write", key="<0>", value="a")
        assert calls(tmp_path) == ["read"] * (reads.MAPPED_WINDOW + 1) + ["write", "read"]
        await made(b, "write", key="<1>", value="b")
        assert "<1>" in await refused(a, "write", key="<0>", value="stale")
        await made(a, "read", key="<1>")

        assert (
            (await a.call_tool("refund", {"order": 17, "fate": "declined"})).content[0].text.count("declined")
        )
        receipts = await asyncio.gather(*(made(client, "refund", order=17) for client in (a, b, a)))
        assert len(set(receipts)) == 1 and calls(tmp_path).count("refund") == 2
        assert "order" in await refused(a, "refund")
        assert "2 effect keys" in await refused(a, "refund", order=[1, 2])
        assert main(["check", url]) == 0

        with pytest.raises(MCPError, match=r"the server exited with status 7\. The call may or may not"):
            await a.call_tool("refund", {"order": 18, "fate": "crash"})
        assert "is not settled" in await refused(b, "refund", order=18)
        assert main(["effects", url, "--resolve", "refund/18", "happened"]) == 0
        assert await made(b, "refund", order=18) == "This has been done already."
        assert calls(tmp_path).count("refund") == 1
    with Runtime(url=url) as runtime:
        assert runtime.get("note/<0>") == "a"
        assert [key for each in runtime.history() for key in each.effect_keys] == ["refund/17", "refund/18"]


@in_a_loop
async def test_the_turn_outlasts_a_cancelled_call_and_not_a_killed_proxy(tmp_path):
    async with notes(tmp_path) as a, notes(tmp_path) as b:
        proxy, _ = map(int, (await made(a, "pids")).split())

        async def begun(**arguments):
            calls(tmp_path)
            call = asyncio.create_task(a.call_tool("write", arguments))
            await until(lambda: "write" in (tmp_path / "calls").read_text())
            return call

        slow = await begun(key="x", value="cancelled", gate="open")
        unsent = asyncio.create_task(a.call_tool("write", {"key": "unsent", "value": ""}))
        await made(a, "pids")  # a read does not wait
        following = asyncio.create_task(made(b, "write", key="x", value="following"))
        unsent.cancel()
        slow.cancel()
        await until((tmp_path / "cancelled").exists)
        await asyncio.sleep(0.5)
        (tmp_path / "open").touch()
        await following
        assert (tmp_path / "x").read_text() == "following" and not (tmp_path / "unsent").exists()
        assert main(["check", private_url(tmp_path)]) == 0

        slow = await begun(key="x", value="killed", gate="open again")
        os.kill(proxy, signal.SIGKILL)
        await made(b, "write", key="x", value="after")
        (tmp_path / "open again").touch()
        await asyncio.sleep(0.5)
        assert (tmp_path / "x").read_text() == "after"
        with pytest.raises(MCPError):
            await slow


def run(home, sent, command=NOTES, *options, **env):
    text = "".join(f"{each if isinstance(each, str) else json.dumps(each)}\n" for each in sent)
    env = os.environ | {"HOME": str(home), "NOTES": str(home)} | env
    return subprocess.run(
        guarded(command, *options), input=text, env=env, capture_output=True, text=True, timeout=120
    )


def test_batches_tasks_and_lines_that_are_no_messages(tmp_path):
    task = line("task", "write", key="x", value="first", gate="calls")
    task["params"]["task"] = {}
    listing = {"jsonrpc": "2.0", "id": 0, "method": "tools/list"}
    done = run(tmp_path, ["{", "", listing, [task, line(2, "write", key="x", value="\u2028")]], UNMARKED="1")
    answers = {each["id"]: each for each in map(json.loads, done.stdout.splitlines())}
    assert done.returncode == 0 and answers.keys() == {None, 0, "task", 2}
    assert answers[None]["error"]["code"] == -32700 and answers["task"]["result"]["task"]["taskId"] == "t"
    assert (tmp_path / "x").read_text() == "\u2028"
    assert done.stderr.count("does not say whether write only reads") == 1
    assert main(["check", private_url(tmp_path)]) == 3


def test_a_server_that_dies_fails_each_open_request(tmp_path):
    sent = [{"jsonrpc": "2.0", "id": 0, "method": "ping"}, line(1, "write")]
    done = run(tmp_path, sent, ["sh", "-c", "read -r _; read -r _; exit 3"])
    errors = {each["id"]: each["error"]["message"] for each in map(json.loads, done.stdout.splitlines())}
    assert done.returncode == 2 and errors.keys() == {0, 1}
    assert all("the server exited with status 3" in text for text in (*errors.values(), done.stderr))


@pytest.mark.parametrize(
    "command, options, message",
    [
        ([], [], "name the server"),
        (["no-such-server", "--token=s3cret"], [], "'no-such-server' cannot be started"),
        (NOTES, ["--url", "s3cret"], "a store's URL is"),
        (NOTES, ["--tools", "no-such.toml"], "no-such.toml: cannot be read"),
    ],
)
def test_bad_usage(tmp_path, command, options, message):
    done = run(tmp_path, [], command, *options)
    assert done.returncode == 2 and message in done.stderr
    assert not done.stdout and "s3cret" not in done.stderr and "Traceback" not in done.stderr
