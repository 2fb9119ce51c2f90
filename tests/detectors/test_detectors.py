"""What the obligations leave out: histories that no reader would give, shared state, and growth."""

import os
import subprocess
import sys
from random import Random

import numpy as np
import pytest

from latticework import Operation
from latticework.extensions import load
from latticework.proofs.detectors.histories import STYLE_BYTES, bytes_per_operation, drawn
from latticework.runtimes.detectors.scan import Scan
from latticework.runtimes.detectors.search import Differs, last_fit
from latticework.runtimes.detectors.table import Table
from latticework.spec.immutable import Map, replace

CATALOGUE = load()
BOUNDS = Map(ops=24, agents=3, cells=3, values=3, effects=3)


def test_every_anomaly_has_a_detector():
    assert CATALOGUE.detectors.keys() == CATALOGUE.anomalies.keys()


def test_detectors_share_one_table_of_a_history_with_stray_predecessors():
    random, fired = Random(1), set()
    for _ in range(150):
        rows = [random.randbytes(bytes_per_operation(BOUNDS)) for _ in range(random.randint(1, 24))]
        ops = [
            replace(op, preds=op.preds | {random.choice([op.id, "gone"])})
            for op in drawn(BOUNDS, random.randbytes(STYLE_BYTES), rows)
        ]
        table = Table.of(ops)
        for name, anomaly in CATALOGUE.anomalies.items():
            expected, reported = (
                set(anomaly(ops)),
                set(CATALOGUE.detectors[name].blame(table).findings(table)),
            )
            assert reported <= expected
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


def test_a_scan_that_skips_finds_what_a_plain_one_finds_while_its_rows_gain_marks():
    random = Random(2)
    for kinds in (1, 2, 3) * 10:
        scan = Scan()
        marks = [{(kind, random.choice([0, 0, 0, 0, 1, n])) for kind in "abc"[:kinds]} for n in range(150)]
        for n in range(150):
            random.choice(marks).add(("gained", 0))
            start, end = sorted(random.choices(range(151), k=2))
            avoid = {(kind, random.choice([0, 0, 1, n])) for kind in ("a", "b", "c", "gained")}
            objections = [min(each & avoid, default=None) for each in marks]
            fit = [row for row in range(start, end) if objections[row] is None]
            assert scan.last(start, end, avoid, objections.__getitem__) == max(fit, default=None)


@pytest.mark.parametrize("rare", [0.5, 0.05, 0.002])
def test_many_searches_find_what_scans_find(rare):
    """Each row but the rare ones is ruled out by one of two rules in turn, so no run is stepped over."""
    random, size = np.random.default_rng(4), 400
    one = np.arange(size) % 2
    other = np.where(random.random(size) < rare, 2, 1 - one)
    mine = np.where(random.random((2, size)) < rare, 1, 0)
    start, end = np.sort(random.integers(0, size + 1, (2, size)), axis=0)
    searches, rows = last_fit(start, end, [Differs(mine[0], one), Differs(mine[1], other)])
    scans = {
        n: row
        for n in range(size)
        for row in range(start[n], end[n])
        if one[row] != mine[0, n] and other[row] != mine[1, n]
    }
    assert scans and dict(zip(searches, rows, strict=True)) == scans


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
    "one hot prefix": lambda n: op(n, {"c": 0}, {"c" if n else "cold": 0}, searched=frozenset("c")),
    "a chain": lambda n: op(n, {}, {}, began=n, preds=frozenset([n - 1]), aborted=n == 0),
}


def lines_run(history):
    """Work, counted in lines of the detectors and in rows that they try. It is the same on every machine."""
    count = 0

    def tracer(frame, event, arg):
        nonlocal count
        count += len(frame.f_locals["rows"]) if (event, frame.f_code.co_name) == ("call", "rules_out") else 1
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
    small, large = (lines_run(list(map(AWKWARD[shape], range(size)))) for size in (150, 1500))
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


def test_contracts_are_still_checked_once_crosshair_is_loaded():
    code = (
        "import latticework.proofs.detectors.symbolic; from latticework import Operation\n"
        "from latticework.runtimes.detectors.tools import phantom_tool\n"
        "list(phantom_tool([Operation(0, 'a', 2, 1)]))"
    )
    assert "no operation commits before it reads" in python(code, "1").stderr
