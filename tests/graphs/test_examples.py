"""Each example is broken by `find_races`, diagnosed with a diagram, and race-free once fixed."""

import runpy
import subprocess
import sys

import pytest
from graphs.kit import EXAMPLES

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


def test_without_the_extra_the_error_says_what_to_install():
    code = "import sys; sys.modules['langgraph'] = None; import latticework; import latticework.langgraph"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "pip install 'latticework[langgraph]'" in done.stderr.splitlines()[-1]
