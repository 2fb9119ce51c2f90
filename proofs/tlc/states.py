"""Carries states between TLA+ and Python, and turns a trace of TLC into steps of a Python machine.

A TLA+ machine has one variable for each field of its Python state, of the same name. A `Map` is a function
on the keys that it has, and None is "NULL".
"""

from collections.abc import Mapping, Sequence
from typing import Any

from latticework.models.machine import Machine, Refused, Step
from latticework.proofs.tlc.output import TraceState
from latticework.proofs.tlc.values import Fields, ModelValue, as_function
from latticework.spec.immutable import Map, Record
from latticework.spec.shapes import MapOf, OptionalOf, RecordOf, SequenceOf, SetOf, Shape, shape_of
from latticework.spec.sorts import Bounds, Enumerated

NULL = "NULL"
PREFIX = "s_"  # of the variables of generated TLA+


def decode(shape: Shape, value: Any) -> Any:
    """A TLA+ value as the Python value of that shape. A record may have more fields than the shape."""
    match shape:
        case OptionalOf(inner):
            return None if value in (None, NULL, ModelValue(NULL)) else decode(inner, value)
        case SetOf(sort):
            return frozenset(decode(sort, item) for item in value)
        case SequenceOf(sort):
            return tuple(decode(sort, item) for item in value)
        case MapOf(key, inner):
            return Map({decode(key, name): decode(inner, item) for name, item in as_function(value).items()})
        case RecordOf(kind, fields):
            return kind(**{name: decode(inner, value[name]) for name, inner in fields})
        case Enumerated():
            return next(member for member in shape.elements({}) if member == value)
    return value.name if isinstance(value, ModelValue) else value


def encode(value: Any) -> Any:
    """A Python state, or a part of one, as a value that `values.write` takes."""
    match value:
        case None:
            return NULL
        case Record():
            return Fields({name: encode(getattr(value, name)) for name in value.__struct_fields__})
        case Mapping():
            return Map({key: encode(item) for key, item in value.items()})
        case frozenset() | tuple():
            return type(value)(map(encode, value))
    return value


def state_of(machine: Machine, variables: Mapping[str, Any]) -> Any:
    return decode(
        shape_of(machine.initial.__class__), {k.removeprefix(PREFIX): v for k, v in variables.items()}
    )


def steps_of(machine: Machine, trace: Sequence[TraceState], bounds: Bounds) -> tuple[Step, ...]:
    """The steps that take the Python machine through the very states of the trace, stuttering aside.

    Raises `Refused` if there are none.
    """
    state, *later = (state_of(machine, each.variables) for each in trace)
    if state != machine.initial:
        raise Refused(f"{machine.name} does not start in the first state of the trace")
    steps = []
    for number, target in enumerate(later, start=1):
        step = next((step for step, after in machine.successors(state, bounds) if after == target), None)
        if step is not None:
            steps.append(step)
        elif target != state:
            raise Refused(f"{machine.name} cannot take step {number} of the trace")
        state = target
    return tuple(steps)
