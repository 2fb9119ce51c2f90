from dataclasses import replace
from functools import partial
from unittest.mock import patch

import pytest

from latticework.models import protocols
from latticework.models.machine import Refused, step
from latticework.models.protocol import Protocol
from latticework.proofs import subjects
from latticework.proofs.claims.code import explored
from latticework.proofs.lockstep import mutants as bugs
from latticework.proofs.lockstep.drivers.sqlite import BesideSqlite
from latticework.proofs.lockstep.exhaust import exhaust
from latticework.proofs.lockstep.pair import Divergence, diverges, perform, witness
from latticework.proofs.lockstep.sample import sample
from latticework.proofs.model import Model, Mutant
from latticework.proofs.subjects.protocols import EFFECTS, TOOL_AND_CELL
from latticework.runtimes.core.protocols import RUNTIMES
from latticework.runtimes.engine import log
from latticework.runtimes.stores import sql
from latticework.spec.discovery import declared, declared_in
from latticework.spec.immutable import Map

MODELS = {model.name: model for model in declared(subjects, Model) if model.code}
OURS = [*(name for name in RUNTIMES if name != "gated"), "queue", "reducer", "sandbox"]


def begin(op, agent):
    return step("begin", op=op, agent=agent, cells=frozenset({"c1"}), tool=None, replica=None)


RACE = [
    begin(0, "a1"),
    begin(1, "a2"),
    step("commit", op=1, writes=Map(c1="x")),
    step("commit", op=0, writes=Map()),
]


def test_every_protocol_of_a_runtime_has_a_driver():
    machines = {each.machine.name for each in declared(protocols, Protocol)}
    assert set(OURS[:7]) <= machines & RUNTIMES.keys() <= MODELS.keys()


def test_a_replay_gives_the_real_history_in_the_machines_names():
    machine = MODELS["snapshot"].machine
    assert perform(MODELS["snapshot"], RACE) == machine.history(machine.replay(RACE)[-1])
    with pytest.raises(Refused):
        perform(MODELS["ssi"], RACE)


def test_the_wrong_runtime_diverges_and_the_witness_is_what_it_really_did():
    mismatched = replace(MODELS["ssi"], code=MODELS["snapshot"].code)
    found = witness(mismatched, diverges(mismatched, RACE))
    assert ([op.id for op in found.history], found.refusal.guard) == ([1, 0], "is_fresh")


def test_the_explorer_tries_this_many_steps():
    assert exhaust(MODELS["pinned"], EFFECTS | {"steps": 0}) == (55, 105, 240, True)
    assert exhaust(MODELS["pinned"], EFFECTS | {"steps": 7}) == (151, 309, 675, True)


def test_a_verdict_keeps_its_bound_on_steps_though_its_first_scope_did_not_need_it():
    model = MODELS["reducer"]
    outcome = explored(model.code).by_explorer(model, Map(cells=1, ops=1))
    assert (outcome.bounds["steps"], outcome.detail.endswith("every run.")) == (6, True)


def test_a_bug_in_state_that_the_abstraction_drops_needs_the_whole_state():
    change = bugs.trusts_its_last_read.change
    with patch.object(change.owner, change.attribute, change.replacement):
        assert exhaust(MODELS["pinned"], TOOL_AND_CELL | {"steps": 0}).is_cut  # by the machine's state alone
        with pytest.raises(Divergence, match="pin_holds") as caught:
            exhaust(MODELS["pinned"], TOOL_AND_CELL | {"steps": 6})
    assert [each.action for each in caught.value.steps] == ["offer", "begin", "offer", "read", "commit"]


@pytest.mark.parametrize("column", ["value", "writer", "changes", "agent", "restored", "front"])
def test_sqlite_beside_memory_shows_any_column_that_an_upsert_drops(column):
    model = MODELS["locking"]
    model = replace(model, code=replace(model.code, driver=partial(BesideSqlite, model.code.driver)))
    upsert = sql._PUT_CELL.replace(f"excluded.{column}", f"latticework_cells.{column}")
    with patch.object(sql, "_PUT_CELL", upsert), pytest.raises(Divergence, match="StoresDiffer"):
        sample(model, model.code.sampled, runs=20, steps=40)


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
@pytest.mark.parametrize("name", OURS)
def test_hypothesis_refinement_on_each_durable_store(name, new_url):
    model = MODELS[name]
    sample(model, model.code.sampled, runs=4, steps=40, new_url=new_url)


def test_every_bug_in_the_code_is_given_to_a_model_to_catch():
    given = {mutant.change for model in MODELS.values() for mutant in model.mutants}
    assert [bug.name for bug in declared_in([bugs], Mutant) if bug.change not in given] == []


@pytest.mark.parametrize(
    ("name", "bug", "shortest"), [("ssi", bugs.trusts_readers, 4), ("causal", bugs.restores_nothing, 3)]
)
def test_hypothesis_finds_a_bug_and_dropping_steps_leaves_none_to_spare(name, bug, shortest):
    model = MODELS[name]
    with patch.object(bug.change.owner, bug.change.attribute, bug.change.replacement):
        with pytest.raises(Divergence) as caught:
            # With every feature on, few runs have a stale commit that writes nothing.
            plain = {"cells": 1, "values": 1, "tools": 0, "effects": 0, "deletes": 0, "merges": 0}
            sample(model, model.code.sampled | plain, runs=200, steps=40)
        steps = caught.value.steps
        assert not any(diverges(model, steps[:n] + steps[n + 1 :]) for n in range(len(steps)))
    assert shortest <= len(steps) <= shortest + 2


def test_hypothesis_reaches_reads_of_the_past():
    model = MODELS["snapshot"]
    as_of_now = patch.object(log, "as_of", lambda store, cells, time: store.look(cells)[1])
    with as_of_now, pytest.raises(Divergence, match="differs"):
        sample(model, model.code.sampled, runs=200, steps=40)
