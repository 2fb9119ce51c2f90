"""Unusual input, unusual timing, and waits that could never end."""

import asyncio
import multiprocessing
import shutil
import sqlite3
from contextlib import closing

import pytest

from latticework.runtimes import runtime as runtime_module
from latticework.runtimes.errors import OutOfTurn, StoreError
from latticework.runtimes.runtime import Runtime
from latticework.spec.errors import UsageError
from latticework.traces.api import check

FORK = multiprocessing.get_context("fork")
durable = pytest.mark.parametrize("store", ["sqlite", "postgres"])


def increment(tx):
    tx.write("n", (tx.read("n") or 0) + 1)


def put(runtime, cell, value):
    runtime.run("writer", lambda tx: tx.write(cell, value))


def test_an_integer_that_could_not_be_read_back_is_refused():
    runtime = Runtime()
    put(runtime, "n", 10**400)
    with pytest.raises(UsageError, match="not JSON"):
        put(runtime, "n", 1 - 10**4300)
    assert runtime.get("n") == 10**400


@pytest.mark.parametrize("level", ["locking", "gated"])
def test_a_subclass_of_str_names_a_cell_or_an_agent(make, level):
    class Text(str):
        pass

    runtime = make(level)
    runtime.run(Text("a"), lambda tx: tx.write(Text("n"), [tx.read(Text("n"))]), queue=[Text("n")])
    assert (runtime.state(), runtime.history()[0].agent) == ({"n": [None]}, "a")


@pytest.mark.parametrize("prefix", ["\0", "\ud800", None])
def test_a_bad_prefix_is_refused_alike_on_every_store(make, prefix):
    with pytest.raises(UsageError, match="a cell"):
        make().state(prefix)


@pytest.mark.parametrize("password", ["my@secret", "my/secret", "12/secret", "my@own/secret", "secret%zz"])
def test_a_password_that_is_not_escaped_is_neither_shown_nor_sent(password, monkeypatch):
    psycopg = pytest.importorskip("psycopg")
    monkeypatch.setattr(psycopg, "connect", lambda **options: pytest.fail("it tried to connect"))
    with pytest.raises(UsageError, match="%40") as caught:
        Runtime("L4", f"postgresql://me:{password}@127.0.0.1/agents")
    assert "secret" not in str(caught.value)
    assert caught.value.__context__ is None


def test_an_escaped_password_is_taken(postgres_server):
    with Runtime("L4", postgres_server.new_schema().replace("@", ":my%40own%2Fsecret@")) as runtime:
        assert runtime.state() == {}


def test_a_url_in_place_of_the_level_is_not_repeated():
    with pytest.raises(UsageError, match="the level comes first") as caught:
        Runtime("postgresql://me:secret@127.0.0.1/agents")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("name", ["a.db?timeout=3", "a\0b", "folder/"])
def test_a_sqlite_url_never_makes_another_file_than_was_meant(tmp_path, name):
    with pytest.raises(UsageError, match="name of a file"):
        Runtime("L4", f"sqlite:///{tmp_path}/{name}")
    assert list(tmp_path.iterdir()) == []


def test_a_path_that_the_system_refuses_is_a_store_error(tmp_path):
    with pytest.raises(StoreError, match="SQLite database"):
        Runtime("L4", f"sqlite:///{tmp_path}/{'long' * 100}")


def test_a_file_of_one_byte_is_not_taken_for_empty(tmp_path):
    (tmp_path / "a").write_text("1")
    with pytest.raises(StoreError, match="another program"):
        Runtime("L4", f"sqlite:///{tmp_path}/a")
    assert (tmp_path / "a").read_text() == "1"


