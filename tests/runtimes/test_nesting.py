"""Operations that work starts inside itself."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from latticework import Runtime, Unrepeatable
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
