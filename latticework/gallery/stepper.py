"""The steps of a run, the state after each, and the buttons that gallery.js brings to life."""

from collections.abc import Iterator

from latticework.drawing.markup import Content, Markup, separated, tag
from latticework.gallery.states import states
from latticework.proofs.witness import Witness

MOST_STEPS = 200  # a longer run is drawn in part, and not stepped through


def can_step(witness: Witness) -> bool:
    return 1 < len(witness.frames) <= MOST_STEPS


def stepper(witness: Witness, point: Markup) -> Content:
    """`point` is said at the step where the witness comes to show what it does."""
    if not can_step(witness):
        return None
    steps = [
        tag("li", tag("button", frame.text, _asides(witness, index, point)), id=f"step-{index}")
        for index, frame in enumerate(witness.frames)
    ]
    keys = separated((tag("kbd", key) for key in ("←", "→", "Home", "End")), " ")
    controls = tag(
        "div.controls",
        tag("button", "← Back", data_move=-1),
        tag("button", "Next →", data_move=1),
        tag("output"),
        tag("p", aria_live="polite"),
        tag("span.keys", keys),
        hidden="",
    )
    return [tag("div.stepper", tag("ol.steps", steps, start=0), tag("div", states(witness.frames))), controls]


def _asides(witness: Witness, index: int, point: Markup) -> Iterator[Content]:
    refusal, last = witness.refusal, len(witness.frames) - 1
    if index == (last if witness.onset is None else witness.onset):
        yield " ", point
    if refusal and refusal.frame == index:
        yield " ", tag("span.point", f"{refusal.machine} {refusal.verb} this step.")
    if witness.loop is not None and index == last:
        yield " ", tag("span.bad", f"↻ Then back to the state after step {witness.loop}, for ever.")
