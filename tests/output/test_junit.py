import json
import subprocess
import sys
from pathlib import Path

import pytest
from junitparser import JUnitXml

from latticework.cli import main


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    window = {"read_time": 0, "read_values": {"n": None}}
    records = [
        window | {"agent": agent, "write_time": time, "write_values": {"n": time}}
        for time, agent in enumerate(["a", "<b>\x00&"], start=1)
    ]
    Path("race.jsonl").write_text("\n".join(map(json.dumps, records)))
    Path("clean.jsonl").write_text(json.dumps(records[0]))


def results(suite=None):
    suites = [each for each in JUnitXml.fromfile("out.xml") if suite in (None, each.name)]
    return {case.name: [type(each).__name__ for each in case.result] for each in suites for case in each}


def test_check_has_a_case_for_each_anomaly_and_for_a_bad_file():
    assert main(["check", "race.jsonl", "gone.jsonl", "--junit", "out.xml"]) == 2
    found = results("race.jsonl")
    assert found["A1 stale generation"] == found["lost-update"] == ["Failure"]
    assert (found["write-skew"], found["dirty-read"]) == ([], ["Skipped"])
    assert results("gone.jsonl") == {"reading": ["Error"]}
    assert (JUnitXml.fromfile("out.xml").failures, JUnitXml.fromfile("out.xml").errors) == (2, 1)


def test_a_level_in_doubt_is_an_error():
    assert main(["check", "clean.jsonl", "--level", "L2", "--junit", "out.xml"]) == 3
    assert results()["A3 causal cascade"] == ["Error"]


def test_it_replaces_only_what_it_wrote():
    arguments = ["check", "clean.jsonl", "--junit", "out.xml"]
    assert main(arguments) == main(arguments) == 0
    edited = Path("out.xml").read_text().replace("clean", "mine")
    Path("out.xml").write_text(edited)
    assert (main(arguments), Path("out.xml").read_text()) == (2, edited)
    assert main(["check", "clean.jsonl", "--junit", "clean.jsonl"]) == 2


@pytest.mark.parametrize(("more", "status", "result"), [([], 0, []), (["--timeout", "0.001"], 3, ["Error"])])
def test_verify_has_a_case_for_each_obligation(more, status, result):
    only = ["--only", "prevents/L1/A1/z3-induction", "--junit", "out.xml", *more]
    assert subprocess.run([sys.executable, "-m", "latticework", "verify", *only]).returncode == status
    assert results("prevents") == {"prevents/L1/A1/z3-induction": result}
