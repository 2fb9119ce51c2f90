import asyncio
import datetime
import json
import os
import pickle
import threading

import pytest

from latticework.runtimes.engine.engine import Stats
from latticework.runtimes.errors import Conflict, Finished, NotRetractable, RetractedRead, StaleRead
from latticework.runtimes.runtime import Runtime
from latticework.spec.errors import UsageError
from latticework.traces.api import check


def put(runtime, agent="other", **values):
    with runtime.transaction(agent) as tx:
        for cell, value in values.items():
            tx.write(cell, value)
    return tx.id


def copy(runtime, source, target, agent="copier"):
    with runtime.transaction(agent) as tx:
        tx.write(target, tx.read(source))
    return tx.id


def test_levels_name_their_runtimes():
    names = [Runtime(f"L{n}").name for n in range(5)]
    assert names == ["unguarded", "ssi", "causal", "sequenced", "pinned"]
    with pytest.raises(UsageError, match="did you mean `pinned`"):
        Runtime("pined")


def test_reads_see_own_writes_and_nobody_else_does(make):
    runtime = make()
    with runtime.transaction("a") as tx:
        assert tx.read("n") is None
        tx.write("n", 1)
        assert (tx.read("n"), tx.read_many(["n", "m"])) == (1, {"n": 1, "m": None})
        assert runtime.begin("other").read("n") is None
    assert (tx.id, runtime.state()) == (1, {"n": 1})


def test_values_are_never_aliased(make):
    runtime, value = make(), {"b": [1], "a": 2.0}
    with runtime.transaction("a") as tx:
        tx.write("doc", value)
        value["b"].append(2)
        tx.read("doc")["b"].append(3)
    runtime.get("doc")["b"].append(4)
    assert json.dumps(runtime.get("doc")) == '{"b": [1], "a": 2.0}'


def test_awkward_text_stays_text(make):
    runtime, cells = make(), ["'; DROP TABLE x; --", "a b\n%s?", "é😀", '"', "x" * 512, "1"]
    value = ["\0", 10**30, -0.5, "NULL", {"": None}]
    runtime.run("o'brien", lambda tx: [tx.write(cell, value) for cell in cells])
    assert runtime.run("b", lambda tx: tx.read_many(cells)) == dict.fromkeys(cells, value)


def test_subclasses_of_json_types_are_stored_as_those_types():
    runtime = Runtime()
    put(runtime, cell=[type("Sub", (kind,), {})(7) for kind in (str, int, float)], pair=(1, 2))
    assert json.dumps(runtime.state()) == '{"cell": ["7", 7, 7.0], "pair": [1, 2]}'


def test_the_deepest_value_that_is_stored_can_be_exported_and_checked(tmp_path):
    runtime, deepest = Runtime(), json.loads("[" * 100 + "]" * 100)
    put(runtime, cell=deepest)
    runtime.export(tmp_path / "run.jsonl")
    assert check(tmp_path / "run.jsonl").found == ()
    for value in ([deepest], 10**5000):
        with pytest.raises(UsageError, match="not JSON"):
            put(runtime, cell=value)


def test_an_export_follows_a_link_and_does_not_replace_a_pipe(tmp_path):
    runtime = Runtime()
    put(runtime, a=1)
    (tmp_path / "link").symlink_to(tmp_path / "real")
    runtime.export(tmp_path / "link")
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        runtime.export(tmp_path / "pipe")
        assert pipe.read() == (tmp_path / "real").read_text() != ""


def cyclic():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    "value",
    [{1, 2}, float("nan"), [float("inf")], {1: 2}, b"x", object(), datetime.date.max, "\ud800", cyclic()],
    ids=lambda value: type(value).__name__,
)
def test_what_is_not_json_is_refused(value):
    with pytest.raises(UsageError, match="not JSON"):
        Runtime().begin("a").write("cell", value)


@pytest.mark.parametrize(
    "name", ["", 1, None, ["a"], "a\0", "\udc80", "x" * 513], ids=lambda name: ascii(name)[:9]
)
def test_bad_names_are_refused(name):
    with pytest.raises(UsageError, match="a cell"):
        Runtime().begin("a").read(name)
    with pytest.raises(UsageError, match="an agent"):
        Runtime().run(name, print)


def test_a_conflict_names_the_cell_the_writer_and_both_values(make):
    runtime = make()
    put(runtime, date="June 14")
    tx = runtime.begin("booker")
    tx.read("date")
    put(runtime, "user", date="June 21")
    put(runtime, "echo", date="June 21")
    with pytest.raises(StaleRead) as caught:
        tx.commit()
    conflict = pickle.loads(pickle.dumps(caught.value))
    assert (conflict.cell, conflict.writer, conflict.seen, conflict.current) == (
        "date",
        "user",
        "June 14",
        "June 21",
    )
    assert str(conflict).startswith(
        'You read "date" as "June 14", but user changed it, and it is now "June 21".'
    )


