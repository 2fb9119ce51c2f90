import multiprocessing
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from latticework.runtimes import runtime as runtime_module
from latticework.runtimes.errors import Compacted, NotRetractable, StoreError
from latticework.runtimes.records import Entry, Version
from latticework.runtimes.runtime import Runtime
from latticework.runtimes.stores import sqlite
from latticework.spec.errors import UsageError
from latticework.traces.api import check

durable = pytest.mark.parametrize("store", ["sqlite", "postgres"])


def increment(tx):
    tx.write("n", (tx.read("n") or 0) + 1)


def everything(store):
    with store.snapshot():
        return store.look(store.names()), list(store.entries()), store.scan("table")


def test_a_section_that_raises_is_undone_and_so_is_an_inner_one_alone(make):
    runtime = make()
    store = runtime.store
    runtime.run("a", increment)
    with store.atomic():
        store.put("table", "kept", 1)
        before = everything(store)
        with pytest.raises(ZeroDivisionError), store.atomic():
            store.append(Entry(2, "token", "a", 0))
            store.amend(Entry(1, "token", "b", 0))
            store.put_cell("new", Version("1"))
            store.delete("table", "kept")
            store.put("table", "new", 2)
            runtime.compact()
            raise ZeroDivisionError
    assert everything(store) == before
    with pytest.raises(ZeroDivisionError), store.atomic():
        runtime.run("a", increment)
        raise ZeroDivisionError
    assert everything(store) == before


def test_records_are_scanned_by_prefix_in_code_point_order(make):
    store = make().store
    keys = ["a", "a%", "a/B", "a/a", "a/é", "a/\U0010ffffz", "a0", "b"]
    with store.atomic():
        for key in reversed(keys):
            store.put("table", key, {"key": key})
        store.put("other", "a/other", 0)
    assert store.scan("table") == [(key, {"key": key}) for key in keys]
    assert [key for key, _ in store.scan("table", "a/")] == keys[2:6]
    assert [key for key, _ in store.scan("table", "a/", limit=1)] == ["a/B"]
    assert [key for key, _ in store.scan("table", "a%")] == ["a%"]
    assert store.get("table", "missing") is None


def test_cells_are_found_by_prefix_in_code_point_order(make):
    runtime = make()
    names = ["a", "a%", "a/B", "a/a", "a/é", "a0"]
    runtime.run("a", lambda tx: [tx.write(name, name) for name in reversed(names)])
    head, found = runtime.store.under("a/")
    assert (head.clock, [*found], found["a/a"].value) == (1, names[2:5], '"a/a"')
    assert runtime.store.under("b") == (head, {})


@durable
def test_everything_survives_reopening(make):
    first = make()
    first.tools.offer("search", signature="v1")
    for _ in range(3):
        first.run("a", increment)
    history = first.history()
    first.close()
    with pytest.raises(StoreError):
        first.get("n")
    second = make()
    assert (second.history(), second.tools.offered()) == (history, {"search@v1"})
    assert (len(second.retract(2)), second.get("n")) == (2, 1)


@durable
def test_many_may_create_the_store_at_once(new_url):
    url = new_url()

    def open_and_add(_):
        with Runtime("L4", url) as runtime:
            return runtime.run("a", lambda tx: tx.add("n", 1))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(open_and_add, range(6)))
    with Runtime("L4", url) as runtime:
        assert runtime.get("n") == 6


@durable
def test_a_runtime_works_on_both_sides_of_a_fork(make):
    runtime = make()
    runtime.run("parent", increment)
    child = multiprocessing.get_context("fork").Process(target=runtime.run, args=("child", increment))
    child.start()
    child.join()
    runtime.run("parent", increment)
    assert runtime.get("n") == 3
    assert len({entry.token for entry in runtime.store.entries()}) == 3


@pytest.mark.parametrize("level", ["L4", "locking"])
def test_sqlite_is_not_held_during_generation(tmp_path, level):
    with Runtime(level, f"sqlite:///{tmp_path}/a.db") as runtime, runtime.transaction("a") as tx:
        increment(tx)
        with closing(sqlite3.connect(tmp_path / "a.db", timeout=0)) as other:
            assert other.execute("PRAGMA journal_mode").fetchone() == ("wal",)
            # This is refused, with a 1, while any reader or writer is inside a transaction.
            assert other.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0


def test_sqlite_checkpoints_only_while_no_other_connection_can_commit(tmp_path, monkeypatch):
    """Before 3.51.3, a checkpoint beside a commit can corrupt the file."""
    monkeypatch.setattr(sqlite, "LONGEST_WAL", 20_000)
    path, connect, could_write = tmp_path / "a.db", sqlite.SqliteStore._connect, []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(path, timeout=0)) as other:
                could_write.append(False)
                other.execute("BEGIN IMMEDIATE")  # SQLite drops what this function raises
                could_write[-1] = True

    def watched(store):
        connection = connect(store)
        assert connection.execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)
        connection.set_trace_callback(try_to_write)
        return connection

    monkeypatch.setattr(sqlite.SqliteStore, "_connect", watched)
    with Runtime("L4", f"sqlite:///{path}") as runtime:
        for _ in range(50):
            runtime.run("a", increment)
            assert (tmp_path / "a.db-wal").stat().st_size < 30_000
        assert (runtime.get("n"), set(could_write)) == (50, {False})


