"""The point of no return: no effect is repeated, and one that is stranded is named and on record."""

import asyncio
import multiprocessing
import os
import random
import runpy
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from latticework import Conflict, Runtime, StoreError, Unrepeatable, check
from latticework.runtimes.engine import queueing
from latticework.runtimes.engine.places import whole_line
from latticework.runtimes.errors import LeaseExpired, Locked, StaleRead, ToolChanged
from latticework.spec.errors import UsageError

FORK = multiprocessing.get_context("fork")
GUARDED = ["locking", "L1", "L2", "L3", "L4"]


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def put(runtime, cell, value):
    return runtime.run("writer", lambda tx: (tx.write(cell, value), tx)[1]).id


def shop(runtime):
    """Offers `charge`, and returns what it is called with."""
    charges = []
    runtime.tools.offer("charge", lambda what="card": charges.append(what) or "receipt")
    return charges


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def line(runtime, cell):
    return whole_line(runtime.store, cell)


def seller(runtime, world):
    def tool(name):
        def call(agent):
            with world.open("a") as file:
                file.write(f"{name} {agent}\n")

        return call

    for name in ("charge", "mail"):
        runtime.tools.offer(name, tool(name))
    return runtime


def take_a_seat(runtime, number, all_have_read):
    def book(tx):
        try:
            seats = tx.read("seats")
        finally:
            if tx.attempt == 1:
                all_have_read.wait(60)
        time.sleep(random.Random(number).uniform(0.002, 0.006))
        if seats:
            tx.call("charge", tx.agent)
            tx.write("seats", seats - 1)
            tx.write(f"booking/{tx.agent}", seats)
            tx.call("mail", tx.agent)

    runtime.run(str(number), book)


def threads(runtime, url, world):
    barrier = threading.Barrier(20)
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda number: take_a_seat(runtime, number, barrier), range(20)))


def processes(runtime, url, world):
    barrier = FORK.Barrier(20)

    def main(number):
        take_a_seat(seller(Runtime(runtime.name, url), world), number, barrier)

    children = [FORK.Process(target=main, args=(number,)) for number in range(20)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0] * 20


def tasks(runtime, url, world, call="acall"):
    async def use(tx, tool):
        return await tx.acall(tool, tx.agent) if call == "acall" else tx.call(tool, tx.agent)

    async def book(tx):
        seats = tx.read("seats")
        await asyncio.sleep(random.Random(tx.agent).uniform(0.002, 0.006))
        if seats:
            await use(tx, "charge")
            tx.write("seats", seats - 1)
            tx.write(f"booking/{tx.agent}", seats)
            await use(tx, "mail")

    async def main():
        await asyncio.gather(*(runtime.arun(str(number), book) for number in range(20)))

    asyncio.run(main())


def tasks_that_call_as_threads_do(runtime, url, world):
    tasks(runtime, url, world, "call")


@pytest.mark.parametrize(
    ("store", "agents", "level"),
    [
        *((store, each, "L4") for store in ("sqlite", "postgres") for each in (threads, tasks, processes)),
        *(("memory", each, level) for each in (threads, tasks) for level in (*GUARDED, "gated")),
        *((store, tasks_that_call_as_threads_do, "L4") for store in ("memory", "sqlite")),
        ("memory", tasks_that_call_as_threads_do, "gated"),
    ],
)
def test_twenty_agents_and_ten_seats(make, agents, level, tmp_path):
    runtime = seller(make(level), tmp_path / "world")
    put(runtime, "seats", 10)
    agents(runtime, make.url, tmp_path / "world")
    booked = [cell.removeprefix("booking/") for cell in runtime.state("booking/")]
    calls = Counter((tmp_path / "world").read_text().splitlines())
    assert (len(booked), runtime.get("seats")) == (10, 0)
    assert calls == Counter(f"{name} {agent}" for name in ("charge", "mail") for agent in booked)
    assert (len(runtime.history()), check(runtime.history()).found) == (21, ())
    assert runtime.store.scan("claims") == []


def test_the_example(capsys):
    asyncio.run(runpy.run_path(str(Path(__file__).parents[2] / "examples/seats.py"))["main"]())
    assert capsys.readouterr().out == "10 bookings, 10 charges, 10 mails\n10 agents found it sold out\n"


@pytest.mark.parametrize("level", ["L1", "L4"])
@pytest.mark.parametrize("bare", [False, True])
def test_a_conflict_before_the_effect_costs_a_retry_and_no_effect(make, level, bare):
    runtime = make(level)
    charges = shop(runtime)

    def work(tx):
        price = tx.read("price")
        if tx.attempt == 1:
            put(runtime, "price", 2)
        return (
            tx.issue("charge", lambda: charges.append(price)).perform() if bare else tx.call("charge", price)
        )

    assert runtime.run("a", work) == (None if bare else "receipt")
    assert (charges, [op.aborted for op in runtime.history()]) == ([2], [False, False])


