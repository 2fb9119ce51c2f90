"""L5 flags an effect when what it rests on changes."""

import asyncio
import random
import runpy
from pathlib import Path

import pytest

from latticework import Runtime, StoreError, check
from latticework.runtimes.engine.flags import Flag
from latticework.spec.errors import UsageError


def put(runtime, cell, value, agent="user"):
    with runtime.transaction(agent) as tx:
        tx.write(cell, value)
    return tx.id


def book(runtime, reads=("date",), basis=None, writes=("flight",)):
    runtime.tools.offer("book", lambda: "LW17")
    with runtime.transaction("booker") as tx:
        tx.read_many(reads)
        if basis is not None:
            tx.rest_on(basis)
        ticket = tx.call("book")
        for cell in writes:
            tx.write(cell, ticket)
    return tx.id


def flagged(runtime):
    return [(flag.operation, flag.cell, flag.seen, flag.current) for flag in runtime.flagged()]


def test_the_flight_is_booked_and_then_the_date_moves(make):
    runtime, told = make("L5"), []
    runtime.on_flag(told.append)
    runtime.tools.offer("book", lambda trip: "LW17", key="flight/{trip}")
    put(runtime, "date", 14)
    runtime.run("booker", lambda tx: tx.write("flight", [tx.read("date"), tx.call("book", 7)]))
    put(runtime, "date", 14.0)
    assert runtime.flagged() == told == []
    put(runtime, "date", 21)
    flag = Flag(2, "booker", ("0:book",), ("flight/7",), "date", 14, 21, "user")
    assert (make("L5") if make.url else runtime).flagged() == told == [flag]
    assert str(flag) == (
        'Operation 2 (booker) called book (flight/7), relying on "date" being 14, but user changed it, '
        "and it is now 21."
    )
    assert [(op.basis, op.flagged) for op in runtime.history()][:2] == [(set(), False), ({"date"}, True)]


@pytest.mark.parametrize(
    ("level", "basis", "verdict"),
    [("L5", None, "absent"), ("L4", None, "unchecked"), ("L4", ["date"], "found")],
)
def test_the_export_says_no_more_than_the_runtime_knows(level, basis, verdict, tmp_path):
    runtime = Runtime(level)
    put(runtime, "date", 14)
    book(runtime, basis=basis)
    put(runtime, "date", 21)
    runtime.export(tmp_path / "run.jsonl")
    assert check(tmp_path / "run.jsonl").anomalies["A7"].status == verdict


def test_only_effects_that_happened_in_operations_that_stand_are_flagged():
    runtime = Runtime("L5")
    runtime.tools.offer("quote", lambda: 90, read_only=True)
    runtime.run("asker", lambda tx: [tx.read("date"), tx.call("quote")])
    runtime.retract(book(runtime))
    book(runtime, reads=["date", "seats"], basis=[], writes=[])
    book(runtime, reads=["seats"], writes=["seats"])
    put(runtime, "date", 21)
    put(runtime, "seats", 0)
    assert runtime.flagged() == []


def test_a_booking_that_a_lost_attempt_made_is_flagged_on_the_run_that_took_it_over():
    runtime, booked = Runtime("L5"), []
    runtime.tools.offer("book", booked.append, key="flight")
    with pytest.raises(ZeroDivisionError):
        runtime.run("booker", lambda tx: [tx.call("book", tx.read("date")), 1 / 0])
    runtime.run("booker", lambda tx: tx.call("book", tx.read("date")))
    put(runtime, "date", 21)
    assert len(booked) == 1
    assert runtime.flagged() == [Flag(2, "booker", ("0:book",), ("flight",), "date", None, 21, "user")]


