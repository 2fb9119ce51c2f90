import gzip
import json
import os
import random
import subprocess
import sys
import tomllib
from itertools import count
from pathlib import Path

import pytest

from latticework import TraceError, assert_clean, check, check_all
from latticework.cli import main

SHARED = Path(__file__).parents[3] / "shared" / "traces" / "spans"
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
TOOLS = """
[tools.read_note]
reads = "note/{key}"
[tools.read_notes]
reads = "note/{keys}"
[tools.write_note]
writes = "note/{key}"
value = "{value}"
[tools.edit_note]
writes = "note/{key}"
[tools.swap_note]
reads = "note/{key}"
writes = "note/{key}"
value = "{value}"
[tools.refund]
effect = "refund/{order}"
[tools.weather]
"""
ids = count(1)


@pytest.fixture(autouse=True)
def tools(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tools.toml").write_text(TOOLS)


def span(agent, start, end, tool, result="ok", status=0, **arguments):
    told = {"operation.name": "execute_tool", "agent.name": agent, "tool.name": tool}
    told |= {"tool.call.arguments": json.dumps(arguments), "tool.call.result": result}
    attributes = [{"key": f"gen_ai.{key}", "value": {"stringValue": text}} for key, text in told.items()]
    times = {"startTimeUnixNano": str(10**18 + start), "endTimeUnixNano": str(10**18 + end)}
    named = {"traceId": agent.encode().hex().zfill(32), "spanId": f"{next(ids):016x}"}
    return named | times | {"attributes": attributes, "status": {"code": status}}


def read(agent, start, end, result, key="n"):
    return span(agent, start, end, "read_note", result, key=key)


def write(agent, start, end, value, key="n", **more):
    return span(agent, start, end, "write_note", key=key, value=value, **more)


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def saved(*spans, name="spans.jsonl"):
    Path(name).write_text("".join(json.dumps(export(each)) + "\n" for each in spans))
    return name


def checked(*spans):
    return check(saved(*spans), tools="tools.toml")


RACE = (read("a", 0, 1, "0"), read("b", 0, 1, "0"), write("a", 2, 3, "a"), write("b", 4, 5, "b"))


def run_app(framework, convention, **settings):
    script = Path(__file__).with_name("apps.py")
    settings["OPENAI_AGENTS_DISABLE_TRACING"] = (
        "0"  # other tests turn it off; the script exports to files alone
    )
    subprocess.run(
        [sys.executable, script, framework, convention, "."], env=os.environ | settings, check=True
    )


@pytest.mark.parametrize("convention", ["genai", "openinference"])
@pytest.mark.parametrize("framework", ["langchain", "openai_agents"])
def test_the_spans_of_real_instrumentors(framework, convention):
    if convention == "openinference" and sys.version_info >= (3, 15):
        pytest.importorskip("openinference.instrumentation")  # which does not install there
    run_app(framework, convention, **{CAPTURE: "SPAN_ONLY"})
    report = check("race.jsonl", tools="tools.toml")
    assert report.found == ("A1", "lost-update")
    assert report.operations == 3  # the first contents and two writes: those that failed are none
    assert {op.agent for op in report.anomalies["A1"].witnesses[0].operations} == {"alice", "bob"}
    assert assert_clean("in-turn.jsonl", tools="tools.toml", level="L1").found == ()


def test_without_content_it_names_the_setting(capsys):
    run_app("langchain", "genai", **{CAPTURE: "NO_CONTENT"})
    for more in [], ["--tools", "tools.toml"]:
        assert main(["check", "race.jsonl", *more]) == 2
        assert f"{CAPTURE}=SPAN_ONLY" in capsys.readouterr().err


@pytest.mark.skipif(not SHARED.is_dir(), reason="the shared traces are not here")
def test_the_shared_case():
    report = check(SHARED, tools=SHARED / "tools.toml")
    assert report.found == ("A1", "lost-update")
    assert report.anomalies["lost-update"].agents == (("bob", 1),)


def test_a_finding_cites_spans_in_the_files_that_hold_them():
    Path("logs").mkdir()
    saved(RACE[0], RACE[2], name="logs/a.jsonl")
    saved(RACE[1], RACE[3], RACE[3], name="logs/b.jsonl")  # an exporter may send a span again
    [report] = check_all("logs", tools="tools.toml").traces
    [witness] = report.to_json()["anomalies"]["A1"]["witnesses"]
    assert witness["ids"] == [RACE[3]["spanId"], RACE[2]["spanId"]]
    assert (witness["paths"], witness["lines"]) == (["logs/b.jsonl", "logs/a.jsonl"], [2, 2])
    assert "logs/b.jsonl:2 (with logs/a.jsonl:2)" in str(report)


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(export(*RACE)).encode(),
        json.dumps(export(*RACE), indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps([export(each) for each in RACE], indent=2).encode("utf-16"),
        gzip.compress(b'{"resourceLogs": []}\n' + json.dumps(export(*reversed(RACE))).encode()),
        json.dumps(
            export(*(each | dict.fromkeys(["name", "parentSpanId", "status"]) for each in RACE))
        ).encode(),
    ],
    ids=["batch", "indented", "array", "with logs", "nulls"],
)
def test_a_file_as_people_save_it(content):
    Path("spans.json").write_bytes(content)
    assert check("spans.json", tools="tools.toml").found == ("A1", "lost-update")


