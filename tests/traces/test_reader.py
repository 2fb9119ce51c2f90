"""Every ordinary form of a trace reads as the clean one, and every fault is named."""

import gzip
import io
import json
from datetime import UTC, datetime
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import TypedDict

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latticework import Operation, Runtime, TraceError, check, read_trace
from latticework.spec.immutable import Map, replace
from latticework.spec.operation import DEFAULTS, to_json
from latticework.spec.values import freeze, thaw
from latticework.traces import lines, schema
from latticework.traces.fields import KEYS
from latticework.traces.reader import opened

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=40)

RECORDS = [
    {"id": 1, "agent": "旅程", "read_time": 0, "write_time": 1, "write_values": {"día": "14\u2028"}},
    {"id": 2, "agent": "Zoë", "read_time": 1, "write_time": 2, "write_values": {"día": {"a": [1, True]}}},
    {
        "id": 3,
        "agent": "📅",
        "read_time": 1,
        "write_time": 3,
        "read_values": {"día": "14\u2028"},
        "preds": [1],
    },
]
OK = {"agent": "a", "read_time": 0, "write_time": 1}


def jsonl(records):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records)


CLEAN = jsonl(RECORDS)


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "run.jsonl"
        content = jsonl(content) if isinstance(content, list) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trace(path)

    return read


FORMS = {
    "byte-order mark": (CLEAN.encode("utf-8-sig"), [1, 2, 3]),
    "joined files with marks": (b"".join(jsonl([each]).encode("utf-8-sig") for each in RECORDS), [1, 2, 3]),
    "UTF-16": (CLEAN.encode("utf-16"), [1, 2, 3]),
    "UTF-16 without a mark": (CLEAN.encode("utf-16-be"), [1, 2, 3]),
    "UTF-32": (CLEAN.encode("utf-32"), [1, 2, 3]),
    "CRLF": (CLEAN.replace("\n", "\r\n"), [1, 2, 3]),
    "CR": (CLEAN.replace("\n", "\r"), [1, 2, 3]),
    "blank lines": ("\n" + CLEAN.replace("\n", "\n \t\r\n"), [2, 4, 6]),
    "long lines": ([each | {"note": "x" * 3000} for each in RECORDS], [1, 2, 3]),
    "long lines that end in CR": (CLEAN.replace("\n", " " * 3000 + "\r\r"), [1, 3, 5]),
    "no last newline": (CLEAN.strip(), [1, 2, 3]),
    "array": (json.dumps(RECORDS), [1, 1, 1]),
    "indented array": ("\n" + json.dumps(RECORDS, indent=2), [3, 12, 26]),
    "gzip": (gzip.compress(CLEAN.encode()), [1, 2, 3]),
    "gzip of an array in UTF-16": (gzip.compress(json.dumps(RECORDS).encode("utf-16")), [1, 1, 1]),
    "joined gzips": (b"".join(gzip.compress(jsonl([each]).encode()) for each in RECORDS), [1, 2, 3]),
    "reversed": (RECORDS[::-1], [3, 2, 1]),
    "escaped": ("\n".join(map(json.dumps, RECORDS)), [1, 2, 3]),
    "unknown fields": ([each | {"model": {"x": 1}, 'q"\\': 0, "": 1} for each in RECORDS], [1, 2, 3]),
    "NaN in an unknown field": ([each | {"score": float("nan")} for each in RECORDS], [1, 2, 3]),
    "the same in an array": (
        json.dumps([each | {"x": [float("-inf"), "\ud83d"]} for each in RECORDS]),
        [1] * 3,
    ),
    "aliases": (CLEAN.replace('"id"', '"txn"').replace('"agent"', '"agent_id"'), [1, 2, 3]),
    "nulls": (
        [dict.fromkeys(["preds", "read_values", "io", "aborted"]) | each for each in RECORDS],
        [1, 2, 3],
    ),
    "predecessors as strings": (CLEAN.replace('"preds": [1]', '"preds": ["1"]'), [1, 2, 3]),
    "whole numbers as floats": (CLEAN.replace(" 1,", " 1.0,").replace("[1", "[1.0"), [1, 2, 3]),
}


@pytest.mark.parametrize("block", [7, lines.BLOCK])
@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_file(form, block, read, monkeypatch):
    clean = read(CLEAN)
    monkeypatch.setattr(lines, "BLOCK", block)
    content, places = FORMS[form]
    trace = read(content)
    assert (trace.history, trace.missing, trace.warnings) == (clean.history, clean.missing, ())
    assert list(trace.lines) == places


