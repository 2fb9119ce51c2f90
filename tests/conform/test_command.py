"""`latticework conform`, as it is typed."""

import json
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import postgres
import pytest

from latticework import check
from latticework.cli import main

STORES = Path(__file__).with_name("stores.py")
VERIFYS_FIELDS = {
    "id",
    "kind",
    "subject",
    "object",
    "engine",
    "verdict",
    "ok",
    "bounds",
    "seconds",
    "trace",
    "diagram",
}

pytestmark = pytest.mark.usefixtures("without_samples")


def scratch_tables(url):
    import psycopg

    with psycopg.connect(url) as connection:
        return connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()


def test_a_run_leaves_json_diagrams_traces_and_tests_that_run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(f"{STORES.read_text()}\nMine = Plain\n")
    assert main(["conform", "mine.py:Mine", "--out", "out", "--json", "deep/row.json"]) == 1
    assert "Level L0. Not L1: it admits A1." in capsys.readouterr().out
    assert {path.name for path in tmp_path.iterdir()} == {"mine.py", "out", "deep"}

    report = json.loads(Path("deep/row.json").read_text())
    assert (list(report["matrix"]), report["implies"], report["level"]) == (["Mine"], [], "L0")
    assert (report["matrix"]["Mine"]["A1"], report["matrix"]["Mine"]["A3"]) == ("admits", "unchecked")
    assert all(each.keys() >= VERIFYS_FIELDS for each in report["obligations"])
    admitted = [each for each in report["obligations"] if each["kind"] == "admits"]
    assert [each["object"] for each in admitted] == [
        "A1",
        "blind-overwrite",
        "lost-update",
        "unseen-own-write",
        "write-skew",
    ]
    for each in admitted:
        trace = check(Path("out", each["trace"]))
        assert trace.anomalies[each["object"]].status == "found"
        assert trace.operations == 2 + (each["object"] == "unseen-own-write")
        assert ElementTree.parse(Path("out", each["diagram"])).getroot().tag.endswith("svg")
        assert each["diagram"] in Path("out/index.html").read_text()

    tests = [each for name, each in runpy.run_path("out/test_conform.py").items() if name.startswith("test_")]
    assert len(tests) == 5
    for test in tests:
        with pytest.raises(AssertionError):
            test()
    Path("mine.py").write_text(f"{STORES.read_text()}\nMine = OneLock\n")
    for test in tests:
        test()


def test_a_store_that_loses_an_agents_own_update_is_not_l1(capsys):
    assert main(["conform", f"{STORES}:LocksPerAgent", "--level", "L1"]) == 1
    assert "Level L0. Not L1: it admits lost-update." in capsys.readouterr().out


def test_a_level_that_was_not_put_to_the_test_is_not_denied(capsys):
    assert main(["conform", f"{STORES}:Versioned", "--level", "L2"]) == 3
    assert "Level L1. Cannot tell whether it is L2: A3 is unchecked." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["Versioned", "--level", "L2"], 3),
        (["LocksPerAgent", "--prevents", "A1"], 0),
        (["SnapshotAtBegin", "--prevents", "lost-update"], 0),
        (["RefusesEverything", "--level", "L0"], 1),
        (["Hangs", "--timeout", "0.2"], 3),
    ],
)
def test_exit_status(words, status, capsys):
    assert main(["conform", f"{STORES}:{words[0]}", *words[1:], "--json", "-"]) == status
    failed = [
        each["verdict"] for each in json.loads(capsys.readouterr().out)["obligations"] if not each["ok"]
    ]
    assert ("refuted" in failed, bool(failed)) == (status == 1, words[0] in ("RefusesEverything", "Hangs"))


def test_a_stores_words_stay_text(tmp_path, capsys):
    assert main(["conform", f"{STORES}:RaisesOnConflict", "--out", str(tmp_path)]) == 1
    assert "\x1b" not in capsys.readouterr().out
    assert "&lt;b&gt;version" in (tmp_path / "index.html").read_text()
    compile((tmp_path / "test_conform.py").read_text(), "test_conform.py", "exec")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sssi"], "did you mean `ssi`"),
        (["absent.py:Store"], "absent.py: no such file"),
        ([str(STORES)], "name the adapter too"),
        ([f"{STORES}:Plane"], "did you mean `Plain`"),
        (["raises.py:Store"], "raises.py:2: ZeroDivisionError"),
        (["syntax.py:Store"], "syntax.py:1: "),
        (["ssi", "--level", "L9"], "no level `L9`"),
        (["ssi", "--prevents", "lost-updates"], "did you mean `lost-update`"),
        (["ssi", "--timeout", "nan"], "the timeout is above 0"),
        (["ssi", "--url", "postgresql://u:hunter2@127.0.0.1/db"], "a URL goes only with"),
        (["postgres-serializable"], "give PostgreSQL one URL"),
        (["mysql://u:hunter2@127.0.0.1/db"], "the only URL"),
        (["postgres-serializable", "--url", "password=hunter2"], "the URL must read"),
        (["postgresql://u:x@hunter2@127.0.0.1/db"], "the URL must read"),
        (["postgresql://u:hunter2/x@127.0.0.1/db"], "the URL must read"),
        (["postgresql://u:hunter2%zz@127.0.0.1/db"], "the URL must read"),
    ],
)
def test_bad_usage(words, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("raises.py").write_text("\n1 / 0\n")
    Path("syntax.py").write_text("class Store(\n")
    assert main(["conform", *words]) == 2
    error = capsys.readouterr().err
    assert message in error and "hunter2" not in error


def test_a_database_that_cannot_be_used_is_bad_input(capsys):
    server = postgres.shared_server()
    missing = server.url("absent").replace("postgres@", "postgres:hunter2@") + "?sslpassword=hunter2"
    assert main(["conform", missing]) == 2
    assert main(["conform", f"{server.new_database()}?options=-cdefault_transaction_read_only%3Don"]) == 2
    error = capsys.readouterr().err
    assert "does not exist" in error and "cannot make a scratch table" in error and "hunter2" not in error


def test_the_scratch_table_is_dropped_when_the_run_is_ended():
    url = postgres.shared_server().new_database()
    with subprocess.Popen([sys.executable, "-m", "latticework", "conform", url]) as process:
        while not scratch_tables(url):
            assert process.poll() is None
            time.sleep(0.1)
        process.send_signal(signal.SIGTERM)
    assert (process.returncode, scratch_tables(url)) == (143, [])


def test_the_scratch_table_is_dropped_while_a_transaction_holds_it():
    from latticework.conformance.targets import opened

    url = postgres.shared_server().new_database()
    default = "?options=-cdefault_transaction_isolation%3Dserializable"
    with pytest.raises(KeyboardInterrupt), opened(url + default, None) as target:
        assert target.name == "postgres-serializable"
        adapter = target.factory()
        adapter.write(adapter.begin("a1"), "c1", "x")
        raise KeyboardInterrupt
    assert scratch_tables(url) == []