def test_the_example_ends_with_the_flight_on_the_new_date(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/moved_date.py"))["main"]()
    assert 'relying on "date" being "June 14"' in capsys.readouterr().out


def test_each_cell_of_a_basis_has_its_flag_and_a_change_back_leaves_it_up():
    runtime = Runtime("L5")
    put(runtime, "b/1", 1)
    runtime.tools.offer("book", lambda: None)
    runtime.run("booker", lambda tx: [tx.read("date"), tx.scan("b/"), tx.call("book")])
    put(runtime, "date", 21)
    put(runtime, "date", 28)
    put(runtime, "b/1", None)
    put(runtime, "b/1", 1)
    assert flagged(runtime) == [(2, "b/1", 1, 1), (2, "date", None, 28)]


def test_a_named_basis_is_what_was_read_even_of_a_cell_that_it_wrote():
    runtime = Runtime("L5")
    put(runtime, "plan", "fly")
    id = book(runtime, reads=["plan", "mood"], basis=["plan"], writes=["plan"])
    put(runtime, "mood", "sour")
    runtime.retract(put(runtime, "plan", "fly"))
    assert runtime.flagged() == []
    put(runtime, "plan", "LW17")
    assert flagged(runtime) == [(id, "plan", "fly", "LW17")]


def test_a_basis_must_have_been_read():
    tx = Runtime("L5").begin("booker")
    tx.write("date", 14)
    with pytest.raises(UsageError, match="'date' was not; read it first"):
        tx.rest_on(["date"])
    with pytest.raises(UsageError, match="as a list"):
        tx.rest_on("date")


def test_a_cleared_flag_goes_up_again_when_the_cell_moves_on(make):
    runtime = make("L5")
    id = book(runtime)
    put(runtime, "date", 21)
    (looked_at,) = runtime.flagged()
    put(runtime, "date", 28)
    assert not runtime.clear_flag(looked_at)
    (flag,) = runtime.flagged()
    assert runtime.clear_flag(flag)
    assert runtime.clear_flag(flag)
    moved = put(runtime, "date", 30)
    assert flagged(runtime) == [(id, "date", 28, 30)]
    assert runtime.clear_flag(runtime.flagged()[0])
    told = []
    runtime.on_flag(told.append)
    runtime.retract(moved)
    assert flagged(runtime) == [(id, "date", 30, 28)]
    assert told == runtime.flagged()
    assert runtime.clear_flag(flag, for_good=True)
    put(runtime, "date", 31)
    assert runtime.flagged() == []
    assert runtime.history()[id - 1].flagged


def test_compaction_forgets_neither_a_basis_nor_a_flag(make):
    runtime = make("L5")
    id = book(runtime, reads=["date", "city"])
    put(runtime, "date", 21)
    runtime.compact()
    put(runtime, "city", "Oslo")
    assert flagged(runtime) == [(id, "city", None, "Oslo"), (id, "date", None, 21)]
    assert runtime.clear_flag(runtime.flagged()[0])


def test_reducers_and_merges_supersede_too():
    runtime = Runtime("L5")
    id = book(runtime, reads=["party", "date"])
    runtime.run("friend", lambda tx: tx.add("party", 1))
    sandbox = runtime.fork("planner")
    sandbox.write("date", 21)
    sandbox.merge()
    assert flagged(runtime) == [(id, "date", None, 21), (id, "party", None, 1)]


def test_a_listener_may_act_on_the_flag(make):
    runtime = make("L5")
    book(runtime)

    @runtime.on_flag
    def rebook(flag):
        put(runtime, "rebooked", runtime.get("date"))
        runtime.clear_flag(flag)

    asyncio.run(runtime.arun("user", lambda tx: tx.write("date", 21)))
    assert (runtime.get("rebooked"), runtime.flagged()) == (21, [])


def test_a_listener_that_fails_loses_nothing_and_repeats_nothing():
    runtime, told = Runtime("L5"), []
    book(runtime)
    runtime.on_flag(lambda flag: 1 / 0)
    runtime.on_flag(told.append)
    with pytest.raises(ExceptionGroup, match="the commit is done"):
        runtime.run("user", lambda tx: tx.add("date", 1))
    assert (runtime.get("date"), told) == (1, runtime.flagged())


def test_a_commit_that_is_undone_flags_nothing(make):
    runtime = make("L5")
    book(runtime)
    tx = runtime.begin("user")
    tx.write("date", 21)
    tx._on_commit = lambda entry: 1 / 0
    with pytest.raises(ZeroDivisionError):
        tx.commit()
    assert (runtime.flagged(), runtime.history()[0].flagged) == ([], False)
    put(runtime, "date", 21)
    assert len(runtime.flagged()) == 1


def test_a_commit_does_not_look_at_effects_that_it_does_not_supersede():
    def records_touched(effects):
        runtime, touched = Runtime("L5"), []
        put(runtime, "date", 14)
        book(runtime, reads=["city"])
        for _ in range(effects):
            book(runtime)
        get = runtime.store.get
        runtime.store.get = lambda *args: touched.append(args) or get(*args)  # a scan gets each record
        for cell, value in (("date", 14), ("other", 1), ("city", "Oslo")):
            put(runtime, cell, value)
        count = len(touched)
        assert len(runtime.flagged()) == 1
        return count

    assert records_touched(1) == records_touched(200) > 0


def test_random_work_leaves_no_superseded_basis_unflagged(tmp_path):
    runtime, luck, cells = Runtime("L5"), random.Random(5), "abcd"
    for _ in range(300):
        reads = luck.sample(cells, 2)
        book(runtime, reads, luck.choice([None, reads[:1]]), luck.sample(cells, luck.randrange(2)))
        id = put(runtime, luck.choice(cells), luck.choice([None, 1, "LW17"]))
        if luck.random() < 0.2:
            runtime.retract(id)
        if luck.random() < 0.1:
            assert all(map(runtime.clear_flag, runtime.flagged()[:5]))
    runtime.export(tmp_path / "run.jsonl")
    assert runtime.flagged()
    assert check(tmp_path / "run.jsonl").level == "L5"


def test_a_store_that_is_flagging_refuses_writers_that_are_not(tmp_path):
    url = f"sqlite:///{tmp_path}/run.db"
    with Runtime("L4", url) as weaker, Runtime("L5", url) as runtime:
        book(runtime)
        with pytest.raises(StoreError, match='used at "L5"'):
            put(weaker, "date", 21)
        with pytest.raises(StoreError, match='used at "L5"'):
            Runtime("gated", url)
        runtime.lower_to("gated")  # as that error says
        with Runtime("gated", url) as gated:
            put(gated, "date", 21)


@pytest.mark.parametrize("level", ["L4", "gated"])
def test_a_runtime_that_keeps_no_flags_does_not_say_that_there_are_none(level):
    with pytest.raises(UsageError, match='needs Runtime\\("L5"\\)'):
        Runtime(level).flagged()
