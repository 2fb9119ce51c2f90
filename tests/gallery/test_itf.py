"""Our ITF files, as an outside reader sees them."""

import json

import itf_py
from gallery.runs import RUNS, witness

from latticework.models.agreement.group import Name
from latticework.models.agreement.king import phase_king
from latticework.models.machine import step
from latticework.proofs import itf
from latticework.proofs.tlc.output import TraceState
from latticework.proofs.tlc.values import parse
from latticework.proofs.witness import of_run
from latticework.spec.immutable import Map


def loaded(trace):
    trace = json.loads(json.dumps(trace))
    # What itf-rs demands, by `Meta` in its trace.rs and state.rs: besides a state's index, only text.
    assert all(isinstance(value, str) for value in trace["#meta"].values())
    for index, state in enumerate(trace["states"]):
        assert state["#meta"]["index"] == index
        assert all(isinstance(value, str) for key, value in state["#meta"].items() if key != "index")
    return itf_py.trace_from_json(trace)


def from_tlc(*texts):
    trace = itf.of_trace([TraceState("Next", {"f": parse(text)}) for text in texts], "A run.")
    return [state.values["f"] for state in loaded(trace).states]


def test_the_reader_gets_the_states_of_each_witness():
    for name in RUNS:
        run = witness(name)
        states = [state.values for state in loaded(itf.of_witness(run)).states]
        assert len(states) == len(run.frames)
        for theirs, ours in zip(states, (frame.state for frame in run.frames), strict=True):
            assert (theirs["clock"], theirs["log"], theirs["memory"]) == (ours.clock, ours.log, ours.memory)
            assert {id: tuple(op.co) for id, op in theirs["ops"].items()} == {
                id: op.co for id, op in ours.ops.items()
            }


def test_a_number_that_prints_as_a_word_is_a_number():
    start = step("start", values=Map(dict.fromkeys([Name.ANN, Name.BOB, Name.CY], "x")))
    last = loaded(itf.of_witness(of_run(phase_king(4, 1), [start], "It starts."))).states[-1].values
    assert (last["round"], last["value"]) == (1, {1: "x", 2: "x", 3: "x"})


def test_a_function_has_one_form_however_tlc_prints_it():
    assert from_tlc("<<>>", "<<7>>", "(2 :> 8)", "<<7, 8>>") == [{}, {1: 7}, {2: 8}, {1: 7, 2: 8}]
    assert from_tlc("<<>>", "[a |-> 1]") == [{}, {"a": 1}]
    assert from_tlc("[a |-> 1]", "[a |-> 1, b |-> 2]") == [{"a": 1}, {"a": 1, "b": 2}]


def test_so_has_one_inside_a_record_a_set_or_a_sequence():
    empty, full = from_tlc("[seen |-> <<>>]", "[seen |-> (0 :> 1)]")
    assert (empty.seen, full.seen) == ({}, {0: 1})
    assert from_tlc("<<<<>>, (0 :> 1)>>") == [[{}, {0: 1}]]
    assert [list(each) for each in from_tlc("{<<5>>}", "{(2 :> 5)}")] == [[{1: 5}], [{2: 5}]]


def test_a_sequence_stays_a_list():
    assert from_tlc("<<>>", "<<1, 2>>") == [[], [1, 2]]