@pytest.mark.parametrize(
    ("ours", "sql", "message"),
    [
        (False, "CREATE TABLE users (name TEXT)", "another program"),
        (True, "UPDATE latticework_head SET schema_version = 99", "schema version 99"),
    ],
)
def test_a_refused_database_keeps_the_log_that_a_crash_left(tmp_path, ours, sql, message):
    if ours:
        Runtime("L4", f"sqlite:///{tmp_path}/live").close()
    with closing(sqlite3.connect(tmp_path / "live", isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(sql)
        files = [shutil.copy(tmp_path / f"live{end}", tmp_path / f"crashed{end}") for end in ("", "-wal")]
    before = [file.read_bytes() for file in files]
    with pytest.raises(StoreError, match=message):
        Runtime("L4", f"sqlite:///{files[0]}")
    assert [file.read_bytes() for file in files] == before


@durable
def test_many_processes_may_create_open_and_close_the_store_at_once(new_url):
    url, together = new_url(), FORK.Barrier(6)

    def visit():
        together.wait()
        for _ in range(5):
            with Runtime("L4", url) as runtime:
                runtime.run("a", lambda tx: tx.add("n", 1))

    processes = [FORK.Process(target=visit) for _ in range(6)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    with Runtime("L4", url) as runtime:
        assert runtime.get("n") == 30


@durable
def test_a_commit_that_ctrl_c_interrupts_is_not_called_abandoned(make, monkeypatch):
    runtime = make()
    send = runtime.store._send

    def interrupted(connection, statements):
        rows = send(connection, statements)
        if statements[-1][0] == "COMMIT":
            monkeypatch.undo()
            raise KeyboardInterrupt
        return rows

    with pytest.raises(KeyboardInterrupt), runtime.transaction("a") as tx:
        increment(tx)
        tx.issue("mail", lambda: None).perform()
        monkeypatch.setattr(runtime.store, "_send", interrupted)
    assert (tx.status, runtime.get("n")) == ("in doubt", 1)
    assert [operation.aborted for operation in runtime.history()] == [False]


@pytest.mark.parametrize("level", ["L3", "gated"])
def test_a_tool_that_calls_a_tool_is_refused_instead_of_hanging(level):
    runtime = Runtime(level)
    runtime.tools.offer("inner", lambda: None)
    if level == "gated":
        runtime.declare(
            "outer", lambda: tx.call("inner"), "reversible", undo=lambda: None, refusals=(OutOfTurn,)
        )
    else:
        runtime.tools.offer("outer", lambda: tx.call("inner"))
    tx = runtime.begin("a")
    with pytest.raises(OutOfTurn, match="would wait for ever: 0:outer"):
        tx.call("outer")


def test_an_async_effect_cannot_be_waited_for_by_itself_or_by_blocking_its_loop():
    runtime, world = Runtime(), []
    runtime.tools.offer("send", world.append)

    async def work(tx):
        with pytest.raises(OutOfTurn, match="for ever"):
            await tx.issue("outer", lambda: tx.acall("send", "nested")).aperform()
        slow = asyncio.create_task(tx.issue("slow", lambda: asyncio.sleep(0)).aperform())
        await asyncio.sleep(0)
        with pytest.raises(OutOfTurn, match="for ever"):
            tx.call("send", "blocking")
        await tx.acall("send", "awaited")
        await slow

    asyncio.run(runtime.arun("a", work))
    assert world == ["awaited"]


@pytest.mark.parametrize(
    "elsewhere",
    [
        lambda tx: asyncio.gather(tx.acall("send", "nested")),
        lambda tx: asyncio.to_thread(tx.call, "send", "nested"),
    ],
    ids=["task", "thread"],
)
def test_an_effect_cannot_be_waited_for_by_what_it_starts(elsewhere):
    runtime, world = Runtime(), []
    runtime.tools.offer("send", world.append)

    async def work(tx):
        with pytest.raises(OutOfTurn, match="for ever"):
            await tx.issue("outer", lambda: elsewhere(tx)).aperform()
        await asyncio.gather(tx.issue("slow", lambda: asyncio.sleep(0)).aperform(), tx.acall("send", "next"))

    asyncio.run(asyncio.wait_for(runtime.arun("a", work), 20))
    assert world == ["next"]


def test_a_task_waits_for_a_plain_with_in_another_task():
    runtime = Runtime("locking")

    async def holder():
        with runtime.transaction("a") as tx:
            increment(tx)
            for _ in range(10):  # until the other has queued
                await asyncio.sleep(0)

    async def both():
        await asyncio.gather(holder(), runtime.arun("b", increment))

    asyncio.run(both())
    assert runtime.get("n") == 2


@durable
def test_a_forked_child_waits_for_its_parents_lock(make):
    waiting = FORK.Event()
    runtime = make("locking", sleep=lambda seconds: seconds and waiting.set())
    child = FORK.Process(target=runtime.run, args=("child", increment))
    with runtime.transaction("parent") as tx:
        increment(tx)
        child.start()
        waiting.wait(20)
    child.join()
    assert runtime.get("n") == 2


def test_an_export_keeps_the_permissions_of_the_file_that_it_replaces(tmp_path):
    path = tmp_path / "run.jsonl"
    path.touch(0o600)
    Runtime().export(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("compacted_before", [False, True])
def test_compaction_keeps_an_overwritten_write_while_it_is_a_source(make, monkeypatch, compacted_before):
    monkeypatch.setattr(runtime_module, "COMPACTION_STEP", 1)
    runtime = make("L1" if compacted_before else "L4")  # L2 would refuse a reader of a compacted write
    put(runtime, "a b", 1)
    if compacted_before:
        runtime.compact()
    with runtime.transaction("reader") as tx:
        tx.read("a b")
        put(runtime, "a b", 1)
    runtime.compact(keep=1)
    assert [(op.id, op.write_set) for op in runtime.history()] == [(1, {"a b"}), (2, {"a b"}), (3, set())]
    assert check(runtime.history(), level="L4").status == 0
    runtime.compact()
    assert [operation.id for operation in runtime.history()] == [2]


@pytest.mark.parametrize(("level", "cascade"), [("L1", "found"), ("L2", "absent")])
def test_compaction_keeps_a_retracted_source_so_that_a3_can_be_judged(make, level, cascade):
    runtime = make(level)
    put(runtime, "n", 1)
    runtime.run("reader", increment)
    runtime.retract(1)
    runtime.compact(keep=1)
    anomalies = check(runtime.history()).anomalies
    assert (anomalies["A3"].status, anomalies["residue"].status) == (cascade, "absent")
