"""What a running runtime finishes by itself. Most of these move a clock, and sweep by hand."""

import asyncio
import gc
import multiprocessing
import threading
import time
import weakref

import pytest
from effects_world import World, until

from latticework import Runtime
from latticework.runtimes.gated import Unsettled


def sweep(runtime):
    runtime.background.work(runtime.background.sweep())


@pytest.fixture
def world(tmp_path):
    return World(f"sqlite:///{tmp_path}/agents.db")


def beside(world, **options):
    return world.declare_on(Runtime("gated", world.url, clock=world.clock, backoff=0, **options))


def die_after_the_commit(world, *calls):
    world.begin(*calls)._commit()


def test_it_waits_for_the_lease_and_needs_the_tools(world):
    die_after_the_commit(world, "mail bob")
    stranger = Runtime("gated", world.url, clock=world.clock)
    stranger.declare("fax", print, "irreversible")
    sweep(beside(world))
    world.outlast_leases()
    before = world.runtime.outbox.ledgers()
    sweep(stranger)
    sweep(beside(world, recovers=False))
    assert (world.log, world.runtime.outbox.ledgers()) == ([], before)
    sweep(beside(world))
    assert (world.log, world.unfinished()) == (["mail bob"], [])


def test_a_doubt_waits_for_a_person_and_the_rest_then_follows(world):
    tx = world.begin("mail ada", "mail bob")
    tx._commit()
    tx._worker.start().function()  # and it dies with the answer unwritten
    world.outlast_leases()
    sweep(world.runtime)
    assert world.unfinished() == [("mail", "in doubt"), ("mail", "not sent")]
    world.runtime.resolve_effect(world.keys[0], "happened")
    sweep(world.runtime)
    assert world.log == ["mail ada"], "the person may have another finding to record"
    world.outlast_leases()
    sweep(world.runtime)
    assert world.log == ["mail ada", "mail bob"]


def test_what_is_behind_a_doubt_can_be_dropped_before_it_is_free_to_go(world):
    world.faults = {"mail": ["lose"]}
    with pytest.raises(Unsettled) as raised:
        world.run("mail ada", "mail bob", "mail eve")
    doubt, behind, _ = raised.value.effects
    world.runtime.resolve_effect(behind.key, "dropped")
    world.runtime.resolve_effect(doubt.key, "happened")
    assert (world.runtime.recover(), world.log) == ([], ["mail ada", "mail eve"])


@pytest.mark.parametrize("left", ["mail room", "book room"])
def test_a_tool_that_is_run_for_a_dead_worker_is_outside_the_helpers_work(world, left):
    tx = world.begin(left)
    if left == "mail room":
        tx._commit()
    world.outlast_leases()
    world.faults = {name: [lambda: world.runtime.get("address")] * 3 for name in ("mail", "cancel")}
    world.run("save room")
    assert (world.log[-2:], world.unfinished()) == ([left.replace("book", "cancel"), "save room"], [])


def test_an_effect_that_keeps_being_refused_is_tried_ever_less_often(world):
    world.faults, tried = {"mail": ["refuse"] * 15}, []
    with pytest.raises(Unsettled):
        world.run("mail bob")
    for minute in range(1, 17):
        calls = len(world.keys)
        world.outlast_leases()
        sweep(world.runtime)
        tried += [minute] * (len(world.keys) > calls)
    assert (tried, world.log) == ([1, 2, 4, 8, 16], ["mail bob"])


@pytest.mark.parametrize("recovers", [True, False])
def test_a_slow_agent_in_a_live_process_is_left_alone(world, recovers):
    own, other = beside(world, recovers=recovers), beside(world)
    tx = own.begin("slow")
    tx.call("book", "hotel")
    for _ in range(12):
        world.clock.now += own.lease / 4
        sweep(other), sweep(own)
    tx.commit()
    assert world.log == ["book hotel"]


def test_a_retraction_is_finished(world):
    world.run("book hotel", then=lambda tx: tx.write("trip", True))
    world.faults = {"cancel": ["refuse"] * 3}
    with pytest.raises(Unsettled):
        world.runtime.retract(1)
    for _ in range(2):
        world.outlast_leases()
        sweep(world.runtime)
    assert (world.log, world.runtime.get("trip")) == (["book hotel", "cancel hotel"], None)


def test_an_async_tool_waits_for_its_programs_loop_and_runs_there(tmp_path):
    loops = []

    async def mail():
        loops.append(asyncio.get_running_loop())

    async def program():
        await runtime.arun("agent", lambda tx: None)
        await asyncio.to_thread(until, lambda: not runtime.outbox.ledgers())
        return asyncio.get_running_loop()

    url = f"sqlite:///{tmp_path}/agents.db"
    with Runtime("gated", url, clock=lambda: 0) as dead, Runtime("gated", url, lease=0.2) as runtime:
        for each in (dead, runtime):
            each.declare("mail", mail, "irreversible")
        tx = dead.begin("agent")
        tx.call("mail")
        tx._commit()
        assert runtime.background.sweep() == []
        assert [asyncio.run(program())] == loops


@pytest.mark.parametrize("in_a_loop", [False, True])
def test_closing_lets_the_call_under_way_end_and_leaves_no_doubt(world, in_a_loop):
    async def program():
        runtime.transaction("agent")  # from now on this is its loop
        runtime.close()

    die_after_the_commit(world, "mail ada", "mail bob")
    runtime, called = world.declare_on(Runtime("gated", world.url, lease=4)), threading.Event()
    world.faults = {"mail": [lambda: (called.set(), runtime.background.stopped.wait(30), time.sleep(0.05))]}
    assert called.wait(30)
    asyncio.run(program()) if in_a_loop else runtime.close()
    assert (world.log, world.unfinished()) == (["mail ada"], [("mail", "not sent")])


def test_closing_waits_for_a_call_that_has_only_just_begun(world, monkeypatch):
    die_after_the_commit(world, "mail ada")
    start, called, closed = threading.Thread.start, threading.Event(), threading.Event()

    def start_and_stall(thread):
        start(thread)
        if thread.name == "latticework-effects":
            closed.wait(30)

    monkeypatch.setattr(threading.Thread, "start", start_and_stall)
    world.faults = {"mail": [lambda: (called.set(), runtime.background.stopped.wait(30), time.sleep(0.05))]}
    runtime = Runtime("gated", world.url, lease=4)
    world.declare_on(runtime)
    assert called.wait(30)
    runtime.close()
    assert (world.log, world.unfinished()) == (["mail ada"], [])
    closed.set()


def test_the_thread_does_not_keep_its_runtime(world):
    runtime = Runtime("gated", world.url)
    stopped, kept = runtime.background.stopped, weakref.ref(runtime)
    del runtime
    gc.collect()
    assert kept() is None and stopped.is_set()


def test_the_child_of_a_fork_does_not_wait_for_its_parents_loop(tmp_path):
    async def mail():
        pass

    def child():
        runtime.run("agent", lambda tx: None)
        dead = Runtime("gated", url, clock=lambda: 0)
        for each in (dead, runtime):
            each.declare("mail", mail, "irreversible")
        tx = dead.begin("agent")
        tx.call("mail")
        tx._commit()
        until(lambda: not runtime.outbox.ledgers())

    async def program():
        await runtime.arun("agent", lambda tx: None)
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join(60)
        return process.exitcode

    url = f"sqlite:///{tmp_path}/agents.db"
    with Runtime("gated", url, lease=0.4) as runtime:
        assert asyncio.run(program()) == 0
