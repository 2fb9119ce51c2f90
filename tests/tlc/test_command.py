"""`latticework tlc`, on the real TLC."""

import json
import shutil
from pathlib import Path

import pytest

from latticework.cli import main
from latticework.traces.api import check

EXAMPLES = Path(__file__).parents[2] / "examples" / "tla"
COUNTER = r"""---- MODULE Counter ----
EXTENDS Naturals, TLC
VARIABLE x
Up == x < 2 /\ x' = x + 1
Back == x = 2 /\ x' = 1
Ends == x = 0 /\ [][Up]_x
Loops == x = 0 /\ [][Up \/ Back]_x /\ WF_x(Up \/ Back)
Escapes == <>(x > 2)
====
"""


@pytest.fixture
def tlc(tmp_path, capsys):
    def run(config, *options, text=COUNTER):
        (tmp_path / "Counter.tla").write_text(text)
        (tmp_path / "Counter.cfg").write_text(config)
        status = main(["tlc", str(tmp_path / "Counter.tla"), *options])
        return status, "".join(capsys.readouterr())

    return run


def test_a_log_of_operations_is_judged_and_drawn(tmp_path, capsys):
    folder = shutil.copytree(EXAMPLES, tmp_path / "a folder")
    assert main(["tlc", str(folder / "LastWriterWins.tla"), "--out", str(tmp_path / "out")]) == 1
    said = capsys.readouterr().out
    assert "The invariant NothingIsLost is false after 4 steps." in said
    assert 'The log has A1. Operation 2 (critic) read "note" as null' in said
    assert "planner" in (tmp_path / "out" / "timeline.svg").read_text()
    assert check(tmp_path / "out" / "log.jsonl").found == ("A1", "lost-update")
    assert sorted(path.name for path in folder.iterdir()) == sorted(path.name for path in EXAMPLES.iterdir())


def test_a_lasso_is_told_and_exported(tlc, tmp_path):
    status, said = tlc("SPECIFICATION Loops PROPERTY Escapes", "--out", str(tmp_path))
    assert status == 1
    assert "Then it goes back to state 1, and repeats for ever." in said
    trace = json.loads((tmp_path / "counterexample.itf.json").read_text())
    assert ([state["x"]["#bigint"] for state in trace["states"]], trace["loop"]) == (["0", "1", "2"], 1)


def test_deadlock_is_a_failure_unless_the_config_allows_it(tlc, tmp_path):
    status, said = tlc("SPECIFICATION Ends", "--out", str(tmp_path))
    assert (status, "Deadlock: no action is enabled after 2 steps." in said) == (1, True)
    status, said = tlc("SPECIFICATION Ends\nCHECK_DEADLOCK FALSE", "--out", str(tmp_path))
    assert (status, "TLC visited all 3 reachable states" in said) == (0, True)
    assert not (tmp_path / "counterexample.itf.json").exists()


def test_a_module_that_does_not_parse_is_bad_input(tlc):
    status, said = tlc("SPECIFICATION Ends", text=COUNTER.replace("x + 1", "z + 1"))
    assert status == 2
    assert "line 4, col 21" in said
    assert "Unknown operator: `z'" in said
    assert "Parsing file" not in said


def test_missing_files_are_bad_usage(tmp_path, capsys):
    assert main(["tlc", str(tmp_path / "Counter.tla")]) == 2
    (tmp_path / "Counter.tla").write_text(COUNTER)
    assert main(["tlc", str(tmp_path / "Counter.tla")]) == 2
    assert "TLC needs a config" in capsys.readouterr().err


def test_without_the_jar_it_is_inconclusive(tlc, monkeypatch):
    monkeypatch.setenv("TLA2TOOLS_JAR", "no-such.jar")
    status, said = tlc("SPECIFICATION Ends")
    assert (status, "TLA2TOOLS_JAR names no file" in said) == (3, True)


