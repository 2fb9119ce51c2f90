"""A verdict is honest, a failure is told and can be replayed, and nothing stays patched."""

import _thread
import asyncio
import itertools
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from races.scenes import HISTORY, increments, outcomes, together

from latticework import ScenarioError, assert_race_free, find_races, shared
from latticework.proofs.crosscheck import programs
from latticework.spec.errors import UsageError


@pytest.fixture(autouse=True)
def nothing_stays_patched():
    owners = [_thread.LockType, _thread.RLock, queue.SimpleQueue, threading.Thread, threading.Condition, time]
    owners += [Future, ThreadPoolExecutor, asyncio.BaseEventLoop, asyncio.Task, asyncio, threading, queue]
    owners += [datetime, asyncio.Future]
    before = [dict(vars(each)) for each in owners]
    yield
    assert [dict(vars(each)) for each in owners] == before


def test_a_failure_is_told_in_the_users_terms():
    with pytest.raises(AssertionError) as failure:
        assert_race_free(increments(2))
    assert (
        str(failure.value)
        .splitlines()[0]
        .startswith("refuted: lost-update, A1. Schedule 2 fails, with 1 pre")
    )
    rows = [line.split() for line in str(failure.value).splitlines() if line.startswith("  ")]
    assert [" ".join(row[:-1]) for row in rows] == [
        "increment reads n = null",
        "increment#2 reads n = null",
        "increment#2 writes n = 1",
        "increment writes n = 1",
    ]
    assert all(row[-1].startswith("tests/races/scenes.py:") for row in rows)


def test_a_replay_is_the_same_every_time():
    report = find_races(increments(4))
    assert report.preemptions == 1
    again = {str(find_races(increments(4), replay=report.schedule)) for _ in range(10)}
    assert [text.splitlines()[1:] for text in again] == [str(report).splitlines()[1:]]


def test_a_replay_that_passes_is_no_proof():
    with pytest.raises(AssertionError, match="No other was tried"):
        assert_race_free(increments(2, same=False), replay="s1-1a1")


@pytest.mark.parametrize("schedule", ["s1-1a7", "s1-90a1"])
def test_a_schedule_of_another_scenario(schedule):
    with pytest.raises(ScenarioError, match="does not fit"):
        find_races(increments(2), replay=schedule)


def test_past_the_budget_it_samples():
    report = find_races(increments(5), ignore=HISTORY, schedules=20)
    assert (report.verdict, report.schedules) == ("sampled", 20)
    with pytest.raises(AssertionError, match="budget"):
        assert_race_free(increments(5), ignore=HISTORY, schedules=20)


def test_sampling_finds_what_the_search_had_not_reached():
    def scenario():
        cells, order = shared({}), shared({"log": []})

        def work(name):
            order["log"].append(name)
            for _ in range(3):
                cells["x"] = name

        together(*(lambda name=name: work(name) for name in "abc"))
        assert order["log"][0] == "a"

    report = find_races(scenario, schedules=40)
    assert report.verdict == "refuted" and report.schedules > 30


def test_no_shared_state():
    with pytest.raises(ScenarioError, match="no shared state"):
        find_races(lambda: together(lambda: time.sleep(1), lambda: time.sleep(1)))


def test_no_concurrency():
    def scenario():
        cells = shared({})
        together(lambda: cells.update(x=1))
        together(lambda: cells.update(x=2))

    with pytest.raises(ScenarioError, match="no concurrency"):
        find_races(scenario)


def test_state_that_outlives_a_run():
    counts = shared({"n": 0})

    def scenario():
        lock = threading.Lock()

        def work():
            with lock:
                counts["n"] += 1

        together(work, work)
        assert counts["n"] == 2

    with pytest.raises(ScenarioError, match="does not repeat: one schedule passed the first time"):
        find_races(scenario)


def test_steps_that_do_not_repeat():
    turns = itertools.count()

    def scenario():
        cells = shared({})
        cells.get("x") if next(turns) % 2 else cells.update(x=0)
        together(lambda: cells.update(x=1), lambda: cells.update(x=2))

    with pytest.raises(ScenarioError, match=r"does not repeat: after the same 0 steps.*test_verdicts.py"):
        find_races(scenario)


def test_blocking_on_something_unseen():
    out, into = os.pipe()
    try:
        with pytest.raises(ScenarioError, match=r"is stuck at .*test_verdicts.py"):
            find_races(lambda: together(lambda: os.read(out, 1)), patience=0.3)
    finally:
        os.close(into)


def test_a_loop_over_unseen_state():
    def scenario():
        while True:
            pass

    with pytest.raises(ScenarioError, match="the scenario is stuck"):
        find_races(scenario, patience=0.1)


def test_a_loop_without_end():
    def scenario():
        cells = shared({})
        for turn in itertools.count():
            cells["x"] = turn

    with pytest.raises(ScenarioError, match="does not end"):
        find_races(scenario)


