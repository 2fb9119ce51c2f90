"""`make mutants`, through its command line."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TURNS = "runtimes/core/turns.py"
FUNCTION = "def is_late(now: int | None, end: int | None) -> bool | None:\n    return now > end\n"


def mutants(*words):
    command = [sys.executable, "-m", "mutation", *map(str, words)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


@pytest.fixture
def source(tmp_path):
    for folder in ("latticework", "models", "proofs", "runtimes", "spec"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def test_a_mutant_keeps_its_id_under_edits_elsewhere_and_annotations_have_none(source):
    def listed(text):
        (source / "runtimes/core/late.py").write_text(text)
        return mutants("--source", source, "--in", "*/late.py", "--list").stdout

    (before,) = re.findall(r"(\w{8}-\w{3}) \S+:2 is_late\n +- return now > end", alone := listed(FUNCTION))
    assert alone.count("late.py") == 1
    assert f"{before} runtimes/core/late.py:5 is_late" in listed(f"LIMIT = 3\n\n\n{FUNCTION}")


def test_kills_and_survivors_are_told_apart_and_the_source_is_left_alone(source):
    text = (source / TURNS).read_text() + f"\n\n{FUNCTION}"
    (source / TURNS).write_text(text)
    results, only = source / "results.json", "refines/sequenced/L3/hypothesis"
    (listed := source / "equivalent.toml").write_text("")
    words = ("--source", source, "--in", TURNS, "--only", only, "--results", results, "--equivalent", listed)
    first = mutants(*words)
    assert first.returncode == 1, first.stderr
    (late,) = re.findall(r"survived: (\S+) \S+ is_late\n", first.stdout)
    assert set(json.loads(results.read_text())["killers"].values()) == {only}
    assert (source / TURNS).read_text() == text
    again = mutants(*words).stdout
    assert again.startswith("survived") and first.stdout.endswith(again)

    killed = next(iter(json.loads(results.read_text())["killers"]))
    listed.write_text(f'{late} = "unused"\n{killed} = "wrong"\n00000000-000 = "lapsed"\n')
    told = mutants(*words).stdout
    assert late not in told and f"but killed by {only}: {killed}" in told
    assert "its line has changed or gone; delete it: 00000000-000 lapsed" in told


def test_an_obligation_that_fails_anyway_kills_nothing(source):
    (source / "runtimes/core/late.py").write_text(FUNCTION)
    detector = source / "runtimes/detectors/windows.py"
    detector.write_text(detector.read_text().replace('@on_table("A1")\n', ""))
    words = ("--in", "*/late.py", "--only", "lemma/detectors/*", "--results", source / "results.json")
    done = mutants("--source", source, *words)
    assert (done.returncode, done.stderr) == (
        2,
        "lemma/detectors/all-there/explore fails with no mutant planted\n",
    )
