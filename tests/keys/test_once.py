"""A keyed tool that acts at once: offered under L4, and as a pivot under `gated`."""

import asyncio
import json
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from effects_world import Clock, Refused, give_up

from latticework import KeyInDoubt, ResultNotKept, Runtime, StoreError, Unrepeatable, assert_clean, check
from latticework.cli import main
from latticework.runtimes.engine.keys import Keys
from latticework.runtimes.errors import KeyTaken
from latticework.runtimes.gated import Unsettled
from latticework.spec.errors import UsageError


@pytest.fixture(params=["L4", "gated"])
def level(request):
    return request.param


def shop(level, tool, url=None, **options):
    runtime = Runtime(level, url, backoff=0, **options)
    if level == "gated":
        runtime.declare("pay", tool, "pivot", key="pay/{order}", refusals=Refused)
    else:
        runtime.tools.offer("pay", tool, key="pay/{order}", refusals=Refused)
    return runtime


class Bank:
    """Each call takes the next of the answers: a result, an exception, or a function."""

    def __init__(self, *answers):
        self.calls, self.answers = [], list(answers)

    def __call__(self, order):
        self.calls.append(order)
        answer = self.answers.pop(0) if self.answers else {"receipt": len(self.calls)}
        if isinstance(answer, Exception):
            raise answer
        return answer() if callable(answer) else answer


def pay(runtime, order=17):
    return runtime.run("agent", lambda tx: tx.call("pay", order))


def keys_in(runtime):
    return [key for operation in runtime.history() for key in operation.effect_keys]


def test_later_callers_get_the_result_and_make_no_effect(level, url, tmp_path):
    bank = Bank()
    with shop(level, bank, url) as runtime:
        assert [pay(runtime, order)["receipt"] for order in (17, 17, 18)] == [1, 1, 2]
        assert [(op.io, op.co) for op in runtime.history()][:2] == [(("0:pay",), ("0:pay",)), ((), ())]
        assert keys_in(runtime) == ["pay/17", "pay/18"]
        runtime.export(tmp_path / "trace.jsonl")
        assert_clean(tmp_path / "trace.jsonl")
        assert runtime.compact() == 3
        assert (pay(runtime), bank.calls) == ({"receipt": 1}, [17, 18])


def test_one_operation_calls_a_key_twice(level):
    runtime = shop(level, bank := Bank())
    first, second = runtime.run("agent", lambda tx: (tx.call("pay", 17), tx.call("pay", order=17)))
    assert (first, bank.calls, runtime.history()[0].io) == (second, [17], ("0:pay",))


def test_threads_wait_for_the_first(level, url):
    barrier, bank = threading.Barrier(6), Bank(lambda: time.sleep(0.1) or "paid")

    def work(tx):
        if tx.attempt == 1:
            barrier.wait()
        return tx.call("pay", 17)

    with shop(level, bank, url) as runtime, ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda agent: runtime.run(agent, work), "abcdef")) == ["paid"] * 6
        assert (bank.calls, keys_in(runtime), runtime.stats.retries) == ([17], ["pay/17"], 0)
        assert all(op.io == op.co for op in runtime.history())


def test_tasks_wait_and_the_next_goes_after_a_refusal(level, url):
    bank = Bank(Refused())

    async def tool(order):
        await asyncio.sleep(0.02)
        return bank(order)

    async def crowd(runtime):
        runs = [runtime.arun("agent", lambda tx: tx.acall("pay", 17)) for _ in range(20)]
        return await asyncio.gather(*runs, return_exceptions=True)

    with shop(level, tool, url) as runtime:
        assert asyncio.run(crowd(runtime)).count({"receipt": 2}) == 19
    assert bank.calls == [17, 17]


def test_a_job_that_failed_after_its_call_is_finished_by_running_it_again(level):
    runtime = shop(level, bank := Bank())
    with pytest.raises((ValueError, Unsettled)):
        runtime.run("agent", lambda tx: (tx.call("pay", 17), give_up(tx)))
    assert keys_in(runtime) == ["pay/17"]
    assert (pay(runtime), bank.calls) == ({"receipt": 1}, [17])
    assert (runtime.unfinished_effects(), keys_in(runtime)) == ([], ["pay/17"])


