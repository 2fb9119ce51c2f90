"""The five examples and their broken twins, and the starting file."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from latticework.cli import main
from latticework.extensions import load

EXAMPLES = Path(__file__).parents[2] / "examples" / "protocols"
# How many states each has, and how long its twin's shortest counterexample is.
SIZES = {
    "lease": (91, 5),
    "lock_server": (28, 12),
    "two_phase_commit": (50, 7),
    "sharded_store": (313, 4),
    "approval": (1018, 4),
}


@pytest.mark.parametrize("name", SIZES)
def test_an_example_is_proved_with_no_written_lemma(verify, written, name, monkeypatch):
    (model,) = load([EXAMPLES / f"{name}.py"], machines=True).models.values()
    assert model.machine.lemmas == () and model.about and model.assumes
    outcomes = verify(EXAMPLES / f"{name}.py", "*/explore", "*/z3-induction", "*/hypothesis", "*/tlc")
    assert [each for each, outcome in outcomes.items() if not outcome.ok] == []
    proofs = [outcome for each, outcome in outcomes.items() if each.endswith("z3-induction")]
    assert proofs and all(each.verdict == "proved" and "def " in each.paste for each in proofs)
    assert f" {SIZES[name][0]:,} states" in outcomes[f"agrees/{model.name}/explorer/tlc"].detail

    # The printed lemmas, pasted as their comment says, need no search.
    listed = [re.search(r"# lemmas=\[(.*)]", each.paste)[1] for each in proofs]
    text = (EXAMPLES / f"{name}.py").read_text()
    start, end = re.search(r"^\w+ = Machine\(", text, re.MULTILINE).start(), text.index(")\nMODEL =")
    pasted = [
        text[:start],
        *(each.paste for each in proofs),
        text[start:end],
        f"lemmas=[{', '.join(listed)}]",
    ]
    monkeypatch.syspath_prepend(EXAMPLES)
    again = verify(written("\n".join([*pasted, text[end:]]), head=""), "*/z3-induction")
    assert [(each.verdict, each.paste) for each in again.values()] == [("proved", "")] * len(proofs)


@pytest.mark.parametrize("name", SIZES)
def test_a_broken_twin_is_refuted_and_drawn(name, tmp_path):
    file, report = EXAMPLES / f"{name}_broken.py", tmp_path / "report.json"
    only = ["--only", "invariant/*/explore", "--only", "invariant/*/z3-induction"]
    assert main(["verify", "--with", str(file), *only, "--out", str(tmp_path), "--json", str(report)]) == 1
    for entry in json.loads(report.read_text())["obligations"]:
        assert entry["verdict"] == "refuted"
        diagram = tmp_path / entry["diagram"]
        ElementTree.parse(diagram)
        assert 'class="steps"' in diagram.with_suffix(".html").read_text()
        assert len(json.loads(diagram.with_suffix(".itf.json").read_text())["states"]) == SIZES[name][1] + 1


def test_the_starting_file_verifies_as_it_stands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["new", "machine", "job-queue"]) == 0
    assert main(["verify", "--with", "job_queue.py", "--json", "report.json"]) == 0
    entries = json.loads(Path("report.json").read_text())["obligations"]
    assert {each["subject"] for each in entries} == {"job-queue"}
    assert {each["engine"] for each in entries} == {"explore", "z3-bmc", "z3-induction", "tlc"}
    assert "def nothing_is_done_twice_lemma_1(s: State)" in capsys.readouterr().out
    page = Path("latticework-out/machines/job-queue.html").read_text()
    order = [
        page.index(each) for each in ("Workers take jobs", "What is promised", "What is assumed", "Do_take")
    ]
    assert order == sorted(order)
    assert "Proved at any size." in Path("latticework-out/index.html").read_text()


@pytest.mark.parametrize("name", ["outbox", "L1", "a b"])
def test_a_name_that_would_not_load_gets_no_starting_file(name, tmp_path):
    assert main(["new", "machine", name, "--out", str(tmp_path)]) == 2
    assert not any(tmp_path.iterdir())
