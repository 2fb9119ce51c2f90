"""A pass that rests on a stuck machine, or on bounds that are too small, is no pass."""

from dataclasses import replace

import pytest

from latticework.extensions import load
from latticework.proofs import selection
from latticework.proofs.obligation import Outcome, Result
from latticework.proofs.obligations.models import obligations
from latticework.proofs.plan import Plan, bounds
from latticework.proofs.report import Cell, Report, to_json
from latticework.proofs.subjects import channels, remedies
from latticework.spec.immutable import EMPTY

HEAD = "from latticework import *\nfrom latticework.spec.relations import missed\n"
SMALL = bounds(cells=2, ops=3, steps=6)

CYCLES = '''
def misses(i, j):
    return i.id != j.id and i.read_time < j.write_time and any(missed(i, j, c) for c in i.read_set)

def skews(i, j):
    return misses(i, j) and not i.write_set & j.write_set

@anomaly("cycle")
def cycle(h):
    """{i} is in a cycle of two or three."""
    for i in h:
        for j in h:
            if skews(i, j) and (skews(j, i) or any(skews(j, k) and skews(k, i) for k in h)):
                yield i

@guard("commit")
def no_pair(h, op):
    return not any(misses(op, j) and misses(j, op) for j in h)

mine = level("mine", above="L0", excludes=[cycle], guards=[no_pair])
'''
CROWDED = '''
@anomaly("crowded")
def crowded(h):
    """{i} has too many commits inside its window."""
    for i in h:
        if len([j for j in h if i.read_time < j.write_time < i.write_time]) >= 5:
            yield i

@guard("commit")
def alone(h, op):
    return ALLOWED

mine = level("mine", above="L0", excludes=[crowded], guards=[alone], lemmas=LEMMAS)
'''
WIDE = '''
@anomaly("wide")
def wide(h):
    """{i} writes a cell that it has not read."""
    for i in h:
        if i.write_set - i.read_set:
            yield i

@guard("commit")
def reads_first(h, op):
    return op.write_set <= op.read_set or EXCEPTION

mine = level("mine", above="L0", excludes=[wide], guards=[reads_first])
'''

EMPTIED = '''
@anomaly("emptied")
def emptied(h):
    """{i} found {c} empty after {j} wrote it."""
    for i in h:
        for j in h:
            for c in i.read_set & j.write_set:
                if not j.aborted and j.write_time <= i.read_time:
                    if j.write_values[c] is not None and i.read_values[c] is None:
                        yield i, j, c
'''


@pytest.fixture
def verify(tmp_path):
    def run(source, *only, within=SMALL):
        (tmp_path / "mine.py").write_text(HEAD + source)
        plan = Plan(load([tmp_path / "mine.py"]), within, only=only)
        outcomes = [(each, each.discharge()) for each in selection.derive(plan)]
        return Report(plan, tuple(Result(each.decided(found), found, 0) for each, found in outcomes), False)

    return run


def verdicts(report):
    return {each.obligation.id: each.outcome.verdict for each in report.results}


@pytest.mark.parametrize("lemmas", [None, []])
@pytest.mark.parametrize(
    ("action", "takes", "anomaly"), [("retract", "h, ids", "A3"), ("land", "op, effect", "A6")]
)
def test_a_level_whose_guard_refuses_everything_prevents_nothing(verify, action, takes, anomaly, lemmas):
    source = (
        f"@guard({action!r})\ndef no({takes}):\n    return False\n"
        f"mine = level('mine', above='L0', excludes=[{anomaly!r}], guards=[no], lemmas={lemmas})"
    )
    within = SMALL | {"effects": 2}
    (stuck,) = verify(source, "inhabited/mine/*", within=within).results
    assert stuck.outcome.verdict == "refuted"
    assert stuck.outcome.detail.startswith(f"`{action}` is never enabled")
    cells = verify(source, f"prevents/mine/{anomaly}/z3-*", within=within)
    assert not any(each.outcome.ok for each in cells.results)
    assert cells.matrix == {"mine": {anomaly: "unknown"}}


@pytest.mark.parametrize(("model", "action"), [(remedies.QUEUE, "commit"), (channels.VERSIONED, "put")])
def test_any_model_whose_guard_refuses_everything_is_refuted(model, action):
    def no(s):
        return False

    stuck = replace(model, machine=model.machine.extended(model.name, guards=[(action, no)]), mutants=())
    (acts,) = (each for each in obligations([stuck], Plan(load())) if each.object == "every-action")
    assert acts.discharge().detail.startswith(f"`{action}` is never enabled")