def test_a_thread_from_before_the_scenario():
    jobs = queue.Queue()
    worker = threading.Thread(target=lambda: [job() for job in iter(jobs.get, None)])
    worker.start()

    def scenario():
        cells, done = shared({}), threading.Event()
        cells["x"] = 0
        jobs.put(lambda: (time.sleep(0.1), cells.update(x=1), done.set()))
        done.wait()

    try:
        with pytest.raises(ScenarioError, match="a thread that was started before it"):
            find_races(scenario)
    finally:
        jobs.put(None)
        worker.join()


@pytest.fixture
def interruptible():
    """A process that a shell starts in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c(interruptible):
    def scenario():
        cells = shared({})

        def spin():
            _thread.interrupt_main()
            while True:
                pass

        together(lambda: cells.update(x=1), spin)

    with pytest.raises(KeyboardInterrupt):
        find_races(scenario)
    assert find_races(increments(2)).verdict == "refuted"


def test_ctrl_c_in_the_scenario():
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        find_races(lambda: together(interrupt, threading.Event().wait))


def test_a_search_inside_a_search():
    assert isinstance(find_races(lambda: find_races(increments(2))).error, UsageError)


@pytest.mark.parametrize(
    ("scenario", "options", "message"),
    [
        (None, {}, "give the scenario itself"),
        (int, {"seconds": 0}, "above 0"),
        (int, {"replay": "nonsense"}, "is no schedule"),
        (int, {"ignore": ["lost-updates"]}, "lost-update"),
        (lambda: (yield), {}, "generator"),
    ],
)
def test_bad_usage(scenario, options, message):
    with pytest.raises(UsageError, match=message):
        find_races(scenario, **options)


def test_it_loads_no_solver_and_no_framework():
    code = (
        "import sys; from races.scenes import *; assert find_races(increments(2)).verdict == 'refuted';"
        "assert not {'z3', 'langgraph', 'hypothesis', 'crosshair'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd="tests", check=True)


@pytest.mark.parametrize("seed", range(1000, 1040))
def test_exactly_the_outcomes_of_brute_force(seed):
    program = programs.generated(seed, 8)
    assert set(programs.by_exploring(program)) == programs.by_brute_force(program)


def test_a_value_that_the_first_run_left():
    """Every run has the same steps, and only the first could fail."""
    flags = shared({})

    def scenario():
        mails = []

        def send():
            sent, flags["sent"] = flags.get("sent"), True
            mails.extend([] if sent else ["hello"])

        together(send, send)
        assert len(mails) < 2

    with pytest.raises(ScenarioError, match=r"reads sent = true .* which the run before it had left"):
        find_races(scenario)


@pytest.mark.parametrize("asked", [False, True])
@pytest.mark.parametrize("kind", ["pool", "task"])
def test_a_crash_that_nobody_asks_about_fails_the_schedule(kind, asked):
    async def scenario():
        cells = shared({})

        async def crash():
            await asyncio.sleep(0)
            cells["missing"]

        if kind == "task":
            futures, _ = await asyncio.wait([asyncio.create_task(crash()) for _ in range(2)])
        else:
            with ThreadPoolExecutor() as pool:
                futures = [pool.submit(cells.pop, "missing") for _ in range(2)]
        for each in futures if asked else ():
            each.exception()

    report = find_races(scenario)
    assert report.verdict == "exhausted" if asked else isinstance(report.error, KeyError)


def test_an_assertion_on_unseen_state_gets_one_interleaved_schedule():
    def scenario():
        cells, counts = shared({}), [0]

        def work(key):
            cells[key] = "begun"
            seen = counts[0]
            cells[key] = "done"
            counts[0] = seen + 1

        together(lambda: work("a"), lambda: work("b"))
        assert counts == [2]

    assert isinstance(find_races(scenario).error, AssertionError)


@pytest.mark.parametrize("clock", [lambda: time.time_ns() / 1e9, lambda: datetime.now(UTC).timestamp()])
def test_other_clocks_show_the_virtual_time(clock):
    def scenario():
        began = clock()
        time.sleep(3600)
        increments(2, same=False)()
        assert clock() - began == pytest.approx(3600)

    assert_race_free(scenario)


@pytest.mark.parametrize("how", ["as_completed", "wait"])
def test_sets_of_tasks_have_one_order_in_every_run(how):
    async def scenario():
        cells = shared({})

        async def work(key):
            cells["last" if how == "as_completed" else key] = key
            return key

        if how == "as_completed":
            return tuple([await each for each in asyncio.as_completed(map(work, "abc"))])
        done, _ = await asyncio.wait([asyncio.create_task(work(key)) for key in "abcdef"])
        return tuple(each.result() for each in done)

    expected = set(itertools.permutations("abc")) if how == "as_completed" else {tuple("abcdef")}
    assert outcomes(lambda: asyncio.run(scenario())) == expected
