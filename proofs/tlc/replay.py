"""Turns a counterexample of TLC into a witness, by replaying it on a Python machine."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from latticework.models.machine import Machine, Refused
from latticework.proofs.tlc.output import TraceState
from latticework.proofs.tlc.states import state_of, steps_of
from latticework.proofs.witness import Frame, Witness, of_run, refusal, tell
from latticework.spec.anomaly import Anomaly
from latticework.spec.sorts import Bounds


def unrolled(trace: Sequence[TraceState], loop: int | None) -> Sequence[TraceState]:
    """A run that never ends, with the step that goes back to the state `loop`."""
    return trace if loop is None else (*trace, trace[loop])


def witness_of(
    machine: Machine,
    trace: Sequence[TraceState],
    bounds: Bounds,
    shows: Anomaly | str,
    loop: int | None = None,
) -> Witness:
    """A trace that the machine cannot take comes from wrong TLA+, and is told as well as it can be."""
    if loop is not None:
        found = witness_of(machine, unrolled(trace, loop), bounds, shows)
        return replace(found, loop=[frame.state for frame in found.frames].index(found.frames[-1].state))
    last = machine.history(state_of(machine, trace[-1].variables)) if machine.history else ()
    if isinstance(shows, Anomaly) and not shows.fires(last):
        shows = f"The TLA+ finds {shows.name} in this history, and the Python definition does not."
    with suppress(Refused):
        return of_run(machine, steps_of(machine, trace, bounds), shows)
    with suppress(Refused):
        steps = steps_of(machine.root, trace, bounds)
        return replace(of_run(machine.root, steps, shows), refusal=refusal(machine, steps))
    sentence = (
        shows if isinstance(shows, str) else f"The TLA+ reaches {shows.name} by a step that Python lacks."
    )
    return Witness(sentence, tuple(last), frames=_frames(machine, trace, bounds))


def _frames(machine: Machine, trace: Sequence[TraceState], bounds: Bounds) -> tuple[Frame, ...]:
    first, *later = (state_of(machine, each.variables) for each in trace)
    frames = [Frame(None, "Nothing has happened yet.", first)]
    for state in later:
        steps = (step for step, after in machine.successors(frames[-1].state, bounds) if after == state)
        step = next(steps, None)
        frames.append(Frame(step, tell(machine, step) if step else "A step of the TLA+ alone.", state))
    return tuple(frames)