def test_by_hand_a_call_is_refused_instead_of_waiting():
    runtime = Runtime()
    charges, first, second = shop(runtime), runtime.begin("first"), runtime.begin("second")
    for tx in (first, second):
        tx.write("n", tx.read("n") or tx.agent)
    first.call("charge", "first")
    with pytest.raises(Locked, match="held by first"):
        second.call("charge", "second")
    first.commit()
    with pytest.raises(StaleRead):
        second.call("charge", "second")
    assert charges == ["first"]


def test_agents_that_only_share_a_read_think_once():
    runtime, thoughts = Runtime(), []
    charges = shop(runtime)

    async def work(tx):
        thoughts.append(tx.read("price"))
        await asyncio.sleep(0)
        await tx.acall("charge")

    async def main():
        await asyncio.gather(*(runtime.arun("a", work) for _ in range(10)))

    asyncio.run(main())
    assert (len(thoughts), len(charges)) == (10, 10)


@pytest.mark.parametrize("level", GUARDED)
@pytest.mark.parametrize("touch", ["read", "write"])
def test_a_cell_touched_later_is_waited_for_ahead_of_those_who_only_wait(level, touch):
    runtime, called = Runtime(level), threading.Event()
    charges, go_on = shop(runtime), threading.Event()

    def work(tx):
        tx.read("seats")
        tx.call("charge")
        called.set()
        assert go_on.wait(60)
        tx.write("till", (tx.read("till") if touch == "read" else 0) + 1)

    with ThreadPoolExecutor(2) as pool:
        holder = runtime.begin("holder", place=runtime.enqueue("holder", ["till"]))
        irrevocable = pool.submit(runtime.run, "a", work)
        assert called.wait(60)
        waiter = pool.submit(runtime.run, "waiter", lambda tx: tx.read("till"), queue=["seats", "till"])
        until(lambda: len(line(runtime, "till")) == 2)
        go_on.set()
        until(lambda: len(line(runtime, "till")) == 3)
        holder.write("till", 10)
        holder.commit()
        irrevocable.result(60)
        assert (waiter.result(60), charges) == (11 if touch == "read" else 1, ["card"])


def test_of_two_that_deadlock_over_later_cells_one_raises_and_one_commits(make):
    runtime, both_called = make(), threading.Barrier(2)
    charges = shop(runtime)

    def attempt(cells):
        def work(tx):
            tx.read(cells[0])
            tx.call("charge", cells)
            both_called.wait(60)
            tx.write(cells[1], tx.read(cells[1]) or cells)

        runtime.run(cells, work)

    with ThreadPoolExecutor(2) as pool:
        errors = [each.exception(60) for each in [pool.submit(attempt, cells) for cells in ("ab", "ba")]]
    (error,) = filter(None, errors)
    assert (type(error), error.effects, sorted(charges)) == (Unrepeatable, ("0:charge",), ["ab", "ba"])
    assert "waiting for this operation" in error.__cause__.__notes__[0]
    assert [(op.aborted, op.co) for op in runtime.history()] == [
        (True, ("0:charge",)),
        (False, ("0:charge",)),
    ]


@pytest.mark.parametrize("level", ["snapshot", *GUARDED])
def test_an_attempt_that_is_lost_all_the_same_is_not_run_again(level):
    runtime = Runtime(level)
    charges = shop(runtime)

    def work(tx):
        tx.write("n", tx.read("n") or 1)
        tx.call("charge")
        put(runtime, "n", 2)  # from L1 up this would wait for ever, and below it makes the attempt stale

    with pytest.raises(Unrepeatable, match="not run again, as it has already called 0:charge") as caught:
        runtime.run("a", work)
    assert not isinstance(caught.value, Conflict) and caught.value.operation is None
    assert (charges, check(runtime.history()).found) == (["card"], ("leaked-effect",))


def test_an_unguarded_operation_waits_for_the_queue_instead_of_repeating():
    runtime = Runtime("L0")
    charges, place = shop(runtime), runtime.enqueue("holder", ["n"])
    assert place.ready()
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(runtime.run, "a", lambda tx: (tx.call("charge"), tx.write("n", 1)))
        until(lambda: len(line(runtime, "n")) == 2)
        place.release()
        done.result(60)
    assert (charges, runtime.get("n")) == (["card"], 1)


def test_a_tool_that_runs_an_operation_on_its_callers_cell_does_not_hang():
    runtime = Runtime(lease=10_000)
    runtime.tools.offer("nested", lambda: put(runtime, "n", 1))

    async def work(tx):
        tx.read("n")
        await tx.acall("nested")

    with pytest.raises(Unrepeatable, match="held by a"):
        asyncio.run(runtime.arun("a", work))


