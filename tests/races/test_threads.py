"""Threads, pools and what they wait for."""

import queue
import threading
import time
from collections import deque
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, as_completed, wait
from time import sleep

import pytest
from races.scenes import HISTORY, increments, outcomes, together

from latticework import assert_race_free, find_races, shared

# An app makes these when it is imported, before anything is patched.
LOCK, OTHER, RLOCK, CONDITION = threading.Lock(), threading.Lock(), threading.RLock(), threading.Condition()


@pytest.mark.parametrize(("runs", "every", "distinct"), [(2, 6, 4), (3, 90, 36)])
def test_counts(runs, every, distinct):
    assert assert_race_free(increments(runs), ignore=HISTORY, reduce=False).schedules == every
    assert assert_race_free(increments(runs), ignore=HISTORY).schedules == distinct


def test_runs_on_different_items_take_one_schedule():
    assert assert_race_free(increments(5, same=False)).schedules == 1


@pytest.mark.parametrize(
    "lock", [LOCK, RLOCK, CONDITION, threading.Semaphore(), threading.BoundedSemaphore()]
)
def test_a_lock_is_respected_and_is_a_choice(lock):
    def scenario():
        counts, order = shared({"n": 0}), []

        def work(name):
            with lock:
                counts["n"] += 1
                order.append(name)

        together(lambda: work("a"), lambda: work("b"))
        return counts["n"], "".join(order)

    assert outcomes(scenario) == {(2, "ab"), (2, "ba")}
    assert_race_free(scenario)


def test_a_lock_that_is_let_go_in_between_does_not_help():
    def scenario():
        counts = shared({"n": 0})

        def work():
            with LOCK:
                seen = counts["n"]
            with LOCK:
                counts["n"] = seen + 1

        together(work, work)

    assert "lost-update" in find_races(scenario).anomalies


def test_a_deadlock_says_who_waits_for_what_and_leaves_the_locks_free():
    def forwards():
        with LOCK, OTHER:
            pass

    def backwards():
        OTHER.acquire()
        LOCK.acquire()
        LOCK.release()
        OTHER.release()

    report = find_races(lambda: together(forwards, backwards))
    assert (report.deadlock, report.preemptions) == (True, 1)
    assert "forwards waits for the lock#2, held by backwards  tests/races/test_threads.py" in str(report)
    assert "backwards waits for the lock, held by forwards" in str(report)
    assert "the scenario waits for forwards to end" in str(report)
    assert not LOCK.locked() and not OTHER.locked()


def test_parents_that_hold_every_slot_while_they_wait_for_children():
    def scenario():
        slots = threading.Semaphore(2)

        def child():
            with slots:
                pass

        def parent():
            with slots:
                together(child)

        together(parent, parent)

    text = str(find_races(scenario))
    assert "child waits for the semaphore, held by parent and parent#2" in text
    assert "parent waits for child to end" in text


def test_a_full_pool_is_a_deadlock_too():
    def scenario():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: pool.submit(int).result()).result()

    assert "waits for a worker of its pool, which has 1" in str(find_races(scenario))


def test_either_item_can_free_the_worker_that_a_third_needs():
    def scenario():
        cells = shared({"a": 0, "b": 0})
        with ThreadPoolExecutor(2) as pool:
            pool.submit(cells.__setitem__, "a", 1)
            pool.submit(cells.__setitem__, "b", 1)
            return pool.submit(lambda: (cells["a"], cells["b"])).result()

    assert outcomes(scenario) == {(1, 0), (0, 1), (1, 1)}


def test_a_pool_from_before_the_scenario():
    with ThreadPoolExecutor(2) as pool:
        pool.submit(int).result()

        def scenario():
            counts = shared({"n": 0})
            list(pool.map(lambda _: counts.__setitem__("n", counts["n"] + 1), range(2)))

        assert "lost-update" in find_races(scenario).anomalies
        assert pool.submit(int).result() == 0


@pytest.mark.parametrize(
    "first",
    [lambda fs: next(as_completed(fs)), lambda fs: max(wait(fs, None, FIRST_COMPLETED).done, key=fs.index)],
)
def test_who_ends_first_is_a_choice(first):
    def scenario():
        cells = shared({})
        with ThreadPoolExecutor(2) as pool:
            futures = [pool.submit(cells.setdefault, name, name) for name in "ab"]
            return first(futures).result(), "a" in cells and "b" in cells

    assert outcomes(scenario) == {(name, both) for name in "ab" for both in (False, True)}


