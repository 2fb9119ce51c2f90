"""A pivot gives its answer before the commit, and is never made twice."""

import asyncio
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from effects_world import Refused, World, give_up

from latticework import Runtime, check
from latticework.runtimes.errors import Locked
from latticework.runtimes.gated import Unsettled
from latticework.spec.errors import UsageError


def test_it_answers_at_once_and_what_follows_is_held(stored_world):
    world = stored_world
    with world.runtime.transaction("agent") as tx:
        tx.call("book", "hotel")
        assert tx.call("charge", "card") == "card #1"
        tx.call("mail", "bob")
        assert world.log == ["book hotel", "charge card"]
    assert world.runtime.history()[0].co == ("0:book", "1:charge", "2:mail")
    assert (world.unfinished(), world.runtime.store.scan("claims")) == ([], [])


def test_a_declined_card_is_tried_once_undoes_the_attempt_and_books_nothing(stored_world):
    world = stored_world
    world.faults = {"charge": ["refuse"] * 3}

    def work(tx):
        tx.write("booking", True)
        for call in ("book hotel", "charge card", "mail bob"):
            tx.call(*call.split())

    with pytest.raises(Refused):
        world.runtime.run("agent", work)
    assert (world.faults["charge"], world.log) == (["refuse"] * 2, ["book hotel", "cancel hotel"])
    assert (world.runtime.state(), world.unfinished(), check(world.runtime.history()).found) == ({}, [], ())


def test_the_agent_can_act_on_a_refusal(world):
    world.faults = {"charge": ["refuse"]}
    with world.runtime.transaction("agent") as tx:
        with pytest.raises(Refused):
            tx.call("charge", "card")
        tx.call("charge", "voucher")
    assert world.log == ["charge voucher"]


def test_a_stale_attempt_is_undone_before_its_pivot(world):
    def work(tx):
        date = tx.read("date")
        tx.call("book", "hotel")
        if tx.attempt == 1:
            world.runtime.run("user", lambda other: other.write("date", "June"))
        tx.call("charge", str(date))

    world.runtime.run("agent", work)
    assert world.log == ["book hotel", "cancel hotel", "book hotel", "charge June"]


def test_a_failure_after_it_undoes_the_rest_and_leaves_it_on_record(stored_world):
    world = stored_world
    with pytest.raises(Unsettled, match=r"did not commit.*charge.*not undone") as raised:
        world.run("book hotel", "charge card", "book car", "mail bob", then=give_up)
    assert world.log == ["book hotel", "charge card", "book car", "cancel car", "cancel hotel"]
    for _ in range(2):  # until a person has made it good, nothing changes
        assert [effect.state for effect in world.runtime.recover()] == ["not undone"]
        assert check(world.runtime.history()).found == ("leaked-effect",)
    world.runtime.resolve_effect(raised.value.effects[0].key, "undone")
    assert (len(world.runtime.history()), check(world.runtime.history()).found) == (1, ())


@pytest.mark.parametrize("deduplicates", [False, True])
def test_one_in_doubt_is_never_sent_for_an_attempt_that_is_over(deduplicates):
    runtime, calls = Runtime("gated", backoff=0, tries=2), []

    def charge():
        calls.append(1)
        raise TimeoutError

    runtime.declare("charge", charge, "pivot", deduplicates=deduplicates)
    with pytest.raises(Unsettled, match="in doubt"):
        runtime.run("agent", lambda tx: tx.call("charge"))
    assert ([effect.state for effect in runtime.recover()], len(calls)) == (["in doubt"], 1 + deduplicates)


def test_a_crash_after_it_is_reported_and_not_run_again(durable_url):
    def doomed():
        World(durable_url).run(
            "book hotel", "charge card", then=lambda tx: os.kill(os.getpid(), signal.SIGKILL)
        )

    child = multiprocessing.get_context("fork").Process(target=doomed)
    child.start()
    child.join()
    world = World(durable_url)
    world.outlast_leases()
    assert [(effect.name, effect.state) for effect in world.runtime.recover()] == [("charge", "not undone")]
    assert (world.log, check(world.runtime.history()).found) == (["cancel hotel"], ("leaked-effect",))


def test_it_waits_for_earlier_epochs(world):
    first = world.begin("mail card")
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(world.run, "charge card")
        while len(world.runtime.outbox.ledgers()) < 2:
            time.sleep(0.001)
        first.commit()
        second.result(60)
    assert world.log == ["mail card", "charge card"]


