"""`latticework tlc`, on the real TLC."""

import json
import shutil
from pathlib import Path

import pytest

from latticework.cli import main
from latticework.traces.api import check

EXAMPLES = Path(__file__).parents[2] / "examples" / "tla"
COUNTER = r"""---- MODULE Counter ----
EXTENDS Naturals, TLC
VARIABLE x
Up == x < 2 /\ x' = x + 1
Back == x = 2 /\ x' = 1
Ends == x = 0 /\ [][Up]_x
Loops == x = 0 /\ [][Up \/ Back]_x /\ WF_x(Up \/ Back)
Escapes == <>(x > 2)
====
"""


@pytest.fixture
def tlc(tmp_path, capsys):
    def run(config, *options, text=COUNTER):
        (tmp_path / "Counter.tla").write_text(text)
        (tmp_path / "Counter.cfg").write_text(config)
        status = main(["tlc", str(tmp_path / "Counter.tla"), *options])
        return status, "".join(capsys.readouterr())

    return run


def test_a_log_of_operations_is_judged_and_drawn(tmp_path, capsys):
    folder = shutil.copytree(EXAMPLES, tmp_path / "a folder")
    assert main(["tlc", str(folder / "LastWriterWins.tla"), "--out", str(tmp_path / "out")]) == 1
    said = capsys.readouterr().out
    assert "The invariant NothingIsLost is false after 4 steps." in said
    assert 'The log has A1. Operation 2 (critic) read "note" as null' in said
    assert "planner" in (tmp_path / "out" / "timeline.svg").read_text()
    assert check(tmp_path / "out" / "log.jsonl").found == ("A1", "lost-update")
    assert sorted(path.name for path in folder.iterdir()) == sorted(path.name for path in EXAMPLES.iterdir())


def test_a_lasso_is_told_and_exported(tlc, tmp_path):
    status, said = tlc("SPECIFICATION Loops PROPERTY Escapes", "--out", str(tmp_path))
    assert status == 1
    assert "Then it goes back to state 1, and repeats for ever." in said
    trace = json.loads((tmp_path / "counterexample.itf.json").read_text())
    assert ([state["x"]["#bigint"] for state in trace["states"]], trace["loop"]) == (["0", "1", "2"], 1)


def test_deadlock_is_a_failure_unless_the_config_allows_it(tlc, tmp_path):
    status, said = tlc("SPECIFICATION Ends", "--out", str(tmp_path))
    assert (status, "Deadlock: no action is enabled after 2 steps." in said) == (1, True)
    status, said = tlc("SPECIFICATION Ends\nCHECK_DEADLOCK FALSE", "--out", str(tmp_path))
    assert (status, "TLC visited all 3 reachable states" in said) == (0, True)
    assert not (tmp_path / "counterexample.itf.json").exists()


def test_a_module_that_does_not_parse_is_bad_input(tlc):
    status, said = tlc("SPECIFICATION Ends", text=COUNTER.replace("x + 1", "z + 1"))
    assert status == 2
    assert "line 4, col 21" in said
    assert "Unknown operator: `z'" in said
    assert "Parsing file" not in said


def test_missing_files_are_bad_usage(tmp_path, capsys):
    assert main(["tlc", str(tmp_path / "Counter.tla")]) == 2
    (tmp_path / "Counter.tla").write_text(COUNTER)
    assert main(["tlc", str(tmp_path / "Counter.tla")]) == 2
    assert "TLC needs a config" in capsys.readouterr().err


def test_without_the_jar_it_is_inconclusive(tlc, monkeypatch):
    monkeypatch.setenv("TLA2TOOLS_JAR", "no-such.jar")
    status, said = tlc("SPECIFICATION Ends")
    assert (status, "TLA2TOOLS_JAR names no file" in said) == (3, True)
