"""A scan is guarded against cells that appear, change or go under its prefix."""

import asyncio
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from latticework import MergeConflict, Runtime, Unrepeatable, check
from latticework.runtimes.errors import Finished, Locked, Phantom, RetractedRead, StaleRead
from latticework.runtimes.replicated import Replicated
from latticework.spec.errors import UsageError

GUARDED = ["locking", "L1", "L4", "L5", "gated"]


def put(runtime, cells, agent="other"):
    tx = runtime.begin(agent)
    try:
        for cell, value in cells.items():
            tx.write(cell, value)
        return tx.commit()
    except Locked:
        tx.abandon()
        raise


def scanning(runtime, prefix="b/"):
    tx = runtime.begin("lister")
    tx.scan(prefix)
    return tx


def holding(runtime, prefix=None, cell=None):
    runtime.tools.offer("send", lambda: None)
    tx = runtime.begin("holder") if prefix is None else scanning(runtime, prefix)
    if cell:
        tx.write(cell, "held")
    try:
        tx.call("send")
    except Locked:
        tx.abandon()
        raise
    return tx


def test_a_scan_gives_the_cells_under_the_prefix_with_own_writes(make):
    runtime = make()
    put(runtime, {"b/2": 2, "b/1": 1, "b/gone": 0, "b/3": 3, "b": 0, "b0": 0, "b%": 0})
    put(runtime, {"b/gone": None})
    with runtime.transaction("lister") as tx:
        tx.write("b/3", None)
        tx.write("b/0", 0)
        tx.add("b/2", 5)
        tx.append("b/log", "a")
        assert list(tx.scan("b/").items()) == [("b/0", 0), ("b/1", 1), ("b/2", 7), ("b/log", ["a"])]
        tx.add("b/new", 1)
        assert tx.scan("b/n") == {"b/new": 1}
        assert tx.scan("b%") == {"b%": 0}
    op = runtime.history()[-1]
    assert (set(op.searched), op.preds) == ({"b/", "b/n", "b%"}, {1, 2})
    assert op.read_values == {"b/1": 1, "b/2": 2, "b/3": 3, "b/log": None, "b/new": None, "b%": 0}
    assert len(runtime.run("lister", lambda tx: tx.scan(""))) == 8


@pytest.mark.parametrize("prefix", [None, 3, ("b/",), "a\0", "x" * 513])
def test_a_bad_prefix_is_refused(prefix):
    with pytest.raises(UsageError, match="the prefix"):
        Runtime().begin("lister").scan(prefix)


def test_a_finished_transaction_cannot_scan():
    tx = Runtime().begin("lister")
    tx.commit()
    with pytest.raises(Finished):
        tx.scan("b/")


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ([{"b/new": 1}], Phantom),
        ([{"b/gone": 1}], Phantom),
        ([{"b/new": 1}, {"b/new": None}], Phantom),
        ([{"b/1": 2}], StaleRead),
        ([{"b/1": None}], StaleRead),
        ([{"b/1": 1, "b/new": None, "b/gone": None, "b": 1, "b0": 1}], None),
    ],
)
def test_a_cell_that_appears_changes_or_goes_is_a_conflict(make, changes, kind):
    runtime = make("L1")
    put(runtime, {"b/1": 1, "b/gone": 1})
    put(runtime, {"b/gone": None})
    tx = scanning(runtime)
    for cells in changes:
        put(runtime, cells)
    if kind is None:
        assert tx.commit()
        return
    for step in (lambda: tx.read("elsewhere"), lambda: tx.scan("c/"), tx.commit):
        with pytest.raises(StaleRead) as refusal:
            step()
        assert type(refusal.value) is kind


def test_a_phantom_is_told_in_words_for_a_model():
    runtime = Runtime()
    tx = scanning(runtime)
    tx.write("b/1", "mine")  # which does not make it any less of a conflict
    put(runtime, {"b/1": "theirs"})
    with pytest.raises(Phantom) as refusal:
        tx.commit()
    assert str(pickle.loads(pickle.dumps(refusal.value))) == (
        'You listed the cells under "b/", but other wrote since, and "b/1" is now there, as "theirs". '
        "List them again and redo the work."
    )


@pytest.mark.parametrize("level", ["L0", "snapshot"])
def test_below_l1_all_scans_and_reads_are_still_as_of_one_time(level):
    runtime = Runtime(level)
    put(runtime, {"c/1": 1})
    tx = scanning(runtime)
    put(runtime, {"b/1": 1, "c/1": 2, "c/2": 2})
    assert (tx.read("b/1"), tx.scan("")) == (None, {"c/1": 1})
    tx.write("n", 0)
    if level == "snapshot":
        with pytest.raises(StaleRead):
            tx.commit()
    else:
        tx.commit()
        assert runtime.history()[-1].read_time == 1


