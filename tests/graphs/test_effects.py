"""Tools and `@effect`: what reaches the world does so once."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from graphs.kit import LONG, NS, THREAD, agent, answers, found, invoke, meanwhile, parallel, scripted
from graphs.stores import aopened, play, put_past_the_guard
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, RetryPolicy, interrupt

from latticework import assert_clean, check
from latticework.langgraph import GuardedStore, Recorder, ToolGuard, effect, guarded, read_only
from latticework.runtimes.errors import KeyInDoubt, Unrepeatable
from latticework.spec.errors import UsageError

REFUND = [("refund", {})]


@pytest.fixture
def store():
    return GuardedStore(InMemoryStore())


def refunding(paid, pay=None):
    def refund():
        """Refund the order."""
        if get_store().get(NS, "order"):
            return "refunded already"
        time.sleep(0.02)
        pay(17) if pay else paid.append(17)
        get_store().put(NS, "order", {"refunded": True})
        return "refunded"

    return refund


@pytest.mark.parametrize(
    ("wrap", "guard"),
    [(tool, ToolGuard()), (guarded, None), (guarded, ToolGuard())],
    ids=["ToolGuard", "guarded", "both"],
)
def test_tools_that_refund_at_once_pay_once(host, mode, store, wrap, guard):
    paid, recorder = [], Recorder()
    app = recorder.watch(agent(host, scripted(REFUND), [wrap(refunding(paid))], guard, store=store))
    given = [{"messages": "Go."}] * 12
    states = app.batch(given) if mode == "sync" else asyncio.run(asyncio.wait_for(app.abatch(given), LONG))
    assert sorted(answers(state)[0] for state in states) == ["refunded"] + ["refunded already"] * 11
    assert (paid, found(recorder)) == ([17], set())
    assert sum(bool(each["co"]) for each in recorder.history()) == 12


def test_async_tools_on_an_async_store_pay_once(shared):
    paid = []

    async def refund():
        """Refund the order."""
        if not await get_store().aget(NS, "order"):
            paid.append(await asyncio.sleep(0.02, 17))
            await asyncio.gather(*(get_store().aput(NS, key, {"refunded": True}) for key in ("order", "log")))

    async def story():
        async with aopened(shared) as inner:
            app = agent("create_agent", scripted(REFUND), [refund], ToolGuard(), store=GuardedStore(inner))
            states = await app.abatch([{"messages": "Go."}] * 4)
            return {answers(state)[0] for state in states}, len(await inner.asearch(NS))

    assert (asyncio.run(story()), paid) == (({"null"}, 2), [17])


def test_a_put_that_comes_during_a_call_waits_for_its_end(host, mode, store):
    with ThreadPoolExecutor(1) as pool:
        later = []

        def edit():
            """Edit."""
            store.get(NS, "doc")
            later.append(pool.submit(store.put, NS, "doc", {"by": "another"}))
            store.put(NS, "doc", {"by": "the tool"})
            time.sleep(0.05)
            return str((later[0].done(), store.get(NS, "doc").value))

        state = invoke(mode, agent(host, scripted([("edit", {})]), [edit], ToolGuard(), store=store))
    assert answers(state) == [str((False, {"by": "the tool"}))]
    assert store.get(NS, "doc").value == {"by": "another"}


@pytest.mark.parametrize(("wrap", "is_kept"), [(tool, True), (guarded, False)])
def test_the_put_of_a_call_that_then_fails_stands_unless_the_tool_is_guarded(mode, store, wrap, is_kept):
    def refund():
        """Refund."""
        store.put(NS, "order", {"state": "paying"})
        raise OSError("the bank is down")

    with pytest.raises(OSError, match="down"):
        invoke(mode, agent("ToolNode", scripted(REFUND), [wrap(refund)], ToolGuard(), store=store))
    assert bool(store.get(NS, "order")) == is_kept
    store.put(NS, "order", {})


@pytest.mark.parametrize("reads_first", [False, True])
def test_a_subagent_in_a_tool_neither_waits_for_it_nor_loses_an_update(mode, store, reads_first):
    def count(state):
        item = store.get(NS, "n")
        time.sleep(0.01)
        store.put(NS, "n", {"n": item.value["n"] + 1 if item else 1})

    def bump():
        """Count."""
        count({})

    def delegate():
        """Ask for help."""
        if reads_first:
            store.get(NS, "n")
        parallel(dict.fromkeys("abc", guarded(count))).invoke({})
        return answers(invoke("sync", agent("ToolNode", scripted([("bump", {})] * 2), [bump], ToolGuard())))[
            1
        ]

    state = invoke(
        mode, agent("ToolNode", scripted([("delegate", {})]), [delegate], ToolGuard(), store=store)
    )
    assert (answers(state), store.get(NS, "n").value) == (["null"], {"n": 5})


@pytest.mark.parametrize("marked_as", ["effect", "tool"])
def test_nodes_that_refund_at_once_pay_once(place, mode, marked_as):
    paid, recorder = [], Recorder()

    def pay(order: int):
        """Pay."""
        paid.append(order)

    call = (
        effect(key="refund/{order}")(pay)
        if marked_as == "effect"
        else lambda n: tool(pay).invoke({"order": n})
    )

    def story(store):
        node = guarded(lambda state: {"said": refunding(paid, call)()})
        return recorder.watch(parallel({"refund": node}, store=store)).batch([{}] * 4)

    said = sorted(state["said"] for state in play(mode, place, story))
    assert (paid, said) == ([17], ["refunded"] + ["refunded already"] * 3)
    keys = [key for each in recorder.history() for key in each.get("effect_keys", ())]
    assert (keys, found(recorder)) == (["refund/17"] * (marked_as == "effect"), set())


@pytest.mark.parametrize("level", ["snapshot", "L1"])
def test_a_stale_attempt_ends_before_its_effect_and_shows_in_the_recording(mode, store, level):
    paid, recorder = [], Recorder()
    pay = effect(key="pay/{amount}")(lambda amount: paid.append(amount))

    @guarded(level=level)
    def node(state):
        item = store.get(NS, "price")
        meanwhile(lambda: store.put(NS, "price", {"n": 7}))
        pay(item.value["n"] if item else 5)

    invoke(mode, recorder.watch(parallel({"node": node}, store=store)), {})
    assert (paid, [each["agent"] for each in recorder.history() if each["aborted"]]) == ([7], ["node"])
    assert assert_clean(recorder.history()).anomalies["repeated-effect"].status == "absent"


@pytest.mark.parametrize("guard", [guarded, lambda node: node], ids=["guarded", "plain"])
def test_an_effect_is_made_once_over_a_retry_and_a_resume_with_its_real_result(mode, store, guard):
    paid, results, recorder = [], [], Recorder()

    @effect(key="refund/{order}")
    def pay(order):
        paid.append(order)
        return {"amount": Decimal("1.10")}

    @effect(key="refund/{order}")
    async def apay(order):
        return pay.__wrapped__(order)

    def rest(result):
        results.append(result)
        if len(results) == 1:
            raise ConnectionError
        interrupt("go on?")

    async def anode(state):
        rest(await apay(17))

    node = guard(anode if mode == "async" else lambda state: rest(pay(17)))
    app = parallel({"node": node}, store=store, checkpointer=InMemorySaver())
    app = recorder.watch(app.copy({"retry_policy": [RetryPolicy(initial_interval=0, jitter=False)]}))
    invoke(mode, app, {}, THREAD), invoke(mode, app, Command(resume=1), THREAD)
    assert (paid, results, found(recorder)) == ([17], [{"amount": Decimal("1.10")}] * 3, set())


def test_a_refusal_frees_the_key_and_any_other_error_leaves_a_doubt(store):
    errors = [PermissionError, TimeoutError]

    @effect(key="charge", refusals=PermissionError, store=store)
    def charge():
        raise errors.pop(0)

    for error in (PermissionError, TimeoutError, KeyInDoubt):
        with pytest.raises(error):
            charge()


def test_a_write_past_the_guard_after_the_effect_is_told_and_nothing_runs_again(store):
    runs = []

    @guarded
    def work():
        runs.append(store.get(NS, "order"))
        effect(key="once")(lambda: meanwhile(lambda: put_past_the_guard(store, NS, "order", {})))()
        store.put(NS, "order", {"refunded": True})

    with pytest.raises(Unrepeatable):
        work()
    assert runs == [None]


def test_two_calls_that_would_wait_for_each_other_do_not_hang(store):
    both = threading.Barrier(2, timeout=LONG)

    def move(source: str, target: str):
        """Move."""
        store.get(NS, source), both.wait(), store.get(NS, target)

    def run(keys):
        model = scripted([("move", dict(zip(("source", "target"), keys, strict=True)))])
        invoke("sync", agent("ToolNode", model, [move], ToolGuard(), store=store))

    with ThreadPoolExecutor(2) as pool:
        errors = [each.exception(LONG) for each in [pool.submit(run, keys) for keys in ("ab", "ba")]]
    assert {type(error) for error in errors} == {type(None), Unrepeatable}


def test_a_guarded_tool_may_not_keep_the_puts_of_a_checkpointed_subgraph(store):
    @guarded
    def refund():
        """Refund."""
        parallel({"put": lambda state: store.put(NS, "n", {})}).invoke({})

    app = agent(
        "ToolNode", scripted(REFUND), [refund], ToolGuard(), store=store, checkpointer=InMemorySaver()
    )
    with pytest.raises(UsageError, match="guard the inner node"):
        invoke("sync", app, (), THREAD)


def test_a_first_put_after_the_effect_waits_for_a_holder_even_inside_a_subagent(store):
    has_read, is_putting = threading.Event(), threading.Event()

    def hold():
        """Hold."""
        store.get(NS, "doc"), has_read.set(), is_putting.wait(LONG), time.sleep(0.05)

    def write():
        """Write."""
        has_read.wait(LONG), is_putting.set(), store.put(NS, "doc", {})

    def run(function):
        model = scripted([(function.__name__, {})])
        return answers(invoke("sync", agent("create_agent", model, [function], ToolGuard(), store=store)))[0]

    def delegate():
        """Delegate."""
        return run(write)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, (hold, delegate))) == ["null", "null"]


def test_where_no_effect_was_seen_they_are_unchecked(store):
    recorder = Recorder()
    recorder.watch(parallel({"node": lambda state: store.put(NS, "n", {})}, store=store)).invoke({})
    anomalies = check(recorder.history()).anomalies
    assert {anomalies[name].status for name in ("A6", "duplicate-effect", "repeated-effect")} == {"unchecked"}


@pytest.mark.parametrize(
    "marks", [(read_only, tool), (tool, read_only), (read_only,), (guarded, read_only, tool)]
)
def test_read_only_goes_above_or_below_tool(host, mode, marks, store):
    both, recorder = threading.Barrier(2, timeout=LONG), Recorder(needs_store=False)

    def look(n: int):
        """Look."""
        return both.wait() * 0 + n

    for mark in marks:
        look = mark(look)
    app = agent(host, scripted([("look", {"n": n}) for n in (1, 2)]), [look], ToolGuard(), store=store)
    assert answers(invoke(mode, recorder.watch(app))) == ["1", "2"]
    assert [each["io"] for each in recorder.history()] == [[]]


def test_an_effect_with_nowhere_to_keep_its_key_is_refused():
    with pytest.raises(UsageError, match="kept with a store"):
        effect(key="mail")(lambda: None)()
    with pytest.raises(UsageError, match="below @tool"):
        effect(key="mail")(tool(refunding([])))
