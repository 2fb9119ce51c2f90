"""Each example is broken by `find_races`, diagnosed with a diagram, and race-free once fixed."""

import runpy
import subprocess
import sys

import pytest
from graphs.kit import EXAMPLES, showcase
from langgraph.store.memory import InMemoryStore

from latticework import assert_race_free, find_races

STORIES = {
    "stale_travel_date": ("A1", "flight on June 14", "flight on June 21"),
    "slow_consolidation": ("lost-update", "['likes tea']", "['allergic to nuts', 'likes tea']"),
    "parallel_edits": ("lost-update", "'port=443 tls=off'", "'port=443 tls=on'"),
    "reordered_batch": (
        "A6",
        "transcript shows ['back up', 'migrate', 'announce']",
        "world saw ['back up', 'migrate', 'announce']",
    ),
    "todo_list": ("lost-update", "'research': 'open'", "{'research': 'done', 'write': 'done'}"),
}


@pytest.mark.parametrize("name", STORIES)
def test_example(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name, "out"])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    (anomaly, wrong, right), (broken, fixed) = STORIES[name], capsys.readouterr().out.split("Fixed: ", 1)
    assert wrong in broken.splitlines()[0]
    assert right in fixed
    assert "Fixed: " not in fixed  # every schedule ends alike
    assert "exhausted: no schedule fails" in fixed
    assert f"refuted: {anomaly}" in broken
    assert list((tmp_path / "out" / "diagnosis").glob(f"*{anomaly}*.svg"))
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_the_support_desk_has_four_races_in_two_processes_and_then_none(tmp_path):
    command = [sys.executable, EXAMPLES / "support_desk.py", tmp_path]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Broken: points 10, notes 1, memories 2, refunds 2." in said
    assert "lost-update: 3 operations" in said
    assert "phantom-read: 1 operation" in said
    assert "Fixed: points 20, notes 2, memories 1, refunds 1.\nIts trace is clean, at L4." in said


@pytest.mark.parametrize(
    ("job", "anomaly", "refunds"),
    [
        ("points", "lost-update", []),
        ("memories", "phantom-read", []),
        ("notes", "lost-update", []),
        ("refund", "lost-update", [17]),
    ],
)
def test_each_race_of_the_support_desk_is_found_with_no_barrier(job, anomaly, refunds):
    desk = runpy.run_path(str(EXAMPLES / "support_desk.py"))

    def two_workers(fixed):
        store, paid = InMemoryStore(), []
        desk["open_account"](store)
        showcase.together(*(desk["jobs"](name, store, fixed, paid.append)[job] for name in "AB"))
        assert paid == refunds or not fixed

    assert f"refuted: {anomaly}" in str(find_races(lambda: two_workers(False)))
    assert assert_race_free(lambda: two_workers(True)).verdict == "exhausted"


def test_without_the_extra_the_error_says_what_to_install():
    code = "import sys; sys.modules['langgraph'] = None; import latticework; import latticework.langgraph"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "pip install 'latticework[langgraph]'" in done.stderr.splitlines()[-1]
