"""A witness as a picture.

Columns keep the order of events, not their distance. A trace does not say when an effect landed or an
operation was retracted, so there effects stand just before the commit, and retractions last.
"""

from collections.abc import Sequence
from dataclasses import replace

from latticework.drawing.events import Event, of_frames, of_history
from latticework.drawing.lanes import REFUSED, lanes
from latticework.drawing.marks import Marks, marks_of, names, operations
from latticework.drawing.markup import Markup
from latticework.drawing.steps import MOST_STEPS, steps
from latticework.drawing.svg import Figure, document
from latticework.drawing.text import count
from latticework.models.state import State
from latticework.proofs.witness import Frame, Witness
from latticework.spec.operation import Operation

# Of a long history: how many operations are drawn beside those of a finding, and how many if there is none.
BYSTANDERS, MOST_OPERATIONS = 2, 10


def timeline(witness: Witness) -> str:
    """A self-contained SVG: a lane per agent, or the steps of a machine that has no operations."""
    notes = []
    if refusal := witness.refusal:
        notes.append(f"{refusal.machine} {refusal.verb} step {refusal.frame}. It requires: {refusal.reason}")
    return document(figure(witness), witness.anomaly or "", witness.sentence, *notes)


def figure(witness: Witness) -> Figure:
    """The picture alone, without its sentence."""
    if has_lanes(witness):
        events = of_frames(witness.frames)
        return _of_run(witness.frames, events, marks_of(witness.finding, events))
    if witness.history and witness.loop is None and not _starts_midway(witness.frames):
        return _of_history(witness)
    return steps(witness.frames, witness.loop) if witness.frames else Figure(0, 14, Markup())


def has_lanes(witness: Witness) -> bool:
    """Whether its run is drawn step by step, with a lane for each agent."""
    return _has_lanes(witness.frames) and witness.loop is None


def refused(frames: Sequence[Frame], verb: str = "refuses") -> Figure:
    """A run whose last step is refused, or else flags an operation."""
    last, stamp = len(frames) - 1, REFUSED if verb == "refuses" else "raises the flag"
    if not _has_lanes(frames):
        return steps(frames, None, last)
    return _of_run(frames, of_frames(frames), Marks(), last, stamp)


def _has_lanes(frames: Sequence[Frame]) -> bool:
    has_operations = all(isinstance(frame.state, State) for frame in frames)
    return 1 < len(frames) <= MOST_STEPS and has_operations and not _starts_midway(frames)


def _starts_midway(frames: Sequence[Frame]) -> bool:
    """As a counterexample to induction does. No run need lead to its first state, so it has no timeline."""
    return bool(frames) and isinstance(frames[0].state, State) and bool(frames[0].state.ops)


def _of_run(
    frames: Sequence[Frame], events: list[Event], marks: Marks, stop: int | None = None, stamp: str = REFUSED
) -> Figure:
    agents = {op.id: op.agent for op in frames[-1].state.ops.values()}
    return lanes(
        events, agents, marks, {event.moment: f"step {event.frame}" for event in events}, stop, stamp
    )


def _of_history(witness: Witness) -> Figure:
    shown = _worth_showing(witness.history, operations(witness.finding))
    events = of_history(shown, frozenset(names(witness.finding)))
    times = {event.moment: event.time for event in events if event.time is not None}
    origin = min(times.values())
    origin = origin if origin >= 1e6 else 0  # a date: only the differences mean anything to a reader
    drawn = lanes(
        events, {op.id: op.agent for op in shown}, marks_of(witness.finding, events), _ticks(times, origin)
    )
    hidden = len(witness.history) - len(shown)
    notes = [f"Not shown: {count(hidden, 'other operation')}."] * (hidden > 0)
    if origin:
        notes.append("Times count from the first read shown, and are not to scale.")
    return replace(drawn, notes=tuple(notes))


def _worth_showing(history: Sequence[Operation], named: list[Operation]) -> list[Operation]:
    """The operations of the finding, and the nearest that bear on them."""
    if not named:
        return list(history[-MOST_OPERATIONS:])
    if len(history) <= len(named) + BYSTANDERS:
        return list(history)
    blamed, ids = named[0], {op.id for op in named}
    cells = blamed.read_set | blamed.write_set
    near = [
        op
        for op in history
        if op.id not in ids and op.write_time <= blamed.write_time and not cells.isdisjoint(op.write_values)
    ]
    return [*sorted(near, key=lambda op: op.write_time)[-BYSTANDERS:], *named]


def _ticks(times: dict[tuple[float, ...], float], origin: float) -> dict[tuple[float, ...], str]:
    """Each time with as few digits as keep it apart from the others."""
    distinct = set(times.values())
    digits = next(
        (d for d in range(3, 9) if len({round(t - origin, d) for t in distinct}) == len(distinct)), 9
    )
    return {
        moment: f"t {'+' if origin else '='} {round(time - origin, digits):.15g}"
        for moment, time in times.items()
    }