@pytest.mark.parametrize(("finding", "result"), [("happened", "found"), ("did-not-happen", {"receipt": 2})])
def test_any_other_error_leaves_a_doubt(level, finding, result):
    runtime = shop(level, bank := Bank(TimeoutError("no answer")))
    with pytest.raises((TimeoutError, Unsettled)):
        pay(runtime)
    with pytest.raises(KeyInDoubt, match=r"pay/17.*no answer"):
        pay(runtime)
    (doubt,) = runtime.unfinished_effects()
    assert (doubt.effect_key, doubt.state, doubt.args, bank.calls) == ("pay/17", "in doubt", [17], [17])
    with pytest.raises(UsageError, match="takes `happened` or `did-not-happen`"):
        runtime.resolve_effect("pay/17", "undone")
    runtime.resolve_effect("pay/17", finding, result="found")
    assert (pay(runtime), runtime.unfinished_effects()) == (result, [])
    assert keys_in(runtime) == ["pay/17"]


@pytest.mark.parametrize("end", ["commit", "abandon", "evict"])
@pytest.mark.parametrize("is_found_first", [True, False])
def test_an_effect_found_to_have_happened_is_in_the_history_of_its_operation(url, end, is_found_first):
    with shop("L4", Bank(TimeoutError()), url, clock=(clock := Clock())) as runtime:
        tx = runtime.begin("agent")
        tx.read("n")
        with pytest.raises(TimeoutError):
            tx.call("pay", 17)
        tx.call("pay", 18)

        def evict():
            clock.now += 61
            runtime.run("other", lambda other: other.write("n", 1))

        steps = [getattr(tx, end, evict), lambda: runtime.resolve_effect("pay/17", "happened")]
        for step in reversed(steps) if is_found_first else steps:
            step()
        (own,) = (operation for operation in runtime.history() if operation.agent == "agent")
        assert (own.co, own.effect_keys) == (("0:pay", "1:pay"), {"pay/17", "pay/18"})
        assert list(check(runtime.history()).found) == ([] if end == "commit" else ["leaked-effect"])


def test_an_answer_that_comes_after_an_eviction_is_in_the_history():
    def slowly():
        clock.now += 61
        with ThreadPoolExecutor(1) as pool:
            pool.submit(runtime.run, "other", lambda other: other.write("n", 1)).result()

    runtime = shop("L4", Bank(slowly), clock=(clock := Clock()))
    with pytest.raises(Unrepeatable):
        runtime.run("agent", lambda tx: (tx.read("n"), tx.call("pay", 17)))
    assert (keys_in(runtime), len(runtime.history())) == (["pay/17"], 2)


@pytest.mark.parametrize(("error", "keys"), [(TimeoutError(), [("pay/17",)]), (Refused(), [])])
def test_l5_watches_a_call_that_is_in_doubt(error, keys):
    def work(tx):
        tx.read("price")
        with suppress(TimeoutError, Refused):
            tx.call("pay", 17)

    runtime = shop("L5", Bank(error))
    runtime.run("agent", work)
    runtime.run("user", lambda tx: tx.write("price", 90))
    assert [flag.keys for flag in runtime.flagged()] == keys


def test_a_result_that_is_not_json_reaches_only_the_first(level):
    receipt = object()
    runtime = shop(level, bank := Bank(receipt))
    assert pay(runtime) is receipt
    with pytest.raises(ResultNotKept, match="pay/17"):
        pay(runtime)
    runtime.resolve_effect("pay/17", "happened", result="r1")
    assert (pay(runtime), bank.calls) == ("r1", [17])


def test_an_effect_undone_by_hand_frees_its_key(level):
    runtime = shop(level, Bank())
    pay(runtime)
    with pytest.raises(UsageError, match="takes `undone`"):
        runtime.resolve_effect("pay/17", "did-not-happen")
    runtime.resolve_effect("pay/17", "undone")
    assert (pay(runtime), keys_in(runtime)) == ({"receipt": 2}, ["pay/17"])


def test_a_slow_call_is_in_doubt_until_it_answers(level):
    clock, seen = Clock(), []

    def slowly():
        with pytest.raises(UsageError, match="lease"):
            runtime.resolve_effect("pay/17", "did-not-happen")
        with pytest.raises(KeyTaken):
            runtime.begin("other").call("pay", 17)
        clock.now += 61
        with pytest.raises(KeyInDoubt):
            runtime.begin("other").call("pay", 17)
        seen.append("doubt")
        return "late"

    runtime = shop(level, Bank(slowly), clock=clock)
    with suppress(Unsettled):  # `gated` has given the attempt up meanwhile
        pay(runtime)
    assert (seen, pay(runtime)) == (["doubt"], "late")


def test_a_call_that_would_wait_for_itself_is_refused(level):
    def again():
        with pytest.raises(UsageError, match="never end"):
            pay(runtime)
        return "paid"

    runtime = shop(level, Bank(again))
    assert pay(runtime) == "paid"


