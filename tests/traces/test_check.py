"""`latticework check`, from the command line and from Python."""

import gc
import io
import json
import os
import subprocess
import sys
from itertools import chain, combinations
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest

from latticework import assert_clean, check, check_all, read_trace
from latticework.cli import main
from latticework.commands import check as command
from latticework.extensions import load
from latticework.proofs.detectors.histories import STYLE_BYTES, bytes_per_operation, drawn
from latticework.proofs.symbolic.usage import fields_used
from latticework.spec.errors import UsageError
from latticework.spec.immutable import Map
from latticework.spec.operation import DEFAULTS, to_json
from latticework.traces.findings import SAMPLE
from latticework.traces.needs import by_z3, lacking, needed


def op(agent, began, ended, reads=(), writes=(), **more):
    times = {"read_time": began, "write_time": ended}
    return {"agent": agent, **times, "read_values": dict(reads), "write_values": dict(writes), **more}


STALE = [
    op("seed", 0, 1, writes={"date": 14}),
    op("planner", 1, 2, writes={"date": 21}),
    op("booker", 1, 3, {"date": 14}, {"flight": 14}),
]
SERIAL = [op("a", 0, 1, writes={"c": 1}), op("b", 1, 2, {"c": 1})]
ADVISORY = [op("a", 0, 1, writes={"c": 1}), op("b", 0, 2, writes={"c": 2})]
SENTENCE = (
    'Operation 2 (booker) read "date" as 14 and committed, '
    "though operation 1 (planner) had made it 21 in between."
)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, records):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in records))
    return name


def test_the_answer_for_one_trace(capsys):
    assert main(["check", write("run.jsonl", STALE), "--json", "out/run.json"]) == 1
    assert capsys.readouterr().out.splitlines()[:8] == [
        "run.jsonl: 3 operations, level L0",
        "",
        "A1 stale generation: 1 operation",
        f"  run.jsonl:3 (with line 2): {SENTENCE}",
        "  agents: booker (1)",
        "  cells: date (1)",
        "",
        "Absent: blind-overwrite, lost-update, residue, stale-read, unseen-own-write, write-skew",
    ]
    written = json.loads(Path("out/run.json").read_text())
    [trace] = written["traces"]
    assert (written["version"], trace["path"], trace["operations"], trace["level"]) == (
        1,
        "run.jsonl",
        3,
        "L0",
    )
    assert trace["anomalies"]["A1"]["witnesses"] == [
        {"text": SENTENCE, "paths": ["run.jsonl"] * 2, "lines": [3, 2], "ids": [2, 1]}
    ]
    cascade = trace["anomalies"]["A3"]
    assert (cascade["status"], cascade["count"], cascade["needs"]) == ("unchecked", 0, ["aborted", "preds"])


@pytest.mark.parametrize(
    ("records", "options", "status"),
    [
        (SERIAL, [], 0),
        (ADVISORY, [], 0),
        (STALE, [], 1),
        (STALE, ["--level", "L0"], 0),
        (STALE, ["--level", "L2"], 1),
        (SERIAL, ["--level", "L1"], 0),
        (SERIAL, ["--level", "L2"], 3),
        (SERIAL, ["--level", "L9"], 2),
        (SERIAL, ["nowhere.jsonl"], 2),
        (SERIAL, ["--json", "run.jsonl"], 2),
        ([], [], 2),
    ],
)
def test_exit_status(records, options, status):
    assert main(["check", write("run.jsonl", records), *options]) == status


def test_the_count_is_of_operations_and_the_witnesses_are_the_earliest():
    both = {"x": 0, "y": 0}
    records = [op("w", 0, 1, writes={"x": 1, "y": 1}), *(op(f"r{n % 2}", 0, 9 - n, both) for n in range(5))]
    found = check(records, witnesses=2).anomalies["A1"]
    assert (found.count, found.agents) == (5, (("r0", 3), ("r1", 2)))
    assert [each.lines for each in found.witnesses] == [(6, 1), (5, 1)]


def test_the_order_of_records_and_of_keys_changes_no_sentence():
    records = [op(name, 0, 1, writes={"x": name, "y": name}, id=name) for name in "ab"]
    records.append(op("c", 0, 2, {"x": 0, "y": 0}, id="c"))
    backwards = [
        each | {"read_values": dict(reversed(each["read_values"].items()))} for each in records[::-1]
    ]
    one, other = (check(each).anomalies["A1"].witnesses[0].text for each in (records, backwards))
    assert one == other


def reordered(record, random):
    maps = {name: [*record[name].items()] for name in ("read_values", "write_values")}
    return record | {name: dict(random.sample(items, len(items))) for name, items in maps.items()}


def test_nor_does_it_change_any_figure_or_witness_of_a_trace_full_of_ties():
    random, found = Random(3), set()
    bounds = Map(ops=40, agents=3, cells=4, values=3, effects=3)
    for _ in range(60):
        rows = [random.randbytes(bytes_per_operation(bounds)) for _ in range(random.randint(2, 40))]
        records = [to_json(each) for each in drawn(bounds, random.randbytes(STYLE_BYTES), rows)]
        shuffled = [reordered(each, random) for each in random.sample(records, len(records))]
        one, other = (
            {
                name: (each.count, each.agents, each.cells, [witness.text for witness in each.witnesses])
                for name, each in check(source, witnesses=40).anomalies.items()
                if each.count
            }
            for source in (records, shuffled)
        )
        assert one == other
        found |= one.keys()
    assert found == load().anomalies.keys()


