"""A store and a trace of version 1, as that version wrote them. Never write these files anew."""

import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
from effects_world import World, new_url

from latticework import check
from latticework.runtimes.gated.frontiers import Frontiers
from latticework.traces.reader import read_trace

DUMP = Path(__file__).with_name("version-1.sql").read_text(encoding="utf-8")
TRACE = Path(__file__).with_name("version-1.jsonl")


@pytest.fixture(params=["sqlite", "postgresql"])
def world(request, tmp_path):
    url = new_url(request.param, tmp_path)
    if request.param == "sqlite":
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
            database.executescript(DUMP)
    else:
        script = DUMP.partition("\n")[2].replace(" WITHOUT ROWID", "").replace("id INTEGER", "id BIGINT")
        for column in ("name", "kind", "key"):
            script = script.replace(f"{column} TEXT", f'{column} TEXT COLLATE "C"')
        with psycopg.connect(url, autocommit=True) as database:
            database.execute(script)
    world = World(url)
    with world.runtime:
        yield world


def test_the_cells_and_the_history_are_whole(world):
    expected = {"città": {"days": [1, 2.5], "open": True}, "date": "June 14", "hotel": "June 14"}
    assert world.runtime.state() == expected
    assert tuple(world.runtime.history()) == read_trace(TRACE).history
    assert check(TRACE).found == ("partial-batch",)  # two effects have not gone out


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
