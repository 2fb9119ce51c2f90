"""Stores and traces of earlier versions, as those versions wrote them. Never write these files anew."""

import itertools
import multiprocessing
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
from effects_world import World, new_url

from latticework import Runtime, StoreError, check
from latticework.cli import main
from latticework.runtimes.engine.places import whole_line
from latticework.runtimes.gated.frontiers import Frontiers
from latticework.runtimes.stores.postgres import PostgresStore
from latticework.runtimes.stores.sqlite import SqliteStore
from latticework.traces.reader import read_trace

FORK = multiprocessing.get_context("fork")
DUMP = Path(__file__).with_name("version-1.sql").read_text(encoding="utf-8")
TRACE = Path(__file__).with_name("version-1.jsonl")


from_either = pytest.mark.parametrize("version", [1, 2])


@pytest.fixture
def version():
    return 1


def history_of(version):
    return read_trace(Path(__file__).with_name(f"version-{version}.jsonl")).history


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, version, tmp_path):
    url = new_url(request.param, tmp_path)
    dump = Path(__file__).with_name(f"version-{version}.sql").read_text(encoding="utf-8")
    if request.param == "sqlite":
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
            database.executescript(dump)
    else:
        script = dump.partition("\n")[2].replace(" WITHOUT ROWID", "").replace("id INTEGER", "id BIGINT")
        for column in ("name", "kind", "key"):
            script = script.replace(f"{column} TEXT", f'{column} TEXT COLLATE "C"')
        with psycopg.connect(url, autocommit=True) as database:
            database.execute(script)
    return url


@pytest.fixture
def world(url):
    world = World(url)
    with world.runtime:
        yield world


def test_the_cells_and_the_history_are_whole(world):
    expected = {"città": {"days": [1, 2.5], "open": True}, "date": "June 14", "hotel": "June 14"}
    assert world.runtime.state() == expected
    assert tuple(world.runtime.history()) == read_trace(TRACE).history
    assert check(TRACE).found == ("partial-batch",)  # two effects have not gone out


def test_it_is_migrated_and_its_outbox_tells_that_it_is_gated(url):
    with pytest.raises(StoreError, match='used at "gated"'):
        Runtime("L4", url)
    with Runtime("gated", url) as runtime:
        assert runtime.store._query("SELECT schema_version FROM latticework_head") == [(3,)]


def test_with_no_outbox_it_remembers_the_first_runtime_to_open_it(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.executescript(f"{DUMP} DELETE FROM latticework_records WHERE kind IN ('epochs', 'outbox');")
    url = f"sqlite:///{tmp_path}/a.db"
    assert main(["effects", url]) == 0  # which is no runtime
    with Runtime("L2", url) as runtime:
        assert tuple(runtime.history()) == read_trace(TRACE).history
    with pytest.raises(StoreError, match='used at "L2"'):
        Runtime("L0", url)


@from_either
def test_a_kill_before_any_statement_of_the_migration_loses_nothing(url, version):
    store = SqliteStore if url.startswith("sqlite") else PostgresStore
    send = store._send

    def open_and_die(statements):
        counter = itertools.count()
        store._send = lambda *args: send(*args) if next(counter) < statements else os._exit(9)
        Runtime("gated", url)

    whole, logged = read_trace(url).history, history_of(version)  # reading migrates nothing
    # Version 1 has an attempt that booked a car and never ended. By today's clock its lease has run out.
    overdue = [(("0:book",), True)] if version == 1 else []
    assert (whole[: len(logged)], [(op.co, op.aborted) for op in whole[len(logged) :]]) == (logged, overdue)
    for statements in itertools.count():
        child = FORK.Process(target=open_and_die, args=(statements,))
        child.start()
        child.join()
        if child.exitcode != 9:
            break
        assert read_trace(url).history == whole
    with Runtime("gated", url) as runtime:
        assert (child.exitcode, tuple(runtime.history())) == (0, whole)


@from_either
def test_many_processes_may_migrate_it_at_once(url):
    together = FORK.Barrier(6)

    def visit():
        together.wait()
        Runtime("gated", url).run("a", lambda tx: tx.add("n", 1))

    children = [FORK.Process(target=visit) for _ in range(6)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    with Runtime("gated", url) as runtime:
        assert runtime.get("n") == 6


def test_the_outbox_carries_on_with_the_same_keys(world):
    assert world.unfinished() == [("mail", "in doubt"), ("pay", "not sent")]
    world.outlast_leases()
    assert [effect.name for effect in world.runtime.recover()] == ["mail"]
    assert world.log == ["pay deposit", "cancel car"]
    assert world.keys[0] == "0e5e947214cc9289-6.0"


def test_the_epochs_and_the_frontiers_carry_on(world):
    frontiers = Frontiers(world.runtime.store)
    with world.runtime.store.atomic():
        assert frontiers.next_epoch() == 4
        assert [frontiers.last_committed(each) for each in ("hotel", "bob", "deposit")] == [0, 1, 2]
        assert frontiers.ahead(SimpleNamespace(epoch=4, resources=["car"])) == ("car", "0e5e947214cc9289-8")


def test_a_place_in_the_queue_is_kept(world):
    place = world.runtime.enqueue("later", ["date"])
    assert not place.ready()
    world.clock.now += world.runtime.lease / 2
    place.renew()
    world.clock.now += world.runtime.lease / 2 + 1
    assert place.ready()


def test_an_operation_can_still_be_retracted(world):
    world.runtime.retract(3)
    assert (world.log, world.runtime.get("hotel")) == (["cancel hotel"], None)


@pytest.mark.parametrize("version", [2])
def test_a_line_that_is_whole_in_its_cell_keeps_its_order(url):
    with Runtime("L4", url, clock=lambda: 1000.0) as runtime:
        place, order = runtime.enqueue("fourth", ["notes"]), []
        while not place.ready():
            with runtime.store.atomic():
                order.append(runtime.claims.remove(whole_line(runtime.store, "notes")[0]).agent)
        assert order == ["first", "second", "third"]


@pytest.mark.parametrize("version", [2])
def test_new_entries_refer_to_values_that_were_logged_whole(url):
    with Runtime("L4", url) as runtime:
        runtime.run("writer", lambda tx: tx.append("notes", "d"))
        assert runtime.store.entry(5).reads == {"notes": 3}
        runtime.run("writer", lambda tx: tx.append("notes", "e"))
        runtime.retract(6)
        assert [note[0] for note in runtime.get("notes")] == [*"abcd"]
        runtime.retract(3)
        assert runtime.state() == {"notes": ["a" * 300, "b" * 300]}
