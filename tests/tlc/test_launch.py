"""Starting the real TLC, and reading what it says."""

import pytest

from latticework.proofs.tlc import tools
from latticework.proofs.tlc.launch import Config, Options, check, inconclusive
from latticework.spec.immutable import Map

COUNTER = r"""---- MODULE Counter ----
EXTENDS Naturals, TLC
CONSTANT Top
VARIABLES x, y
Up == x < Top /\ x' = x + 1 /\ UNCHANGED y
Back == x = Top /\ x' = 1 /\ UNCHANGED y
Spec == x = 0 /\ y = (0 :> {"a\"b"}) /\ [][Up \/ Back]_<<x, y>> /\ WF_x(Up \/ Back)
Told == PrintT(x)
Escapes == <>(x > Top)
====
"""


def test_a_temporal_property_fails_with_a_lasso():
    run = check(
        "Counter",
        Config(constants={"Top": 2}, invariants=["Told"], properties=["Escapes"]),
        {"Counter": COUNTER},
    )
    (violation,) = run.violations
    assert (run.holds, violation.kind, violation.loop) == (False, "temporal", 1)
    assert (run.states, run.printed[:3]) == (3, ("0", "1", "2"))
    assert [state.action for state in violation.trace] == ["", "Up", "Up"]
    assert violation.trace[2].variables == {"x": 2, "y": Map({0: frozenset({'a"b'})})}


def test_a_time_out_is_no_pass():
    run = check("Counter", Config(constants={"Top": 10**9}), {"Counter": COUNTER}, Options(seconds=0.3))
    assert (run.timed_out, run.holds, inconclusive(run).verdict) == (True, False, "unknown")


def test_a_file_that_is_not_the_jar_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "tla2tools.jar").write_text("not a jar")
    monkeypatch.setenv("TLA2TOOLS_JAR", str(tmp_path / "tla2tools.jar"))
    run = check("Counter", Config(), {"Counter": COUNTER})
    assert not run.holds
    assert "tlc2.TLC" in run.error


def test_a_missing_jar_says_what_to_do(monkeypatch):
    monkeypatch.setenv("TLA2TOOLS_JAR", "no-such.jar")
    with pytest.raises(tools.Unavailable, match="TLA2TOOLS_JAR names no file"):
        tools.jar()


def test_a_packaged_jar_with_another_hash_is_refused(monkeypatch):
    monkeypatch.delenv("TLA2TOOLS_JAR", raising=False)
    monkeypatch.setattr(tools, "JAR_SHA256", "0" * 64)
    with pytest.raises(tools.Unavailable, match="SHA-256"):
        tools.jar()
