import asyncio
import threading

import pytest

from latticework.runtimes.errors import Finished, OutOfTurn, StaleRead, ToolChanged
from latticework.runtimes.runtime import Runtime
from latticework.spec.errors import UsageError
from latticework.traces.api import check


@pytest.mark.parametrize(("level", "expected"), [("L2", [2, 1, 0]), ("L3", [0, 1, 2])])
def test_tasks_that_are_ready_last_first(level, expected):
    runtime, world = Runtime(level), []

    async def send(n):
        for _ in range(10 * (2 - n)):
            await asyncio.sleep(0)
        world.append(n)

    runtime.tools.offer("send", send)
    asyncio.run(runtime.arun("a", lambda tx: asyncio.gather(*(tx.acall("send", n) for n in range(3)))))
    assert world == expected
    assert ("A6" in check(runtime.history()).found) == (level == "L2")


def test_threads_that_are_started_last_first():
    world = []
    with Runtime("L3").transaction("a") as tx:
        effects = [tx.issue("send", lambda n=n: world.append(n)) for n in range(8)]
        threads = [threading.Thread(target=effect.perform) for effect in reversed(effects)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert world == list(range(8))


def test_a_failure_or_a_skip_passes_the_turn_and_only_the_last_can_be_retried():
    runtime = Runtime("L3")
    with runtime.transaction("a") as tx:
        broken, skipped, fine = (
            tx.issue("broken", lambda: 1 / 0),
            tx.issue("skipped", int),
            tx.issue("fine", int),
        )
        skipped.skip()
        with pytest.raises(ZeroDivisionError):
            broken.perform()
        fine.perform(block=False)
        fine.perform(block=False)
        with pytest.raises(OutOfTurn):
            broken.perform()
    assert runtime.history()[0].co == ("2:fine", "2:fine")


def test_waiting_for_an_effect_that_nobody_starts_ends():
    tx = Runtime("L3", lease=0.01).begin("a")
    tx.issue("first", int)
    second = tx.issue("second", int)
    with pytest.raises(OutOfTurn, match="must wait for 0:first"):
        second.perform()
    with pytest.raises(OutOfTurn):
        asyncio.run(second.aperform())


def test_a_cancelled_waiter_does_not_block_later_effects():
    runtime = Runtime("L3")

    async def work(tx):
        gate = asyncio.Event()
        actions = {"slow": gate.wait, "cancelled": int, "last": int}
        slow, cancelled, last = (asyncio.create_task(tx.issue(*each).aperform()) for each in actions.items())
        await asyncio.sleep(0)
        cancelled.cancel()
        await asyncio.wait([cancelled])
        gate.set()
        await asyncio.gather(slow, last)

    asyncio.run(runtime.arun("a", work))
    assert runtime.history()[0].co == ("0:slow", "2:last")


def test_an_effect_under_way_stops_the_commit_and_is_recorded_and_those_behind_it_never_run():
    runtime = Runtime("L3")

    async def main():
        gate = asyncio.Event()
        with pytest.raises(UsageError, match="still under way"):
            async with runtime.transaction("a") as tx:
                slow = asyncio.create_task(tx.issue("slow", gate.wait).aperform())
                behind = asyncio.create_task(tx.issue("behind", int).aperform())
                await asyncio.sleep(0)
        gate.set()
        await slow
        with pytest.raises(Finished):
            await behind

    asyncio.run(main())
    assert [(op.aborted, op.co) for op in runtime.history()] == [(True, ("0:slow",))]


def test_a_refused_attempt_with_an_effect_stays_in_the_history(make):
    runtime = make()
    refused, second = runtime.begin("a"), runtime.begin("a")
    refused.read("n")
    refused.issue("mail", int).perform()
    runtime.run("b", lambda other: other.write("n", 1))
    with pytest.raises(StaleRead):
        refused.commit()
    refused.abandon()
    second.read("n")
    second.issue("mail", int).perform()
    second.commit()
    ours = [(op.aborted, op.co, op.read_set) for op in runtime.history() if op.agent == "a"]
    assert ours == [(True, ("0:mail",), set()), (False, ("0:mail",), {"n"})]
    assert check(runtime.history()).found == ("leaked-effect",)


def test_a_sync_call_of_an_async_tool_is_refused():
    runtime = Runtime()
    runtime.tools.offer("sleep", asyncio.sleep)
    with pytest.raises(UsageError, match="acall"):
        runtime.run("a", lambda tx: tx.call("sleep", 0))
    assert runtime.history() == []


@pytest.mark.parametrize("level", ["L3", "L4"])
def test_every_planned_tool_is_pinned_with_its_signature(make, level):
    runtime = make(level)
    runtime.tools.offer("search", lambda query: None)
    runtime.tools.offer("book", lambda date: None)
    tx = runtime.begin("a")
    tx.plan("search")
    tx.plan("book")
    runtime.tools.offer("book", lambda date, seat: None)
    if level == "L4":
        with pytest.raises(ToolChanged, match="has been replaced by book@"):
            tx.commit()
        with pytest.raises(ToolChanged):
            tx.call("book", "today")
    else:
        tx.commit()
        assert check(runtime.history()).found == ("A2",)


def test_signatures_depend_on_content_only():
    tools = Runtime().tools
    assert tools.offer("t", signature={"a": 1, "b": 2}) == tools.offer("t", signature={"b": 2, "a": 1.0})
    assert tools.offer("t", lambda a=object(): 1) == tools.offer("t", lambda a=object(): 2)  # noqa: B008
    assert tools.offer("t", signature="v2") == "t@v2"
    assert tools.offered() == {"t@v2"}
    with pytest.raises(UsageError, match="no tool `u`"):
        tools.withdraw("u")
    tools.withdraw("t")
    assert tools.offered() == set()
