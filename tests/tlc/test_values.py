"""TLA+ values, logs and ITF, without a JVM."""

import pytest

from latticework.models.base import BASE
from latticework.models.machine import Refused, step
from latticework.proofs import itf
from latticework.proofs.plan import bounds
from latticework.proofs.tlc import logs
from latticework.proofs.tlc.output import TraceState
from latticework.proofs.tlc.states import encode, steps_of
from latticework.proofs.tlc.values import Fields, ModelValue, Opaque, parse, write
from latticework.proofs.witness import of_run
from latticework.spec.immutable import Map
from latticework.traces.api import check

RUN = (
    step("begin", op=0, agent="ann", cells=frozenset({"c1"}), tool=None, replica=None),
    step("commit", op=0, writes=Map(c1="x")),
    step("retract", ids=frozenset({0})),
)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-3", -3),
        (r'"a \"b\" \\n\n"', 'a "b" \\n\n'),
        ("<<>>", ()),
        ("<<<<1>>, TRUE>>", ((1,), True)),
        ("{{}, {a1}}", frozenset({frozenset(), frozenset({ModelValue("a1")})})),
        ("-1..1", frozenset({-1, 0, 1})),
        ('[ a |-> "]",\n  b |-> {} ]', Fields(a="]", b=frozenset())),
        ("(0 :> <<>> @@ 2 :> (5 :> FALSE))", Map({0: (), 2: Map({5: False})})),
        ("SUBSET {1}", Opaque("SUBSET {1}")),
        ("[{1} -> Nat]", Opaque("[{1} -> Nat]")),
        ("0..2000000000", Opaque("0..2000000000")),
    ],
)
def test_a_value_is_read_and_written_back(text, value):
    assert parse(text) == value
    assert parse(write(value)) == value


def trace_of(states):
    return [TraceState("", parse(write(encode(state)))) for state in states]


def test_a_trace_becomes_the_steps_that_made_it():
    assert steps_of(BASE, trace_of(BASE.replay(RUN)), bounds()) == RUN


def test_a_trace_that_skips_a_step_does_not_replay():
    first, _, *rest = BASE.replay(RUN)
    with pytest.raises(Refused, match="cannot take step 1"):
        steps_of(BASE, trace_of([first, *rest]), bounds())


def test_a_witness_is_exported_as_itf():
    trace = itf.of_witness(of_run(BASE, RUN, "Retracted."))
    state = trace["states"][2]
    assert set(state) == {"#meta", *trace["vars"]}
    assert state["#meta"] == {"index": 2, "action": "commit", "text": "Operation 0 commits, writing c1 = x."}
    assert (state["log"], state["memory"]) == ({"#set": [{"#bigint": "0"}]}, {"#map": [["c1", "x"]]})
    assert state["ops"]["#map"][0][1]["read_values"] == {"#map": [["c1", "NULL"]]}
    assert "loop" not in trace


def test_a_log_with_total_value_maps_is_cut_down_to_its_sets():
    log = parse("""<<
        [agent |-> 1, read_set |-> {}, read_values |-> <<NULL, NULL>>, read_time |-> 0, planned_tool |-> NULL,
         write_set |-> {2}, write_values |-> <<NULL, v1>>, write_time |-> 1],
        [agent |-> 2, read_set |-> {2}, read_values |-> <<NULL, NULL>>, read_time |-> 0,
         write_set |-> {}, write_values |-> <<NULL, NULL>>, write_time |-> 2] >>""")
    assert check(logs.records({"log": log})).found == ("A1",)


def test_the_log_of_the_base_machine_is_found_and_another_kind_is_not():
    variables = trace_of(BASE.replay(RUN))[-1].variables
    assert [(each["id"], each["aborted"]) for each in logs.records(variables)] == [(0, True)]
    assert logs.records({"log": parse("<<[term |-> 1]>>")}) == logs.records({"log": 3}) == []