def book_if_room(runtime, agent, everyone, effect):
    def work(tx):
        try:
            taken = tx.scan("booking/")
        finally:
            if tx.attempt == 1:
                everyone.wait(30)
        if len(taken) < 2:
            tx.write(f"booking/{agent}", tx.call("book", agent) if effect else True)

    runtime.run(agent, work, attempts=2)


@pytest.mark.parametrize("effect", [False, True])
@pytest.mark.parametrize("level", ["locking", "L4", "gated"])
def test_six_agents_who_book_while_there_are_fewer_than_two_end_with_two(make, level, effect):
    first, calls, everyone = make(level), [], threading.Barrier(6)
    runtimes = [first, make(level) if make.url else first]
    for runtime in runtimes:
        if level == "gated":
            runtime.declare("book", lambda agent: calls.append(agent) or True, "pivot")
        else:
            runtime.tools.offer("book", lambda agent: calls.append(agent) or True)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: book_if_room(runtimes[n % 2], f"a{n}", everyone, effect), range(6)))
    assert (len(first.state("booking/")), len(calls)) == (2, 2 * effect)
    assert check(first.history()).found == ()


def test_unguarded_they_end_with_six_and_the_history_shows_why():
    runtime, everyone = Runtime("L0"), threading.Barrier(6)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: book_if_room(runtime, f"a{n}", everyone, False), range(6)))
    assert len(runtime.state("booking/")) == 6
    assert check(runtime.history()).anomalies["phantom-read"].count == 5


def test_scanners_and_writers_under_the_prefix_all_commit_within_two_attempts():
    runtime, calls = Runtime(), []

    async def send(n):
        await asyncio.sleep(0)
        calls.append(n)

    runtime.tools.offer("send", send)

    async def work(n, tx):
        prefix = ["b/", "b/x/", "", None][n % 4]
        count = None if prefix is None else len(await tx.ascan(prefix))
        await asyncio.sleep(0)
        tx.write(f"b/x/{n}", count if count is not None else -1)
        if n % 3:
            await tx.acall("send", n)

    async def main():
        runs = [runtime.arun(f"a{n}", lambda tx, n=n: work(n, tx), attempts=2) for n in range(120)]
        await asyncio.wait_for(asyncio.gather(*runs), 50)

    asyncio.run(main())
    assert sorted(calls) == [n for n in range(120) if n % 3]
    counts = [next(iter(op.write_values.values())) for op in runtime.history()]
    assert all(count in (-1, place) for place, count in enumerate(counts))


def test_the_point_of_no_return_holds_the_prefix_and_nothing_else(make):
    runtime = make()
    deleted = put(runtime, {"b/gone": 1}) and put(runtime, {"b/gone": None})
    tx = holding(runtime, "b/")
    for step in (
        lambda: put(runtime, {"b/new": 1}),
        lambda: holding(runtime, cell="b/new"),
        lambda: holding(runtime, "b/x/"),
        lambda: holding(runtime, ""),
        lambda: runtime._retract_now(deleted),
    ):
        with pytest.raises(Locked):
            step()
    put(runtime, {"b": 1, "b0": 1})
    holding(runtime, "c/").commit()
    tx.write("b/mine", 1)
    tx.commit()
    put(runtime, {"b/new": 1})


def test_a_prefix_cannot_be_taken_over_a_cell_that_is_held(make):
    runtime = make()
    writer = holding(runtime, cell="b/new")
    with pytest.raises(Locked, match='A cell under "b/" is held by holder'):
        holding(runtime, "b/")
    late = holding(runtime, cell="c")
    with pytest.raises(Locked):
        late.scan("b/")
    writer.commit()
    assert late.scan("b/") == {"b/new": "held"}
    with pytest.raises(Locked):
        put(runtime, {"b/newer": 1})


def test_two_that_each_scan_what_the_other_holds_after_their_calls_do_not_wait_for_ever():
    runtime = Runtime()
    runtime.tools.offer("send", lambda: None)

    async def main():
        both = asyncio.Barrier(2)

        async def work(tx, mine, theirs):
            tx.write(f"{mine}/1", 1)
            await tx.acall("send")
            await both.wait()
            await tx.ascan(f"{theirs}/")

        runs = [runtime.arun(a, lambda tx, a=a, b=b: work(tx, a, b)) for a, b in ("ab", "ba")]
        return await asyncio.wait_for(asyncio.gather(*runs, return_exceptions=True), 30)

    assert {type(each) for each in asyncio.run(main())} == {Unrepeatable, type(None)}


