"""Retraction undoes what it can, and refuses what it cannot."""

import asyncio

import pytest
from effects_world import World

from latticework import Runtime, check
from latticework.runtimes.errors import NotRetractable, RetractedRead
from latticework.runtimes.gated import Unsettled
from latticework.spec.errors import UsageError


def writes(tx):
    tx.write("plan", 1)


def reads(tx):
    tx.read("plan")


def test_a_retraction_undoes_the_last_commit_first(stored_world):
    world = stored_world
    first = world.run("book hotel", "save notes", then=writes)
    world.run("book car", then=reads)
    assert [operation.id for operation in world.runtime.retract(first.id)] == [1, 2]
    assert world.log[3:] == ["cancel car", "erase notes", "cancel hotel"]
    assert (world.runtime.get("plan"), world.runtime.outbox.ledgers()) == (None, [])
    assert not check(world.runtime.history()).found


def test_another_runtime_neither_retracts_nor_compacts_a_store_with_an_outbox(tmp_path):
    url = f"sqlite:///{tmp_path}/agents.db"
    with Runtime("gated", url) as gated:
        gated.declare("mail", lambda: None, "irreversible")
        gated.run("agent", lambda tx: (tx.write("plan", 2), tx.call("mail")))
        gated.lower_to("L4")
        with Runtime("L4", url) as plain:
            before = plain.history()
            for attempt in (lambda: plain.retract(1), plain.compact):
                with pytest.raises(UsageError, match=r'open it as Runtime\("gated"'):
                    attempt()
            assert (plain.history(), plain.get("plan")) == (before, 2)
        assert gated.compact() == 1


def test_an_irreversible_effect_of_a_dependent_refuses_it_and_nothing_changes(stored_world):
    world = stored_world
    world.run("book hotel", then=writes)
    world.run("mail bob", then=reads)
    with pytest.raises(
        NotRetractable, match="2 cannot be retracted: it has released `mail`, which cannot be undone"
    ):
        world.runtime.retract(2)
    with pytest.raises(NotRetractable, match="operation 2 by agent depends on it and has released `mail`"):
        world.runtime.retract(1)
    assert (world.runtime.recover(), world.log) == ([], ["book hotel", "mail bob"])
    world.run(then=reads)


@pytest.mark.parametrize("fault", ["refuse", "lose"])
def test_an_unsent_effect_does_not_refuse_it_but_one_in_doubt_does(world, fault):
    world.faults = {"mail": [fault] * 3}
    with pytest.raises(Unsettled):
        world.run("book hotel", "mail bob")
    if fault == "lose":
        with pytest.raises(NotRetractable, match="may or may not have released `mail`"):
            world.runtime.retract(1)
    else:
        asyncio.run(world.runtime.aretract(1))
        assert (world.runtime.recover(), world.log) == ([], ["book hotel", "cancel hotel"])


def test_an_effect_of_a_weaker_runtime_is_irreversible(tmp_path):
    url = f"sqlite:///{tmp_path}/agents.db"
    Runtime("L4", url).run("agent", lambda tx: tx.issue("fax", lambda: None).perform())
    with pytest.raises(NotRetractable, match="`fax`"):
        World(url).runtime.retract(1)


@pytest.mark.parametrize("by_hand", [False, True])
def test_while_its_compensation_fails_an_operation_stands_but_nothing_is_built_on_it(stored_world, by_hand):
    world, told = stored_world, []
    world.runtime.on_retract(told.append)
    world.run("book hotel", then=writes)
    world.faults = {"cancel": ["refuse"] * 3}
    with pytest.raises(Unsettled, match="Operation 1 stands") as raised:
        world.runtime.retract(1)
    with pytest.raises(RetractedRead):
        world.run("mail bob", then=reads)
    assert (world.runtime.get("plan"), world.runtime.compact(), told) == (1, 0, [])
    if by_hand:
        world.runtime.resolve_effect(raised.value.effects[0].key, "undone")
    assert world.runtime.recover() == []
    assert (world.runtime.get("plan"), len(told), world.log[1:]) == (
        None,
        1,
        [] if by_hand else ["cancel hotel"],
    )
    assert not check(world.runtime.history()).found


def test_compaction_stops_at_an_unsettled_operation_and_drops_old_ledgers(world):
    world.run("book hotel")
    world.faults = {"mail": ["refuse"] * 3}
    with pytest.raises(Unsettled):
        world.run("mail bob")
    assert (world.runtime.compact(), world.runtime.store.scan("undoable")) == (1, [])
    world.runtime.recover()
    assert world.runtime.compact() == 1
