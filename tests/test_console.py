"""What `verify` prints, for the real obligations with outcomes that are made up."""

import re
from dataclasses import replace

import pytest

from latticework import gallery
from latticework.cli import main
from latticework.proofs import runner
from latticework.proofs.obligation import Outcome, Result
from latticework.proofs.plan import Z3_BOUNDS
from latticework.proofs.witness import Witness

BOUNDS = {name: size for name, size in Z3_BOUNDS.items() if name != "steps"}
WITHIN = ", ".join(f"{name}={size}" for name, size in BOUNDS.items())
MINE = '''\
from latticework import anomaly

@anomaly("mine")
def mine(h):
    """{op} was aborted."""
    for op in h:
        if op.aborted:
            yield op
'''


def holds(obligation):
    if obligation.kind in ("inhabited", "admits", "strict", "mutant", "implies"):
        return Outcome("witnessed", BOUNDS, witness=Witness("It happens.", anomaly=obligation.object))
    return Outcome("proved") if obligation.engine == "z3-induction" else Outcome("exhausted", BOUNDS)


@pytest.fixture
def verify(monkeypatch, tmp_path, capsys):
    def run(*args, outcome=holds):
        def discharge(obligations, *_):
            for index, each in enumerate(obligations):
                each = replace(each, kind="admits") if each.undecided else each
                yield index, Result(each.decided(found := outcome(each)), found, 0)

        def write(report, _):
            return {each.obligation.id: (None, None) for each in report.results}

        monkeypatch.setattr(runner, "discharge", discharge)
        monkeypatch.setattr(gallery, "write", write)
        monkeypatch.setattr("signal.signal", lambda *_: None)
        monkeypatch.chdir(tmp_path)
        return main(["verify", *args]), capsys.readouterr().out

    return run


def test_a_whole_run_prints_progress_and_one_screen(verify):
    status, said = verify()
    progress, summary = said.split("\n\n", 1)
    assert status == 0
    assert [bool(re.fullmatch(r"\d+ of \d+ done after \d+ s", line)) for line in progress.split("\n")] == [
        True
    ] * 10
    assert len(summary.splitlines()) <= 24
    assert max(map(len, said.splitlines())) <= 100
    assert re.search(r"^A1 +\. +P +P +P +P ", summary, re.MULTILINE)


def test_verbose_lists_every_obligation_with_its_reach(verify):
    _, said = verify("--verbose")
    total = int(re.search(r"(\d+) obligations hold", said)[1])
    assert len(re.findall(r"^(?:proved|exhausted|witnessed) .* s  \S+/", said, re.MULTILINE)) == total
    assert "prevents/L1/A1/z3-induction  at any size\n" in said
    assert f"prevents/L1/A1/z3-bmc within {WITHIN} " in " ".join(said.split())
    assert "prevents, proved" in said


def test_a_cell_that_is_not_proved_gives_its_bounds(verify):
    _, said = verify("--only", "prevents/L1/A1/z3-bmc", "--only", "prevents/L2/A1/z3-*")
    assert re.search(r"^L1 +prevents within \[1\] *\nL2 +prevents, proved", said, re.MULTILINE)
    assert f" [1] {WITHIN} " in " ".join(said.split())


def test_a_whole_run_still_shows_the_users_own_anomaly(verify, tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    _, said = verify("--with", "mine.py")
    listed = re.findall(r" s  (\S+/\S+)", said)
    assert "admits/L4/mine/z3-bmc" in listed
    assert all("/mine/" in each for each in listed)
    assert "inhabited/L0/mine/z3-bmc: The base machine can exhibit mine.\n  It happens." in said


def test_every_failure_is_told_in_full_before_the_summary(verify):
    def outcome(each):
        return Outcome("refuted", BOUNDS, "It is not so.") if each.kind == "refines" else holds(each)

    status, said = verify(outcome=outcome)
    refuted = int(re.search(r"(\d+) refuted of", said)[1])
    assert (status, said.count("  It is not so.\n  Again: latticework verify --only")) == (1, refuted)
    assert refuted > 40
    assert said.rindex("Again:") < said.index("P prevents")


def test_one_reason_for_many_unknowns_is_told_once(verify):
    status, said = verify("--only", "*/tlc", outcome=lambda _: Outcome("unknown", detail="No Java."))
    assert (status, said.count("No Java."), "more, listed above" in said) == (3, 1, True)
