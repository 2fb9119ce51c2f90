import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from gallery.pages import Page, assert_links_hold
from gallery.runs import ANOMALIES, PLAN, report, result, witness

from latticework import anomaly, level
from latticework.cli import main
from latticework.gallery import FILES, write
from latticework.gallery.exhibits import file_names
from latticework.gallery.lattices import SHIPPED, covers, points
from latticework.output.folder import Folder
from latticework.proofs.plan import Plan
from latticework.proofs.report import Report
from latticework.spec.levels import GENERATORS


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def with_results(*results, plan=PLAN, complete=True):
    return Report(plan, results, complete)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    out = tmp_path_factory.mktemp("gallery")
    return out, write(report(), out)


def test_every_link_holds_offline_and_every_page_is_linked(written):
    assert assert_links_hold(written[0]) == set()


def test_witnesses_that_are_the_same_share_their_files(written):
    out, paths = written
    shared = ("witnesses/strict-L0-L1.jsonl", "witnesses/strict-L0-L1.svg")
    assert paths["strict/L0/L1/z3-bmc"] == paths["admits/snapshot/A1/z3-bmc"] == shared
    assert paths["prevents/L1/A1/z3-bmc"] == (None, None)
    diagrams = [path.read_bytes() for path in out.glob("witnesses/*.svg")]
    assert len(diagrams) == len(set(diagrams)) == 6


def test_check_finds_in_each_trace_the_anomaly_that_it_shows(written, capsys):
    out, paths = written
    assert main(["check", str(out), "--json", "-"]) == 1
    found = {each["path"]: each["anomalies"] for each in json.loads(capsys.readouterr().out)["traces"]}
    assert len(found) == 6
    for each in report().results:
        if shown := each.outcome.witness:
            assert found[str(out / paths[each.obligation.id][0])][shown.anomaly]["status"] == "found"


def test_a_run_can_be_downloaded_as_itf(written):
    states = json.loads((written[0] / "witnesses/strict-L0-L1.itf.json").read_text())["states"]
    assert [state["#meta"]["action"] for state in states] == ["", "begin", "begin", "commit", "commit"]


def test_an_entry_leads_to_its_witness_or_its_evidence(written):
    out, _ = written
    entries = {each.get("title"): each for each in Page(out / "index.html").find("a.entry")}
    assert len(entries) == len(PLAN.rows) * len(GENERATORS)
    assert entries["ssi admits A3 (causal cascade)"].get("href") == "witnesses/admits-ssi-A3.html"
    proved = entries["L1 prevents A1 (stale generation), at any size"]
    assert (proved.get("href"), proved.get("class")) == ("machines/L1.html#A1", "entry proved")
    bounded = entries["L2 prevents A1 (stale generation), within agents=3, ops=4"]
    assert bounded.get("class") == "entry bounded"
    evidence = Page(out / "machines/L1.html").text
    assert "prevents/L1/A1/z3-bmc · agents=3, ops=4" in evidence
    assert "prevents/L1/A1/z3-induction · any size" in evidence


def test_an_anomaly_has_its_python_its_helpers_and_its_tla(written):
    text = Page(written[0] / "anomalies/A1.html").text
    for part in (
        "def stale_generation(",
        "def missed(",
        "\\* A1: ",
        "ShowsStaleGeneration(h)",
        "A1 without A3",
        "Inside(j, i) == ",
        "Missed(i, j) == ",
        "ReadSet(op) == ",  # which only a helper uses
    ):
        assert part in text
    assert "IsOut(op) == " not in text


def test_a_failure_is_on_the_first_page_and_never_looks_like_a_pass(tmp_path):
    results = [
        result("prevents/L1/A1/z3-induction", "proved"),
        result("prevents/L1/A1/tlc", "refuted", detail="TLC disagrees."),
        result("prevents/L2/A3/tlc", "unknown"),
    ]
    write(with_results(*results), tmp_path)
    page = Page(tmp_path / "index.html")
    assert "3 obligations: 1 refuted and 1 unknown." in page.text
    assert "--only prevents/L1/A1/tlc" in page.text
    assert {each.get("class") for each in page.find("a.entry")} == {"entry refuted", "entry unknown"}