@pytest.mark.parametrize(
    ("old", "new", "conflicts"),
    [(1, 1.0, False), ({"a": 1, "b": 2}, {"b": 2, "a": 1}, False), (1, True, True), ([0], [False], True)],
)
def test_only_a_write_that_differs_as_json_conflicts(old, new, conflicts):
    runtime = Runtime(backoff=0)
    put(runtime, cell=old)
    runtime.run("a", lambda tx: (tx.read("cell"), put(runtime, cell=new)))
    assert runtime.stats.retries == conflicts


def test_a_change_and_back_conflicts(make):
    runtime = make("L1")
    put(runtime, cell="x")
    tx = runtime.begin("a")
    tx.read("cell")
    put(runtime, cell="y")
    put(runtime, cell="x")
    with pytest.raises(StaleRead, match='back at "x"'):
        tx.commit()


def test_a_late_read_sees_the_present_if_nothing_read_has_changed():
    runtime = Runtime("L1")
    with runtime.transaction("a") as tx:
        tx.read("first")
        put(runtime, second=1)
        assert tx.read("second") == 1
    assert check(runtime.history()).found == ()


def test_a_late_read_of_a_stale_operation_is_refused_or_as_of_its_read_time(make):
    for level in ("snapshot", "L1"):
        runtime = make(level)
        put(runtime, first=1, second=1)
        tx = runtime.begin("a")
        tx.read("first")
        put(runtime, first=2, second=2)
        put(runtime, second=3)
        if level == "L1":
            with pytest.raises(StaleRead):
                tx.read("second")
        else:
            assert tx.read("second") == 1


def test_retries_are_bounded_and_counted():
    runtime, seen = Runtime(sleep=lambda seconds: pytest.fail("a retry that queues needs no pause")), []

    def always_loses(tx):
        seen.append((tx.attempt, tx.conflict and tx.conflict.current))
        put(runtime, n=(tx.read("n") or 0) + 1)  # in its own thread, so that its place in the queue gives way

    with pytest.raises(StaleRead) as caught:
        runtime.run("a", always_loses, attempts=5)
    assert seen == [(1, None), (2, 1), (3, 2), (4, 3), (5, 4)]
    assert (caught.value.attempts, runtime.stats) == (5, Stats(retries=4, gave_up=1))


def test_retries_that_no_queue_would_help_are_spread_out():
    pauses = []

    def refuses(tx):
        raise Conflict("Not now.")

    with pytest.raises(Conflict):
        Runtime(backoff=0.5, sleep=pauses.append).run("a", refuses)
    assert all(0 <= pause <= limit for pause, limit in zip(pauses, (0.5, 1, 2, 2), strict=True))
    assert len(set(pauses)) == 4


def test_an_inner_run_that_gave_up_is_not_retried_by_the_outer():
    runtime, calls = Runtime(backoff=0), []

    def inner(tx):
        calls.append(tx.attempt)
        put(runtime, n=(tx.read("n") or 0) + 1)

    with pytest.raises(Conflict):
        runtime.run("outer", lambda tx: runtime.run("inner", inner, attempts=2))
    assert calls == [1, 2]


def test_a_conflict_inside_a_task_group_is_retried():
    runtime = Runtime(backoff=0)

    async def work(tx):
        tx.read("a")
        put(runtime, a=1)
        async with asyncio.TaskGroup() as group:
            group.create_task(tx.aread("b"))
        return tx.attempt

    assert asyncio.run(runtime.arun("a", work)) == 2


@pytest.mark.parametrize("attempts", [0, -1, 1.5, None, True])
def test_bad_attempts_are_refused(attempts):
    with pytest.raises(UsageError):
        Runtime().run("a", print, attempts=attempts)


def test_run_refuses_an_async_function():
    async def work(tx):
        tx.write("n", 1)

    runtime = Runtime()
    with pytest.raises(UsageError, match="arun"):
        runtime.run("a", work)
    assert runtime.history() == []


