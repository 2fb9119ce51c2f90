"""asyncio, alone and with threads."""

import asyncio
import socket
import threading

import pytest
from races.scenes import HISTORY, outcomes, together

from latticework import ScenarioError, assert_race_free, find_races, shared

LOCK = asyncio.Lock()


def counting(runs, guard=None, pause=lambda: asyncio.sleep(0)):
    async def scenario():
        counts = shared({"n": 0})

        async def increment():
            seen = counts["n"]
            await pause()
            counts["n"] = seen + 1

        async def locked():
            async with guard:
                await increment()

        await asyncio.gather(*((locked if guard else increment)() for _ in range(runs)))

    return scenario


@pytest.mark.parametrize(
    "pause", [lambda: asyncio.sleep(0), lambda: asyncio.sleep(999), lambda: asyncio.to_thread(int)]
)
def test_a_lost_update_across_an_await(pause):
    report = find_races(counting(2, pause=pause))
    assert "lost-update" in report.anomalies
    assert find_races(counting(2, pause=pause), replay=report.schedule).anomalies == report.anomalies
    assert assert_race_free(counting(3, pause=pause), ignore=HISTORY).schedules >= 36


@pytest.mark.parametrize("guard", [LOCK, asyncio.Semaphore(), asyncio.Condition()])
def test_a_lock_from_before_the_scenario(guard):
    assert_race_free(counting(3, guard))


def test_no_task_comes_between_two_awaits():
    async def nothing():
        async with asyncio.Lock():  # it is free, so this does not suspend
            await asyncio.Queue().put(1)

    assert_race_free(counting(2, pause=nothing))


def test_but_a_thread_does():
    async def scenario():
        counts = shared({"n": 0})
        writer = asyncio.get_running_loop().run_in_executor(None, counts.__setitem__, "n", 10)
        counts["n"] += 1
        await writer

    assert "lost-update" in find_races(scenario).anomalies


def test_a_thread_can_overtake_the_task_that_started_it():
    async def main():
        cells = shared({"x": 0})
        writer = asyncio.get_running_loop().run_in_executor(None, cells.__setitem__, "x", 1)
        seen = cells["x"]
        await writer
        return seen

    assert outcomes(lambda: asyncio.run(main())) == {0, 1}


def test_an_event_loop_in_each_thread():
    def scenario():
        counts = shared({"n": 0})

        async def increment():
            counts["n"] += 1

        together(*[lambda: asyncio.run(increment())] * 2)
        return counts["n"]

    assert outcomes(scenario) == {1, 2}


def test_tasks_on_different_items_take_one_schedule():
    async def scenario():
        counts = shared({})

        async def increment(key):
            counts[key] = counts.get(key, 0) + 1
            await asyncio.sleep(1)
            counts[key] += 1

        async with asyncio.TaskGroup() as group:
            for key in range(5):
                group.create_task(increment(key))
        assert counts == dict.fromkeys(range(5), 2)

    assert assert_race_free(scenario).schedules == 1


def test_parents_that_hold_every_slot_while_they_wait_for_children():
    async def scenario():
        slots = asyncio.Semaphore(2)

        async def child():
            async with slots:
                pass

        async def parent():
            async with slots:
                await asyncio.create_task(child())

        await asyncio.gather(parent(), parent())

    text = str(find_races(scenario))
    assert "child waits for the semaphore, held by parent and parent#2 tests/" in " ".join(text.split())
    assert "parent waits for child to end" in text


def test_a_thread_lock_that_is_held_across_an_await():
    async def scenario():
        lock = threading.Lock()

        async def work():
            with lock:
                await asyncio.sleep(1)

        await asyncio.gather(work(), work())

    text = str(find_races(scenario))
    assert "waits for the lock, held by work" in text
    assert "waits for its event loop" in text


def test_queues_and_events():
    async def main():
        line, go = asyncio.Queue(1), asyncio.Event()

        async def send(item):
            await go.wait()
            await line.put(item)

        senders = asyncio.gather(send("a"), send("b"))
        go.set()
        got = await line.get() + await line.get()
        await senders
        return got

    assert outcomes(lambda: asyncio.run(main())) == {"ab", "ba"}


@pytest.mark.parametrize(("limit", "expected"), [(10, {"done"}), (2, {"late"})])
def test_time_outs_are_virtual_and_sleeps_do_not_add_up(limit, expected):
    async def main():
        cells = shared({})

        async def work(key):
            cells[key] = 0
            await asyncio.sleep(4)
            cells[key] = 1

        try:
            await asyncio.wait_for(asyncio.gather(*map(work, "abc")), limit)
        except TimeoutError:
            return "late"
        return "done"

    assert outcomes(lambda: asyncio.run(main())) == expected


def test_a_cancellation_can_come_at_any_await():
    async def main():
        cells = shared({"x": 0})

        async def work():
            cells["x"] = 1
            await asyncio.sleep(0)
            cells["x"] = 2

        async def fail():
            cells["y"] = 1
            raise ValueError

        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(work())
                group.create_task(fail())
        except ExceptionGroup:
            return cells["x"]

    assert outcomes(lambda: asyncio.run(main())) == {0, 1, 2}


def test_who_ends_first_is_a_choice():
    async def main():
        cells = shared({})

        async def work(name):
            return cells.setdefault(name, name)

        return "".join([await each for each in asyncio.as_completed([work("a"), work("b")])])

    assert outcomes(lambda: asyncio.run(main())) == {"ab", "ba"}


def test_a_socket_is_an_error_and_no_deadlock():
    async def scenario():
        near, far = socket.socketpair()
        with near, far:
            near.setblocking(False)
            await asyncio.get_running_loop().sock_recv(near, 1)

    with pytest.raises(ScenarioError, match=r"waits for a socket or a subprocess at .*test_tasks.py"):
        find_races(scenario)
