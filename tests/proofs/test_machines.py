import pickle

import pytest

from latticework.extensions import load
from latticework.models.base import BASE
from latticework.models.machine import Refused, step
from latticework.models.state import history
from latticework.proofs import explore, witness
from latticework.proofs.goals import exhibits
from latticework.proofs.plan import Plan, bounds
from latticework.proofs.solver import bmc
from latticework.spec.immutable import Map

PLAN = Plan(load())
ANOMALIES = PLAN.catalogue.anomalies


def begin(op, *cells, agent="a1"):
    return step("begin", op=op, agent=agent, cells=frozenset(cells), tool=None, replica=None)


def commit(op, **writes):
    return step("commit", op=op, writes=Map(writes))


def retract(*ids):
    return step("retract", ids=frozenset(ids))


def refused_by(row, *steps):
    stop = witness.refusal(PLAN.rows[row].machine, steps)
    return stop and (stop.frame, stop.guard)


@pytest.mark.parametrize(
    ("row", "states"),
    [("L0", 2835), ("L1", 2451), ("L2", 2355), ("snapshot", 2579), ("locking", 2525), ("pinned", 2355)],
)
def test_state_counts(row, states):
    assert explore.count(PLAN.rows[row].machine, bounds(agents=2, values=2, ops=2)) == states


def test_retraction_restores_the_latest_surviving_value_without_moving_the_clock():
    end = BASE.replay([begin(0), commit(0, c1="x"), begin(1), commit(1, c1="y", c2="y"), retract(1)])[-1]
    assert (end.memory, end.writer, end.clock) == ({"c1": "x"}, {"c1": 0}, 2)
    assert [op.aborted for op in history(end)] == [False, True]


def test_a_refused_attempt_is_in_the_history_only_if_it_left_an_effect():
    sent = [step("issue", op=0, effect=0), step("land", op=0, effect=0)]
    assert history(BASE.replay([begin(0, "c1"), step("abandon", op=0)])[-1]) == []
    [op] = history(BASE.replay([begin(0, "c1"), *sent, step("abandon", op=0)])[-1])
    assert (op.aborted, op.read_set, op.write_set, op.co) == (True, set(), set(), (0,))


@pytest.mark.parametrize(("row", "guard"), [("L1", "validate_reads"), ("ssi", "is_fresh")])
def test_a_change_and_back_is_a_conflict_but_the_same_value_is_not(row, guard):
    start = [begin(0), commit(0, c1="x"), begin(1, "c1"), begin(2)]
    assert refused_by(row, *start, commit(2, c1="y"), begin(3), commit(3, c1="x"), commit(1)) == (8, guard)
    assert refused_by(row, *start, commit(2, c1="x"), commit(1)) is None


@pytest.mark.parametrize("row", ["L2", "causal"])
def test_a_cascade_goes_all_the_way(row):
    chain = [begin(0), commit(0, c1="x"), begin(1, "c1"), commit(1, c2="x"), begin(2, "c2"), commit(2)]
    assert refused_by(row, *chain, retract(0, 1))[0] == 7
    assert refused_by(row, *chain, retract(0, 1, 2)) is None


def test_a_finished_operation_cannot_commit():
    with pytest.raises(Refused, match="is_open"):
        BASE.replay([begin(0), commit(0), commit(0)])


@pytest.mark.parametrize("name", ["A1", "A2", "A3", "lost-update", "partial-batch"])
def test_z3_and_the_explorer_find_runs_of_one_length(name):
    small = bounds(agents=2, ops=2, tools=int(name == "A2"), effects=int(name == "partial-batch"), steps=6)
    goal = exhibits(BASE, ANOMALIES[name])
    assert len(bmc.search(BASE, small, goal)) == len(explore.search(BASE, small, goal))


@pytest.mark.parametrize("row", ["L1", "locking", "ssi"])
def test_unrolling_confirms_what_one_step_excludes(row):
    machine, small = PLAN.rows[row].machine, bounds(agents=2, values=2, ops=3, steps=7)
    goal = exhibits(machine, ANOMALIES["A1"])
    assert bmc.excluded(machine, small, goal)
    assert bmc.unroll(machine, small, goal) is None


def test_a_false_lemma_cannot_hide_a_witness():
    def nothing_commits(s):
        return not s.log

    machine = BASE.extended("misled", lemmas=[nothing_commits])
    assert len(bmc.search(machine, bounds(agents=2, ops=2, steps=4), exhibits(machine, ANOMALIES["A1"]))) == 4


def test_a_map_is_immutable_and_survives_pickling():
    mapping = Map({"c1": "x"})
    with pytest.raises(TypeError):
        mapping["c2"] = "y"
    assert mapping["c2"] is None
    assert type(pickle.loads(pickle.dumps(mapping))) is Map