@pytest.mark.parametrize("level", ["L4", "locking"])
def test_an_exception_or_a_cancellation_leaves_nothing_behind(make, level):
    runtime = make(level)
    with pytest.raises(KeyboardInterrupt), runtime.transaction("a") as tx:
        tx.write("n", tx.read("n") or 1)
        raise KeyboardInterrupt

    async def cancel():
        thinking = asyncio.Event()

        async def work(tx):
            tx.write("n", await tx.aread("n") or 1)
            thinking.set()
            await asyncio.sleep(60)

        task = asyncio.create_task(runtime.arun("a", work, queue=["m"]))
        await thinking.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())
    assert (runtime.history(), runtime.state(), runtime.store.scan("claims")) == ([], {}, [])


def test_a_cancellation_while_the_commit_waits_for_the_store_leaves_nothing_behind(tmp_path):
    runtime = Runtime("L4", f"sqlite:///{tmp_path}/a.db")
    holding, release = threading.Event(), threading.Event()

    def hold_the_store():
        with runtime.store.atomic():
            holding.set()
            release.wait(30)

    async def work(tx):
        tx.write("n", 1)
        threading.Thread(target=hold_the_store).start()
        holding.wait(30)

    async def main():
        task = asyncio.create_task(runtime.arun("a", work))
        while not holding.is_set():
            await asyncio.sleep(0.001)
        task.cancel()
        await asyncio.sleep(0)  # the loop is free while the commit waits
        release.set()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert runtime.history() == []


@pytest.mark.parametrize("end", ["commit", "abandon"])
def test_a_finished_transaction_refuses_further_use(end):
    tx = Runtime().begin("a")
    tx.read("n")
    getattr(tx, end)()
    uses = [("read", "n"), ("read_many", []), ("write", "n", 1), ("append", "n", 1), ("plan", "t")]
    for name, *args in [*uses, ("issue", "e", print), ("renew",), ("commit",), ("abandon",)]:
        with pytest.raises(Finished):
            getattr(tx, name)(*args)


def test_a_scope_is_entered_once():
    scope = Runtime().transaction("a")
    with scope:
        pass
    with pytest.raises(Finished):
        scope.__enter__()


def test_retraction_cascades_restores_and_notifies(make):
    runtime, told = make("L2"), []
    runtime.on_retract(lambda operation: told.append((operation.id, operation.aborted)))
    put(runtime, a="old")
    root = put(runtime, a="new")
    child = copy(runtime, "a", "b")
    put(runtime, unrelated=1)
    grandchild = copy(runtime, "b", "c")
    assert [operation.id for operation in runtime.retract(root)] == [root, child, grandchild]
    assert told == [(root, True), (child, True), (grandchild, True)]
    assert runtime.state() == {"a": "old", "unrelated": 1}
    assert check(runtime.history()).level == "L4"
    for id in (root, child, 0, 99, "1", None):
        with pytest.raises(NotRetractable):
            runtime.retract(id)


def test_below_l2_a_retraction_leaves_dependents():
    runtime = Runtime("L1")
    root = put(runtime, a=1)
    copy(runtime, "a", "b")
    runtime.retract(root)
    assert "A3" in check(runtime.history()).found


def test_a_retracted_predecessor_is_refused_even_if_the_value_stays(make):
    runtime = make("L2")
    put(runtime, a=1)
    second = put(runtime, "second", a=1)
    tx = runtime.begin("reader")
    tx.read("a")
    runtime.retract(second)
    with pytest.raises(RetractedRead, match="operation 2 by second"):
        tx.commit()


def test_a_failing_listener_stops_neither_the_retraction_nor_the_others():
    runtime, told = Runtime(), []
    runtime.on_retract(lambda operation: 1 / 0)
    runtime.on_retract(told.append)
    with pytest.raises(ExceptionGroup):
        runtime.retract(put(runtime, a=1))
    assert (len(told), runtime.state()) == (1, {})


def test_a_long_chain_keeps_direct_predecessors_and_retracts_without_recursion():
    runtime = Runtime()
    for _ in range(1500):
        runtime.run("a", lambda tx: tx.write("n", (tx.read("n") or 0) + 1))
    assert runtime.history()[-1].preds == {1499}
    assert (len(runtime.retract(2)), runtime.get("n")) == (1499, 1)


def test_an_export_is_a_trace_that_lacks_only_bases(make, tmp_path):
    runtime = make()
    put(runtime, a={"é": [1]})
    copy(runtime, "a", "b")
    runtime.export(tmp_path / "run.jsonl")
    report = check(tmp_path / "run.jsonl")
    statuses = {name: each.status for name, each in report.anomalies.items() if each.status != "absent"}
    assert statuses == {"A7": "unchecked"}
    with pytest.raises(FileNotFoundError, match=r"missing.run\.jsonl"):
        runtime.export(tmp_path / "missing" / "run.jsonl")
