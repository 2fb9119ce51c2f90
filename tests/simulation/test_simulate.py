import asyncio
import json
import math
import os
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from random import Random
from xml.etree import ElementTree

import pytest

from latticework.cli import main
from latticework.commands import simulate
from latticework.runtimes.core import validation
from latticework.runtimes.waiting.virtual import VirtualLoop
from latticework.simulation.experiment import Experiment, measure
from latticework.simulation.intervals import Estimate, ratio, share, wilson
from latticework.simulation.metrics import metrics
from latticework.simulation.plots import ticks
from latticework.simulation.reports import advice, levels
from latticework.simulation.settings import Settings
from latticework.spec.levels import excluded

EVERYTHING = Settings(agents=4, cells=4, ops=3, effects=2, retractions=0.3, tool_changes=0.3)


def measured(workload, runtime, runs=5, **settings):
    return measure(Experiment(workload, runtime, runs, Settings(**settings)))


@pytest.mark.parametrize("runtime", levels())
def test_a_runtime_shows_just_the_anomalies_that_its_level_admits(runtime):
    found = measure(Experiment("team", runtime, 15, EVERYTHING))
    seen = {name for name, runs in found.runs_with.items() if runs}
    assert seen == set(excluded("L4")) - set(excluded(levels()[runtime]))
    assert found.completed.value > 0.8


@pytest.mark.parametrize(
    ("workload", "anomaly", "lower", "upper"),
    [
        ("cascade", "A3", "ssi", "causal"),
        ("reordering", "A6", "causal", "sequenced"),
        ("phantom-tool", "A2", "sequenced", "pinned"),
    ],
)
def test_each_twin_fires_in_every_run_below_its_level_and_in_none_at_it(workload, anomaly, lower, upper):
    below, at = measured(workload, lower, 20), measured(workload, upper, 20)
    assert (below.runs_with[anomaly], at.runs_with[anomaly]) == (20, 0)
    assert below.completed.value == at.completed.value == 1
    assert at.seconds.value > below.seconds.value


def test_a_broken_runtime_shows_in_the_figures(monkeypatch):
    assert measured("edit-review", "ssi", 20).runs_with["A1"] == 0
    monkeypatch.setattr(validation, "refuse_commit", lambda *args: None)
    assert measured("edit-review", "ssi", 20).runs_with["A1"] > 0


@pytest.mark.parametrize(
    ("workload", "runtime", "seconds", "regenerations"),
    [
        ("plan-execute", "pinned", 20, 0),
        ("edit-review", "unguarded", 10, 0),
        ("edit-review", "locking", 20, 0),
        ("cascade", "ssi", 40, 0.5),
        ("cascade", "causal", 50, 1),
        ("reordering", "causal", 12, 0),
        ("reordering", "sequenced", 16, 0),
        ("phantom-tool", "pinned", 20, 1),
    ],
)
def test_with_fixed_latencies_the_cost_is_what_arithmetic_says(workload, runtime, seconds, regenerations):
    found = measured(workload, runtime, latency=10, tool_latency=2, spread=0)
    assert (found.seconds.value, found.regenerations.value) == (seconds, regenerations)


def test_work_that_is_given_up_is_not_hidden():
    crowded = {"agents": 4, "cells": 1, "ops": 1, "read_only": 0, "spread": 0}
    hasty, patient = (measured("team", "ssi", attempts=n, **crowded) for n in (1, 4))
    assert (hasty.completed.value, hasty.regenerations.value) == (0.25, 3)
    assert (patient.completed.value, patient.regenerations.value) == (1, 1.5)
    assert hasty.seconds.value < patient.seconds.value
    assert list(advice([hasty, replace(patient, runtime="causal")])) == [
        "Most work done, and then soonest, with no anomaly seen: L2 causal."
    ]


