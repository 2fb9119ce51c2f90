"""A witness as plain data, ready to be drawn. Building one replays its steps on the Python machine."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from latticework.models.machine import Machine, Step
from latticework.spec.anomaly import Anomaly, Finding
from latticework.spec.immutable import Record
from latticework.spec.operation import History, Operation
from latticework.spec.sentence import explain, summary


@dataclass(frozen=True)
class Frame:
    step: Step | None  # None for the first state
    text: str  # the step as a sentence
    state: Any  # the machine's state after it: a Record


@dataclass(frozen=True)
class Refusal:
    """Where a stronger machine stops the same schedule."""

    machine: str
    frame: int  # the index of the frame whose step it refuses
    guard: str
    reason: str  # what the guard requires
    verb: str = "refuses"  # the ledger lets the step happen, and "flags at" it


@dataclass(frozen=True)
class Witness:
    sentence: str
    history: tuple[Operation, ...] = ()  # empty where the machine has no operations
    anomaly: str | None = None
    finding: Finding = ()  # what the anomaly's definition yields: the operation to blame first
    frames: tuple[Frame, ...] = ()  # empty where a history was found without a machine
    refusal: Refusal | None = None
    loop: int | None = None  # in a run that never ends, the frame that the last one goes back to
    onset: int | None = None  # the frame from which the history has the finding; by default the last

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(frame.step for frame in self.frames if frame.step)


def of_history(history: History, anomaly: Anomaly) -> Witness:
    """The history, which must have the anomaly, told through its first finding."""
    findings = list(anomaly(history))
    if not findings:
        raise AssertionError(
            f"the engine's witness does not have {anomaly.name} when CPython runs the definition"
        )
    # Sets iterate in another order on each run, and a committed page must not.
    finding = min(findings, key=lambda each: (-each[0].write_time, explain(anomaly, each)))
    return Witness(explain(anomaly, finding), tuple(history), anomaly.name, finding)


def of_run(machine: Machine, steps: Sequence[Step], shows: Anomaly | str) -> Witness:
    """A run of the machine that ends in an anomaly, or that a given sentence describes."""
    states = machine.replay(steps)
    history = machine.history(states[-1]) if machine.history else ()
    frames = (
        Frame(None, "Nothing has happened yet.", states[0]),
        *(Frame(step, tell(machine, step), state) for step, state in zip(steps, states[1:], strict=True)),
    )
    if isinstance(shows, str):
        return Witness(shows, tuple(history), frames=frames)
    told, onset = of_history(history, shows), len(steps)
    while onset and machine.history and _tells(shows, machine.history(states[onset - 1]), told.sentence):
        onset -= 1
    return replace(told, frames=frames, onset=onset)


def _tells(anomaly: Anomaly, history: History, sentence: str) -> bool:
    return any(explain(anomaly, finding) == sentence for finding in anomaly(history))


def refusal(machine: Machine, steps: Sequence[Step]) -> Refusal | None:
    """The first of the steps that the machine refuses, if any."""
    state = machine.initial
    for index, step in enumerate(steps, start=1):
        if guard := machine.refusal(state, step):
            return Refusal(machine.name, index, guard.__name__, summary(guard))
        state = machine.take(state, step)
    return None


def tell(machine: Machine, step: Step) -> str:
    """The action's docstring, filled in. A part in square brackets is dropped if its argument is empty."""
    action = machine.action(step.action)
    assert action is not None
    empty = {name for name, value in step.args.items() if value is None or value in (frozenset(), {})}

    def keep(part: re.Match[str]) -> str:
        return "" if empty & set(re.findall(r"{(\w+)}", part[1])) else part[1]

    untold = f"{action.name}({', '.join(f'{name}={{{name}}}' for name in step.args)})"
    template = re.sub(r"\[(.*?)]", keep, summary(action.update) or untold)
    return template.format_map({name: in_words(value) for name, value in step.args.items()})


def failure(error: Exception) -> str:
    """What code that raised this does. The name of the error says nothing of a broken contract."""
    from icontract import ViolationError  # which `check` need not load to draw a witness

    if isinstance(error, ViolationError) and (said := re.search(r"\n(.+?): ", str(error))):
        return f"breaks its contract that {said[1]}"  # icontract gives the place, and then the description
    return f"fails with {type(error).__name__}"


def in_words(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} = {in_words(value[key])}" for key in sorted(value)) or "nothing"
    if isinstance(value, frozenset):
        return " and ".join(map(str, sorted(value))) or "none"
    if isinstance(value, Record):
        return "(" + in_words({name: getattr(value, name) for name in value.__struct_fields__}) + ")"
    return "none" if value is None else str(value)