def test_standard_input(read, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert read_trace("-").history == read(CLEAN).history


def test_defaults_and_missing_fields(read):
    first = OK | {"tools_visible_at_read": ["t"], "io": ["e"], "read_values": {"c": "NULL", "d": 1}}
    trace = read(
        [first | {"read_set": ["c"]}, OK | {"agent": 7, "write_time": 2, "co": ["f"], "replica": None}]
    )
    tools = frozenset("t")
    assert trace.history == (
        Operation(0, "a", 0, 1, Map(c=None), read_registry=tools, write_registry=tools, io=("e",), co=("e",)),
        Operation(1, "7", 0, 2, co=("f",)),
    )
    assert DEFAULTS.keys() - trace.missing == {"read_values", "read_registry", "io", "co", "replica"}


@pytest.mark.parametrize(
    ("stamp", "nanoseconds"),
    [
        ("1970-01-01T00:00:01Z", 10**9),
        ("1970-01-01t00:00:01z", 10**9),
        ("1970-01-01T05:30:01.5+05:30", 15 * 10**8),
        ("1969-12-31 16:00:01-0800", 10**9),
        ("1970-01-01T00:00:01,25", 125 * 10**7),
        ("2026-06-14T00:00:00.123456789Z", 1781395200_123456789),
    ],
)
def test_timestamps(stamp, nanoseconds, read):
    assert read([OK | {"read_time": stamp, "write_time": stamp}]).history[0].write_time == nanoseconds


@pytest.mark.parametrize("slowly", [{}, {"score": float("nan")}])
@pytest.mark.parametrize(
    ("one", "other", "equal"),
    [
        ("1", "1.0", True),
        ("1", "true", False),
        ("0", "false", False),
        ('{"a": [1e2], "b": 0.5}', '{"b": 5e-1, "a": [100]}', True),
        ("[1]", "[true]", False),
        ("[1]", '"[1]"', False),
        ("null", '"NULL"', True),
        ("[null]", "[NaN]", False),
        ("NaN", "NaN", True),
        ("[null]", "[1e999]", False),
        ("[1e999]", "[Infinity]", True),
        ('"é"', '"\\u00e9"', True),
        *(
            (f'"{"x" * size}a"', f'"{"x" * size}{last}"', last == "a")
            for size in (61, 62, 63, 64, 999)
            for last in "ab"
        ),
        ('["\\ud83d"]', '["\\ud83e"]', False),
        ("9007199254740993", "9007199254740992", False),
        ("[123456789012345678901234567890]", "[123456789012345678901234567891]", False),
    ],
)
def test_values_compare_as_json(one, other, equal, slowly, read):
    line = json.dumps(OK | slowly | {"read_values": {"c": "?"}}) + "\n"
    filler = jsonl([OK | {"write_time": 2}]) * 2000  # so that the second value is decoded in another batch
    trace = read(line.replace('"?"', one) + filler + line.replace('"?"', other))
    assert (trace.history[0].read_values == trace.history[1].read_values) is equal
    with opened(trace.path) as again:
        codes = again.table.reads.value  # what the detectors compare
    assert (codes[0] == codes[1]) == equal


STAMPED = OK | {"read_time": "2026-01-01T00:00:00Z", "write_time": "2026-01-01T00:00:01Z"}
FAULTS = [
    ("", None, None, "empty"),
    (" \n\n", None, None, "empty"),
    ("[ ]", None, None, "empty"),
    (CLEAN + "{oops}\n" + CLEAN, 4, None, "broken JSON"),
    (CLEAN[:40] + "\n" + CLEAN, 1, None, "broken JSON"),
    (CLEAN + '{"agent": "a", "read_t', 4, None, "last line is cut off"),
    (json.dumps(RECORDS, indent=2).replace('"id": 2,', '"id": 2'), 13, None, "broken JSON"),
    (json.dumps(RECORDS, indent=2)[:-2], 36, None, "cut off"),
    (json.dumps(OK, indent=2), 1, None, "must be on one line"),
    (gzip.compress(CLEAN.encode())[:-9], None, None, "cut off"),
    (CLEAN.encode("utf-16")[:-5], 3, None, "cut off"),
    (jsonl([OK, OK | {"agent": "Zoë"}]).encode("cp1252"), 2, None, "0xeb is not UTF-8"),
    ([OK, 5], 2, None, "must be an object, not 5"),
    ([OK, {"read_time": 0, "write_time": 1}], 2, "agent", "required"),
    ([{"agent": "a", "readTime": 0, "write_time": 1}], 1, "read_time", "is `readTime` meant"),
    ([OK | {"write_time": None}], 1, "write_time", "required"),
    ([OK, OK | {"aborted": "no"}], 2, "aborted", 'must be true or false, not "no"'),
    ([OK | {"read_values": ["c"]}], 1, "read_values", "must be an object"),
    ([OK | {"read_time": True}], 1, "read_time", "must be a number or"),
    ([OK | {"write_time": float("nan")}], 1, "write_time", "not NaN"),
    ([OK | {"read_time": "yesterday"}], 1, "read_time", 'not "yesterday"'),
    ([OK | {"read_time": "2026-02-30T00:00:00"}], 1, "read_time", "ISO 8601"),
    ([STAMPED, STAMPED | {"read_time": "20260101"}], 2, "read_time", "is a number, but line 1"),
    ([OK | {"read_time": "10", "write_time": "9"}], 1, "write_time", "cannot commit before it reads"),
    ([OK | {"read_registry": ["t"]}] * 3000 + [OK | {"read_registry": [1]}], 3001, "read_registry", "tools"),
    ([OK, OK | {"read_time": 2}], 2, "write_time", "cannot commit before it reads"),
    ([OK | {"id": "x"}, OK, OK | {"id": "x"}], 3, "id", '"x" is a duplicate: the operation on line 1'),
    ([OK, STAMPED], 2, "read_time", "cannot mix"),
    ([STAMPED, OK], 2, "read_time", "cannot mix"),
    ([STAMPED | {"write_time": "2026-01-02T00:00:00"}], 1, "write_time", "without an offset"),
    ([OK | {"read_set": ["c"], "read_values": {"d": 1}}], 1, "read_set", '"c", which has no value'),
    ([OK | {"write_set": ["c"]}], 1, "write_set", '"c", which has no value'),
    ([{"trace_version": 2, "agent": {}}], 1, "trace_version", "upgrade Latticework"),
    ([OK | {"trace_version": 1}] * 3000 + [OK | {"trace_version": 2}], 3001, "trace_version", "is 2"),
    (CLEAN + '{"x": ' + "[" * 100_000, 4, None, "deeper than the limit of 200"),
    ("[\n" + json.dumps(OK) + ",\n[\n" + "[" * 100_000, 3, None, "deeper than the limit of 200"),
]


@pytest.mark.parametrize(("content", "line", "field", "cause"), FAULTS, ids=[each[3] for each in FAULTS])
def test_a_fault_is_named(content, line, field, cause, read):
    with pytest.raises(TraceError) as caught:
        read(content)
    assert (caught.value.line, caught.value.field) == (line, field)
    assert cause in caught.value.cause
    assert str(caught.value).startswith(f"{caught.value.path}:{line or ''}")


def test_a_line_that_is_cut_anywhere_is_named_as_cut_off(read):
    last = '{"é": "\\u00e9\\n", "read_time": -1.5e-3, "io": [true, null, false], "write_time": 1E+2}'.encode()
    for length in range(1, len(last)):
        with pytest.raises(TraceError, match=":4: the last line is cut off"):
            read(CLEAN.encode() + last[:length])


def test_the_limit_on_nesting_is_exact_and_ignores_brackets_in_strings(read):
    def nested(depth):
        return json.dumps(OK | {"note": '\\"[' * 500, "io": "?"}).replace('"?"', "[" * depth + "]" * depth)

    assert len(read(nested(lines.MAX_DEPTH - 1)).history) == 1
    with pytest.raises(TraceError, match="deeper"):
        read(nested(lines.MAX_DEPTH))


def test_an_endless_line_is_refused_without_being_read(monkeypatch):
    class Endless(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            buffer[:] = b"x" * len(buffer)
            return len(buffer)

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(Endless())))
    with pytest.raises(TraceError, match="<stdin>:1: the record is longer than the limit of 256 MiB"):
        read_trace("-")


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("abort", "aborted"),
        ("perds", "preds"),
        ("writeValues", "write_values"),
        ("read_vaules", "read_values"),
        ("predecessors", "preds"),
        *((name, None) for name in ("tools_used", "session", "model", "cost", "pid", "tokens", "time")),
    ],
)
def test_a_misspelling_draws_a_warning_wherever_it_first_stands(name, meant, read):
    trace = read([OK] * 3000 + [OK | {name: 1}] * 2)
    warning = f"{trace.path}:3001: the unknown field `{name}` is ignored; did you mean `{meant}`?"
    assert trace.warnings == ((warning,) if meant else ())