@pytest.mark.parametrize("way", ["run", "with"])
def test_a_tool_that_goes_after_the_effect_is_no_conflict_to_retry(way):
    runtime = Runtime()
    charges = shop(runtime)

    def work(tx):
        tx.call("charge")
        runtime.tools.withdraw("charge")

    with pytest.raises(Unrepeatable) as caught:
        if way == "run":
            runtime.run("a", work)
        with runtime.transaction("a") as tx:
            work(tx)
    assert (type(caught.value.__cause__), charges) == (ToolChanged, ["card"])


def test_a_failure_of_the_store_after_an_effect_does_not_say_that_nothing_changed(monkeypatch):
    runtime = Runtime()
    shop(runtime)

    def fail(entry):
        raise StoreError("the disk is full")

    monkeypatch.setattr(runtime.store, "append", fail)
    with pytest.raises(Unrepeatable, match=r"0:charge.*disk is full"):
        runtime.run("a", lambda tx: tx.call("charge"))


@pytest.mark.parametrize("error", [ValueError, StopIteration, KeyboardInterrupt])
def test_the_works_own_error_comes_out_as_it_is_and_names_the_effect(error):
    runtime = Runtime()
    shop(runtime)

    def work(tx):
        tx.call("charge")
        raise error

    with pytest.raises(error) as caught:
        runtime.run("a", work)
    assert "already called 0:charge" in caught.value.__notes__[0]
    assert runtime.store.scan("claims") == []


@pytest.mark.parametrize("level", ["locking", "L4"])
@pytest.mark.parametrize("rival", [False, True])
def test_a_lapsed_lease_loses_the_attempt_only_if_another_took_its_cell(make, level, rival):
    clock = Clock()
    runtime = make(level, clock=clock)
    charges = shop(runtime)

    def work(tx):
        tx.write("n", tx.read("n") or "slow")
        tx.call("charge")
        clock.now += 61
        if rival:
            put(runtime, "n", "rival")

    if rival:
        with pytest.raises(Unrepeatable) as caught:
            runtime.run("a", work)
        assert isinstance(caught.value.__cause__, LeaseExpired)
    else:
        runtime.run("a", work)
    assert (charges, runtime.get("n")) == (["card"], "rival" if rival else "slow")
    assert [op.aborted for op in runtime.history() if op.co] == [rival]


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
@pytest.mark.parametrize("level", ["L0", "L4"])
def test_the_effect_of_a_killed_process_is_in_the_history_once(make, level):
    def doomed():
        runtime = Runtime(level, make.url)
        runtime.tools.offer("charge", lambda: os.kill(os.getpid(), signal.SIGKILL))
        runtime.run("victim", lambda tx: (tx.read("n"), tx.call("charge")))

    child = FORK.Process(target=doomed)
    child.start()
    child.join()
    runtime = make(level, clock=lambda: time.time() + 61)
    for _ in range(2):  # before another has needed its cell, and after
        assert [(op.agent, op.aborted, op.co) for op in runtime.history() if op.co] == [
            ("victim", True, ("0:charge",))
        ]
        assert check(runtime.history()).found == ("leaked-effect",)
        put(runtime, "n", 1)


def test_a_retraction_waits_for_an_operation_that_has_made_its_call(make):
    runtime = make()
    shop(runtime)
    source, tx = put(runtime, "date", "June 14"), runtime.begin("booker")
    tx.write("flight", tx.read("date"))
    tx.call("charge")
    with ThreadPoolExecutor(1) as pool:
        retraction = pool.submit(runtime.retract, source)
        until(lambda: len(line(runtime, "date")) == 2)
        booking = tx.commit()
        assert [operation.id for operation in retraction.result(60)] == [source, booking]
    assert runtime.store.scan("claims") == []


@pytest.mark.parametrize("inner", ["L4", "gated"])
@pytest.mark.parametrize("how", ["run", "by hand", "in a task"])
def test_the_effect_of_an_operation_inside_the_work_is_not_repeated_either(inner, how):
    runtime, other, helpers = Runtime(), Runtime(inner), []
    charges = shop(other)

    async def help_slowly(helper):
        helper.call("charge")
        await asyncio.sleep(0.01)

    async def work(tx):
        tx.read("n")
        if how == "run":
            other.run("helper", lambda helper: helper.call("charge"))
        elif how == "by hand":
            (helper := other.begin("helper")).call("charge")
            helper.commit()
        else:
            helpers.append(asyncio.create_task(other.arun("helper", help_slowly)))
            await asyncio.sleep(0) if tx.attempt == 1 else await asyncio.gather(*helpers)
        put(runtime, "n", 1)

    async def main():
        with pytest.raises(Unrepeatable, match="already called charge"):
            await runtime.arun("a", work)
        await asyncio.gather(*helpers[:1])

    asyncio.run(main())
    assert charges == ["card"]


