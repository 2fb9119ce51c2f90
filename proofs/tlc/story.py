"""Tells in plain words what a run of TLC found."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from latticework.proofs.tlc.output import Run, TraceState, Violation
from latticework.proofs.tlc.values import Fields, as_function, ordered, write


def headline(run: Run) -> str:
    if run.doubts:
        found = _broken(run.violations[0]) if run.violations else "TLC found no violation."
        return " ".join([f"Inconclusive: {found}", *run.doubts])
    if run.violations:
        return _broken(run.violations[0])
    if run.error:
        return run.error
    if run.holds and not run.states:
        return "No violation: the assumptions hold. The config names no behaviour, so there are no states."
    if run.holds and run.scope:
        states = f"{run.states:,} state{'s' * (run.states != 1)}"
        return f"No violation {run.scope}: TLC visited {states}, to a depth of {run.depth}, and no others."
    if run.holds:
        states = "the one reachable state" if run.states == 1 else f"all {run.states:,} reachable states"
        return f"No violation: TLC visited {states}, to a depth of {run.depth}."
    return f"Inconclusive: TLC was stopped after {run.states:,} states, with no violation so far."


def warnings(run: Run) -> list[str]:
    return [f"TLC warns: {' '.join(each.text.split())}" for each in run.warnings]


def _broken(violation: Violation) -> str:
    steps = len(violation.trace) - 1
    when = "in an initial state" if steps == 0 else f"after {steps} step{'s' * (steps != 1)}"
    # An action property without a name of its own is named by its place in the file.
    name = f" {violation.name}" if violation.name else ""
    match violation.kind:
        case "invariant":
            return f"The invariant{name} is false {when}."
        case "step":
            return f"The property{name} is false {when}."
        case "deadlock":
            return f"Deadlock: no action is enabled {when}."
        case "temporal":
            which = f"The property{name}" if name else "A temporal property"
            return f"{which} is false of a run that never ends."
        case "assertion":
            return f"An Assert fails, saying {violation.message.splitlines()[-1]}."
    return violation.message


def ending(run: Run) -> str:
    """How a counterexample that never ends goes on."""
    if run.loop is None:
        return ""
    if run.loop == len(run.trace) - 1:
        return "Then nothing ever happens again. If a step must, the specification needs fairness (WF or SF)."
    return f"Then it goes back to state {run.loop}, and repeats for ever."


def steps(trace: Sequence[TraceState]) -> Iterator[tuple[str, list[str]]]:
    """Each step's action, and what it changed."""
    before: Mapping[str, Any] = {}
    for state in trace:
        changes = [
            line for name, new in state.variables.items() for line in _changes(name, before.get(name), new)
        ]
        yield state.action or ("Next" if before else "Initially"), changes
        before = state.variables


def _changes(name: str, old: Any, new: Any) -> Iterator[str]:
    if old == new:
        return
    parts = [as_function(each) for each in (old, new) if isinstance(each, Mapping | tuple)]
    if len(parts) < 2 or not parts[0].keys() <= parts[1].keys():
        yield f"{name} = {write(new)}"
        return
    for key in ordered(parts[1]):
        part = f"{name}.{key}" if isinstance(new, Fields) else f"{name}[{write(key)}]"
        yield from _changes(part, parts[0].get(key), parts[1][key])
