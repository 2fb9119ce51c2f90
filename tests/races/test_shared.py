"""`shared`, and the anomalies of code that has no graph."""

import copy
import json
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from races.scenes import outcomes, together

from latticework import Runtime, ScenarioError, assert_race_free, find_races, shared


def twice(start, work, check=lambda state: True):
    def scenario():
        state = shared(copy.deepcopy(start))
        together(lambda: work(state, "a"), lambda: work(state, "b"))
        assert check(state)

    return find_races(scenario)


def test_outside_a_search_it_only_passes_calls_on():
    plain = {"a": [1]}
    view = shared(plain)
    view["b"] = 2
    assert view["a"] is plain["a"]
    assert json.loads(json.dumps(view)) == plain == dict(view) == {"a": [1], "b": 2}


def test_items_inside_items():
    def deposit(state, who):
        state["accounts"]["joint"] += 1

    def deposit_own(state, who):
        state["accounts"][who] += 1

    start = {"accounts": {"joint": 0, "a": 0, "b": 0}}
    assert '"accounts/joint"' in str(twice(start, deposit))
    assert twice(start, deposit_own).verdict == "exhausted"


def test_an_append_is_atomic_and_a_replacement_is_not():
    def extend(state, who):
        state["log"] += [who]

    def replace(state, who):
        state["log"] = [*state["log"], who]

    for work in (extend, lambda state, who: state["log"].append(who)):
        assert (
            twice({"log": []}, work, lambda state: sorted(state["log"]) == ["a", "b"]).verdict == "exhausted"
        )
    assert "lost-update" in twice({"log": []}, replace).anomalies


def test_a_nested_value_is_fit_for_json():
    def work(state, who):
        assert json.loads(json.dumps(state["user"])) == {"tags": ["x"]} == copy.deepcopy(state["user"])

    assert twice({"user": {"tags": ["x"]}}, work).verdict == "exhausted"


def test_an_object_that_is_changed_in_place_is_refused():
    @dataclass
    class Account:
        balance: int = 0

    def deposit(state, who):
        state["account"].balance += 1

    with pytest.raises(ScenarioError, match=r"Account in the shared item 'account'.* changed in place"):
        twice({"account": Account()}, deposit)


def test_check_then_act():
    def claim(state, who):
        if "seat" not in state:
            state["seat"] = who

    assert "lost-update" in twice({}, claim).anomalies
    assert twice({}, lambda state, who: state.setdefault("seat", who)).verdict == "exhausted"


def test_write_skew():
    def leave(state, who):
        if state["a"] and state["b"]:
            state[who] = False

    assert "write-skew" in twice({"a": True, "b": True}, leave).anomalies


def test_a_defaultdict():
    def work(state, who):
        state["n"] += 1

    assert "lost-update" in twice(defaultdict(int), work).anomalies


def test_the_order_of_keys_is_a_choice_if_anybody_looks():
    def scenario():
        state = shared({})
        together(lambda: state.update(a=1), lambda: state.update(b=1))
        return "".join(state)

    assert outcomes(scenario) == {"ab", "ba"}


def test_a_write_does_not_rest_on_an_earlier_operation():
    lock = threading.Lock()

    def work(state, who):
        with lock:
            state["n"] += 1
        state[who] = "done"

    assert twice({"n": 0}, work).verdict == "exhausted"


def test_a_parent_is_not_surprised_by_its_own_children():
    def scenario():
        state = shared({"n": 0})
        assert state["n"] == 0
        together(lambda: state.update(n=1), lambda: state.update(m=1))
        state["n"] = 0

    assert_race_free(scenario)