PAIR = r"""---- MODULE Counter ----
EXTENDS Naturals, TLC
CONSTANT P
VARIABLES x, at
Init == x = 0 /\ at \in P
Next == x' = (IF x < 5 THEN x + 1 ELSE x) /\ UNCHANGED at
Spec == Init /\ [][Next]_<<x, at>> /\ WF_x(Next)
Hops == Init /\ [][x' = x /\ at' \in P \ {at}]_<<x, at>> /\ WF_at(x' = x /\ at' \in P \ {at})
Never == x \in {} /\ at \in P /\ [][Next]_<<x, at>>
Loose == Init /\ [][Next]_x
Small == x < 3
Large == x > 3
Short == x' < 3
Alike == Permutations(P)
Place == at
Escapes == <>(x > 5)
Settles == \E p \in P : <>[](at = p)
Odd == [[a |-> x] EXCEPT !.b.c = 1].a = x
====
"""


@pytest.mark.parametrize(
    ("config", "status", "words"),
    [
        ("Never", 3, "Inconclusive: TLC found no violation. No state satisfies the initial predicate, so"),
        ("Spec CONSTRAINT Large", 3, "No state satisfies the initial predicate and CONSTRAINT Large"),
        ("Hops PROPERTY Settles", 1, "A temporal property is false"),
        ("Hops SYMMETRY Alike PROPERTY Settles", 3, "TLC warns: Declaring symmetry during liveness"),
        ("Hops SYMMETRY Alike PROPERTY Escapes", 3, "Under SYMMETRY Alike,"),
        ("Spec VIEW Place PROPERTY Escapes", 3, "Under VIEW Place,"),
        ("Spec CONSTRAINT Small PROPERTY Escapes", 3, "Under CONSTRAINT Small, TLC can miss a run"),
        ("Spec ACTION_CONSTRAINT Short PROPERTY Escapes", 3, "Under ACTION_CONSTRAINT Short, TLC can miss"),
        ("Loose", 3, "not in the subscript"),
        ("Spec CONSTRAINTS Small", 0, "No violation within CONSTRAINT Small: TLC visited 6 states"),
        ("Spec ACTION_CONSTRAINT Short", 0, "No violation within ACTION_CONSTRAINT Short: TLC visited 6"),
        ("Spec VIEW Place", 0, "No violation up to VIEW Place: TLC visited 2 states"),
        ("Spec SYMMETRY Alike INVARIANT Small", 1, "The invariant Small is false after 3 steps."),
        ("Spec INVARIANT Odd (* CONSTRAINT Small *)", 0, "TLC warns: The EXCEPT was applied"),
    ],
)
def test_a_pass_says_what_it_covers_or_is_inconclusive(tlc, config, status, words):
    got, said = tlc(f"CONSTANT P = {{a, b}} SPECIFICATION {config}", text=PAIR)
    assert (got, words in said) == (status, True), said
    assert ("all 12 reachable states" in said) == ("Odd" in config)


def test_the_parsers_warning_is_shown_on_the_page_too(tlc, tmp_path):
    for name in "AB":
        (tmp_path / f"{name}.tla").write_text(f'---- MODULE {name} ----\nSame == "{name}"\n====\n')
    text = COUNTER.replace("TLC", "A, B")
    status, said = tlc("SPECIFICATION Loops", "--out", str(tmp_path / "out"), text=text)
    assert (status, "TLC warns:" in said, "Same" in said) == (0, True, True), said
    assert "TLC warns:" in (tmp_path / "out" / "index.html").read_text()


def test_assumptions_alone_need_no_state(tlc):
    status, said = tlc("", text="---- MODULE Counter ----\nASSUME TRUE\n====\n")
    assert (status, "the assumptions hold" in said) == (0, True), said


@pytest.mark.parametrize(
    ("config", "status"),
    [
        ("SPECIFICATION Ends (* (* nested *)\nCHECK_DEADLOCK FALSE\n*)", 1),
        ("CHECK_DEADLOCK (* why not *) FALSE SPECIFICATION Ends \\* no last line break", 0),
    ],
)
def test_check_deadlock_is_read_as_any_other_keyword(tlc, config, status):
    assert tlc(config)[0] == status


def test_a_config_that_tlc_would_read_only_half_of_is_refused(tlc):
    status, said = tlc("SPECIFICATION Loops\n; PROPERTY Escapes")
    assert (status, "Counter.cfg:2: TLC cannot read the character ';'" in said) == (2, True)
