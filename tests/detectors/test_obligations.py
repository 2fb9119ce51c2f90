"""The obligations of a user's detector: a right one passes, and each ordinary slip is refuted."""

import os
import subprocess
import sys
from functools import partial
from random import Random

import pytest

from latticework import anomaly, detector
from latticework.extensions import load
from latticework.proofs.detectors import focus
from latticework.proofs.detectors.exhaustive import _windows
from latticework.proofs.obligations.detectors import ENGINES, derive
from latticework.proofs.plan import Plan
from latticework.runtimes.detectors.table import Table
from latticework.spec.catalogue import Catalogue


@anomaly("overwritten")
def overwritten(h):
    """{i} wrote {cell} over {j}."""
    for i in h:
        for j in h:
            if i.read_time < j.write_time < i.write_time:
                for cell in i.write_set & j.write_set:
                    if i.write_values[cell] != j.write_values[cell]:
                        yield i, j, cell


def fast(slip=None):
    def find(h):
        writers = {}
        for j in h:
            for cell in j.write_set:
                if not (slip == "skips aborted" and j.aborted):
                    writers.setdefault(cell, []).append(j)
        for i in h[:-1] if slip == "skips the last" else h:
            for cell in sorted(i.write_set)[: 1 if slip == "one cell only" else None]:
                earlier = [j for j in writers.get(cell, ()) if j.write_time < i.write_time]
                for j in earlier[-1:] if slip == "last writer only" else earlier:
                    mine, theirs = i.write_values[cell], j.write_values[cell]
                    late = i.read_time <= j.write_time if slip == "<= for <" else i.read_time < j.write_time
                    differ = mine != theirs or slip == "ignores values"
                    if slip == "false is unwritten" and not theirs:
                        continue
                    if slip == "wants two agents" and i.agent == j.agent:
                        continue
                    if slip == "ids are in order" and j.id > i.id:
                        continue
                    if slip == "raises":
                        dict(i.read_values)[cell]
                    if late and differ:
                        yield {"blames the other": (j, i, cell), "names no cell": (i, j)}.get(
                            slip, (i, j, cell)
                        )

    return find


QUICK = {"histories": 2000, "unknowns": 0, "examples": 50}


def outcome(of, find, side, engine, **scope):
    catalogue = Catalogue({of.name: of}, {of.name: detector(of)(find)}, {})
    [obligation] = [
        each for each in derive(Plan(catalogue, scope)) if (each.kind, each.engine) == (side, engine)
    ]
    assert obligation.id == f"{side}/{of.name}/detector/{engine}"
    return obligation.discharge()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_right_detector_passes(engine):
    find = fast()
    verdicts = {outcome(overwritten, find, side, engine, **QUICK).verdict for side in ("sound", "complete")}
    assert verdicts == {"sampled" if engine == "hypothesis" else "exhausted"}


@pytest.mark.parametrize(
    ("slip", "side", "operations"),
    [
        ("<= for <", "sound", 2),
        ("ignores values", "sound", 2),
        ("blames the other", "sound", 2),
        ("names no cell", "sound", 2),
        ("raises", "complete", 2),
        ("skips aborted", "complete", 2),
        ("skips the last", "complete", 2),
        ("false is unwritten", "complete", 2),
        ("wants two agents", "complete", 2),
        ("ids are in order", "complete", 2),
        ("one cell only", "complete", 2),
        ("last writer only", "complete", 3),
    ],
)
@pytest.mark.parametrize("engine", ["explore", "hypothesis"])
def test_a_slip_is_refuted_with_a_smallest_history(slip, side, operations, engine):
    found = outcome(overwritten, fast(slip), side, engine)
    assert (found.verdict, len(found.witness.history)) == ("refuted", operations)


def test_crosshair_finds_the_tie_and_refutes_only_the_side_that_is_broken():
    find = fast("<= for <")
    refuted = outcome(overwritten, find, "sound", "crosshair", **QUICK)
    j, i = refuted.witness.history
    assert (refuted.verdict, j.write_time) == ("refuted", i.read_time)
    assert refuted.detail.endswith('"c1"), where the definition yields nothing.')
    assert outcome(overwritten, find, "complete", "crosshair", **QUICK).verdict == "exhausted"


@pytest.mark.parametrize("slip", ["<= for <", "ignores values"])
def test_the_witness_does_not_depend_on_the_order_of_crosshairs_paths(slip, monkeypatch):
    witnesses = set()
    for seed in range(6):
        monkeypatch.setattr("crosshair.statespace.newrandom", partial(Random, seed))
        witnesses.add(outcome(overwritten, fast(slip), "sound", "crosshair", **QUICK).witness.history)
    assert len(witnesses) == 1


def test_crosshair_says_when_it_had_to_fix_the_values():
    phantom = load().anomalies["A2"]

    def find(h):
        repr(h)  # msgspec does this in C
        return phantom(h)

    found = outcome(phantom, find, "sound", "crosshair", shapes=0, longest=0)
    assert (found.verdict, "tried in turn" in found.detail) == ("exhausted", True)


@anomaly("impossible")
def impossible(h):
    """{i} committed before it read."""
    for i in h:
        if i.write_time < i.read_time:
            yield i


def test_no_engine_passes_a_detector_for_an_anomaly_that_it_never_saw(monkeypatch):
    monkeypatch.setattr(focus, "LADDER", focus.LADDER[:2])

    def nothing(h):
        return []

    assert {outcome(impossible, nothing, "complete", engine, **QUICK).verdict for engine in ENGINES} == {
        "unknown"
    }


def test_windows_take_every_order():
    # Two proper windows have Allen's 13 relations: 5 with the first ending first, and 3 ending together.
    # An empty window and a proper one stand in 5 ways, or 6 as a tie counts twice; two empty ones in 2.
    assert [len(_windows(size)) for size in range(3)] == [1, 2, 16]


def test_a_mutant_leaves_nothing_behind():
    obligations, surviving = {each.id: each for each in derive(Plan(load()))}, Table.surviving
    assert obligations["mutant/detector-blames-retracted/sound-A3-detector/crosshair"].discharge().ok
    assert Table.surviving is surviving
    assert obligations["sound/A3/detector/crosshair"].discharge().verdict == "exhausted"


def test_outcomes_are_the_same_under_any_hash_seed():
    code = (
        "from latticework.extensions import load; from latticework.proofs.plan import Plan\n"
        "from latticework.proofs.obligations.detectors import derive\n"
        "from latticework.spec.operation import to_json\n"
        "for each in derive(Plan(load())):\n"
        "    if each.kind == 'mutant':\n"
        "        found = each.discharge()\n"
        "        print(found.verdict, found.bounds, found.detail, [*map(to_json, found.witness.history)])"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1
    assert outputs.pop().count(b"witnessed") >= 8