def test_records_in_memory_meet_the_same_checks():
    moment = datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC)
    [op] = read_trace([OK | {"read_time": moment, "write_time": moment, "read_registry": {"t"}}]).history
    assert (op.read_time, op.write_registry) == (10**9, {"t"})
    with pytest.raises(TraceError, match="<history>:2: `id` 0 is a duplicate"):
        read_trace([op, op])
    with pytest.raises(TraceError, match="<history>:1: the record is not JSON: it holds a bytes"):
        read_trace([OK | {"io": [b""]}])
    with pytest.raises(TraceError, match="must be an Operation or a dict"):
        read_trace(["run.jsonl"])


NAMES = st.text(max_size=3)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | NAMES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=3,
)
VALUES = JSON.map(freeze)
MAPS = st.dictionaries(NAMES, VALUES, max_size=2).map(Map)
OPERATIONS = st.builds(
    Operation,
    st.integers() | NAMES,
    NAMES,
    st.integers(-2, 0),
    st.sampled_from([0, 0.5, 1]),
    read_values=MAPS,
    write_values=MAPS,
    planned_tool=st.none() | NAMES,
    read_registry=st.frozensets(NAMES, max_size=2),
    io=st.lists(VALUES, max_size=2).map(tuple),
    co=st.lists(VALUES, max_size=2).map(tuple),
    aborted=st.booleans(),
    searched=st.frozensets(NAMES, max_size=2),
    effect_keys=st.frozensets(NAMES, max_size=2),
    flagged=st.booleans(),
).map(lambda op: replace(op, basis=frozenset(sorted(op.read_set)[:1])))
SCHEMA = jsonschema.Draft202012Validator(
    json.loads(files("latticework.traces").joinpath("trace.schema.json").read_text())
)


