"""The table of built-in targets is what they do today. Running this file writes it again."""

import json
import re
import sys
from pathlib import Path

import pytest

from latticework.conformance import conform, pages
from latticework.conformance.targets import BUILT_IN, ISOLATIONS
from latticework.conformance.witnesses import KEPT, search, witness_of
from latticework.extensions import load
from latticework.proofs.plan import Plan

PAGE = Path(__file__).parents[2] / "benchmarks" / "README.md"
HEAD = "| Target | Level | Admits | Prevents |\n|---|---|---|---|\n"
KNOWN = {
    "langgraph-memory": {"lost-update": "admits"},
    "postgres-read-committed": {"lost-update": "admits", "dirty-read": "prevents"},
    "postgres-repeatable-read": {"lost-update": "prevents", "write-skew": "admits"},
    "postgres-serializable": {"lost-update": "prevents", "write-skew": "prevents", "A1": "admits"},
    "primary": {"A4": "prevents"},
    "secondary": {"A4": "admits"},
}


def run(target):
    if target not in ISOLATIONS:
        return conform(target)
    import postgres

    url = postgres.shared_server().new_database()
    return conform(target, url=url.replace("postgres@", "postgres:hunter2@"))


def line(report):
    cells = [", ".join(n for n in report.row if report.row[n] == status) for status in ("admits", "prevents")]
    return f"| `{report.target.name}` | {report.level} | {' | '.join(cells)} |\n"


@pytest.mark.parametrize("target", BUILT_IN)
def test_the_row_is_current_and_as_known(target):
    report = run(target)
    assert report.faults == {} and "unknown" not in report.row.values()
    assert line(report) in PAGE.read_text()
    assert report.row.items() >= KNOWN.get(target, {}).items()
    if machine := Plan(load()).rows.get(target):
        assert report.level == min(machine.level, "L4")  # no adapter can name a basis, which L5 is about
        assert {report.row[name] for name in machine.prevents if witness_of(load().anomalies[name])} <= {
            "prevents"
        }
        prevented = {name for name, cell in report.row.items() if cell == "prevents"}
        assert prevented <= {*machine.prevents, *machine.incidental}
    if target in ISOLATIONS:
        said = [str(report), json.dumps(pages.to_json(report, pages.paths(report)))]
        assert "hunter2" not in "".join([*said, *pages.as_files(report).values()])


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    kept = (f"  {json.dumps(name)}: {json.dumps(search(each))}" for name, each in load().anomalies.items())
    KEPT.write_text('{"version": 1, "schedules": {\n' + ",\n".join(kept) + "\n}}\n")
    table = HEAD + "".join(line(run(target)) for target in BUILT_IN)
    PAGE.write_text(re.sub(re.escape(HEAD) + r"(\|.*\n)*", table, PAGE.read_text()))
