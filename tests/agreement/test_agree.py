"""`agree`, as a user calls it."""

import asyncio
import contextvars
import runpy
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from latticework import Runtime, TooManyFaults, agree
from latticework.spec.errors import UsageError

both = pytest.mark.parametrize("protocol", ["coordinator", "phase-king"])


def group(*answers):
    return {
        name: answer if callable(answer) else (lambda question, answer=answer: answer)
        for name, answer in zip("abcdefg", answers, strict=False)
    }


def decide(*answers, f=1, **options):
    return asyncio.run(agree("How many?", group(*answers), f=f, **options))


def raising(error):
    def participant(question):
        raise error

    return participant


async def silent(question):
    await asyncio.Event().wait()


async def exits(question):
    sys.exit(3)


async def cancels_itself(question):
    asyncio.current_task().cancel()
    return 1


class Unspeakable:
    def __repr__(self):
        raise RuntimeError

    def __hash__(self):
        raise RuntimeError


@both
@pytest.mark.parametrize(("lie", "value"), [(-1e300, 10), (10**30, 20), (15.5, 15.5)])
def test_a_number_is_within_the_honest_range(protocol, lie, value):
    decision = decide(10, 20, 30, lie, protocol=protocol)
    assert (decision.value, decision.agreed, decision.faulty) == (value, True, {})
    assert decision.proposals == {"a": 10, "b": 20, "c": 30, "d": lie}


@both
@pytest.mark.parametrize(
    ("answers", "value"),
    [
        (["x", "x", "y", False], "x"),
        (["x", "x", "y", "y"], "y"),  # a tie goes to the earlier choice
        ([False, False, "x", "y"], False),
        ([{"k": [1.0]}, {"k": (1,)}, "x", "y"], {"k": [1]}),
        (["x", "y", False, {"k": [1]}], None),
    ],
)
def test_a_choice_needs_more_than_f_backers(protocol, answers, value):
    decision = decide(*answers, choices=["y", "x", False, {"k": [1]}], protocol=protocol)
    assert (decision.value, decision.agreed) == (value, value is not None)


@both
def test_participants_are_sync_or_async_and_run_at_once_in_the_callers_context(protocol):
    barrier, unit = threading.Barrier(2, timeout=30), contextvars.ContextVar("unit")
    unit.set(10)

    def meets(question):
        barrier.wait()
        return unit.get()

    async def model(question):
        return len(question)

    decision = decide(meets, meets, model, lambda question: model(question), protocol=protocol)
    assert decision.proposals == {"a": 10, "b": 10, "c": 9, "d": 9}


@both
@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (raising(ValueError("no\0")), "raised ValueError('no\\x00')"),
        (raising(StopIteration()), "raised StopIteration()"),
        (raising(SystemExit(3)), "raised SystemExit(3)"),
        (exits, "raised SystemExit(3)"),
        (cancels_itself, "was cancelled"),
        (None, "returned None, which is not a finite number"),
        ("7", "returned '7', which"),
        (True, "returned True, which"),
        (float("nan"), "returned nan, which"),
        (float("inf"), "returned inf, which"),
        pytest.param(10**5000, "returned ", id="huge"),
        pytest.param(Unspeakable(), "returned <Unspeakable", id="unspeakable"),
    ],
)
def test_a_faulty_participant_is_named(protocol, answer, reason):
    decision = decide(1, 2, 3, answer, protocol=protocol)
    assert (decision.value, list(decision.faulty), list(decision.proposals)) == (2, ["d"], ["a", "b", "c"])
    assert decision.faulty["d"].startswith(reason)


@pytest.mark.parametrize("answer", ["z", True, {1}, Unspeakable()], ids=range(4))
def test_what_is_no_choice_is_a_fault(answer):
    assert decide(1, 1, 2, answer, choices=[1, 2]).faulty["d"].endswith("which is not one of the choices")


@both
def test_the_silent_and_the_blocked_are_not_waited_for(protocol):
    release = threading.Event()
    decision = decide(1, 2, 3, 4, 5, silent, lambda _: release.wait(), f=2, timeout=1, protocol=protocol)
    release.set()
    assert (decision.value, decision.faulty) == (3, dict.fromkeys("fg", "gave no answer within 1 s"))


def test_an_answer_that_blocked_the_loop_is_still_late():
    async def blocks(question):
        time.sleep(0.1)
        return 1

    with pytest.raises(TooManyFaults, match="a gave no answer"):
        decide(blocks, f=0, timeout=0.05)