def test_a_holder_is_not_refused_for_one_who_waits_for_it():
    runtime = Runtime("locking")
    tx = scanning(runtime)
    place = runtime.enqueue("waiter", ["b/new"])
    assert not place.ready()
    tx.write("b/new", tx.read("b/new") or 1)
    tx.commit()
    assert place.ready()


def test_a_prefix_is_free_again_when_its_lease_has_run_out():
    now = [0]
    runtime = Runtime(lease=10, clock=lambda: now[0])
    holding(runtime, "b/")
    now[0] = 11
    put(runtime, {"b/new": 1})
    assert [op.aborted for op in runtime.history()] == [True, False]


@pytest.mark.parametrize("level", ["L2", "gated"])
def test_retracting_a_delete_takes_those_who_saw_the_cell_gone(make, level):
    runtime = make(level)
    put(runtime, {"b/1": 1})
    deleted = put(runtime, {"b/1": None}, "deleter")
    scanning(runtime).commit()
    still_open = scanning(runtime)
    assert [op.agent for op in runtime.retract(deleted)] == ["deleter", "lister"]
    with pytest.raises(Phantom, match="retracted"):
        still_open.commit()


def test_a_retracted_delete_is_noticed_though_the_cell_stays_empty():
    runtime = Runtime()
    deleted = put(runtime, {"b/1": None})
    tx = scanning(runtime)
    runtime.retract(deleted)
    with pytest.raises(RetractedRead):
        tx.commit()


def test_compaction_hides_no_conflict_and_ends_the_dependence_on_deletes(make):
    runtime = make()
    put(runtime, {"b/1": 1, "b/2": 1})
    put(runtime, {"b/1": None})
    tx = scanning(runtime)
    put(runtime, {"b/3": 1})
    put(runtime, {"b/3": None})
    runtime.compact()
    with pytest.raises(Phantom):
        tx.commit()
    scanning(runtime).commit()
    assert runtime.history()[-1].preds == {1}


def test_a_sandbox_scans_as_of_its_fork_and_does_not_merge_over_a_new_cell(make):
    runtime = make()
    put(runtime, {"b/1": 1})
    sandbox, harmless = runtime.fork("a"), runtime.fork("b")
    put(runtime, {"b/2": 2})
    sandbox.write("count", len(sandbox.scan("b/")))
    assert sandbox.read("count") == 1
    with pytest.raises(MergeConflict, match="b/2"):
        sandbox.merge()
    harmless.write("count", len(harmless.scan("b/1")))
    harmless.merge()
    assert set(runtime.history()[-1].searched) == {"b/1"}


def test_a_sandbox_that_saw_a_retracted_delete_does_not_merge():
    runtime = Runtime()
    deleted = put(runtime, {"b/1": None})
    sandbox = runtime.fork("a")
    sandbox.scan("b/")
    runtime.retract(deleted)
    with pytest.raises(MergeConflict, match="retracted"):
        sandbox.merge()


def test_a_replica_lists_its_own_copy():
    memory = Replicated(["east", "west"], read_from="secondary")
    tx = memory.begin("writer", "east")
    tx.write("b/1", 1)
    tx.commit()
    memory.sync("east")
    assert [memory.begin("a", replica).scan("b/") for replica in ("east", "west")] == [{"b/1": 1}, {}]


@pytest.mark.parametrize("level", ["L0", *GUARDED])
def test_get_and_state_are_refused_inside_an_operation_of_that_runtime(level):
    runtime, other = Runtime(level), Runtime()
    with pytest.raises(UsageError, match=r"use `tx\.scan\('b/'\)`"):
        runtime.run("agent", lambda tx: runtime.state("b/"))
    with pytest.raises(UsageError, match=r"use `tx\.read\('n'\)`"), runtime.transaction("agent"):
        other.run("inner", lambda tx: runtime.get("n"))
    with pytest.raises(UsageError, match=r"tx\.read"):
        asyncio.run(runtime.arun("agent", lambda tx: asyncio.to_thread(runtime.get, "n")))
    assert runtime.run("agent", lambda tx: other.get("n")) is None
    assert (runtime.get("n"), runtime.state()) == (None, {})


def test_get_is_allowed_beside_an_operation():
    runtime = Runtime()

    async def main():
        begun, looked = asyncio.Event(), asyncio.Event()

        async def work(tx):
            begun.set()
            await looked.wait()

        running = asyncio.create_task(runtime.arun("agent", work))
        await begun.wait()
        assert runtime.state() == {}
        looked.set()
        await running

    asyncio.run(main())
    by_hand = holding(runtime, "b/")
    assert runtime.get("n") is None
    by_hand.commit()