def test_an_operation_that_is_stale_twice_counts_for_the_cell_that_changed_last():
    records = [op("w", 0, 1, writes={"z": 1}), op("w", 1, 2, writes={"y": 1}), op("w", 2, 3, writes={"z": 2})]
    records += [op("r", 0, 4, {"y": None, "z": None}), op("r", 0, 3, {"y": None, "z": None})]
    assert check(records).anomalies["A1"].cells == (("y", 1), ("z", 1))


def test_cells_are_counted_past_the_sample_that_tells_them_from_values():
    size = 3 * SAMPLE
    records = [op("a", n, n + 1, {"early" if n < SAMPLE else "late": "unwritten"}) for n in range(size)]
    assert check(records).anomalies["residue"].cells == (("late", 2 * SAMPLE), ("early", SAMPLE))


LISTING = """
from latticework import anomaly, detector

@anomaly("reader")
def reader(h):
    "{i} read {cell}."
    for i in h:
        for cell in i.read_set:
            yield i, cell

@detector(reader)
def find(h):
    return [%s for i in h for cell in i.read_values]
"""


def test_a_list_from_a_detector_is_held_to_the_same_rules_as_what_it_yields():
    records = [op("a", 0, 1, {"y": None, "x": None}), op("a", 1, 2, {"x": None})]
    Path("twice.py").write_text(LISTING % "(i, cell)")
    found = check(records, with_files=["twice.py"]).anomalies["reader"]
    assert (found.count, found.cells) == (2, (("x", 2),))
    for number, finding in enumerate(["(i,)", "(cell, i)", "i"]):
        Path(f"wrong{number}.py").write_text(LISTING % finding)
        with pytest.raises(UsageError, match="does not fill the sentence"):
            check(records[1:], with_files=[f"wrong{number}.py"])


def test_an_unknown_predecessor_leaves_a_cascade_unchecked_unless_it_is_found():
    records = [op("a", 0, 1, aborted=True), op("b", 1, 2, preds=[99])]
    report = check(records)
    assert (report.anomalies["A3"].status, report.level) == ("unchecked", "L1")
    assert report.warnings == ("<history>:2: the predecessor 99 is not in the trace",)
    assert check([*records, op("c", 2, 3, preds=[0])]).anomalies["A3"].status == "found"
    assert check([op("a", 0, 1, aborted=True, id="7"), op("b", 1, 2, preds=[7])]).found == ("A3",)


@pytest.mark.parametrize("anomaly", load().anomalies.values(), ids=lambda each: each.name)
def test_what_the_form_of_a_shipped_anomaly_says_that_it_needs_is_what_z3_finds(anomaly):
    used = fields_used(anomaly) & DEFAULTS.keys()
    for missing in map(frozenset, chain(*(combinations(used, size + 1) for size in range(len(used))))):
        assert lacking(anomaly, missing) == needed(anomaly, missing, by_z3(anomaly)), missing


def test_what_a_bare_trace_lacks():
    report = check([{"agent": "a", "read_time": 0, "write_time": 0}])
    assert {name: " ".join(each.needs) for name, each in report.anomalies.items()}.items() >= {
        "A1": "read_values write_values",
        "A2": "planned_tool read_registry write_registry",
        "A6": "io co",
        "duplicate-effect": "co",
        "leaked-effect": "co aborted",
        "residue": "read_values",
    }.items()


def test_a_folder_with_a_bad_file_and_other_files(capsys):
    write("runs/a.jsonl", STALE), write("runs/b.jsonl", [{"agent": "a"}]), write("runs/c.json", SERIAL)
    write("runs/expected.json", [{"a": ["A1"]}]), write("runs/notes.txt", []), write("runs/.hidden.jsonl", [])
    assert main(["check", "runs", "--json", "out.json"]) == 2
    printed, written = capsys.readouterr(), json.loads(Path("out.json").read_text())
    assert printed.err == "latticework: error: runs/b.jsonl:1: `read_time` is required, but missing\n"
    assert "A1 stale generation 1 of 2 (50.0%) 1 of 5 (20.0%) 0 of 2" in " ".join(printed.out.split())
    assert [each["path"] for each in written["traces"]] == ["runs/a.jsonl", "runs/c.json"]
    assert [(each["path"], each["line"]) for each in written["errors"]] == [("runs/b.jsonl", 1)]
    assert written["skipped"] == ["runs/expected.json"]


def test_a_folder_without_a_trace_is_no_pass():
    Path("runs").mkdir()
    assert check_all("runs").status == 2
    write("runs/settings.json", [{"colour": "red"}])
    assert check_all("runs").status == 2


