"""Runs in the Informal Trace Format of Apalache and Quint: https://apalache-mc.org/docs/adr/015adr-trace.html"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from latticework.proofs.tlc.output import TraceState
from latticework.proofs.tlc.states import encode
from latticework.proofs.tlc.values import Fields, ModelValue, Opaque, as_function, ordered
from latticework.proofs.witness import Witness

VERSION = "1"  # of what we put in `#meta`; itf-rs takes only text for the keys that it does not know

Writer = Callable[[Any], Any]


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
    names = list(states[0][1])
    writers = {name: _writer([values[name] for _, values in states if name in values]) for name in names}
    return {
        "#meta": {"format": "ITF", "source": "Latticework", "version": VERSION, "description": description},
        "vars": names,
        "states": [
            {"#meta": {"index": index, **meta}, **{name: writers[name](values[name]) for name in values}}
            for index, (meta, values) in enumerate(states)
        ],
        **({} if loop is None else {"loop": loop}),
    }


def _writer(values: Sequence[Any]) -> Writer:
    """Writes any of the values, which stand in one place of the trace, and each of them in the same form."""
    sets = [each for each in values if isinstance(each, frozenset)]
    functions = [each for each in values if isinstance(each, tuple | Mapping)]
    member = _writer([item for each in sets for item in each]) if sets else _scalar
    function = _function_writer(functions) if functions else _scalar

    def write(value: Any) -> Any:
        if isinstance(value, frozenset):
            return {"#set": [member(item) for item in ordered(value)]}
        return function(value) if isinstance(value, tuple | Mapping) else _scalar(value)

    return write


def _function_writer(functions: Sequence[Any]) -> Writer:
    """TLC prints a function as a sequence, a record or a map, by the keys that it has in that state.

    A typed reader needs one form. So it is a list or a record only if it is the same kind in every state.
    """
    if all(isinstance(each, Fields) and each.keys() == functions[0].keys() for each in functions):
        fields = {name: _writer([each[name] for each in functions]) for name in functions[0]}
        return lambda record: {name: write(record[name]) for name, write in fields.items()}
    item = _writer([value for each in functions for value in as_function(each).values()])
    if all(isinstance(each, tuple) for each in functions):
        return lambda sequence: [item(value) for value in sequence]
    key = _writer([name for each in functions for name in as_function(each)])

    def write(function: Any) -> Any:
        items = as_function(function)
        return {"#map": [[key(name), item(items[name])] for name in ordered(items)]}

    return write


def _scalar(value: Any) -> Any:
    match value:
        case bool() | str():
            return value
        case int():  # the format's later revisions allow no plain number; an `IntEnum` may print as a word
            return {"#bigint": str(int(value))}
        case ModelValue(name):
            return name
    return {"#unserializable": value.text if isinstance(value, Opaque) else str(value)}