def test_overlapping_calls_tie():
    report = checked(read("a", 0, 1, "0"), write("a", 2, 6, "x", key="m"), write("b", 4, 8, "b"))
    assert report.anomalies["A1"].status == "unchecked"
    assert "overlap is unknown at spans.jsonl:2 and spans.jsonl:3" in report.anomalies["A1"].remedy
    assert checked(*RACE[:2], write("a", 2, 6, "a"), write("b", 4, 8, "b")).found == ("A1", "lost-update")


def test_the_result_of_a_read_tells_its_order():
    after = write("b", 2, 9, "b"), write("a", 10, 11, "x", key="m"), read("c", 0, 1, "0")
    assert checked(read("a", 3, 4, "b"), *after).anomalies["A1"].status == "absent"
    assert checked(read("a", 3, 4, "0"), *after).found == ("A1",)


def test_a_failed_call_is_no_write():
    assert checked(*RACE[:2], write("a", 2, 3, "a", status=2), RACE[3]).found == ()


def test_a_result_need_not_look_like_the_write():
    edits = [span(agent, t + 2, t + 3, "edit_note", key="n", line=t) for agent, t in (("a", 0), ("b", 4))]
    report = checked(read("a", 0, 1, "1: x"), edits[0], read("b", 4, 5, "1: y"), edits[1])
    assert (report.found, report.status) == ((), 0)


def test_a_value_that_is_written_again_looks_as_it_did():
    twice = write("a", 0, 1, "x"), read("b", 2, 3, "1: x"), write("a", 4, 5, "x"), read("b", 6, 7, "1: x")
    assert checked(*twice).found == ()


def test_every_later_write_of_a_run_rests_on_its_read():
    booked = write("a", 2, 3, "14", key="flight"), write("a", 6, 7, "14", key="hotel")
    report = checked(read("a", 0, 1, "14"), *booked, write("b", 4, 5, "21"))
    assert report.anomalies["A1"].witnesses[0].operations[0].id == booked[1]["spanId"]
    assert checked(read("a", 0, 1, "14"), *booked, write("b", 4, 5, "21"), read("a", 5, 6, "21")).found == ()


def test_a_list_names_a_cell_for_each_item():
    both = span("a", 0, 1, "read_notes", "[1, 2]", keys=["m", "n"])
    assert checked(both, write("b", 2, 3, "b"), write("a", 4, 5, "a", key="m")).found == ("A1",)


def test_a_cached_result_and_a_repeated_effect():
    assert checked(read("a", 0, 1, "0"), write("b", 2, 3, "b"), read("c", 4, 5, "0")).found == ("stale-read",)
    assert checked(*(span(each, 0, 1, "refund", order=17) for each in "ab")).found == ("repeated-effect",)


@pytest.mark.parametrize(
    ("more", "told"),
    [
        (span("a", 4, 5, "erase_note", key="n"), "the tools file does not mention erase_note"),
        (span("a", 4, 5, "edit_note"), "does not fit a call of edit_note at spans.jsonl:3"),
        (read("b", 4, 5, "other"), "no span says who changed note/n before the read at spans.jsonl:3"),
    ],
)
def test_what_may_hide_an_operation_is_no_pass(more, told):
    report = checked(read("a", 0, 1, "0"), span("a", 2, 3, "weather"), more)
    assert (report.status, report.level) == (3, "L0")
    assert told in str(report).splitlines()[-1]


