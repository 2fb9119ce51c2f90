"""`conform` tells stores of known strength apart, and never calls a broken one safe."""

import re
from pathlib import Path

import pytest
from conform import stores

from latticework.conformance import assert_conforms, conform, replay, search
from latticework.conformance.adapter import METHODS
from latticework.conformance.execution import Executor
from latticework.conformance.interleavings import interleavings
from latticework.conformance.observation import observe
from latticework.conformance.sampling import samples
from latticework.conformance.schedule import flaw, programs, smaller
from latticework.conformance.witnesses import search as z3_search
from latticework.conformance.witnesses import witness_of
from latticework.extensions import load
from latticework.spec.errors import UsageError

RACE = [
    ("begin", 0, "a1"),
    ("read", 0, "c1"),
    ("begin", 1, "a2"),
    ("read", 1, "c1"),
    ("commit", 1, {"c1": "y"}),
    ("commit", 0, {"c1": "x"}),
]


pytestmark = pytest.mark.usefixtures("without_samples")


def having(report, status):
    return {name for name, cell in report.row.items() if cell == status}


@pytest.mark.parametrize(
    ("store", "level", "admitted"),
    [
        (stores.DeclaresItsRefusal, "L1", ""),
        (stores.ByValue, "L0", "A1 lost-update"),
        (stores.SkipsWrittenCells, "L0", "A1 lost-update"),
        (stores.SnapshotAtBegin, "L0", "A1 write-skew"),
        (stores.LocksPerAgent, "L0", "lost-update write-skew"),
        (stores.ThomasWriteRule, "L1", ""),
        (stores.Cascades, "L2", ""),
        (stores.CascadesOneLevel, "L1", "A3"),
        (stores.PinsTheName, "L0", "A1 A2 lost-update write-skew"),
        (stores.Outbox, "L0", "A1 lost-update write-skew"),
        (stores.OutboxWithoutRetry, "L0", "A1 lost-update write-skew partial-batch"),
    ],
)
def test_a_store_gets_its_row(store, level, admitted):
    report = conform(store)
    assert (report.faults, report.level) == ({}, level)
    assert having(report, "admits") - {"blind-overwrite", "unseen-own-write"} == set(admitted.split())
    assert having(report, "unknown") == set()
    for name, sighting in report.sightings.items():
        schedule = sighting.seen.run.schedule
        assert name in replay(store, schedule)
        if name in ("A1", "A3"):
            assert not any(name in replay(store, each) for each in smaller(schedule))


def test_hypothesis_finds_what_the_small_interleavings_miss(monkeypatch):
    monkeypatch.undo()
    sighting = conform(stores.LooksOneCommitBack).sightings["A1"]
    assert (sighting.engine, len(sighting.seen.run.schedule)) == ("hypothesis", 7)


def test_what_an_adapter_cannot_do_is_unchecked_and_never_passes():
    with pytest.raises(AssertionError, match=r"Versioned does not conform \(A3: unchecked\)") as failure:
        assert_conforms(stores.Versioned, "L2")
    assert "the adapter has no `retract`" in str(failure.value)
    report = assert_conforms(stores.Versioned, "L1", prevents=["lost-update"])
    assert having(report, "prevents") == {"A1", "lost-update", "write-skew"}
    asked = (None, {"A3": True}, {"A3": False}, {"blind-overwrite": False})
    assert [report.status(each) for each in asked] == [0, 3, 0, 1]


@pytest.mark.parametrize(("store", "anomaly"), [(stores.NeverRetracts, "A3"), (stores.SendsNothing, "A6")])
def test_a_feature_that_never_works_prevents_nothing(store, anomaly):
    assert conform(store).row[anomaly] == "unknown"


@pytest.mark.parametrize(
    ("store", "duty", "words", "status"),
    [
        (stores.RefusesEverything, "works-alone", "`commit` of operation 0 was refused", 1),
        (stores.RefusesWriters, "works-alone", "with no other operation open", 1),
        (stores.Forgets, "keeps-commits", "but the cell ended as null", 1),
        (stores.DropsTheLoser, "keeps-commits", "was told that it had committed", 1),
        (stores.WritesThenRefuses, "drops-aborts", "was refused or gave up, yet", 1),
        (stores.FlipsFlags, "drops-aborts", "was retracted, yet", 1),
        (stores.RaisesOnConflict, "never-raises", r"raised Busy: .*stores.py:\d+.*`refusals`", 1),
        (stores.NeverEmptied, "reads-what-was-written", "must start on an empty store", 1),
        (stores.ReturnsBytes, "reads-what-was-written", "b'x'", 1),
        (stores.Hangs, "returns", "`read` of operation 0 did not return in 0.3 s", 3),
        (stores.HangsAtFirst, "returns", "Making the adapter did not return", 3),
        (stores.Deadlocks, "returns", "deadlock", 3),
    ],
)
def test_a_broken_store_is_reported_as_that(store, duty, words, status):
    timeout = 0.3 if duty == "returns" else 10
    report = conform(store, timeout=timeout)
    assert re.search(words, report.faults[duty])
    assert (report.level, having(report, "prevents"), report.status(None)) == (None, set(), status)
    assert report.status(()) == status
    assert "No level" in str(report) and "\x1b" not in str(report)
    with pytest.raises(AssertionError, match=None if store is stores.NeverEmptied else words):
        replay(store, report.sightings[duty].seen.run.schedule, timeout=timeout)


