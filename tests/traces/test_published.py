"""Traces that others recorded or labelled. They are kept beside the project, not in it."""

import json
from pathlib import Path

import pytest

from latticework import check, check_all, read_trace
from latticework.extensions import load

CATALOGUE = load()
TRACES = Path(__file__).parents[3] / "shared" / "traces"

pytestmark = pytest.mark.skipif(not TRACES.is_dir(), reason="no ../shared/traces beside the project")


@pytest.mark.parametrize(("folder", "cascades"), [("no-cascade", 31), ("cascade", 0)])
def test_runs_of_real_agents(folder, cascades):
    survey = check_all(TRACES / "published" / folder)
    statuses = [each.anomalies["A3"].status for each in survey.traces]
    assert (statuses.count("found"), statuses.count("absent")) == (cascades, 200 - cascades)
    assert {name for each in survey.traces for name in each.found} <= {"A3"}
    assert not any(each.warnings for each in survey.traces)
    assert not any(anomaly.ties for each in survey.traces for anomaly in each.anomalies.values())


@pytest.mark.parametrize(
    ("name", "stale"), [("edit-review", "found"), ("trip", "found"), ("triage", "absent")]
)
def test_the_older_record_shape(name, stale):
    report = check(TRACES / "published" / "pilot" / f"{name}.jsonl")
    assert [report.anomalies[each].status for each in ("A1", "A2", "A3")] == [stale, "unchecked", "unchecked"]
    assert set(report.found) <= {"A1"}
    assert not report.warnings


def test_histories_that_tlc_labelled():
    cases = [json.loads(line) for line in (TRACES / "labelled.jsonl").read_text().splitlines()]
    assert len(cases) == 100
    for case in cases:
        anomalies = check(case["ops"]).anomalies
        history = read_trace(case["ops"]).history
        tied = len({op.write_time for op in history}) < len(history)
        for name in ("A1", "A2", "A3", "A6", "residue"):
            labelled = name in case["found"]
            assert CATALOGUE.anomalies[name].fires(history) == labelled, case["name"]
            if labelled or not (tied and name == "A1"):
                assert anomalies[name].status == ("found" if labelled else "absent"), case["name"]


@pytest.mark.parametrize("folder", ["field", "field-2"])
def test_reductions_of_bug_reports(folder):
    expected = json.loads((TRACES / folder / "expected.json").read_text())
    survey = check_all(TRACES / folder)
    assert {Path(each.path).stem: set(each.found) for each in survey.traces} == {
        name: set(found) for name, found in expected.items()
    }
    assert not survey.errors


def test_a_lost_update_within_one_second():
    report = check(TRACES / "field-2" / "same-second.jsonl", level="L1")
    assert (report.found, report.level, report.status) == (("A1", "lost-update"), "L0", 1)
