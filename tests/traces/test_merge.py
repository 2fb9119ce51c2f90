import json
from pathlib import Path

import pytest

from latticework import check_all

T = 1_800_000_000


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, *records):
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in records))
    return name


def op(agent, began, ended, **more):
    return {"agent": agent, "read_time": began, "write_time": ended} | more


def increment(agent, began, ended, **more):
    return op(agent, began, ended, read_values={"n": None}, write_values={"n": agent}, **more)


@pytest.mark.parametrize("ids", [{}, {"id": 7}], ids=["positions", "the same ids"])
def test_a_race_between_two_workers_shows_only_when_merged(ids):
    saved("a.jsonl", increment("a", "2027-01-01T10:00:00Z", "2027-01-01T10:00:02Z", **ids))
    saved("b.jsonl", increment("b", "2027-01-01T11:00:01+01:00", "2027-01-01T11:00:03+01:00", **ids))
    Path("settings.json").write_text("{}")
    assert check_all(".").status == 0
    survey = check_all(".", merge=True)
    [report] = survey.traces
    assert (report.found, survey.skipped) == (("A1", "lost-update"), ("settings.json",))
    assert list(map(str, report.anomalies["A1"].witnesses[0].places)) == ["b.jsonl:1", "a.jsonl:1"]
    assert report.anomalies["A3"].status == "unchecked"


def test_a_predecessor_is_of_its_own_file_first_and_may_be_of_another():
    a = saved("a.jsonl", op("a", T, T + 1, id=1, aborted=True), op("a", T, T + 2, id="x", aborted=True))
    own = op("b", T, T + 3, id=1), op("b", T + 3, T + 4, id=2, preds=[1])
    assert check_all([a, saved("b.jsonl", *own)], merge=True).traces[0].anomalies["A3"].status == "absent"
    b = saved("b.jsonl", *own, op("b", T + 4, T + 5, id=3, preds=["x"]))
    assert check_all([a, b], merge=True).traces[0].found == ("A3",)


@pytest.mark.parametrize(
    ("other", "told"),
    [
        (op("b", 0, 1), "b.jsonl: its last time is 1, a count"),
        (op("b", T * 1000, T * 1000), "has milliseconds since 1970, but a.jsonl has seconds"),
        (op("b", "2027-01-01T10:00", "2027-01-01T10:00"), "has a timestamp without an offset"),
        ({"agent": "b"}, "b.jsonl:1: `read_time` is required"),
    ],
)
def test_what_cannot_be_merged_gives_no_verdict(other, told):
    survey = check_all([saved("a.jsonl", op("a", T, T + 1)), saved("b.jsonl", other)], merge=True)
    assert (survey.status, survey.traces) == (2, ())
    assert told in str(survey.errors[0])