def test_a_refusal_that_wrote_all_the_same_is_in_the_history():
    executor = Executor(stores.WritesThenRefuses, 10)
    seen = observe(executor.execute(tuple(RACE)))
    executor.close()
    assert [(op.id, op.aborted) for op in seen.history] == [(1, False), (0, False)]
    assert load().anomalies["lost-update"].fires(seen.history)


def test_waiting_for_a_lock_is_neither_a_hang_nor_an_anomaly():
    report = conform(stores.OneLock)
    assert (report.faults, report.level, having(report, "admits")) == ({}, "L1", set())
    assert report.waited > 100 and report.committed == report.begun


def test_an_adapter_may_be_async():
    assert replay(stores.AsyncLock, RACE) == {}


def test_a_slow_step_that_was_taken_for_a_wait_accuses_nobody():
    schedule = (
        *(("begin", 0, "a1"), ("commit", 0, {"c1": "slow"})),
        *(("begin", 1, "a2"), ("read", 1, "c1"), ("commit", 1, {"c1": "y"})),
    )
    executor = Executor(stores.SlowToAnswer, 10)
    searching = search.Search(executor, load().anomalies)
    assert searching.start()
    executor.blocking.add("commit")
    assert searching._news(searching._look(schedule, searching._news)) == []
    executor.close()


def test_a_read_across_a_commit_is_stale_but_not_dirty():
    steps = [
        *(("begin", 0, "a1"), ("read", 0, "c1")),
        *(("begin", 1, "a2"), ("commit", 1, {"c1": "x", "c2": "x"})),
        *(("read", 0, "c2"), ("commit", 0, {})),
    ]
    assert list(replay(stores.Plain, steps)) == ["A1"]


def test_a_blind_write_that_nobody_saw_is_not_held_against_the_store():
    steps = [
        *(("begin", 0, "a1"), ("begin", 1, "a2"), ("commit", 1, {"c1": "y"})),
        *(("begin", 2, "a3"), ("read", 2, "c1"), ("commit", 0, {"c1": "x"}), ("commit", 2, {"c1": "z"})),
    ]
    assert replay(stores.ThomasWriteRule, steps) == {}


def test_every_schedule_can_be_run():
    everything = frozenset(METHODS)
    found = {name: witness_of(each) for name, each in load().anomalies.items()}
    assert [name for name in found if found[name] is None] == ["A7", "phantom-read", "repeated-effect"]
    witnesses = filter(None, found.values())
    assert {flaw(each) for each in (*witnesses, *interleavings(everything), *samples(everything))} == {None}
    assert len({repr(each) for each in samples(everything)}) > 80
    assert max(len(programs(each)) for each in samples(everything)) == 5


def test_an_anomaly_that_is_not_kept_gets_its_witness_from_z3():
    assert "lost-update" in replay(stores.Plain, z3_search(load().anomalies["lost-update"]))


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([("begin", 0, "a1")], "end with `commit` or `abort`"),
        ([("read", 0, "c1"), ("commit", 0, {})], "must begin first"),
        ([("jump", 0)], "is not a step"),
        ([["begin", 0, "a1"]], "is not a step"),
        ([("begin", 0, "a1"), ("commit", 0, {"c1": 1})], "are strings"),
        ([("begin", 0, "a1"), ("ready", 0, 0), ("commit", 0, {})], "has not issued"),
        ([("begin", 0, "a1"), ("commit", 0, {}), ("retract", 0)], "has no `retract`"),
    ],
)
def test_steps_that_cannot_be_run_are_refused(steps, words):
    with pytest.raises(UsageError, match=words):
        replay(stores.Plain, steps)


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"commit": None}, r"add `def commit\(self, tx, writes\)`"),
        ({"commit": lambda self, tx: None}, r"write `def commit\(self, tx, writes\)`"),
        ({"plan": lambda self, tx, tool: None}, "has no `offer`"),
        ({"refusals": ("Busy",)}, "lists exception classes"),
    ],
)
def test_a_malformed_adapter_is_shown_the_right_form(members, words):
    with pytest.raises(UsageError, match=words):
        conform(type("Mine", (stores.Plain,), members))


def test_an_instance_is_not_a_target():
    with pytest.raises(UsageError, match="needs a new store"):
        conform(stores.Plain())


def test_the_file_of_stores_is_a_target():
    assert "lost-update" in replay(f"{Path(stores.__file__)}:Plain", RACE)