def test_a_condition_and_a_barrier():
    def scenario():
        cells, barrier, seen = shared({}), threading.Barrier(2), []

        def consume():
            with CONDITION:
                CONDITION.wait_for(lambda: "x" in cells)
            barrier.wait()
            seen.append((cells["x"], cells["y"]))

        def produce():
            with CONDITION:
                cells["x"] = 1
                CONDITION.notify()
            cells["y"] = 2
            barrier.wait()

        together(consume, produce)
        return seen[0]

    assert outcomes(scenario) == {(1, 2)}


def test_a_lost_wake_up():
    def scenario():
        condition = threading.Condition()

        def sleeper():
            with condition:
                condition.wait()

        def waker():
            with condition:
                condition.notify()

        together(sleeper, waker)

    assert "sleeper waits for a condition" in str(find_races(scenario))


@pytest.mark.parametrize("kind", [queue.Queue, queue.SimpleQueue, lambda: queue.Queue(1)])
def test_the_order_in_a_queue_is_a_choice(kind):
    def scenario():
        line, got = kind(), []
        together(lambda: line.put("a"), lambda: line.put("b"), lambda: got.extend([line.get(), line.get()]))
        return "".join(got)

    assert outcomes(scenario) == {"ab", "ba"}


def test_a_sleep_takes_no_time_and_orders_nothing():
    def scenario():
        cells, began = shared({}), time.monotonic()

        def write(after):
            sleep(after)
            cells["x"] = after

        together(lambda: write(3600), lambda: write(7200))
        return cells["x"], time.monotonic() - began

    assert outcomes(scenario) == {(3600, 7200), (7200, 7200)}


@pytest.mark.parametrize(("slow", "expected"), [(1, {True}), (100, {False})])
def test_a_time_out_comes_only_if_the_other_is_slower(slow, expected):
    def scenario():
        ready, got = threading.Event(), []
        together(lambda: (time.sleep(slow), ready.set()), lambda: got.append(ready.wait(50)))
        return got[0]

    assert outcomes(scenario) == expected


def test_a_timer_may_fire_at_any_point():
    def scenario():
        cells = shared({"x": 0})
        timer = threading.Timer(60, cells.__setitem__, ("x", 1))
        timer.start()
        seen = cells["x"]
        timer.join()
        return seen

    assert outcomes(scenario) == {0, 1}


@pytest.mark.parametrize("pause", [lambda: time.sleep(0.01), tuple])
def test_polling_ends(pause):
    def scenario():
        cells = shared({"ready": False})

        def poll():
            while not cells["ready"]:
                pause()
            assert cells["value"] == 1

        together(poll, lambda: cells.update(value=1, ready=True))

    assert_race_free(scenario)


def test_polling_for_what_never_comes_is_a_deadlock():
    def scenario():
        cells = shared({"ready": False})
        while not cells["ready"]:
            time.sleep(1)

    assert "the scenario polls for ever" in str(find_races(scenario))


def test_a_counted_loop_is_no_poll():
    def scenario():
        cells, seen = shared({"x": 0}), deque()  # which does not show that the loop gets anywhere

        def look():
            for pause in (1, 1, 1, 1, 1):
                seen.append(cells["x"])
                time.sleep(pause)

        together(look, lambda: cells.update(x=1))
        return sum(seen)

    assert outcomes(scenario) == set(range(6))


def test_a_daemon_is_not_waited_for_and_is_not_left_behind():
    def scenario():
        cells = shared({})

        def beat():
            while True:
                time.sleep(1)

        threading.Thread(target=beat, daemon=True).start()
        threading.Thread(target=queue.Queue().get, daemon=True).start()
        together(lambda: cells.update(a=1), lambda: cells.update(a=2))

    before = threading.active_count()
    assert_race_free(scenario)
    for thread in threading.enumerate()[before:]:
        thread.join(10)
    assert threading.active_count() <= before


def test_an_exception_in_a_thread_fails_the_schedule():
    def scenario():
        cells = shared({})
        together(lambda: cells.update(x=1), lambda: cells["x"])

    report = find_races(scenario)
    assert isinstance(report.error, KeyError)
    assert report.preemptions == 0
