"""Operations that work starts inside itself."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from latticework import Runtime, Unrepeatable, assert_race_free
from latticework.runtimes.errors import Locked
from latticework.runtimes.waiting.virtual import VirtualLoop
from latticework.spec.errors import UsageError

HOLDS = {"queue": "L4", "lock": "locking", "effect": "L4", "resource": "gated"}


def test_a_task_that_outlives_its_run_does_not_repeat_the_effect_of_another_attempt():
    runtime, sent, tasks = Runtime(), [], []
    runtime.tools.offer("send", sent.append)

    async def main():
        ended = asyncio.Event()

        async def later():
            await ended.wait()
            await runtime.arun("child", lambda tx: tx.acall("send", "child"))

        async def work(tx):
            tx.read("n")
            tasks.append(asyncio.create_task(later()))
            if tx.attempt == 1:
                await runtime.arun("other", lambda other: other.write("n", 1))

        await runtime.arun("parent", work)
        ended.set()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        await runtime.arun("caller", lambda tx: tx.acall("send", "caller"))
        return outcomes

    assert [type(each) for each in asyncio.run(main())] == [type(None), Unrepeatable]
    assert sent == ["child", "caller"]


def family(hold, then):
    """A parent holds the log and starts a child that needs it. Gives the log, and the parent's error."""
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        runtime, children = Runtime(HOLDS[hold], clock=runner.get_loop().time), []

        async def charge():
            pass

        def child(tx):
            if hold == "resource":
                tx.reserve(["log"])
            tx.append("log", "child")

        async def parent(tx):
            tx.write("log", [*(tx.read("log") or []), "parent"])
            if hold == "effect":
                await tx.acall("charge")
            if hold == "resource":
                tx.reserve(["log"])
            children.append(asyncio.create_task(runtime.arun("child", child)))
            await then(children[-1])

        async def main():
            await runtime.arun("parent", parent, queue=["log"] * (hold == "queue"))
            await asyncio.gather(*children)

        runtime.tools.offer("charge", charge)
        (error,) = runner.run(outcome_of(main()))
        return runtime.get("log"), error


async def outcome_of(work):
    return await asyncio.gather(work, return_exceptions=True)


@pytest.mark.parametrize("hold", HOLDS)
def test_a_child_that_is_not_awaited_waits_for_its_parents_model_call(hold):
    assert family(hold, lambda child: asyncio.sleep(40)) == (["parent", "child"], None)


@pytest.mark.parametrize("hold", HOLDS)
def test_a_child_that_is_awaited_fails_and_does_not_commit_for_each_attempt(hold):
    log, error = family(hold, lambda child: child)
    assert (log, type(error)) == (None, {"effect": Unrepeatable, "resource": UsageError}.get(hold, Locked))
    assert "would never end" in " ".join([str(error), *getattr(error, "__notes__", ())])


def in_a_thread(job):
    thread = threading.Thread(target=job)
    thread.start()
    thread.join()


def in_a_subclass_of_thread(job):
    timer = threading.Timer(0, job)
    timer.start()
    timer.join()


def in_a_new_pool(job):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(job).result()


def in_the_loops_executor(job):
    async def main():
        await asyncio.get_running_loop().run_in_executor(None, job)

    asyncio.run(main())


def in_a_thread_of_a_thread(job):
    in_a_thread(lambda: in_a_new_pool(job))


BARE = [in_a_thread, in_a_subclass_of_thread, in_a_new_pool, in_the_loops_executor, in_a_thread_of_a_thread]


def retried_parent(start):
    """Each of two attempts starts a child that sends. Gives the runtime, what was sent, and the refusals."""
    runtime, sent, refused = Runtime(), [], []
    runtime.tools.offer("send", sent.append)

    def child(attempt):
        try:
            runtime.run("child", lambda tx: tx.call("send", attempt))
        except Unrepeatable:
            refused.append(attempt)

    def work(tx):
        tx.read("n")
        start(lambda: child(tx.attempt))
        if tx.attempt == 1:
            runtime.run("other", lambda other: other.write("n", 1))

    runtime.run("parent", work)
    return runtime, sent, refused


@pytest.mark.parametrize("start", BARE)
def test_a_retry_does_not_repeat_the_effect_of_a_bare_thread(start):
    assert retried_parent(start)[1:] == ([1], [2])


@pytest.mark.parametrize("start", [in_a_thread, in_a_new_pool])
def test_nor_does_it_under_find_races(start):
    def scenario():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(Runtime().run, "bystander", lambda tx: tx.read("n"))
            assert retried_parent(start)[1:] == ([1], [2])

    assert_race_free(scenario)


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_pool_that_outlives_the_work_goes_on_to_serve_others(is_warm):
    with ThreadPoolExecutor(1) as pool:
        if is_warm:
            pool.submit(int).result()
        runtime, sent, refused = retried_parent(lambda job: pool.submit(job).result())
        for _ in range(2):
            pool.submit(runtime.run, "stranger", lambda tx: tx.call("send", "own")).result()
    assert (sent, refused) == ([1, "own", "own"], [2])


def test_agents_that_the_work_did_not_start_make_their_effects_during_each_attempt():
    runtime, sent, turn = Runtime(), [], threading.Barrier(2, timeout=20)
    runtime.tools.offer("send", sent.append)

    def stranger():
        for cell in ("n", "m"):
            turn.wait()
            runtime.run("stranger", lambda tx, cell=cell: (tx.call("send", "own"), tx.write(cell, 1)))
            turn.wait()

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(stranger)
        runtime.run("parent", lambda tx: (tx.read("n"), turn.wait(), turn.wait()))
        done.result()
    assert sent == ["own", "own"]


def test_a_threads_run_is_still_a_method_for_other_wrappers():
    ran = []
    thread = threading.Thread()
    thread.run = lambda: ran.append(1)
    Runtime().run("agent", lambda tx: (thread.start(), thread.join()))
    thread.run.__func__(thread)
    assert ran == [1, 1]


def test_a_job_gets_its_arguments_whatever_they_are_called():
    given = {"pool": 1, "job": 2, "values": 3, "function": 4, "fn": 5, "self": 6}
    with ThreadPoolExecutor(1) as pool:
        assert Runtime().run("agent", lambda tx: pool.submit(dict, **given).result()) == given


def test_a_key_covers_an_operation_in_a_thread_that_lacks_the_context():
    runtime, sent = Runtime(), []
    runtime.tools.offer("send", lambda to: sent.append(to), key="send/{to}")

    def work(tx):
        tx.read("n")
        with ThreadPoolExecutor(1) as pool:
            pool.submit(runtime.run, "child", lambda child: child.call("send", "ada")).result()
        if tx.attempt == 1:
            runtime.run("other", lambda other: other.write("n", 1))
        return tx.attempt

    assert (runtime.run("parent", work), sent) == (2, ["ada"])


def test_a_listener_is_outside_the_work_that_happens_to_be_around_it():
    runtime, seen = Runtime(), []
    runtime.run("user", lambda tx: tx.write("n", 1))

    @runtime.on_retract
    def listen(operation):
        seen.append(runtime.get("n"))
        with pytest.raises(UsageError, match="Inside an operation"):
            runtime.run("listener", lambda tx: runtime.get("n"))

    def work(tx):
        runtime.retract(1)
        with pytest.raises(UsageError, match="Inside an operation"):
            runtime.get("n")

    runtime.run("agent", work)
    assert seen == [None]