EXTENSION = '''
from latticework import anomaly, level

@anomaly("unread-write")
def unread_write(h):
    """{op} wrote {cell} without reading it."""
    for op in h:
        for cell in op.write_set:
            if cell not in op.read_set:
                yield op, cell

@anomaly("undone")
def undone(h):
    """{op} undid something."""
    for op in h:
        if op.compensated:
            yield op
'''


def test_the_anomalies_of_a_file_are_run_or_unchecked():
    Path("mine.py").write_text(EXTENSION)
    anomalies = check(STALE, with_files=["mine.py"]).anomalies
    assert (anomalies["unread-write"].count, anomalies["unread-write"].cells) == (
        3,
        (("date", 2), ("flight", 1)),
    )
    assert (anomalies["undone"].status, anomalies["undone"].needs) == ("unchecked", ("compensated",))


def test_an_anomaly_of_a_file_that_fires_is_found_whatever_it_seems_to_need():
    """Small histories say that it needs `compensated`, but a longer one has it without."""
    Path("mine.py").write_text(EXTENSION.replace("if op.compensated:", "if op.compensated or len(h) > 5:"))
    short, long = (check(SERIAL * times, with_files=["mine.py"]).anomalies["undone"] for times in (1, 3))
    assert (short.status, short.needs) == ("unchecked", ("compensated",))
    assert (long.status, long.count) == ("found", 6)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("yield h[9]", "mine.py:23: IndexError"),
        ("yield 5", "the operation to blame first"),
        ("yield h[0]", "does not fill the sentence"),
    ],
)
def test_a_faulty_detector_is_blamed_at_its_line(body, message, capsys):
    detector = f"\nfrom latticework import detector\n\n@detector(unread_write)\ndef fast(h):\n    {body}\n"
    Path("mine.py").write_text(EXTENSION + detector)
    assert main(["check", write("run.jsonl", STALE), "--with", "mine.py"]) == 2
    assert message in capsys.readouterr().err


def test_the_assertion_explains_itself():
    assert assert_clean(ADVISORY).found == ("blind-overwrite",)
    for source in (STALE, read_trace(STALE).history, Path(write("run.jsonl", STALE))):
        with pytest.raises(AssertionError) as failure:
            assert_clean(source)
        assert SENTENCE in str(failure.value)
    with pytest.raises(AssertionError, match="A3: log `aborted` and `preds`"):
        assert_clean(SERIAL, level="L2")
    assert gc.isenabled()


def test_the_text_of_a_trace_stays_text(capsys):
    text = '<script>x</script>"\x1b[2J\x9b\u202e\ud83d\n'
    records = [op(text, 0, 1, writes={text: text * 500}, id=text), op("b", 0, 2, {text: None})]
    assert main(["check", write("<b>.jsonl", records), "--out", "out", "--json", "out.json"]) == 1
    assert capsys.readouterr().out.replace("\n", "").isprintable()
    index = Path("out/index.html").read_text()
    assert "<script" not in index and "<b>" not in index and "&lt;script&gt;" in index
    [picture] = Path("out").glob("*.svg")
    assert picture.name in index and picture.stat().st_size < 20_000
    assert not [each for each in ElementTree.parse(picture).iter() if each.tag.endswith("script")]


def test_a_long_step_shows_progress(monkeypatch):
    """The detector ends only once the line about it has been written."""
    body = "while 'looking for unread-write' not in sys.stderr.getvalue() and time.monotonic() < end: pass"
    Path("mine.py").write_text(
        f"{EXTENSION}\nimport sys, time\nfrom latticework import detector\n\n@detector(unread_write)\n"
        f"def slow(h):\n    end = time.monotonic() + 30\n    {body}\n    return []\n"
    )
    monkeypatch.setattr(command, "QUIET_SECONDS", 0.01)
    monkeypatch.setattr("sys.stderr", io.StringIO())
    main(["check", write("run.jsonl", SERIAL), "--with", "mine.py"])
    assert " s] run.jsonl: looking for unread-write in 2 operations\n" in sys.stderr.getvalue()


def test_long_values_are_shown_where_they_differ():
    page = ["A page of model output."] * 200
    records = [op("a", 0, 1, writes={"notes": [*page, "Oslo"]}), op("b", 0, 2, {"notes": [*page, "Rome"]})]
    text = check(records).anomalies["A1"].witnesses[0].text
    assert 'as …del output.", "Rome"] and' in text and 'it …del output.", "Oslo"] in' in text
    reordered = check([op("a", 0, 1, io=[*page, 1, 2], co=[*page, 2, 1])]).anomalies["A6"].witnesses[0]
    assert reordered.text.endswith("as […, 1, 2], but they reached the world as […, 2, 1].")


def test_standard_input_to_standard_output_loads_no_solver():
    code = "import sys; from latticework.cli import main; main(sys.argv[1:]); assert 'z3' not in sys.modules"
    text = json.dumps([each | {"agent": f"é{each['agent']}"} for each in STALE]).encode()
    for options, expected in (([], b"(\\xe9booker)"), (["--json", "-"], b'"path": "<stdin>"')):
        run = [sys.executable, "-c", code, "check", "-", *options]
        assert expected in subprocess.check_output(
            run, input=text, env=os.environ | {"PYTHONIOENCODING": "ascii"}
        )