def test_a_run_does_not_wait_out_the_lease_of_a_call_made_by_hand_in_its_thread(monkeypatch):
    monkeypatch.setattr(queueing, "GRACE", 0)
    runtime = Runtime(lease=10_000)
    shop(runtime)
    tx = runtime.begin("a")
    tx.read("n")
    tx.call("charge")
    with pytest.raises(Locked):
        put(runtime, "n", 1)
    assert tx.commit() == 1


def test_a_plain_read_that_would_block_the_holders_loop_says_what_to_use():
    def outcomes(read):
        runtime = Runtime()
        shop(runtime)

        async def work(tx):
            await tx.acall("charge")
            tx.write("revenue", (await read(tx) or 0) + 1)
            await asyncio.sleep(0.05)

        async def main():
            return await asyncio.gather(*(runtime.arun("a", work) for _ in range(5)), return_exceptions=True)

        return [str(error) for error in asyncio.run(main()) if error], runtime.get("revenue")

    async def plainly(tx):
        return tx.read("revenue")

    errors, revenue = outcomes(plainly)
    assert len(errors) == 5 - revenue and all("await tx.aread" in error for error in errors)
    assert outcomes(lambda tx: tx.aread("revenue")) == ([], 5)


def test_a_cell_written_after_the_effect_is_taken_at_once():
    runtime = Runtime()
    charges, first, second = shop(runtime), runtime.begin("first"), runtime.begin("second")
    first.call("charge", "first")
    first.write("c", 1)
    second.read("c")
    with pytest.raises(Locked):
        second.call("charge", "second")
    assert (first.commit(), charges) == (1, ["first"])


@pytest.mark.parametrize("waiter", ["two calls side by side", "a contribution"])
def test_what_has_not_gone_stale_waits_for_the_holder_and_is_not_refused(waiter):
    runtime = Runtime("L1")
    charges = shop(runtime)
    holder = runtime.begin("holder")
    holder.read("n")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(holder.call, "charge", "holder").result()

    async def main():
        asyncio.get_running_loop().call_later(0.01, holder.commit)
        async with runtime.transaction("a") as tx:
            tx.add("n", 1)
            if waiter != "a contribution":
                await asyncio.gather(tx.acall("charge"), tx.acall("charge"))

    asyncio.run(main())
    assert (runtime.get("n"), len(charges)) == (1, 1 if waiter == "a contribution" else 3)


@pytest.mark.parametrize("level", ["L4", "gated"])
def test_a_read_only_tool_answers_at_once_holds_nothing_and_may_be_called_again(level):
    runtime, asked = Runtime(level), []
    runtime.tools.offer("weather", lambda: asked.append(1) or "fine", read_only=True)

    def work(tx):
        tx.read("date")
        assert (tx.call("weather"), asyncio.run(tx.acall("weather"))) == ("fine", "fine")
        if tx.attempt == 1:
            put(runtime, "date", "June 21")

    runtime.run("a", work)
    last = runtime.history()[-1]
    assert (len(asked), last.io, last.planned_tool.partition("@")[0]) == (4, (), "weather")


def test_declare_says_that_it_needs_gated():
    with pytest.raises(UsageError, match=r'needs Runtime\("gated"\)'):
        Runtime().declare("charge", print, "pivot")


@pytest.mark.parametrize("how", ["offered", "read-only", "held", "pivot"])
def test_sync_tools_under_acall_run_side_by_side(how):
    runtime = Runtime("gated" if how in ("held", "pivot") else "L4")
    together = threading.Barrier(40)  # more than the loop's own executor has threads
    if how == "pivot":
        runtime.declare("meet", lambda: together.wait(30), "pivot")
    else:
        runtime.tools.offer("meet", lambda: together.wait(30), read_only=how == "read-only")

    async def main():
        await asyncio.gather(*(runtime.arun("a", lambda tx: tx.acall("meet")) for _ in range(40)))

    asyncio.run(main())
    assert (len(runtime.history()), together.broken) == (40, False)


def test_an_effect_that_is_cancelled_while_it_waits_for_a_cell_has_not_landed():
    runtime = Runtime()
    charges, place = shop(runtime), runtime.enqueue("holder", ["n"])

    async def main():
        task = asyncio.create_task(runtime.arun("a", lambda tx: (tx.read("n"), tx.acall("charge"))[1]))
        await asyncio.sleep(0)
        assert len(line(runtime, "n")) == 2
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    assert (charges, runtime.history(), line(runtime, "n")) == ([], [], (place.token,))
