"""What holds of every page: of a small run of the real engines, and of the whole committed gallery."""

import json
import re
from pathlib import Path

import itf_py
import pytest
from gallery.pages import Page, assert_links_hold, find, pages_of, words
from gallery.runs import ANOMALIES, PLAN

from latticework.cli import main
from latticework.proofs.obligations.models import declared_models

ROOT = Path(__file__).parents[2]
SMALL_RUN = (
    "strict/L0/L1/*",
    "admits/*/partial-batch/z3-bmc",
    "admits/snapshot/A1/*",
    "implies/A1/A[36]/*",
    "admits/L0/A4/z3-bmc",
    "prevents/unguarded/A4/z3-induction",
    "admits/agreement-free-form/split/explore",
    "mutant/detector-*/sound-A1-*/explore",
    "mutant/guard-window-off-by-one/*/z3-bmc",
    "mutant/calls-while-*",
)


@pytest.fixture(scope="module", params=["fresh", "committed"])
def folder(request, tmp_path_factory):
    if request.param == "committed":
        return ROOT / "counterexamples"
    out = tmp_path_factory.mktemp("gallery").resolve()
    assert main(["verify", *(f"--only={each}" for each in SMALL_RUN), "--jobs=1", f"--out={out}"]) == 0
    return out


@pytest.fixture(scope="module")
def pages(folder):
    return pages_of(folder)


@pytest.fixture(scope="module")
def witnesses(pages):
    return {path: page for path, page in pages.items() if page.find("h1.claim")}


def opened(pages, path, link):
    """The heading that a click leads to."""
    file, _, anchor = link.get("href").partition("#")
    page = pages[(path.parent / file).resolve()]
    return words(page.root.find(f".//*[@id='{anchor}']")[0]) if anchor else page.heading


def untitled(heading):
    return re.sub(r" \([a-z -]+\)", "", heading)


def test_every_link_holds_and_every_page_is_linked(folder, pages):
    assert assert_links_hold(folder, pages) == set()


def test_an_entry_of_a_matrix_opens_the_claim_of_its_row_and_column(folder, pages):
    index, seen = (folder / "index.html").resolve(), 0
    for table in pages[index].find("table.matrix"):
        machines = [words(each) for each in find(find(table, "tr.machines")[0], "th")]
        for anomaly, *entries in table.find("tbody"):
            for machine, entry in zip(machines, entries, strict=False):
                for link in find(entry, "a"):
                    verb = "admits" if words(link) == "✕" else "prevents"
                    assert opened(pages, index, link).split(", ")[0] == f"{machine} {verb} {words(anomaly)}"
                    seen += 1
    assert seen > len(PLAN.rows)


def test_any_other_link_to_a_witness_opens_the_claim_that_it_names(pages, witnesses):
    for path, page in pages.items():
        for link in page.find("a"):
            if (path.parent / link.get("href")).resolve() in witnesses:
                said, heading = link.get("title") or words(link), opened(pages, path, link)
                if excluded := re.fullmatch(r"excludes(.*)", said):  # an arrow of the chain
                    assert untitled(heading).split()[-1] in excluded[1], (path, said)
                elif said != "See it.":
                    assert untitled(said) == untitled(heading), path


def test_an_obligation_in_a_list_opens_a_page_about_that_obligation(pages):
    seen = 0
    for path, page in pages.items():
        for item in (item for each in page.find("ul.results") for item in each):
            for link in find(item, "a"):
                obligation = words(find(find(item, "p.quiet")[0], "code")[0])
                target = pages[(path.parent / link.get("href")).resolve()]
                assert obligation.split("/")[1] in target.heading and obligation in target.text, obligation
                seen += 1
    assert seen


def test_a_witness_names_its_anomaly_in_its_heading_and_at_its_step(witnesses):
    seen = set()
    for path, page in witnesses.items():
        (diagram,) = (each for each in page.values("href") if each.endswith(".svg"))
        drawn = re.search(r'<text class="heading"[^>]*>([^<]*)<', (path.parent / diagram).read_text("utf-8"))
        marked = [words(each) for steps in page.find("ol.steps") for each in steps if "Here i" in words(each)]
        assert len(marked) == len(page.find("ol.steps")), path
        if drawn:
            assert drawn[1] in page.heading, path
            story = words(page.find("p.story")[0])
            assert all(f"Here is {drawn[1]}. {story}" in each for each in marked), path
            seen.add(drawn[1])
    assert {"A1 (stale generation)", "partial-batch"} <= seen


