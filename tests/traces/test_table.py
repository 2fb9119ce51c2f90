"""The obligations fill the table from a history, and `check` from a file. The two must agree."""

import json
from random import Random

import pytest

from latticework import TraceError, check, read_trace
from latticework.extensions import load
from latticework.proofs.detectors.histories import STYLE_BYTES, bytes_per_operation, drawn
from latticework.spec.immutable import Map
from latticework.spec.operation import to_json
from latticework.spec.values import thaw
from latticework.traces import lines, reader

CATALOGUE = load()
BOUNDS = Map(ops=16, agents=3, cells=3, values=3, effects=3)
OK = {"agent": "a", "read_time": 0, "write_time": 1}


@pytest.fixture(params=[40, lines.BLOCK], ids=["small batches", "one batch"])
def saved(request, tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK", request.param)

    def saved(records):
        path = tmp_path / "run.jsonl"
        path.write_text("".join(f"{json.dumps(each)}\n" for each in records))
        return path

    return saved


def respelt(record, name, value, time):
    """The same operation, with its ids, values and times in another form."""
    return record | {
        "id": name(record["id"]),
        "preds": list(map(name, record["preds"])),
        **{field: time(record[field]) for field in ("read_time", "write_time")},
        **{field: list(map(value, record[field])) for field in ("io", "co", "compensated")},
        **{
            side: {cell: None if each is None else value(each) for cell, each in record[side].items()}
            for side in ("read_values", "write_values")
        },
    }


SPELLINGS = {
    "plain": (int, lambda value: value, int),
    "long": (lambda n: f"{'run/' * 20}{n}", lambda value: f"{'page ' * 50}{value}", lambda n: 10**30 + n),
    "nested": (str, lambda value: {"é": [value, 0.5]}, lambda n: n / 2 if n % 2 else n // 2),
    "not quite JSON": (
        lambda n: n if n % 2 else f"{n}",
        lambda value: [value, float("nan"), "\ud83d"],
        float,
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_shuffled_trace_has_the_findings_of_its_history(spelling, saved):
    random, fired = Random(1), set()
    for _ in range(50):
        rows = [random.randbytes(bytes_per_operation(BOUNDS)) for _ in range(random.randint(1, 16))]
        ops = drawn(BOUNDS, random.randbytes(STYLE_BYTES), rows)
        records = [respelt(to_json(op), *SPELLINGS[spelling]) for op in ops]
        random.shuffle(records)
        with reader.opened(saved(records)) as trace:
            for name, detector in CATALOGUE.detectors.items():
                findings, anomaly = (
                    detector.blame(trace.table).findings(trace.table),
                    CATALOGUE.anomalies[name],
                )
                assert set(findings) <= set(anomaly(trace.table.history))
                blamed = {SPELLINGS[spelling][0](each[0].id) for each in anomaly(ops)}
                assert {each[0].id for each in findings} == blamed
                fired |= {name} if findings else set()
    assert fired == CATALOGUE.anomalies.keys()


@pytest.mark.parametrize(
    "times",
    [
        [1, 1.5, 2],
        [0.5, 2**53, 2**53 + 1],
        [-(10**400), 2**63 - 1, 2**63, 1e300],
        [1e308, 1.5e308, 10**400],
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_no_time_is_rounded(times, step, saved):
    path = saved([OK | {"read_time": times[0], "write_time": time} for time in times[::step]])
    assert [op.write_time for op in read_trace(path).history] == times


def test_timestamps_beyond_64_bits_of_nanoseconds_keep_their_order(saved):
    stamps = ["9999-12-31T00:00:00.000000001Z", "2026-01-01T00:00:00Z", "9999-12-31T00:00:00Z"]
    trace = read_trace(
        saved([OK | {"read_time": "0001-01-01T00:00:00Z", "write_time": each} for each in stamps])
    )
    assert list(trace.lines) == [2, 3, 1]
    assert trace.history[2].write_time - trace.history[1].write_time == 1


@pytest.mark.parametrize("ids", [[-3, 2, 10, 10**30], ["", "10", "2", "a", "a b", "é"], [1, "1", 10, "2", 3]])
def test_tied_commits_are_ordered_by_read_time_agent_and_id(ids, saved):
    first = [OK | {"id": "z", "agent": "z", "read_time": -1}, OK | {"id": "y", "agent": "A"}]
    records = [*first, *(OK | {"id": each} for each in ids)]
    for seed in range(5):
        history = read_trace(saved(Random(seed).sample(records, len(records)))).history
        assert [op.id for op in history] == ["z", "y", *ids]


def test_each_record_takes_its_own_defaults(saved):
    given = [
        {},
        {"io": ["e"], "read_registry": ["t"]},
        {"io": ["e"], "co": [], "read_registry": ["t"], "write_registry": []},
        {"co": ["f"], "write_registry": ["u"]},
        {"io": ["e"], "co": None, "read_registry": ["t"], "write_registry": None},
        {},
    ]
    history = read_trace(saved([OK | each for each in given])).history
    assert [op.co for op in history] == [(), ("e",), (), ("f",), ("e",), ()]
    assert [set(op.write_registry) for op in history] == [set(), {"t"}, set(), {"u"}, {"t"}, set()]


def test_long_ids_are_told_apart_by_their_last_letter(saved):
    one, other, absent = (f"{'x' * 500}{last}" for last in "abc")
    records = [OK | {"id": one, "aborted": True}, OK | {"id": other, "preds": [one, absent]}]
    report = check(saved(records))
    assert [op.id for op in report.anomalies["A3"].witnesses[0].operations] == [other, one]
    assert read_trace(saved(records)).history[1].preds == {one, absent}
    with pytest.raises(TraceError, match=r":3: `id` .* is a duplicate: the operation on line 2"):
        check(saved([*records, OK | {"id": other}]))


PAGES = [f"{'é ' * 50}{n}" for n in range(5)]
PAGES += [[PAGES[0]], json.dumps([PAGES[0]], ensure_ascii=False), f"{PAGES[0]}\ud83d"]


@pytest.mark.parametrize("room", [1, reader.MOST_HELD])
def test_long_values_are_the_same_in_memory_and_on_disk(room, saved, monkeypatch):
    monkeypatch.setattr(reader, "MOST_HELD", room)
    values = Random(0).choices(PAGES, k=60)
    records = [OK | {"write_time": n, "read_values": {"c": value}} for n, value in enumerate(values)]
    with reader.opened(saved(records)) as trace:
        assert [thaw(op.read_values["c"]) for op in trace.table.history] == values
        codes = trace.table.reads.value.tolist()
    assert list(map(codes.index, codes)) == list(map(values.index, values))


def test_a_temporary_folder_that_cannot_be_written_is_named_as_the_cause(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MOST_HELD", 1)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(TraceError, match=r"temporary file \(No such file or directory\); set TMPDIR"):
        check(saved([OK]))


def test_prefixes_that_cover_one_another_find_the_phantoms_of_the_definition(saved):
    random, names, fired = (
        Random(0),
        ["", "a", "a/", "a/1", "a/10", "a0", "b", "\U0010ffff", "\U0010ffffz"],
        0,
    )

    def cells():
        return {cell: random.choice([1, 1, None]) for cell in random.sample(names, random.randint(0, 4))}

    detector, anomaly = CATALOGUE.detectors["phantom-read"], CATALOGUE.anomalies["phantom-read"]
    for _ in range(20):
        records = [
            {"agent": "a", "read_time": max(0, n - random.randrange(4)), "write_time": n + 1}
            | {"read_values": cells(), "write_values": cells(), "searched": random.sample(names, 2)}
            for n in range(20)
        ]
        with reader.opened(saved(records)) as trace:
            history = trace.table.history
            for findings in detector.blame(trace.table).findings(trace.table), detector.find(history):
                assert set(findings) <= set(anomaly(history))
                assert {each[0].id for each in findings} == {each[0].id for each in anomaly(history)}
                fired += len(findings)
    assert fired > 100