def test_every_runtime_meets_the_same_latencies():
    assert len({measured("plan-execute", runtime).seconds for runtime in levels()}) == 1
    assert measured("plan-execute", "ssi").seconds != measured("plan-execute", "ssi", seed=1).seconds


def test_virtual_time_passes_at_any_scale_and_a_deadlock_is_an_error():
    with closing(VirtualLoop()) as loop:
        loop.run_until_complete(asyncio.sleep(1e8))
        loop.run_until_complete(asyncio.sleep(1e-12))
        assert loop.time() == pytest.approx(1e8)
        with pytest.raises(RuntimeError, match="stuck"):
            loop.run_until_complete(loop.create_future())


def test_intervals_match_the_textbook():
    assert wilson(0.5, 100) == Estimate(0.5, 0.403832, 0.596168)
    assert share([(0, 8)] * 1000) == Estimate(0, 0, 0.003827)
    mean = ratio([(x, 1) for x in (1, 2, 3, 4, 5)])
    assert mean.high == pytest.approx(3 + 2.776 * math.sqrt(2.5 / 5), abs=0.01)


def test_the_interval_of_a_share_covers_the_truth_when_operations_of_a_run_go_together():
    dice = Random(0)
    found = [share([(dice.choice([0, 1, 2, 9]), 10) for _ in range(30)]) for _ in range(400)]
    assert 0.93 < sum(each.low <= 0.3 <= each.high for each in found) / 400 < 0.99


def test_a_share_is_never_rounded_to_all_or_none():
    percent = metrics("team")[0]
    assert [percent.number(x) for x in (0, 1e-7, 0.5, 0.99999, 1)] == ["0", "0.01", "50.0", "99.99", "100"]


@pytest.mark.parametrize("top", [0, 0.003, 0.3, 1, 1.55, 254.1, 1e9])
def test_an_axis_reaches_its_data(top):
    marks = ticks(top)
    assert marks[0] == 0 and marks[-1] >= top and len(marks) <= 5


def test_the_command_writes_the_same_files_whatever_the_hash_seed(tmp_path):
    for seed in "12":
        words = (
            f"simulate triage team --agents 2,3 --retractions 0.3 --runs 5 --out {seed} --json {seed}/r.json"
        )
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        subprocess.run(
            [sys.executable, "-m", "latticework", *words.split()], cwd=tmp_path, env=environment, check=True
        )
    one, other = ({path.name: path.read_text() for path in (tmp_path / seed).iterdir()} for seed in "12")
    assert one == other
    assert sorted(one) == [".manifest", "index.html", "r.json", "team.svg", "triage.svg"]
    assert "agents" in "".join(ElementTree.fromstring(one["team.svg"]).itertext())
    assert len(json.loads(one["r.json"])["results"]) == 3 * 8


def test_own_numbers_select_the_team(capsys):
    assert main(["simulate", "--agents", "3", "--runtime", "L4", "--runs", "5", "--json", "-"]) == 0
    (result,) = json.loads(capsys.readouterr().out)["results"]
    assert [result[key] for key in ("workload", "runtime", "level", "agents")] == ["team", "pinned", "L4", 3]


def test_workers_give_what_one_process_gives(capsys):
    words = ["simulate", "triage", "--runs", "5"]
    main(words)
    alone = capsys.readouterr().out
    code = f"import latticework.cli as c, {simulate.__name__} as s; s.WORTH_A_POOL = 0; c.main({words})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == alone


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("triag", "did you mean `triage`"),
        ("--runtime lockng", "did you mean `locking`"),
        ("--runtime gated", "not simulated"),
        ("--agents 0", "--agents is from 1 to 256"),
        ("--latency nan", "--latency is from"),
        ("--runs 0", "--runs is from 5"),
        ("--runs 1000000", "the limit is"),
        ("triage --cells 3", "shapes only the workload `team`"),
    ],
)
def test_bad_usage_names_its_cause(words, message, capsys):
    assert main(["simulate", *words.split()]) == 2
    assert message in capsys.readouterr().err
