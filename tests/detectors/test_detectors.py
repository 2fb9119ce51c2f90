"""What the obligations leave out: histories that no reader would give, shared state, and growth."""

import os
import subprocess
import sys
from random import Random

import pytest

from latticework import Operation
from latticework.extensions import load
from latticework.proofs.detectors.histories import STYLE_BYTES, bytes_per_operation, drawn
from latticework.runtimes.detectors.index import Index
from latticework.runtimes.detectors.lane import Lane
from latticework.spec.immutable import Map, replace

CATALOGUE = load()
BOUNDS = Map(ops=24, agents=3, cells=3, values=3, effects=3)


def test_every_anomaly_has_a_detector():
    assert CATALOGUE.detectors.keys() == CATALOGUE.anomalies.keys()


def test_detectors_share_one_index_of_a_history_stored_in_any_order_with_stray_predecessors():
    random, fired = Random(1), set()
    for _ in range(150):
        rows = [random.randbytes(bytes_per_operation(BOUNDS)) for _ in range(random.randint(1, 24))]
        ops = [
            replace(op, preds=op.preds | {random.choice([op.id, "gone"])})
            for op in drawn(BOUNDS, random.randbytes(STYLE_BYTES), rows)
        ]
        history = Index(ops, random.sample(ops, len(ops)))
        for name, anomaly in CATALOGUE.anomalies.items():
            expected, reported = set(anomaly(ops)), set(CATALOGUE.detectors[name](history))
            assert reported <= expected
            assert reported == set(CATALOGUE.detectors[name](ops))
            assert {each[0] for each in reported} == {each[0] for each in expected}
            fired |= {name} if expected else set()
    assert fired == CATALOGUE.anomalies.keys()


@pytest.mark.parametrize("window", [5, 20, 200])
@pytest.mark.parametrize("values", [2, 1000])
@pytest.mark.parametrize("cells", ["xy", "uvwxyz"])
def test_write_skew_is_exact_where_an_operation_has_many_partners(window, values, cells):
    random, history = Random(3), []
    for n in range(150):
        read, wrote = random.sample(cells, 2)
        reads, writes = {read: random.randrange(values)}, {wrote: random.randrange(values)}
        writes |= {"log": n} if random.random() < 0.2 else {}
        ended = n // 2  # so that commits tie
        history.append(Operation(n, "a", ended - random.randint(0, window), ended, Map(reads), Map(writes)))
    expected = set(CATALOGUE.anomalies["write-skew"](history))
    reported = set(CATALOGUE.detectors["write-skew"](history))
    assert set() < reported <= expected
    assert {each[0] for each in reported} == {each[0] for each in expected}


def test_a_lane_finds_what_a_scan_finds_while_it_grows_and_gains_marks():
    random = Random(2)
    for kinds in (1, 2, 3) * 10:
        ops, marks = [], {}
        lane = Lane(ops, lambda op, marks=marks: marks[op.id])
        for n in range(150):
            ops.append(Operation(n, "a", 0, n // 2))
            marks[n] = [(kind, random.choice([0, 0, 0, 0, 1, n])) for kind in "abc"[:kinds]]
            marks[random.randrange(n + 1)].append(("gained", 0))
            end, after = random.choice([n + 1, random.randint(0, n)]), random.randint(-1, n // 2)
            avoid = [(kind, random.choice([0, 0, 1, n])) for kind in ("a", "b", "c", "gained")]
            fit = [op for op in ops[:end] if op.write_time > after and not set(marks[op.id]) & set(avoid)]
            assert lane.latest(end, after, avoid) == (fit[-1] if fit else None)


def test_a_read_is_supported_by_a_write_long_before_many_others():
    writes = [op(n, {}, {"c": n}, began=n) for n in range(100)]
    reads = [op(100 + n, {"c": n}, {}, began=began) for n, began in enumerate([1, 1, 3, 3, 100])]
    assert [i.id for i, *_ in CATALOGUE.detectors["residue"]([*writes, *reads])] == [101, 103]


def op(n, reads, writes, *, agent=None, began=0, **more):
    return Operation(n, agent or f"a{n}", began, n + 1, Map(reads), Map(writes), **more)


AWKWARD = {
    "one hot cell": lambda n: op(n, {"c": n - 3}, {"c": n}, began=max(0, n - 5)),
    "rewrites of one value": lambda n: op(n, {"c": 0}, {"c": 0}),
    "blind rewrites": lambda n: op(n, {}, {"c": 0}),
    "one agent that reads the last draft": lambda n: op(n, {"c": n - 1}, {"c": n}, agent="a"),
    "agent and value rule out in turn": lambda n: op(n, {"c": 0}, {"c": n % 2}, agent="a" if n % 2 else None),
    "every writer aborted": lambda n: op(n, {"c": -n}, {"c": n} if n % 2 else {}, aborted=n % 2 == 1),
    "skew between all": lambda n: op(n, {"xy"[n % 2]: -n}, {"yx"[n % 2]: n}),
    "skew but for the values": lambda n: op(n, {"xy"[n % 2]: n % 2 * n}, {"yx"[n % 2]: 0}),
    "skew but for a shared log": lambda n: op(n, {"xy"[n % 2]: -n}, {f"own{n}": 0, "yx"[n % 2]: n, "log": n}),
    "replicas that agree": lambda n: op(n, {"c": 0}, {}, replica=f"r{n}"),
    "a chain": lambda n: op(n, {}, {}, began=n, preds=frozenset([n - 1]), aborted=n == 0),
}


def lines_run(history):
    """Work, counted in lines of the detectors, which is the same on every machine."""
    count = 0

    def tracer(frame, event, arg):
        nonlocal count
        count += 1
        return tracer if "detectors" in frame.f_code.co_filename else None

    previous = sys.gettrace()
    sys.settrace(tracer)
    try:
        for detector in CATALOGUE.detectors.values():
            list(detector(history))
    finally:
        sys.settrace(previous)
    return count


@pytest.mark.parametrize("shape", AWKWARD)
def test_ten_times_the_history_is_about_ten_times_the_work(shape):
    small, large = (lines_run(Index(map(AWKWARD[shape], range(size)))) for size in (150, 1500))
    assert large < 15 * small


def python(code, contracts):
    environment = os.environ | {"LATTICEWORK_CONTRACTS": contracts}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


def test_contracts_are_checked_when_on_and_not_even_imported_when_off():
    code = (
        "import sys; from latticework import Operation\n"
        "from latticework.runtimes.detectors.tools import phantom_tool\n"
        "list(phantom_tool([Operation(0, 'a', 2, 1)])); print('icontract' in sys.modules)"
    )
    assert "no operation commits before it reads" in python(code, "1").stderr
    assert python(code, "0").stdout == "False\n"
