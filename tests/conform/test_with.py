"""`conform --with`: a user's own anomalies and levels."""

import json
import runpy
from pathlib import Path

import pytest

from latticework.cli import main
from latticework.conformance import assert_conforms, conform

pytestmark = pytest.mark.usefixtures("without_samples")

OWN = '''
from latticework import anomaly, guard, level

@anomaly("echo")
def echo(h):
    """{op} set {cell} just as {other} had done while it was thinking."""
    for op in h:
        for other in h:
            if op.read_time < other.write_time < op.write_time:
                for cell in op.write_set & other.write_set:
                    if op.write_values[cell] == other.write_values[cell]:
                        yield op, other, cell

@guard("commit")
def first_wins(h, op):
    return not any(other.write_set & op.write_set for other in h if other.write_time > op.read_time)

no_echo = level("no-echo", above="L0", excludes=[echo], guards=[first_wins])
'''
DELETES = '''
from latticework import anomaly

@anomaly("erasure")
def erasure(h):
    """{op} deleted {cell}."""
    for op in h:
        for cell in op.write_set:
            if op.write_values[cell] is None:
                yield op, cell
'''
STORES = """
class LastWins:
    def __init__(self):
        self.cells, self.commits = {}, []
    def begin(self, agent):
        return len(self.commits)
    def read(self, tx, cell):
        return self.cells.get(cell)
    def commit(self, tx, writes):
        self.cells |= writes
        self.commits.append(writes)

class FirstWins(LastWins):
    def commit(self, tx, writes):
        if any(writes.keys() & other.keys() for other in self.commits[tx:]):
            return False
        super().commit(tx, writes)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"own.py": OWN, "deletes.py": DELETES, "two.py": STORES}.items():
        Path(name).write_text(text)


def test_a_store_that_admits_it_gets_a_diagram_and_a_test_that_fails(capsys):
    arguments = ["--with", "own.py", "--level", "no-echo", "--out", "out", "--json", "row.json"]
    assert main(["conform", "two.py:LastWins", *arguments]) == 1
    assert "Level L0. Not L1: it admits A1. Not no-echo: it admits echo." in capsys.readouterr().out
    assert json.loads(Path("row.json").read_text())["levels"] == ["L0"] and Path("out/echo.svg").exists()
    with pytest.raises(AssertionError):
        runpy.run_path("out/test_conform.py")["test_no_echo"]()


def test_a_store_that_prevents_it_meets_the_level():
    report = assert_conforms("two.py:FirstWins", "no-echo", files=["own.py"])
    assert (report.row["echo"], report.level, report.levels) == ("prevents", "L0", ["L0", "no-echo"])


def test_what_no_schedule_can_show_is_unchecked():
    assert conform("two.py:LastWins", files="deletes.py").row["erasure"] == "unchecked"
    assert main(["conform", "two.py:LastWins", "--with", "deletes.py", "--prevents", "erasure"]) == 3