@SEEDED
@given(
    ops=st.lists(OPERATIONS, min_size=1, max_size=3, unique_by=lambda op: op.id),
    form=st.sampled_from([jsonl, json.dumps, lambda records: json.dumps(records, indent=1)]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    block=st.sampled_from([5, 300, lines.BLOCK]),
)
def test_what_is_written_is_read_back(ops, form, encoding, block, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "written.jsonl"
    path.write_bytes(form([to_json(op) for op in ops]).encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK", block)
        trace = read_trace(path)
    assert (set(trace.history), trace.missing) == (set(ops), frozenset())
    assert all(SCHEMA.is_valid(to_json(op)) for op in ops)


@SEEDED
@given(JSON)
def test_freezing_is_canonical(value):
    assert freeze(thaw(freeze(value))) == freeze(json.loads(json.dumps(value))) == freeze(value)


@settings(SEEDED, max_examples=200)
@given(
    content=st.sampled_from(
        [CLEAN.encode(), json.dumps(RECORDS).encode(), FORMS["gzip"][0], FORMS["UTF-16"][0]]
    ),
    place=st.integers(0, 400),
    removed=st.integers(0, 5),
    added=st.binary(max_size=2) | st.sampled_from([b'"', b"[", b"}", b",", b"\n", b"\\", b"null", b"1e999"]),
)
def test_a_damaged_file_is_judged_or_refused_and_never_crashes(
    content, place, removed, added, tmp_path_factory
):
    path = tmp_path_factory.getbasetemp() / "damaged.jsonl"
    path.write_bytes(content[:place] + added + content[place + removed :])
    try:
        assert check(path).operations > 0
    except TraceError as error:
        assert str(error).startswith(str(path))


def test_the_installed_schema_is_up_to_date():
    assert SCHEMA.schema == schema.schema(), "run `python -m latticework.traces.schema`"


def test_the_manual_has_a_row_for_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "check.md").read_text(encoding="utf-8")
    heads = "".join(line.split("|")[1] for line in manual.splitlines() if line.startswith("| `"))
    assert [name for name in KEYS if f"`{name}`" not in heads] == []


def test_the_schema_and_the_reader_agree_on_every_field():
    assert SCHEMA.schema["properties"].keys() == KEYS.keys()
    for name in KEYS:
        for value in (None, True, 1, 1.0, 1.5, "c", [], ["c"], [1], [None], {"c": 1}):
            record = OK | {"write_time": 9, "read_values": {"c": 1}, "write_values": {"c": 1}, name: value}
            assert accepts(record) == SCHEMA.is_valid(record), record


@pytest.mark.parametrize(("landed", "same"), [(1, True), (1.0, True), (True, False)])
def test_effects_as_issued_and_as_landed_are_compared_as_json(landed, same):
    history = read_trace([OK | {"io": [1, [1]], "co": [landed, [landed]]}]).history
    assert {op.co == op.io for op in history} == {same}


def accepts(record):
    try:
        return bool(read_trace([record]))
    except TraceError:
        return False


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("1700000000.5", 1700000000.5),
        ("0.1", 0.1),
        ("1700000000123456789", 1700000000123456789),
        ("1700000000123456789.000", 1700000000123456789),
        ("1.700000000123456789E+18", 1700000000123456789),
        ("1701011200000", 1701011200000),  # `fromisoformat` takes these two for dates
        ("20260101.10", 20260101.1),
        ("-007", -7),
        ("9" * 30, 10**30 - 1),
    ],
)
def test_a_number_in_text_is_that_number(text, time, read):
    records = [OK | {"read_time": text, "write_time": time}, OK | {"read_time": time, "write_time": text}]
    assert {each for op in read(records).history for each in (op.read_time, op.write_time)} == {time}


