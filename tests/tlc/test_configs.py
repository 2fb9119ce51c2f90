"""Reading a config, and what is made of a run that TLC warns of."""

import pytest

from latticework.proofs.tlc.configs import Unreadable, read_settings
from latticework.proofs.tlc.doubts import weighed
from latticework.proofs.tlc.launch import Config, check, inconclusive
from latticework.proofs.tlc.output import Message, Run


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("INIT I CONSTRAINTS A\n B VIEW V", ["CONSTRAINT A", "CONSTRAINT B", "VIEW V"]),
        ("INIT I (* (* *) VIEW V *) CONSTRAINT A", ["CONSTRAINT A"]),
        ("INIT I (*) VIEW V *)", []),
        ("INIT I \\* (* é\r\nVIEW V \\* CONSTRAINT A", ["VIEW V"]),
        ("INIT I (* \\* *) VIEW V", ["VIEW V"]),
        ('CONSTANT S = {"(*", "\\" VIEW W"} VIEW V CONSTANT T = "*)"', ["VIEW V"]),
        ("CONSTANT MY_VIEW = 1 VIEWS = 2", []),
    ],
)
def test_keywords_are_found_outside_comments_and_strings(text, named):
    assert read_settings(text).named("CONSTRAINT", "VIEW") == named


def test_check_deadlock_in_a_string_is_left_alone():
    settings = read_settings('CONSTANT S = "CHECK_DEADLOCK FALSE"')
    assert (settings.allows_deadlock, settings.text) == (False, 'CONSTANT S = "CHECK_DEADLOCK FALSE"\n')


@pytest.mark.parametrize(
    "fault",
    ["(* (* *)", '"open', '"\\q"', ";", "\xa0", "\f", "CHECK_DEADLOCK no", "CHECK_DEADLOCK TRUE Safe"],
)
def test_a_fault_has_its_line(fault):
    with pytest.raises(Unreadable) as caught:
        read_settings(f"INVARIANT Typed\n{fault}\nINVARIANT Safe")
    assert caught.value.line == 2


def test_a_warning_of_a_newer_tlc_voids_a_pass():
    run = Run(states=1, finished=True, warnings=(Message(2999, 3, "Something new."),))
    assert not weighed(run, read_settings("SPECIFICATION Spec")).holds


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (r"x \in {} /\ y = 0 /\ [][UNCHANGED <<x, y>>]_<<x, y>>", "No state satisfies"),
        (r"x = 0 /\ y = 0 /\ [][UNCHANGED <<x, y>>]_x", "TLC warns: The subscript"),
    ],
)
def test_an_obligation_is_unknown_on_a_void_run(spec, reason):
    run = check("M", Config(), {"M": f"---- MODULE M ----\nVARIABLES x, y\nSpec == {spec}\n====\n"})
    assert (run.holds, run.finished, inconclusive(run).verdict) == (False, False, "unknown")
    assert reason in inconclusive(run).detail