def test_a_row_that_does_no_work_prevents_nothing():
    plan = Plan(load(), only=("prevents/L1/A1/z3-induction", "progress/L1/handoff/*"))
    cell, work = selection.derive(plan)
    results = (Result(cell, Outcome("proved"), 0), Result(work, Outcome("refuted"), 0))
    assert Report(plan, results, False).matrix == {"L1": {"A1": "unknown"}}


def test_a_wrong_guard_is_refuted_at_the_size_of_the_inductions_counterexample(verify):
    report = verify(CYCLES, "prevents/mine/cycle/z3-*", within=EMPTY)
    assert set(verdicts(report).values()) == {"refuted"}
    found = report.cells["mine"]["cycle"]
    assert (found.status, found.bounds["cells"], found.bounds["ops"]) == ("admits", 3, 3)


@pytest.mark.parametrize(
    ("exception", "bound", "size"),
    [
        ("len(op.write_set) > 4", "cells", 5),
        ("len(h) > 3", "ops", 5),
        ("len(op.read_registry) > 0", "tools", 1),
    ],
)
def test_a_hole_beyond_the_bounds_is_found(verify, exception, bound, size):
    found = verify(WIDE.replace("EXCEPTION", exception), "prevents/mine/wide/z3-bmc").cells["mine"]["wide"]
    assert (found.status, found.bounds[bound]) == ("admits", size)


def test_a_right_guard_is_proved_without_lemmas(verify):
    report = verify(WIDE.replace("EXCEPTION", "False"), "prevents/mine/wide/z3-*")
    assert list(verdicts(report).values()) == ["exhausted", "proved"]
    assert report.cells == {"mine": {"wide": Cell("prevents", proved=True)}}


def test_a_cell_that_is_not_proved_gives_its_bounds(verify):
    # There is no second commit without a first, but no lemma says so.
    unreachable = (
        "any(other.write_time == 2 for other in h) and not any(other.write_time == 1 for other in h)"
    )
    report = verify(WIDE.replace("EXCEPTION", f"({unreachable})"), "prevents/mine/wide/z3-*")
    assert set(verdicts(report).values()) == {"exhausted"}
    assert "these were searched too" in report.results[0].outcome.detail
    told = to_json(report, dict.fromkeys(verdicts(report), (None, None)))["cells"]["mine"]["wide"]
    assert told == {"status": "prevents", "proved": False, "bounds": SMALL}


@pytest.mark.parametrize(
    ("allowed", "lemmas"), [("True", "None"), ("op.write_time == op.read_time + 1", "[]")]
)
def test_an_anomaly_beyond_the_bounds_is_prevented_by_nobody(verify, allowed, lemmas):
    source = CROWDED.replace("ALLOWED", allowed).replace("LEMMAS", lemmas)
    report = verify(source, "prevents/mine/crowded/z3-bmc", "prevents/L4/crowded/*")
    assert report.matrix == {"L4": {"crowded": "unknown"}, "mine": {"crowded": "unknown"}}


def test_bounds_that_leave_a_feature_out_show_nothing_about_it(verify):
    report = verify(WIDE.replace("EXCEPTION", "False"), "prevents/L4/A2/z3-bmc")
    assert report.matrix == {"L4": {"A2": "unknown"}}


def test_a_cell_that_nobody_has_claimed_is_proved_if_it_can_be(verify):
    report = verify(
        WIDE.replace("EXCEPTION", "False"), "prevents/mine/blind-overwrite/*", within=SMALL | {"values": 2}
    )
    assert report.cells == {"mine": {"blind-overwrite": Cell("prevents", proved=True)}}


def test_a_delete_empties_a_cell_on_the_real_runtime(verify):
    (found,) = verify(EMPTIED, "admits/pinned/emptied/*", within=bounds(ops=3, deletes=1)).results
    assert found.outcome.detail == "The real pinned took the same steps, through the same states."
    assert [op.write_values for op in found.outcome.witness.history] == [{"c1": "x"}, {"c1": None}, {}]


def test_a_witness_deletes_only_if_it_must(verify):
    (found,) = verify(EMPTIED, "admits/L0/A3/*", within=SMALL | {"deletes": 1}).results
    assert found.outcome.witness.history[0].write_values == {"c1": "x"}