def test_a_blocked_participant_does_not_keep_the_interpreter_alive():
    program = """if True:
        import asyncio, threading
        from latticework import agree
        group = dict.fromkeys("abc", lambda _: 1) | {"d": lambda _: threading.Event().wait()}
        print(list(asyncio.run(agree("?", group, f=1, timeout=1)).faulty))
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr, done.returncode) == ("['d']\n", "", 0)


@both
def test_too_many_faults_decide_nothing(protocol):
    with pytest.raises(TooManyFaults, match="allows for 1 faulty and has 2: c returned None") as caught:
        decide(1, 1, None, raising(OSError()), protocol=protocol)
    assert list(caught.value.faulty) == ["c", "d"]


@pytest.mark.parametrize(
    ("tamper", "reason"),
    [
        (lambda round, to, message: dict.fromkeys(message, ord(to) + round), "altered its messages"),
        (lambda round, to, message: None, "altered its messages"),
        (lambda round, to, message: message.clear(), "altered its messages"),
        (lambda round, to, message: 1 / 0, "raised ZeroDivisionError('division by zero')"),
    ],
)
def test_the_first_king_tampers_in_vain(tamper, reason):
    decision = decide(99, 1, 2, 3, protocol="phase-king", tamper={"a": tamper})
    assert (decision.value, decision.faulty) == (2, {"a": reason})
    with pytest.raises(TooManyFaults):
        decide(99, None, 2, 3, protocol="phase-king", tamper={"a": tamper})


def test_a_cancelled_call_keeps_its_proposals_and_can_be_resumed():
    runtime, asked = Runtime(), []

    def answering(value):
        return lambda question: asked.append(value) or value

    async def interrupted():
        call = asyncio.create_task(
            agree("How many?", group(1, 2, 3, silent), f=1, runtime=runtime, topic="t")
        )
        while len(runtime.state("agreement/t/entry/")) < 3:
            await asyncio.sleep(0.001)
        call.cancel()
        await asyncio.wait([call])
        await asyncio.sleep(0)
        assert call.cancelled()
        assert len(asyncio.all_tasks()) == 1

    asyncio.run(interrupted())
    first, again = (decide(*map(answering, (6, 7, 8, 9)), runtime=runtime, topic="t") for _ in range(2))
    assert (first, asked, first.proposals) == (again, [9], {"a": 1, "b": 2, "c": 3, "d": 9})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"f": 2}, "f=2 needs 7 or more members, and there are 4"),
        ({"participants": dict.fromkeys("abc", print)}, "f=1 needs 4 or more members, and there are 3"),
        ({"f": -1}, "from 0 up"),
        ({"f": 1.0}, "from 0 up"),
        ({"participants": [print] * 4}, "is a dict from names to callables"),
        ({"participants": dict.fromkeys("abcd", 1)}, "cannot be called"),
        ({"question": {1}}, "not JSON"),
        ({"timeout": float("inf")}, "finite number of seconds"),
        ({"timeout": None}, "finite number of seconds"),
        ({"choices": "xy"}, "is a list"),
        ({"choices": []}, "is a list"),
        ({"choices": [None]}, "but None"),
        ({"choices": [1, 1.0]}, "are the same"),
        ({"protocol": "raft"}, "not 'raft'"),
        ({"topic": "t"}, "needs the `runtime`"),
        ({"topic": "t/u", "runtime": Runtime()}, "slash"),
        ({"runtime": Runtime("snapshot")}, "L1 or above"),
        ({"tamper": {"a": print}}, "needs protocol"),
        ({"tamper": {"z": print}, "protocol": "phase-king"}, "not a member"),
        ({"runtime": Runtime(), "protocol": "phase-king"}, "uses no store"),
        ({"participants": {str(k): print for k in range(33)}, "protocol": "phase-king"}, "up to 32"),
    ],
)
def test_bad_usage_is_refused_before_anyone_is_asked(options, message, capsys):
    with pytest.raises(UsageError, match=message):
        asyncio.run(
            agree(**{"question": "?", "participants": dict.fromkeys("abcd", print), "f": 1} | options)
        )
    assert capsys.readouterr().out == ""


def test_the_example_says_that_it_is_scripted(capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples" / "agreement.py", run_name="__main__")
    out = capsys.readouterr().out
    assert out.startswith("All members are scripted")
    assert out.count("no decision in 50 rounds") == out.count("phase king:") == 3
