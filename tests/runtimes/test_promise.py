"""A store remembers its runtime."""

import pytest

from latticework import Runtime, StoreError
from latticework.spec.errors import UsageError

durable = pytest.mark.parametrize("store", ["sqlite", "postgres"])
RISING = [["L0"], ["snapshot"], ["L1", "locking"], ["L2"], ["L3"], ["L4"], ["gated"]]
RANKS = {name: rank for rank, names in enumerate(RISING) for name in names}


def increment(tx):
    tx.write("n", (tx.read("n") or 0) + 1)


@pytest.mark.parametrize("first", RANKS)
def test_just_the_weaker_ones_are_refused(first, tmp_path):
    url = f"sqlite:///{tmp_path}/a.db"
    Runtime(first, url).close()
    for second in RANKS:
        if RANKS[second] >= RANKS[first]:
            Runtime(second, url).close()
        else:
            with pytest.raises(StoreError, match=f'used at "{first}", and "{second}" would break'):
                Runtime(second, url)


@durable
def test_a_weaker_one_that_is_already_open_stops_once_a_stronger_one_has_written(make):
    weak, strong, calls = make("L0"), make("L4"), []
    weak.tools.offer("send", lambda: calls.append(1))
    weak.run("weak", increment)  # opening it has stopped nobody
    tx = weak.begin("weak")
    increment(tx)
    strong.run("strong", increment)
    for step in (tx.commit, lambda: tx.call("send"), lambda: weak.retract(1), weak.compact):
        with pytest.raises(StoreError, match='used at "L4"'):
            step()
    assert (strong.get("n"), calls) == (2, [])


@durable
def test_a_store_can_be_lowered_on_purpose(make):
    strong = make("L4")
    strong.run("a", increment)
    strong.lower_to("L1")
    weak = make("L1")
    weak.run("a", increment)
    assert weak.get("n") == 2
    with pytest.raises(StoreError, match='used at "L1"'):
        make("L0")
    with pytest.raises(UsageError, match="is above"):
        weak.lower_to("L4")