def test_a_second_run_changes_no_byte(written):
    out, _ = written
    before = contents(out), {path: path.stat().st_mtime_ns for path in out.rglob("*")}
    write(replace(report(), results=tuple(replace(each, seconds=9) for each in report().results)), out)
    assert (contents(out), {path: path.stat().st_mtime_ns for path in out.rglob("*")}) == before


def test_another_process_writes_the_same_bytes_and_prints_nothing(written, tmp_path):
    code = "import gallery.runs as r, latticework.gallery as g, pathlib; g.write(r.report(), pathlib.Path())"
    environment = {**os.environ, "PYTHONHASHSEED": "7", "PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert contents(tmp_path) == contents(written[0])


def test_a_run_removes_its_stale_files_and_no_others(tmp_path):
    write(report(), tmp_path)
    theirs = [tmp_path / "witnesses/notes.svg", tmp_path / "README.md"]
    for path in theirs:
        path.write_text("mine")
    write(with_results(complete=False), tmp_path)
    assert "This run was partial" in Page(tmp_path / "index.html").text
    assert {path.name for path in (tmp_path / "witnesses").iterdir()} == {"index.html", "notes.svg"}
    assert not (tmp_path / "obligations").exists()
    assert [path.read_text() for path in theirs] == ["mine"] * 2


def test_every_file_of_a_gallery_is_among_those_looked_at_before_the_run(written):
    folder = Folder(written[0], FILES)
    assert [name for name in contents(written[0]) if not folder.covers(name)] == ["README.md"]


def test_a_runtime_that_prevents_more_than_its_level_stands_above_it(written):
    dot = (written[0] / "lattice.dot").read_text()
    assert 'n4 [label="L4\\npinned"' in dot and "n6 [label=gated" in dot and "n4 -> n6" in dot


def test_file_names_are_safe_and_distinct():
    assert file_names(["guards(A1+A3)", "../x", "X", "部屋", "a/b", "a-b"]) == [
        "guards-A1-A3", "x", "X-2", "unnamed", "a-b", "a-b-2",
    ]  # fmt: skip


def test_the_lattice_has_32_points_and_an_implication_merges_some():
    assert (len(points(GENERATORS, ())), len(covers(points(GENERATORS, ())))) == (32, 80)
    assert len(points((*GENERATORS, "new"), ())) == 64
    assert len(points((*GENERATORS, "new"), [("new", "A1")])) == 48
    assert len(points((*GENERATORS, "new"), [("new", "A1"), ("A1", "new")])) == 32
    assert ANOMALIES.keys() >= SHIPPED


NASTY = '<script>"&\\N|[x](y)'


@anomaly(NASTY, title="<b>bold</b>")
def nasty(h):
    """{op} is <em>odd</em>.

    <img src=x onerror=alert(1)>

    <em>A story.</em>

    Source: javascript:alert(1)
    """
    for op in h:
        if op.aborted:
            yield op


def test_a_users_anomaly_and_level_are_drawn_and_their_text_stays_text(tmp_path):
    above = level("<L5>", above="L4", excludes=[nasty], guards=[])
    catalogue = replace(
        PLAN.catalogue, anomalies={**ANOMALIES, NASTY: nasty}, levels={**PLAN.catalogue.levels, "<L5>": above}
    )
    shown = replace(witness("A3"), sentence="<script>alert(1)</script>", anomaly=NASTY)
    results = [
        result(f"implies/A3/{NASTY}/z3-bmc", "exhausted", detail="<script>"),
        result(f"inhabited/L0/{NASTY}/z3-bmc", "witnessed", shown),
    ]
    write(with_results(*results, plan=Plan(catalogue)), tmp_path)
    assert_links_hold(tmp_path)
    for path in tmp_path.rglob("*.html"):
        tags = [each.tag for each in Page(path).root.iter()]
        assert (tags.count("script"), tags.count("em"), Page(path).values("onerror")) == (1, 0, [])
    drawn = {
        path.stem: " ".join(ElementTree.parse(path).getroot().itertext()) for path in tmp_path.glob("*.svg")
    }
    assert all(NASTY in drawn[name] for name in ("lattice", "redrawn", "implications"))
    assert "<L5>" in drawn["lattice"] and "<L5>" in drawn["redrawn"]
    assert "64 sets of anomalies make 48 points" in drawn["redrawn"]
    assert "<script" not in (tmp_path / "README.md").read_text().replace("\\<", "")
