"""Once the commit stands, whatever happens next says so."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest
from effects_world import World, new_url
from postgres import Server

from latticework import Runtime, StoreError, Unrepeatable
from latticework.runtimes.gated import Unsettled
from latticework.runtimes.stores import sqlite


def states(unsettled):
    return unsettled.operation, [(effect.name, effect.state) for effect in unsettled.effects]


def test_sqlite_is_locked_just_as_a_send_is_to_be_recorded(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "PATIENCE", 0.01)
    world = World(new_url("sqlite", tmp_path))
    with closing(sqlite3.connect(tmp_path / "agents.db", isolation_level=None)) as other:
        world.faults = {"pay": [lambda: other.execute("BEGIN IMMEDIATE")]}
        with pytest.raises(Unsettled, match="Operation 1 stands") as raised:
            world.run("pay rent", "mail bob")
    assert states(raised.value) == (1, [("pay", "in doubt"), ("mail", "not sent")])
    assert not isinstance(raised.value, StoreError) and isinstance(raised.value.__cause__, StoreError)
    world.outlast_leases()
    assert (world.runtime.recover(), world.log) == ([], ["pay rent", "mail bob"])


def test_postgres_stops_just_as_a_send_is_to_be_recorded():
    server = Server()
    try:
        world = World(server.url())
        world.faults = {"mail": [server.stop]}
        with pytest.raises(Unsettled) as raised:
            world.run("mail bob")
        assert states(raised.value) == (1, [("mail", "in doubt")])
    finally:
        server.destroy()


@pytest.mark.parametrize("is_async", [False, True])
def test_a_failure_of_any_statement_never_hides_the_commit(tmp_path, is_async):
    def attempt(statements):
        (folder := tmp_path / str(statements)).mkdir()
        world = World(new_url("sqlite", folder), tries=2)
        world.faults, send = {"pay": ["refuse"]}, world.runtime.store._send

        def send_or_fail(*args):
            nonlocal statements
            statements -= 1
            if statements == -1:
                error = sqlite3.OperationalError("database is locked")
                error.sqlite_errorname = "SQLITE_BUSY"
                raise error
            return send(*args)

        def work(tx):
            tx.write("paid", True)
            tx.call("pay", "rent")

        world.runtime.store._send = send_or_fail
        try:
            asyncio.run(world.runtime.arun("a", work)) if is_async else world.runtime.run("a", work)
            outcome = "done"
        except (StoreError, Unsettled) as error:
            outcome = getattr(error, "operation", None)
        world.runtime.store._send = send
        with world.runtime:
            return outcome, world.runtime.get("paid")

    outcomes = set()
    for statements in range(200):
        outcomes.add(outcome := attempt(statements))
        if outcome[0] == "done":
            break
    assert outcomes == {(None, None), (1, True), ("done", True)}


def test_an_interrupt_during_the_release_says_that_the_operation_stands(world):
    def interrupt():
        raise KeyboardInterrupt

    world.faults = {"mail": [interrupt]}
    with pytest.raises(KeyboardInterrupt) as raised:
        world.run("mail bob")
    assert "Operation 1 had committed" in raised.value.__notes__[0]


def test_a_failure_in_work_that_has_committed_by_hand_says_so_too(world):
    def commit_and_fail(tx):
        tx.commit()
        raise StoreError("the disk is full")

    with pytest.raises(Unrepeatable, match="Operation 1 stands") as raised:
        world.run("mail bob", then=commit_and_fail)
    assert (raised.value.operation, world.log) == (1, ["mail bob"])


def mailer(url=None, is_async=True, **options):
    """A runtime whose `mail` cancels the tasks in `victims` while it is under way."""
    runtime, sent, victims = Runtime("gated", url, **options), [], []

    async def mail(to):
        for task in victims:
            task.cancel()
        await asyncio.sleep(0.001)
        sent.append(to)

    def mail_from_a_thread(to):
        cancelled = threading.Event()
        victims[0].get_loop().call_soon_threadsafe(lambda: (victims[0].cancel(), cancelled.set()))
        assert cancelled.wait(60)
        sent.append(to)

    runtime.declare("mail", mail if is_async else mail_from_a_thread, "irreversible")
    return runtime, sent, victims


async def two_mails(tx):
    await tx.acall("mail", "ada")
    await tx.acall("mail", "bob")
    return "done"


@pytest.mark.parametrize("store", ["memory", "sqlite"])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_cancellation_lets_the_outbox_finish_and_reaches_the_next_await(store, is_async, tmp_path):
    runtime, sent, victims = mailer(new_url(store, tmp_path), is_async)
    results = []

    async def worker():
        victims.append(asyncio.current_task())
        while len(results) < 3:
            results.append(await runtime.arun("agent", two_mails))

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(worker())
    assert (results, sent, runtime.unfinished_effects()) == (["done"], ["ada", "bob"], [])


def test_a_with_block_is_still_cancelled_and_its_transaction_tells():
    runtime, sent, victims = mailer()

    async def main():
        victims.append(asyncio.current_task())
        with pytest.raises(asyncio.CancelledError):
            async with runtime.transaction("agent") as tx:
                await two_mails(tx)
        return tx.status

    assert (asyncio.run(main()), sent) == ("committed", ["ada", "bob"])


def test_a_time_out_that_ends_with_the_run_is_not_raised_later():
    runtime, limits = Runtime("gated"), []

    async def mail():
        limits[0].reschedule(0)
        await asyncio.sleep(0.001)

    async def main():
        async with asyncio.timeout(None) as limit:
            limits.append(limit)
            await runtime.arun("agent", lambda tx: tx.acall("mail"))
        await asyncio.sleep(0.001)
        return limit.expired(), asyncio.current_task().cancelling()

    runtime.declare("mail", mail, "irreversible")
    assert asyncio.run(main()) == (True, 0)


def test_a_tool_that_hangs_has_a_lease_more_and_then_blocks_nobody():
    runtime, tasks = Runtime("gated", lease=0.05), []

    async def send(hangs):
        if hangs:
            tasks[0].cancel()
            await asyncio.Event().wait()

    async def main():
        tasks.append(asyncio.current_task())
        with pytest.raises(Unsettled) as raised:
            await runtime.arun("agent", lambda tx: tx.acall("send", True))
        return raised.value

    runtime.declare("send", send, "irreversible", resources=["inbox"])
    assert states(asyncio.run(main())) == (1, [("send", "in doubt")])
    runtime.run("next", lambda tx: tx.call("send", False))


@pytest.mark.parametrize("store", ["memory", "sqlite"])
@pytest.mark.parametrize("level", ["L4", "gated"])
def test_of_many_short_time_outs_just_those_that_return_have_committed(store, level, tmp_path):
    runtime, sent = Runtime(level, new_url(store, tmp_path)), set()

    async def send(n):
        await asyncio.sleep(0.002)
        sent.add(n)

    async def call(n):
        async def work(tx):
            await asyncio.sleep(0.001)
            tx.write(f"order/{n}", n)
            if level == "gated":
                await tx.acall("send", n)

        try:
            await asyncio.wait_for(runtime.arun("agent", work), n / 10_000 if n < 99 else 60)
        except TimeoutError:
            return None
        return n

    async def main():
        return {await call(n) for n in range(100)} - {None}

    runtime.tools.offer("send", send)
    returned = asyncio.run(main())
    assert 0 < len(returned) < 100 and returned == set(runtime.state().values())
    if level == "gated":
        assert (sent, runtime.unfinished_effects()) == (returned, [])


def test_a_cancellation_is_not_withdrawn_along_with_a_time_out():
    runtime, limits, sent = Runtime("gated"), [], []

    async def mail():
        limit, task = limits[-1]
        limit.reschedule(0)
        await asyncio.sleep(0.001)
        task.cancel()
        await asyncio.sleep(0.001)
        sent.append(1)

    async def worker():
        for _ in range(3):
            async with asyncio.timeout(None) as limit:
                limits.append((limit, asyncio.current_task()))
                await runtime.arun("agent", lambda tx: tx.acall("mail"))

    runtime.declare("mail", mail, "irreversible")
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(worker())
    assert sent == [1]


def test_a_failure_of_the_store_before_the_commit_names_what_is_not_undone(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "PATIENCE", 0.01)
    world = World(new_url("sqlite", tmp_path))
    with closing(sqlite3.connect(tmp_path / "agents.db", isolation_level=None)) as other:
        world.faults = {"book": [lambda: other.execute("BEGIN IMMEDIATE")]}
        with pytest.raises(Unsettled) as raised:
            world.run("book hotel")
    assert states(raised.value) == (None, [("book", "in doubt")])


def test_a_time_out_before_the_commit_undoes_what_has_happened(tmp_path):
    world = World(new_url("sqlite", tmp_path))

    async def work(tx):
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        world.faults = {"lock": [lambda: loop.call_soon_threadsafe(task.cancel)]}
        await tx.acall("book", "hotel")
        await tx.acall("lock", "room")

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(world.runtime.arun("agent", work))
    assert (world.log[2:], world.unfinished()) == (["unlock room", "cancel hotel"], [])