@pytest.mark.parametrize("booked_first", [False, True])
@pytest.mark.parametrize("resources", [[], ["till"]])
def test_twenty_agents_and_ten_seats(booked_first, resources):
    runtime, charges, holds = Runtime("gated"), [], []
    runtime.declare("charge", lambda: charges.append(1), "pivot", resources=resources)
    runtime.declare("hold", lambda: holds.append(1), "reversible", undo=lambda: holds.pop())
    runtime.run("airline", lambda tx: tx.write("seats", 10))

    async def book(tx):
        seats = tx.read("seats")
        await asyncio.sleep(0)
        if seats:
            if booked_first:
                await tx.acall("hold")
            await tx.acall("charge")
            tx.write("seats", seats - 1)

    async def main():
        await asyncio.wait_for(asyncio.gather(*(runtime.arun(str(n), book) for n in range(20))), 50)

    asyncio.run(main())
    assert (len(charges), len(holds), runtime.get("seats")) == (10, 10 * booked_first, 0)
    assert check(runtime.history()).found == ()


def test_a_wait_for_a_cell_and_a_wait_for_an_epoch_cannot_hang_each_other():
    world = World(clock=time.time, lease=10_000)
    first_has_paid, second_has_paid = threading.Event(), threading.Event()

    def first(tx):
        tx.call("charge", "one")
        tx.call("mail", "bob")
        first_has_paid.set()
        assert second_has_paid.wait(60)
        tx.read("n")

    def second(tx):
        assert first_has_paid.wait(60)
        tx.read("n")
        tx.call("charge", "two")
        tx.call("mail", "bob")
        second_has_paid.set()

    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(world.runtime.run, "agent", work) for work in (first, second)]
        assert [type(run.exception(60)) for run in runs] == [Unsettled, type(None)]
    assert world.log == ["charge one", "charge two", "mail bob"]


def test_it_cannot_overtake_a_held_effect_nor_be_made_in_a_branch(world):
    with pytest.raises(UsageError, match="would overtake `mail`"):
        world.run("mail bob", "charge card")
    with pytest.raises(UsageError, match="in a branch"):
        world.runtime.branch("agent", 2)[0].call("charge", "card")
    with pytest.raises(UsageError, match="not pivot"):
        world.runtime.declare("charge", print, "pivot", undo=print)
    assert world.log == []


def test_the_truth_of_a_held_call_says_what_to_do(world):
    with pytest.raises(UsageError, match='declare the tool as "pivot"'):
        world.run(then=lambda tx: tx.call("pay", "rent") and tx.write("booked", True))
    assert (world.log, world.runtime.state()) == ([], {})


def test_after_it_a_resource_that_a_later_epoch_has_used_is_no_conflict(stored_world):
    world = stored_world
    tx = world.begin("book hotel", "charge card")
    world.run("mail bob")
    tx.call("mail", "bob")
    assert (tx.epoch, tx.commit(block=False), world.unfinished()) == (2, 2, [])
    assert (world.log[2:], world.runtime.store.scan("lines")) == (["mail bob", "mail bob"], [])


def test_each_call_after_it_renews_the_hold_on_its_cells(world):
    tx, rival = world.begin(), world.begin()
    tx.read("n")
    tx.call("charge", "card")
    for _ in range(3):
        world.clock.now += 40
        tx.call("book", "hotel")
    rival.write("n", 1)
    with pytest.raises(Locked):
        rival.commit()
    assert tx.commit() == 1


def test_a_wait_for_a_cell_after_it_keeps_its_ledger_alive():
    def sleep(seconds):
        world.clock.now += 10
        holder.renew() if world.clock.now < 200 else holder.release()
        world.runtime.recover()

    world = World(sleep=sleep)
    holder = world.runtime.enqueue("holder", ["n"])
    assert holder.ready()
    assert world.run("charge card", then=lambda tx: tx.read("n")).status == "committed"


def test_in_a_deadlock_the_one_that_has_called_no_pivot_is_retried(world):
    charged, queued = asyncio.Event(), asyncio.Event()

    async def early(tx):
        await tx.acall("charge", "card")
        charged.set()
        await queued.wait()
        await tx.aread("seat")

    async def late(tx):  # it holds the cell, and its pivot waits for the earlier epoch
        queued.set()
        await tx.acall("charge", "card")

    async def both():
        first = asyncio.create_task(world.runtime.arun("early", early))
        await charged.wait()
        await asyncio.gather(first, world.runtime.arun("late", late, queue=["seat"]))

    asyncio.run(asyncio.wait_for(both(), 30))
    assert (world.log, world.unfinished()) == (["charge card"] * 2, [])