def test_a_retried_work_may_start_the_same_keyed_operation(level):
    runtime = shop(level, bank := Bank())

    def outer(tx):
        tx.read("date")
        if tx.attempt == 1:
            runtime.run("user", lambda other: other.write("date", 1))
        return pay(runtime), tx.attempt

    assert (runtime.run("outer", outer), bank.calls) == (({"receipt": 1}, 2), [17])


def test_a_cancelled_call_is_in_doubt(level):
    async def hang(order):
        await asyncio.Event().wait()

    async def call():
        async with asyncio.timeout(0.02):
            await runtime.arun("agent", lambda tx: tx.acall("pay", 17))

    runtime = shop(level, hang)
    with pytest.raises(TimeoutError):
        asyncio.run(call())
    assert [effect.state for effect in runtime.unfinished_effects()] == ["in doubt"]


def test_a_call_that_never_went_out_leaves_its_key_free():
    async def tool(order):
        return "paid"

    runtime = shop("L4", tool)
    with pytest.raises(UsageError, match="async"):
        pay(runtime)
    assert asyncio.run(runtime.arun("agent", lambda tx: tx.acall("pay", 17))) == "paid"


def test_a_retraction_undoes_nothing_under_l4_so_the_key_stays():
    runtime = shop("L4", bank := Bank())
    pay(runtime)
    runtime.retract(1)
    assert (pay(runtime), bank.calls, keys_in(runtime)) == ({"receipt": 1}, [17], ["pay/17"])


def test_an_answer_that_the_store_misses_is_in_doubt_and_in_the_history(monkeypatch):
    def fail(*args):
        raise StoreError("the disk is full")

    runtime = shop("L4", Bank(), clock=(clock := Clock()))
    monkeypatch.setattr(Keys, "succeeded", fail)
    with pytest.raises(Unrepeatable):
        pay(runtime)
    clock.now += 61
    assert (runtime.unfinished_effects()[0].state, keys_in(runtime)) == ("in doubt", ["pay/17"])


# Real processes


class Ledger:
    """A file, which outlives its payer."""

    def __init__(self, folder, dies=None):
        self.path, self.dies = folder / "paid", dies
        self.path.touch()

    def __call__(self, order):
        self.die_if("before the call")
        with self.path.open("a") as file:
            file.write(f"{order}\n")
        self.die_if("after the call")
        return "paid"

    def die_if(self, moment):
        if moment == self.dies:
            os.kill(os.getpid(), signal.SIGKILL)

    def work(self, tx):
        self.die_if("before the key")
        tx.write("receipt", tx.call("pay", 17))
        self.die_if("after the answer")


def in_processes(count, function):
    processes = [multiprocessing.get_context("fork").Process(target=function) for _ in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(60)
    return {process.exitcode for process in processes}


@pytest.mark.parametrize(
    ("moment", "finding"),
    [
        ("before the key", None),
        ("before the call", "did-not-happen"),
        ("after the call", "happened"),
        ("after the answer", None),
    ],
)
def test_a_kill_on_either_side_of_the_call_pays_once(level, durable_url, tmp_path, capsys, moment, finding):
    doomed, ledger = Ledger(tmp_path, moment), Ledger(tmp_path)
    past = {"clock": lambda: time.time() - 61}  # so that its lease has run out
    assert in_processes(1, lambda: shop(level, doomed, durable_url, **past).run("a", doomed.work)) == {-9}
    with shop(level, ledger, durable_url) as runtime:
        if finding:
            with pytest.raises(KeyInDoubt):
                runtime.run("b", ledger.work)
            assert main(["effects", durable_url, "--json"]) == 1
            (doubt,) = json.loads(capsys.readouterr().out)["effects"]
            assert (doubt["effect_key"], doubt["state"]) == ("pay/17", "in doubt")
            result = ["--result", '"paid"'] if finding == "happened" else []
            assert main(["effects", durable_url, "--resolve", "pay/17", finding, *result]) == 0
        runtime.run("b", ledger.work)
        assert (ledger.path.read_text(), runtime.get("receipt")) == ("17\n", "paid")
        assert keys_in(runtime) == ["pay/17"]
    assert main(["effects", durable_url]) == 0


def test_processes_race_for_every_key(level, durable_url, tmp_path):
    ledger = Ledger(tmp_path)
    shop(level, ledger, durable_url).close()

    def pay_all():
        with shop(level, ledger, durable_url) as runtime:
            assert [pay(runtime, order) for order in range(15)] == ["paid"] * 15

    assert in_processes(3, pay_all) == {0}
    assert ledger.path.read_text().split() == [str(order) for order in range(15)]
