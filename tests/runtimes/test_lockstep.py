from dataclasses import replace
from unittest.mock import patch

import pytest

from latticework.models import protocols
from latticework.models.machine import Refused, step
from latticework.models.protocol import Protocol
from latticework.proofs.lockstep import Divergence, perform
from latticework.proofs.lockstep.exhaust import exhaust
from latticework.proofs.lockstep.mutants import MUTANTS
from latticework.proofs.lockstep.pair import diverges, refinements, witness
from latticework.proofs.lockstep.sample import sample
from latticework.runtimes import log
from latticework.runtimes.core.protocols import RUNTIMES
from latticework.spec.discovery import declared
from latticework.spec.immutable import Map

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
    assert set(OURS[:7]) <= machines & RUNTIMES.keys() <= refinements().keys()


def test_a_replay_gives_the_real_history_in_the_machines_names():
    machine = refinements()["snapshot"].machine
    assert perform("snapshot", RACE) == machine.history(machine.replay(RACE)[-1])
    with pytest.raises(Refused):
        perform("ssi", RACE)


def test_the_wrong_runtime_diverges_and_the_witness_is_what_it_really_did():
    known = refinements()
    mismatched = replace(known["ssi"], driver=known["snapshot"].driver)
    found = witness(mismatched, diverges(mismatched, RACE))
    assert ([op.id for op in found.history], found.refusal.guard) == ([1, 0], "is_fresh")


def test_the_explorer_tries_this_many_steps():
    pinned = refinements()["pinned"]
    assert exhaust(pinned, pinned.explored[2]) == (55, 105, 240)


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
@pytest.mark.parametrize("name", OURS)
def test_hypothesis_refinement_on_each_durable_store(name, new_url):
    refinement = refinements()[name]
    sample(refinement, refinement.sampled, runs=4, steps=40, new_url=new_url)


@pytest.mark.parametrize(("name", "shortest"), [("trusts-readers", 4), ("restores-nothing", 3)])
def test_hypothesis_finds_a_bug_and_dropping_steps_leaves_none_to_spare(name, shortest):
    (mutant,) = (each for each in MUTANTS if each.name == name)
    refinement = refinements()[mutant.subject]
    with patch.object(mutant.owner, mutant.function, mutant.replacement):
        with pytest.raises(Divergence) as caught:
            sample(refinement, refinement.sampled, runs=200, steps=40)
        steps = caught.value.steps
        assert not any(diverges(refinement, steps[:n] + steps[n + 1 :]) for n in range(len(steps)))
    assert shortest <= len(steps) <= shortest + 2


def test_hypothesis_reaches_reads_of_the_past():
    refinement = refinements()["snapshot"]
    with patch.object(log, "as_of", lambda store, cell, now, time: now), pytest.raises(Divergence):
        sample(refinement, refinement.sampled, runs=200, steps=40)
