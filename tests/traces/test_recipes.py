"""The recipes of "How to log" in docs/check.md, each beside the way of logging that misleads."""

from latticework import check


def op(agent, began, ended, reads=(), writes=(), **more):
    times = {"read_time": began, "write_time": ended}
    return {"agent": agent, **times, "read_values": dict(reads), "write_values": dict(writes)} | more


def found(*records):
    return set(check(records).found)


def test_a_reducers_contribution():
    plain = op("a", 0, 1, {"notes": None}, {"notes": ["a"]}), op("b", 0, 2, {"notes": None}, {"notes": ["b"]})
    assert found(*plain) == {"A1", "lost-update"}
    apart = op("a", 0, 1, writes={"notes/a": "a"}), op("b", 0, 3, writes={"notes/b": "b"})
    assert found(*apart, op("c", 3, 4, {"notes/a": "a", "notes/b": "b"}, searched=["notes/"])) == set()
    assert found(*apart, op("c", 2, 4, {"notes/a": "a"}, searched=["notes/"])) == {"phantom-read"}


def test_a_value_from_a_cache():
    prices = op("shop", 0, 1, writes={"price": 5}), op("shop", 2, 3, writes={"price": 6})
    assert found(*prices, op("quoter", 4, 5, {"price": 6}, {"quote": 5})) == set()  # as the store had it
    assert found(*prices, op("quoter", 4, 5, {"price": 5}, {"quote": 5})) == {"stale-read"}


def test_a_queued_job():
    edits = op("user", 0, 1, writes={"plan": "v1"}), op("user", 3, 4, writes={"plan": "v2"})
    assert found(*edits, op("worker", 5, 6, writes={"plan": "v1, tidied"})) == set()  # as the worker saw it
    assert found(*edits, op("worker", 2, 6, {"plan": "v1"}, {"plan": "v1, tidied"})) == {"A1", "lost-update"}


def test_a_lease():
    taken = op("a", 0, 1, {"lease": None}, {"lease": "a"})
    taken_over = op("b", 6, 7, {"lease": "a"}, {"lease": "b"})
    assert found(taken, taken_over, op("a", 2, 8, writes={"report": 1})) == set()  # without the lease
    assert found(taken, taken_over, op("a", 2, 8, {"lease": "a"}, {"report": 1})) == {"A1"}
    assert found(taken, taken_over, op("a", 2, 5, {"lease": "a"}, {"report": 1})) == set()
    assert found(taken, taken_over | {"read_values": {"lease": None}}) == {"stale-read"}  # as if it had gone


def test_a_cancelled_or_crashed_attempt():
    reader = op("b", 0, 3, {"order": None})
    assert found(op("a", 0, 1, writes={"order": "paid"}, aborted=True), reader) == {"A1"}  # never committed
    charged = {"co": ["charge"], "effect_keys": ["charge/17"]}
    crashed = op("a", 0, 1, aborted=True, **charged)
    assert found(crashed, reader) == {"leaked-effect"}
    assert found(crashed, op("a", 2, 3, **charged)) == {"leaked-effect", "repeated-effect"}
    assert found(op("a", 0, 1, aborted=True, co=["charge"], compensated=["charge"]), reader) == set()


def test_a_search():
    first, second = op("a", 0, 1, writes={"firm/Acme": 1}), op("b", 0, 2, writes={"firm/ACME": 1})
    assert found(first, second) == set()  # without the search
    assert found(first, second | {"searched": ["firm/"]}) == {"phantom-read"}
    assert found(first, second | {"read_values": {"firm/Acme": None}}) == {"A1"}  # it ranks or filters


def test_a_serial_run_on_a_coarse_clock_is_told_to_log_finer_times():
    report = check([op("a", 5, 5, {"n": None}), op("b", 5, 5, writes={"n": 1})])
    assert report.anomalies["stale-read"].witnesses[0].text.endswith("log finer times.")