def test_a_mutant_says_what_the_bug_was_and_what_it_broke(witnesses):
    mutants = [page for page in witnesses.values() if page.heading.startswith("Mutant")]
    assert mutants
    for page in mutants:
        assert re.match(r"Mutant \S+ is caught: \S+ \S", page.heading)
        assert re.search(r"The claim that it breaks: \S+ \S", page.text)
        assert "ViolationError" not in page.text


def test_a_machine_says_what_it_is_then_what_is_promised_then_what_is_assumed(folder, pages):
    for path in folder.glob("machines/*.html"):
        page = pages[path.resolve()]
        _, story, *_ = (each for each in page.find("main")[0] if each.get("class") != "notice")
        assert story.get("class") == "story" and len(words(story).split()) > 5, path
        assert [words(each) for each in page.find("h2")[:2]] == ["What is promised", "What is assumed"]


def test_the_first_page_explains_each_entry_in_which_a_runtime_outdoes_its_level(folder, pages):
    table = pages[(folder / "index.html").resolve()].find("table.matrix")[0]
    machines = [words(each) for each in find(find(table, "tr.machines")[0], "th")]
    explained = set()
    for anomaly, *entries, why in table.find("tbody"):
        signs = dict(zip(machines, map(words, entries), strict=True))
        if any("✓" in signs[each] and signs.get(PLAN.rows[each].level) == "✕" for each in machines):
            assert words(why), words(anomaly)
            explained.add(words(anomaly))
    assert "A4 (split view)" in explained


def test_no_agent_looks_like_an_anomaly_and_no_entry_is_called_a_cell(pages):
    for path, page in pages.items():
        assert not re.search(r"\ba[1-7]\b|cells? of the matrix|[Ee]ach cell leads", page.text), path


def test_an_outside_reader_loads_every_itf_file(folder):
    files = list(folder.glob("witnesses/*.itf.json"))
    assert files
    for path in files:
        text = path.read_text("utf-8")
        trace = itf_py.trace_from_json(json.loads(text))
        assert list(trace.states[-1].values) == trace.vars and "#unserializable" not in text, path


def test_the_committed_gallery_shows_every_model_and_every_anomaly():
    folder = ROOT / "counterexamples"
    machines = {Page(path).heading: path.name for path in folder.glob("machines/*.html")}
    linked = Page(folder / "index.html").values("href")
    assert all(f"machines/{machines[each.name]}" in linked for each in declared_models())
    for name in ANOMALIES:
        page = Page(folder / f"anomalies/{name}.html")
        assert page.find("svg") and re.search("Source: |Suppose ", page.text), name


def test_a_users_model_has_a_page_of_its_own_words_and_no_page_of_ours(tmp_path):
    text = (ROOT / "examples/protocols/lease.py").read_text()
    start = text.index('"""', 3)
    (tmp_path / "lease.py").write_text(f"{text[:start]}\nAssumed: The <b>clock</b> is right.\n{text[start:]}")
    (tmp_path / "lease_service.py").write_text((ROOT / "examples/protocols/lease_service.py").read_text())
    out = tmp_path / "out"
    only = ["--only=invariant/lease/*/explore", "--only=progress/lease/*/explore"]
    assert main(["verify", f"--with={tmp_path / 'lease.py'}", *only, "--jobs=1", f"--out={out}"]) == 0
    assert assert_links_hold(out) == set()
    assert [path.name for path in out.glob("machines/*")] == ["lease.html"]
    sections = {words(each[0]): words(each) for each in Page(out / "machines/lease.html").find("section")}
    assert "no client with an older lease writes. Holds within" in sections["What is promised"]
    assert "The <b>clock</b> is right." in sections["What is assumed"]
    assert "A second client takes the lease and writes" in sections["What can happen"]
    assert "what each client believes that it holds" in sections["How it works"]
