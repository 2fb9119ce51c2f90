"""A trace meets a level only if it shows nothing that the level's machine is proved to prevent."""

import json
from pathlib import Path

import pytest

from latticework import assert_clean, check, check_all
from latticework.cli import main
from latticework.extensions import load
from latticework.proofs.plan import Plan
from latticework.proofs.selection import derive
from latticework.spec.errors import DefinitionError


def op(began, ended, reads=(), writes=(), agent="a"):
    times = {"read_time": began, "write_time": ended}
    return {"agent": agent, **times, "read_values": dict(reads), "write_values": dict(writes)}


LOST = [op(0, 1, {"n": None}, {"n": 1}), op(0, 2, {"n": None}, {"n": 2})]
SKEW = [op(0, 1, {"x": None}, {"y": 1}), op(0, 2, {"y": None}, {"x": 1})]
BLIND = [op(0, 1, writes={"n": 1}), op(0, 2, writes={"n": 2})]
REREAD = [op(0, 1, writes={"n": 1}), op(0, 2, {"n": None})]


def last_line(report):
    return str(report).splitlines()[-1]


@pytest.mark.parametrize(("records", "name"), [(LOST, "lost-update"), (SKEW, "write-skew")])
def test_a_race_within_one_agent_is_not_l1(records, name, tmp_path, capsys):
    (path := tmp_path / "run.json").write_text(json.dumps(records))
    assert [main(["check", str(path), "--level", level]) for level in ("L0", "L1", "L4")] == [0, 1, 1]
    printed = capsys.readouterr().out.splitlines()
    assert {f"Meets L0, but found {name}.", f"Not L1: found {name}.", f"Not L4: found {name}."} < {*printed}
    assert (check(path).level, check(path).to_json()["level"]) == ("L0", "L0")
    with pytest.raises(AssertionError, match=f"Not L1: found {name}"):
        assert_clean(path, level="L1")


def test_the_last_line_says_what_else_was_found(tmp_path):
    reordered = [BLIND[0] | {"io": [1, 2], "co": [2, 1]}, BLIND[1]]
    assert last_line(check(reordered, level="L1")) == "Meets L1, but found A6 and blind-overwrite."
    assert last_line(check(reordered, level="L2")).endswith("A3 unchecked. Found A6 and blind-overwrite.")
    assert last_line(check(BLIND[:1], level="L1")) == "Meets L1."
    for name in "ab":
        (tmp_path / f"{name}.json").write_text(json.dumps(BLIND))
    assert last_line(check_all(tmp_path, level="L1")) == "All 2 traces passed, but found blind-overwrite."


def test_only_the_levels_own_anomalies_have_to_be_checked():
    report = check([LOST[0], op(0, 1, writes={"n": 2})], level="L1")
    assert (report.level, report.status) == ("L1", 0)
    assert last_line(report) == "Meets L1. Commits that tie may hide lost-update."


def test_what_a_level_prevents_is_its_column_of_the_verified_matrix():
    """`verify` writes that file, and CI fails if it is out of date."""
    text = (Path(__file__).parents[2] / "counterexamples" / "README.md").read_text(encoding="utf-8")
    (_, *heads), _, *rows = (line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("| "))
    cells = {(name, head): cell for name, *row in rows for head, cell in zip(heads, row, strict=True)}
    catalogue = load()
    for level in catalogue.levels:
        for name in catalogue.anomalies:
            assert cells[name, level].startswith("✓" if name in catalogue.prevented(level) else "[✕]")


MINE = '''
from latticework import anomaly, guard, level
from latticework.spec.relations import inside, missed

@anomaly("own-miss")
def own_miss(h):
    """{i} missed {j}, of its own agent."""
    for i in h:
        for j in h:
            if i.agent == j.agent and inside(j, i) and any(missed(i, j, cell) for cell in i.read_set):
                yield i, j

@anomaly("idle")
def idle(h):
    """{i} did nothing."""
    for i in h:
        if not i.read_set and not i.write_set:
            yield i

@anomaly("instant")
def instant(h):
    """{i} took no time."""
    for i in h:
        if i.read_time == i.write_time:
            yield i

@guard("commit")
def first_committer_wins(h, op):
    return not any(other.write_set & op.write_set for other in h if other.write_time > op.read_time)

@guard("commit")
def others_only(h, op):
    return all(o.agent == op.agent or o.write_time <= op.read_time for o in h if o.write_set & op.read_set)

first = level("first", above="L0", excludes=["blind-overwrite"], guards=[first_committer_wins])
narrow = level("narrow", above="L0", excludes=["A1"], guards=[others_only])
higher = level("higher", above="L1", excludes=["blind-overwrite"], guards=[first_committer_wins])
'''


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    (path := tmp_path_factory.mktemp("levels") / "mine.py").write_text(MINE)
    return path


@pytest.mark.parametrize(
    ("records", "level", "last"),
    [
        (REREAD, "L1", "Not L1: found own-miss."),
        ([op(0, 1)], "L1", "Meets L1, but found idle."),
        ([op(1, 1, {"n": None})], "L1", "Meets L1, but found instant."),
        (LOST, "first", "Not first: found lost-update."),
        (SKEW, "first", "Meets first, but found write-skew and own-miss."),
        (LOST, "narrow", "Meets narrow, but found lost-update and own-miss."),
        (SKEW, "higher", "Not higher: found write-skew and own-miss."),
    ],
)
def test_z3_decides_what_nobody_has_claimed_of_a_users_level_or_anomaly(records, level, last, mine):
    assert last_line(check(records, level=level, with_files=[mine])) == last


def test_the_level_of_the_report_heeds_those_proofs_too(mine):
    assert (check(REREAD).level, check(REREAD, with_files=[mine]).level) == ("L1", "first")


def test_verify_has_an_obligation_for_each_claim_that_check_relies_on(mine):
    (claimed := mine.with_name("claimed.py")).write_text(MINE.replace('miss")', 'miss", prevented_by="L1")'))
    catalogue = load([claimed])
    assert "own-miss" in catalogue.prevented("higher") and "own-miss" not in catalogue.prevented("narrow")
    claims = {(each.subject, each.object) for each in derive(Plan(catalogue)) if each.kind == "prevents"}
    for level in catalogue.levels:
        assert {name for row, name in claims if row == level} == set(catalogue.prevented(level))


@pytest.mark.parametrize("level", ["L0", "L9"])
def test_a_claim_names_a_level_that_has_a_guard(level, tmp_path):
    (path := tmp_path / "mine.py").write_text(MINE.replace('("idle")', f'("idle", prevented_by="{level}")'))
    with pytest.raises(DefinitionError, match=f"no level `{level}` that could prevent `idle`"):
        load([path])