@pytest.mark.parametrize("url", [None, "sqlite"])
@pytest.mark.parametrize(
    ("level", "verdict"),
    [("L0", "refuted"), ("L4", "exhausted"), ("locking", "exhausted"), ("gated", "exhausted")],
)
def test_a_runtime_is_seen_as_it_is(level, verdict, url, tmp_path):
    def scenario():
        for old in tmp_path.iterdir():
            old.unlink()
        with Runtime(level, url and f"sqlite:///{tmp_path}/run.db") as runtime:

            def increment():
                runtime.run("agent", lambda tx: tx.write("n", (tx.read("n") or 0) + 1))

            together(increment, increment)

    report = find_races(scenario)
    assert report.verdict == verdict, str(report)
    assert report.anomalies == (("lost-update",) if level == "L0" else ())


def test_a_lease_runs_out_in_virtual_time():
    def scenario():
        runtime = Runtime("locking", lease=60)

        def work(pause):
            def increment(tx):
                seen = tx.read("n") or 0
                time.sleep(pause if tx.attempt == 1 else 0)
                tx.write("n", seen + 1)

            runtime.run("agent", increment)

        together(lambda: work(70), lambda: work(0))
        assert runtime.get("n") == 2

    assert_race_free(scenario, seconds=20)


def by_setdefault(state, who):
    state["n"] = state.setdefault("n", 0) + 1


def by_pop(state, who):
    state["n"] = state.pop("n", 0) + 1


def by_copy(state, who):
    state["n"] = state.copy().get("n", 0) + 1


def by_index(state, who):
    state["list"][0] += 1


def by_a_helper(state, who):
    with ThreadPoolExecutor() as pool:
        state["n"] = pool.submit(state.get, "n", 0).result() + 1


def after_another_write(state, who):
    seen = state.get("n", 0)
    state[who] = "busy"
    state["n"] = seen + 1


@pytest.mark.parametrize("work", [by_setdefault, by_pop, by_copy, by_index, by_a_helper, after_another_write])
def test_a_lost_update_however_the_value_was_read(work):
    lock = threading.Lock()

    def locked(state, who):
        with lock:
            work(state, who)

    assert "lost-update" in twice({"list": [0]}, work).anomalies
    assert twice({"list": [0]}, locked).verdict == "exhausted"


def test_places_in_a_list_are_items_of_their_own():
    def work(state, who):
        state["list"]["ab".index(who)] += 1

    assert twice({"list": [0, 0]}, work).verdict == "exhausted"


def test_an_item_is_lost_when_its_container_is_replaced():
    def scenario():
        state = shared({"user": {"n": 0}})

        def increment():
            seen = state["user"]["n"]
            state["user"]["n"] = seen + 1

        together(increment, lambda: state.update(user={"n": 10}))

    assert "lost-update" in find_races(scenario).anomalies


def test_a_write_rests_on_a_count_of_the_keys():
    def book(state, who):
        if len(state) < 1:
            state[who] = "booked"

    assert twice({}, book).verdict == "refuted"


@pytest.mark.parametrize(("snapshot", "verdict"), [(iter, "refuted"), (list, "exhausted")])
def test_a_loop_over_a_dict_that_grows(snapshot, verdict):
    def scenario():
        state = shared({"a": 1})

        def look():
            for _ in snapshot(state.items()):
                pass

        together(look, lambda: state.update(b=2))

    report = find_races(scenario)
    assert report.verdict == verdict
    assert ("changed size during iteration" in str(report)) == (verdict == "refuted")


def test_a_list_that_was_fetched_earlier_is_still_shared():
    def scenario():
        log, seen = shared({"log": []})["log"], []
        together(lambda: log.append(1), lambda: seen.extend([0] + log))  # noqa: RUF005
        return tuple(seen)

    assert outcomes(scenario) == {(0,), (0, 1)}


def test_an_object_that_is_changed_and_changed_back_is_refused():
    def work(state, who):
        slot = state.setdefault("slot", SimpleNamespace(busy=False))
        slot.busy = True
        state[who] = "done"
        slot.busy = False

    with pytest.raises(ScenarioError, match="changed in place"):
        twice({}, work)
