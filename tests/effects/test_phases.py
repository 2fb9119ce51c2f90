"""Execute, seal, commit and abort, with and without failing calls."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from effects_world import Refused, give_up

from latticework import Runtime, check
from latticework.runtimes.errors import Finished
from latticework.runtimes.gated import Held, InDoubt, Sealed, Unsettled
from latticework.spec.errors import UsageError


def test_reversible_effects_run_at_once_and_the_others_at_the_commit(stored_world):
    world = stored_world
    with world.runtime.transaction("agent") as tx:
        assert tx.call("book", "hotel") == "hotel #1"
        saved, mailed = tx.call("save", "plan"), tx.call("mail", what="bob")
        assert world.log == ["book hotel"]
        with pytest.raises(UsageError, match="has not been released"):
            _ = mailed.result
    assert world.log == ["book hotel", "save plan", "mail bob"]
    assert (saved.result, mailed.result, mailed.key) == ("plan #1", "bob #1", world.keys[-1])
    (operation,) = world.runtime.history()
    assert operation.io == operation.co == ("0:book", "1:save", "2:mail")
    assert world.runtime.outbox.ledgers() == []


def test_a_reversible_effect_behind_a_held_one_is_held_too(world):
    with world.runtime.transaction("agent") as tx:
        tx.call("mail", "bob")
        assert isinstance(tx.call("book", "hotel"), Held)
        assert world.log == []
    assert world.log == ["mail bob", "book hotel"]


def test_an_abort_drops_what_is_held_and_undoes_the_rest_last_first(stored_world):
    world = stored_world
    with pytest.raises(ValueError, match="gives up"):
        world.run("book flight", "lock room", "mail bob", "book car", then=give_up)
    assert world.log == ["book flight", "lock room", "unlock room", "cancel flight"]
    (operation,) = world.runtime.history()
    assert (operation.aborted, operation.co) == (True, ("0:book", "1:lock"))
    assert operation.compensated == ("1:lock", "0:book")
    assert not check(world.runtime.history()).found


@pytest.mark.parametrize("bare", [False, True])
def test_an_undeclared_tool_is_irreversible_so_a_retry_does_not_repeat_it(bare):
    runtime, sent = Runtime("gated", backoff=0), []
    runtime.tools.offer("send", lambda: sent.append(1))

    def work(tx):
        tx.read("date")
        tx.issue("send", lambda: sent.append(1)).perform() if bare else tx.call("send")
        if tx.attempt == 1:
            runtime.run("user", lambda other: other.write("date", "June 21"))

    runtime.run("agent", work)
    assert (len(sent), list(check(runtime.history()).found)) == (1, [])


def test_a_retry_after_a_compensation_has_new_keys_so_that_it_is_not_deduplicated_away(world):
    def disturb(tx):
        if tx.read("date") is None:
            world.runtime.run("user", lambda other: other.write("date", "June 21"))

    world.run("book hotel", then=disturb)
    assert world.log == ["book hotel", "cancel hotel", "book hotel"]
    assert world.keys[0] == world.keys[1] != world.keys[2]


def test_a_withdrawn_tool_is_not_released(world):
    with pytest.raises(UsageError, match="no tool `mail`"):
        world.run("mail bob", then=lambda tx: world.runtime.tools.withdraw("mail"))
    assert world.log == []


@pytest.mark.parametrize("add", [lambda tx: tx.call("mail", "bob"), lambda tx: tx.reserve(["car"])])
def test_adding_after_the_seal_aborts(world, add):
    tx = world.begin("book hotel")
    tx.seal()
    with pytest.raises(Sealed):
        add(tx)
    assert (tx.status, world.log) == ("abandoned", ["book hotel", "cancel hotel"])


def test_calls_are_retried_under_one_key(world):
    world.faults = {"pay": ["lose", "refuse"], "mail": ["refuse", "refuse"]}
    world.run("pay rent", "mail bob")
    assert world.log == ["pay rent", "mail bob"]
    assert [world.keys.count(key) for key in dict.fromkeys(world.keys)] == [3, 3]


def test_a_refusal_does_not_end_the_doubt_about_an_earlier_call(world):
    world.faults = {"pay": ["lose", "refuse", "refuse"]}
    with pytest.raises(Unsettled):
        world.run("pay rent")
    assert world.unfinished() == [("pay", "in doubt")]


def test_the_agent_can_go_on_without_a_reversible_effect_that_was_refused(world):
    world.faults = {"book": ["refuse"] * 3}
    with world.runtime.transaction("agent") as tx:
        with pytest.raises(Refused, match="no hotel"):
            tx.call("book", "hotel")
        assert tx.call("book", "hostel") == "hostel #1"
    assert world.log == ["book hostel"]


def test_the_agent_cannot_go_on_past_an_effect_in_doubt(world):
    world.faults = {"book": ["lose"] * 3}
    with pytest.raises(InDoubt), world.runtime.transaction("agent") as tx, pytest.raises(TimeoutError):
        tx.call("book", "hotel")
    assert (world.log, world.unfinished()) == (["book hotel", "cancel hotel"], [])


def test_a_failure_after_an_irreversible_send_and_a_retry_send_nothing_twice(stored_world):
    world = stored_world
    world.faults = {"pay": ["refuse"] * 3}

    def order(tx):
        if not tx.read("order/17"):
            tx.write("order/17", True)
            tx.call("mail", "bob")
            tx.call("pay", "rent")

    with pytest.raises(
        Unsettled, match=r"Operation 1 stands.*pay.*not sent after Refused: no rent"
    ) as raised:
        world.runtime.run("agent", order)
    assert isinstance(raised.value.__cause__, Refused)
    assert world.runtime.history()[0].co == ("0:mail",)
    world.runtime.run("agent", order)
    assert world.runtime.recover() == []
    assert world.log == ["mail bob", "pay rent"]
    assert world.runtime.history()[0].co == ("0:mail", "1:pay")


@pytest.mark.parametrize(
    ("finding", "log"),
    [("happened", ["mail bob", "pay rent"]), ("did-not-happen", ["mail bob", "mail bob", "pay rent"])],
)
def test_an_effect_in_doubt_is_neither_repeated_nor_done_until_a_person_says(stored_world, finding, log):
    world = stored_world
    world.faults = {"mail": ["lose"]}
    with pytest.raises(Unsettled):
        world.run("mail bob", "pay rent")
    doubt, behind = world.runtime.recover()
    assert (doubt.state, doubt.args, doubt.operation, behind.state) == ("in doubt", ["bob"], 1, "not sent")
    assert (world.log, world.runtime.history()[0].co) == (["mail bob"], ())
    world.runtime.resolve_effect(doubt.key, finding)
    assert (world.runtime.recover(), world.log) == ([], log)


def test_a_finding_must_fit(world):
    world.faults = {"mail": ["lose"]}
    with pytest.raises(Unsettled) as raised:
        world.run("book hotel", "mail bob", "pay rent")
    doubt, behind = (effect.key for effect in raised.value.effects)
    for key, finding, message in [
        (doubt, "dropped", "in doubt, so it takes `happened` or `did-not-happen`"),
        (doubt, "hapened", "did you mean"),
        (behind, "happened", "not sent, so it takes `dropped`"),
        (world.keys[0], "undone", "nothing is left to do"),
        ("nonsense", "happened", "no unfinished effect"),
    ]:
        with pytest.raises(UsageError, match=message):
            world.runtime.resolve_effect(key, finding)
    world.runtime.resolve_effect(doubt, "happened")
    world.runtime.resolve_effect(behind, "dropped")
    assert world.runtime.outbox.ledgers() == []
    assert list(check(world.runtime.history()).found) == ["partial-batch"]


def test_a_compensation_is_retried_and_is_a_leak_until_it_succeeds(stored_world):
    world = stored_world
    world.faults = {"unlock": ["refuse"] * 4}
    with pytest.raises(Unsettled, match=r"did not commit.*lock.*not undone") as raised:
        world.run("book flight", "lock room", then=give_up)
    assert isinstance(raised.value.__context__, ValueError)
    assert world.unfinished() == [("lock", "not undone"), ("book", "not undone")]
    assert (world.faults["unlock"], check(world.runtime.history()).found) == (["refuse"], ("leaked-effect",))
    assert world.runtime.recover() == [] and check(world.runtime.history()).found == ()
    assert world.log[2:] == ["unlock room", "cancel flight"]
    assert world.runtime.history()[0].compensated == ("1:lock", "0:book")


def test_a_compensation_takes_what_it_names():
    runtime, undone, handle = Runtime("gated"), [], object()

    def undo(result, nights, idempotency_key, unrelated=1):
        undone.append((result, nights, idempotency_key))

    runtime.declare("book", lambda hotel, nights=2: handle, "reversible", undo=undo)
    tx = runtime.begin("agent")
    tx.call("book", "Ritz")
    tx.abandon()
    assert undone == [(handle, 2, f"{tx.token}.0")]

    with runtime.transaction("agent") as tx:  # that result is not JSON, so only its own worker has it
        tx.call("book", "Ritz")
    with pytest.raises(Unsettled, match="needs a result, and none is on record"):
        runtime.retract(tx.id)


def test_async_tools_work_from_sync_code_and_in_issue_order_from_async_code():
    runtime, log = Runtime("gated"), []

    async def book(what, delay):
        await asyncio.sleep(delay)
        log.append(what)

    async def cancel(what):
        log.append(f"no {what}")

    async def work(tx):
        await asyncio.gather(tx.acall("book", "slow", 0.01), tx.acall("book", "quick", 0))
        give_up(tx)

    runtime.declare("book", book, "reversible", undo=cancel)
    with pytest.raises(ValueError, match="gives up"):
        asyncio.run(runtime.arun("agent", work))
    with pytest.raises(ValueError, match="gives up"):
        runtime.run("agent", lambda tx: give_up(tx.call("book", "sync", 0)))
    assert log == ["slow", "quick", "no quick", "no slow", "sync", "no sync"]


def test_an_abort_waits_for_a_call_under_way_and_then_undoes_it(world):
    entered, go_on, tx = threading.Event(), threading.Event(), world.begin()
    world.faults = {"lock": [lambda: entered.set() or go_on.wait(30)]}
    pool = ThreadPoolExecutor(1)
    caller = pool.submit(tx.call, "lock", "room")
    assert entered.wait(30)
    assert world.unfinished() == [("lock", "under way")]
    with pytest.raises(UsageError, match="lease has 60 s to run"):
        world.runtime.resolve_effect(world.keys[0], "did-not-happen")
    threading.Timer(0.02, go_on.set).start()
    tx.abandon()
    pool.shutdown()
    assert isinstance(caller.exception(), Finished)
    assert (world.log, world.unfinished()) == (["lock room", "unlock room"], [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "reversable"}, "did you mean"),
        ({"kind": "reversible"}, "needs its compensation"),
        ({"undo": lambda to: None}, "not irreversible"),
        ({"kind": "reversible", "undo": lambda too: None}, "`undo` of tool `mail` asks for `too`"),
        ({"kind": "reversible", "undo": "cancel"}, "are functions"),
        ({"resources": "inbox"}, "as a list"),
        ({"resources": ["inbox/{too}"]}, "asks for `too`"),
        ({"resources": ["inbox/{to"]}, "a resource reads like"),
        ({"resources": lambda too: []}, "asks for `too`"),
        ({"refusals": [ValueError]}, "exception class"),
    ],
)
def test_a_bad_declaration_is_refused_and_offers_nothing(options, message):
    runtime = Runtime("gated")
    with pytest.raises(UsageError, match=message):
        runtime.declare("mail", lambda to: None, **{"kind": "irreversible", **options})
    assert not runtime.tools.offered()


def test_a_bad_call_is_refused_before_it_is_held(world):
    with world.runtime.transaction("agent") as tx:
        with pytest.raises(UsageError, match="does not fit tool `mail`"):
            tx.call("mail", whom="bob")
        with pytest.raises(UsageError, match="not JSON"):
            tx.call("mail", {"bob"})
        with pytest.raises(UsageError, match="by the runtime"):
            tx.call("mail", "bob", idempotency_key="mine")
    assert world.runtime.history()[0].io == ()


def test_an_abort_is_logged_with_the_time_of_its_last_read(world):
    tx = world.begin("book hotel")
    world.run()
    tx.read("date")
    tx.abandon()
    assert (tx.id, world.runtime.history()[-1].read_time) == (2, 1)
