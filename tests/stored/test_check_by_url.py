"""`check` reads a store by its URL, and leaves it as it was."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from effects_world import new_url

from latticework import Runtime, check
from latticework.cli import main
from latticework.traces.errors import TraceError


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    return new_url(request.param, tmp_path)


def lose_an_update(runtime):
    both = [runtime.begin("a"), runtime.begin("b")]
    for tx in both:
        tx.write("n", (tx.read("n") or 0) + 1)
    for tx in both:
        tx.commit()


def test_it_finds_what_the_export_shows(url, tmp_path):
    with Runtime("L0", url) as runtime:
        lose_an_update(runtime)
        runtime.export(tmp_path / "run.jsonl")
        assert check(url).found == check(tmp_path / "run.jsonl").found == ("A1", "lost-update")
    assert main(["check", url]) == 1


def test_where_there_is_no_store_it_makes_none(url, tmp_path):
    with pytest.raises(TraceError, match=r"there is no SQLite database|holds no store"):
        check(url)
    assert list(tmp_path.iterdir()) == []
    if url.startswith("postgresql"):
        with psycopg.connect(url) as database:
            assert database.execute("SELECT to_regclass('latticework_head')").fetchone() == (None,)


@pytest.mark.parametrize("left_by", ["a close", "a kill", "version 1"])
def test_a_sqlite_file_keeps_every_byte(tmp_path, left_by):
    path, url = tmp_path / "a.db", f"sqlite:///{tmp_path}/a.db"
    if left_by == "version 1":
        with closing(sqlite3.connect(path)) as database:
            database.executescript(Path(__file__).with_name("version-1.sql").read_text(encoding="utf-8"))
    elif child := os.fork():
        os.waitpid(child, 0)
    else:
        runtime = Runtime("L0", url)
        lose_an_update(runtime)
        if left_by == "a close":
            runtime.close()
        os._exit(0)

    def files():
        return {each.name: each.suffix == ".db-shm" or each.read_bytes() for each in tmp_path.iterdir()}

    before = files()
    assert check(url).found
    assert (files(), len(before)) == (before, 3 if left_by == "a kill" else 1)


@pytest.mark.parametrize(
    "given", ["postgres:secret@{}", "postgres@{}?password=secret", "postgres:se@secret@{}"]
)
def test_no_output_shows_a_password(tmp_path, capsys, given):
    url = new_url("postgresql", tmp_path)
    with Runtime("L0", url) as runtime:
        lose_an_update(runtime)
    main(["check", "postgresql://" + given.format(url.partition("@")[2]), "--json", str(tmp_path / "r.json")])
    report = (tmp_path / "r.json").read_text()
    assert "127.0.0.1" in json.dumps(json.loads(report))
    assert "secret" not in report + "".join(capsys.readouterr())
