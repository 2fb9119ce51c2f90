"""Runs in the Informal Trace Format of Apalache and Quint: https://apalache-mc.org/docs/adr/015adr-trace.html"""

from collections.abc import Mapping, Sequence
from typing import Any

from latticework.proofs.tlc.output import TraceState
from latticework.proofs.tlc.states import encode
from latticework.proofs.tlc.values import Fields, ModelValue, Opaque, ordered
from latticework.proofs.witness import Witness

VERSION = 1  # of what we put in `#meta`


def of_witness(witness: Witness) -> dict[str, Any]:
    """A variable for each field of the machine's state. None is "NULL", as in spec/tla."""
    if not witness.frames:
        raise ValueError("only a witness that is a run of a machine has states to export")
    states = [
        ({"action": frame.step.action if frame.step else "", "text": frame.text}, encode(frame.state))
        for frame in witness.frames
    ]
    return _trace(witness.sentence, states, witness.loop)


def of_trace(trace: Sequence[TraceState], description: str, loop: int | None = None) -> dict[str, Any]:
    """A counterexample of TLC."""
    return _trace(description, [({"action": state.action}, state.variables) for state in trace], loop)


def _trace(
    description: str, states: Sequence[tuple[dict[str, str], Mapping[str, Any]]], loop: int | None
) -> dict[str, Any]:
    return {
        "#meta": {"format": "ITF", "source": "Latticework", "version": VERSION, "description": description},
        "vars": list(states[0][1]),
        "states": [
            {"#meta": {"index": index, **meta}, **{name: _value(item) for name, item in variables.items()}}
            for index, (meta, variables) in enumerate(states)
        ],
        **({} if loop is None else {"loop": loop}),
    }


def _value(value: Any) -> Any:
    match value:
        case bool() | str():
            return value
        case int():
            return {"#bigint": str(value)}  # the format's later revisions allow no plain number
        case ModelValue(name):
            return name
        case frozenset():
            return {"#set": [_value(item) for item in ordered(value)]}
        case Fields():
            return {name: _value(item) for name, item in value.items()}
        case Mapping():
            return {"#map": [[_value(key), _value(value[key])] for key in ordered(value)]}
        case tuple():
            return [_value(item) for item in value]
    return {"#unserializable": value.text if isinstance(value, Opaque) else str(value)}