def test_a_race_of_one_nanosecond_shows_in_times_that_are_text():
    began, *ends = (str(1700000000123456789 + n) for n in range(3))
    racing = OK | {"read_time": began, "read_values": {"c": None}}
    report = check([racing | {"write_time": end, "write_values": {"c": end}} for end in ends])
    assert report.anomalies["lost-update"].witnesses[0].text.endswith(f'had made it "{ends[0]}".')


DECIMALS = (
    ["", "-", "+", " "],
    ["", "0", "17", "1_0", "٣", "9" * 100],
    ["", ".", ".5", ",5"],
    ["", "e3", "E-09", "e999", "e", "\n"],
)
STAMPS = (
    ["2026-05-04", "20260504", "2026-W19-1", "2026W191", "2026-0504", "2026-13-04", "2026-5-4", "04/05/2026"],
    ["", "T09", " 09:00", "t09:00:04", "T090004", "T09:0004", "_09:00:04,5", "T09:00:04.123456789", "T25:00"],
    ["", "Z", "z", "+05:30", "-08", " +0530", "+25:00", " UTC", "\n"],
)


def test_the_schema_and_the_reader_agree_on_every_spelling_of_a_time():
    spellings = ["".join(each) for parts in (DECIMALS, STAMPS) for each in product(*parts)]
    records = [OK | {"read_time": each, "write_time": each} for each in (*spellings, "NaN", "inf", "0x10")]
    valid = list(map(SCHEMA.is_valid, records))
    assert [each for each, is_valid in zip(records, valid, strict=True) if accepts(each) != is_valid] == []
    assert 200 < sum(valid) < len(valid) - 200


def test_the_string_null_survives_an_export_and_is_null_in_any_other_trace(tmp_path):
    runtime = Runtime("L0")
    first, second = runtime.begin("a"), runtime.begin("b")
    assert second.read("name") is None
    first.write("name", "NULL")
    first.commit(), second.commit()
    runtime.export(path := tmp_path / "run.jsonl")
    for source in path, runtime.history():
        assert read_trace(source).history == tuple(runtime.history())
        assert check(source).found == ("A1",)
    records = [json.loads(line) for line in path.read_text().splitlines()]
    assert [each.pop("verbatim", False) for each in records] == [True, False]
    assert (read_trace(records).history[0].write_values, check(records).found) == ({"name": None}, ())


def test_each_record_says_for_itself_whether_null_is_a_string(read):
    record = OK | {"read_values": {"c": "NULL"}}
    history = read([record, record | {"verbatim": True}, record | {"verbatim": False}]).history
    assert [op.read_values["c"] for op in history] == [None, "NULL", None]


def test_the_string_null_survives_a_recorders_export(tmp_path):
    from langgraph.graph import START, StateGraph

    from latticework.langgraph import Recorder

    graph = StateGraph(TypedDict("State", {"name": str, "age": int}))
    graph.add_node("a", lambda state: {"name": "NULL"}).add_node("b", lambda state: {"age": 1})
    recorder = Recorder()
    recorder.watch(graph.add_edge(START, "a").add_edge(START, "b").compile()).invoke({"name": "", "age": 0})
    recorder.export(path := tmp_path / "run.jsonl")
    for source in path, recorder.history():
        assert "NULL" in [value for op in read_trace(source).history for value in op.write_values.values()]