@pytest.mark.parametrize("store", ["postgres"])
@pytest.mark.parametrize("level", ["L4", "locking"])
def test_postgres_is_not_held_during_generation(make, level):
    import psycopg

    runtime = make(level)
    with runtime.transaction("a") as tx, psycopg.connect(make.url) as other:
        increment(tx)
        ((pid,),) = runtime.store._query("SELECT pg_backend_pid()")
        assert other.execute("SELECT count(*) FROM pg_locks WHERE pid = %s", [pid]).fetchone() == (0,)


@pytest.mark.parametrize(
    ("ours", "sql", "message"),
    [
        (False, "CREATE TABLE users (name TEXT)", "belongs to another program"),
        (False, "PRAGMA application_id = 7", "belongs to another program"),
        (True, "UPDATE latticework_head SET schema_version = 99", "schema version 99"),
        (False, None, "not a database"),
    ],
)
def test_a_foreign_or_newer_sqlite_file_is_refused_untouched(tmp_path, ours, sql, message):
    path = tmp_path / "a.db"
    if ours:
        Runtime("L4", f"sqlite:///{path}").close()
    if sql:
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.execute(sql)
    else:
        path.write_text("my notes\n" * 100)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=message):
        Runtime("L4", f"sqlite:///{path}")
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


@pytest.mark.parametrize("store", ["postgres"])
def test_a_foreign_or_newer_postgres_schema_is_refused_untouched(new_url):
    import psycopg

    foreign, newer = new_url(), new_url()
    Runtime("L4", newer).close()
    tables = "SELECT count(*) FROM information_schema.tables WHERE table_schema = current_schema()"
    for url, sql, message, count in [
        (foreign, "CREATE TABLE latticework_log (line TEXT)", "another program", 1),
        (newer, "UPDATE latticework_head SET schema_version = 99", "schema version 99", 4),
    ]:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(sql)
            with pytest.raises(StoreError, match=message):
                Runtime("L4", url)
            assert connection.execute(tables).fetchone() == (count,)


def test_bad_urls_are_refused_without_showing_a_password(tmp_path):
    for url in ["agents.db", "sqlite://a.db", "sqlite:///", "sqlite:///:memory:", "mysql://me:secret@db/x"]:
        with pytest.raises(UsageError) as caught:
            Runtime("L4", url)
        assert "secret" not in str(caught.value)
    with pytest.raises(StoreError, match="there is no folder"):
        Runtime("L4", f"sqlite:///{tmp_path}/missing/a.db")


def test_a_refusing_server_is_named_without_the_password(postgres_server):
    with pytest.raises(StoreError, match="database missing on 127") as caught:
        Runtime("L4", postgres_server.url("missing").replace("@", ":secret@"))
    assert "secret" not in str(caught.value)


def test_compaction_keeps_the_state_and_what_later_retractions_need(make, monkeypatch):
    monkeypatch.setattr(runtime_module, "COMPACTION_STEP", 2)
    runtime = make()
    runtime.run("a", lambda tx: tx.write("untouched", "kept"))
    for value in ("old", "older than the horizon", "retracted", "newest"):
        runtime.run("a", lambda tx, value=value: tx.write("cell", value))
    runtime.run("b", lambda tx: tx.read("untouched"))
    runtime.retract(4)
    assert (runtime.compact(keep=2), runtime.compact(keep=2)) == (4, 0)
    assert [operation.id for operation in runtime.history()] == [1, 3, 5, 6]
    assert check(runtime.history()).found == ()
    with pytest.raises(NotRetractable, match="compacted"):
        runtime.retract(3)
    runtime.retract(5)
    assert runtime.state() == {"untouched": "kept", "cell": "older than the horizon"}
    runtime.compact()
    assert runtime.begin("c").commit() == 7


def test_an_open_operation_is_refused_only_if_compaction_took_what_it_needs(make):
    runtime = make()
    runtime.run("a", lambda tx: (tx.write("n", 1), tx.write("m", 1)))
    fine, unsure, sandbox = runtime.begin("fine"), runtime.begin("unsure"), runtime.fork("old")
    fine.read("m")
    unsure.read("n")
    runtime.run("a", lambda tx: (tx.write("n", 1), tx.write("new", 1)))
    runtime.compact()
    fine.commit()
    with pytest.raises(Compacted):
        unsure.commit()
    assert sandbox.read("m") == 1
    with pytest.raises(Compacted):
        sandbox.read("new")