def test_the_starting_file_works_where_its_guess_is_right(capsys):
    assert main(["check", saved(*RACE, span("a", 6, 7, 'odd "name"\n', x=1))]) == 2
    out, err = capsys.readouterr()
    assert "read_note(key) and write_note(key, value)" in err
    assert tomllib.loads(out)["tools"].keys() == {"read_note", "write_note"}
    Path("tools.toml").write_text(out)
    assert check("spans.jsonl", tools="tools.toml").found == ("A1", "lost-update")


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('[tools.a]\nread = "x"', "unknown key `read`; did you mean `reads`"),
        ("[tools.a]\nreads = 3", "Expected `str | array`"),
        ('[tools.a]\nreads = "x/{key"', "reads like"),
        ('[tools.a]\nreads = "x/{}"', "no part of it is empty"),
        ('[tools.a]\nvalue = "{v}"', "no `writes`"),
        ('[tool.a]\nreads = "x"', "a table [tools.NAME]"),
        ("[tools.a", "not TOML"),
    ],
)
def test_a_bad_tools_file(text, told, capsys):
    Path("tools.toml").write_text(text)
    assert main(["check", saved(*RACE), "--tools", "tools.toml"]) == 2
    assert told in capsys.readouterr().err


def test_bad_spans():
    Path("cut.jsonl").write_text(Path(saved(*RACE)).read_text()[:-20])
    with pytest.raises(TraceError, match=r"cut\.jsonl:4: the last line is cut off"):
        check("cut.jsonl", tools="tools.toml")
    with pytest.raises(TraceError, match=r"gone\.jsonl: cannot be read"):
        check("gone.jsonl", tools="tools.toml")
    with pytest.raises(TraceError, match="of 1 span, none is an `execute_tool`"):
        checked(RACE[0] | {"attributes": []})


def test_two_reads_on_either_side_of_overlapping_writes_are_not_stale():
    writes = write("a", 1, 2, "a"), write("b", 0, 9, "b")
    report = checked(*writes, read("c", 4, 5, "a"), read("d", 10, 11, "b"))
    assert report.anomalies["stale-read"].status == "unchecked"


def test_a_write_that_overlaps_the_one_that_was_read_may_be_lost():
    report = checked(
        write("a", 0, 6, "a"), read("c", 1, 2, "a"), write("b", 5, 7, "b"), write("c", 8, 9, "c")
    )
    assert report.anomalies["lost-update"].status == "unchecked"


def test_a_read_of_unknown_order_still_misses_a_later_write():
    unsure = span("a", 0, 3, "edit_note", key="n"), read("c", 1, 2, "?")
    assert checked(*unsure, write("b", 4, 5, "b"), write("c", 6, 7, "c")).found == ("A1", "lost-update")


def test_the_result_of_a_call_that_also_writes_is_not_what_it_read():
    assert checked(*(span("a", t, t + 1, "swap_note", key="n", value=t % 4) for t in (0, 2, 4))).found == ()


def real_run(rng, tool):
    """Spans around the true moments of a run, and the anomalies that really happened."""
    memory, known, spans, happened = {"m": "0", "n": "0"}, {}, [], set()
    steps = [agent for agent in "abc" for _ in range(rng.randint(1, 3))]
    rng.shuffle(steps)
    for number, agent in enumerate(steps):
        now, key, own = 100 * (number + 1), rng.choice("mnn"), known.setdefault(agent, {})
        others = [100 * (n + 1) for n, each in enumerate(steps) if each == agent]
        before = max([(t + now) // 2 + 1 for t in others if t < now], default=0)
        after = min([(t + now) // 2 - 1 for t in others if t > now], default=now + 400)
        start, end = (rng.choice([now, rng.randint(*sorted((now, far)))]) for far in (before, after))
        if rng.random() < 0.5:
            own[key] = memory[key]
            spans.append(read(agent, start, end, memory[key], key))
        else:
            stale = {cell for cell in own if own[cell] != memory[cell]}
            happened |= {"A1", "lost-update"} if key in stale else {"A1"} if stale else set()
            memory[key] = f"v{number}"
            own |= {key: memory[key]} if key in own else {}
            spans.append(span(agent, start, end, tool, key=key, value=memory[key]))
    return spans, happened


@pytest.mark.parametrize("tool", ["write_note", "edit_note"])
def test_no_verdict_contradicts_what_really_happened(tool):
    rng, statuses = random.Random(0), set()
    for _ in range(150):
        spans, happened = real_run(rng, tool)
        report = checked(*spans)
        assert not report.doubts, spans
        for name in "A1", "lost-update", "stale-read", "residue":
            status = report.anomalies[name].status
            assert status != ("absent" if name in happened else "found"), (name, spans)
            statuses.add((name, status))
    assert len(statuses) == 10
