"""Draws a run of any machine: its steps from top to bottom, each with what it changed."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from latticework.drawing.markup import Markup, join, tag
from latticework.drawing.svg import MARGIN, Figure, box, path, text
from latticework.drawing.text import MONO, count, fit, mono_width, wrap
from latticework.proofs.witness import Frame
from latticework.spec.immutable import Record
from latticework.spec.values import Json, show

WIDTH, SPINE, STORY, CHANGES = 820, 58, 82, 400
MOST_STEPS, MOST_CHANGES = 60, 30


def leaves(value: Any, name: str = "") -> dict[str, str]:
    """A state as flat text: `votes[ann]` to `x`. An empty map has no leaves."""
    if isinstance(value, Record) and not isinstance(value, Json):
        parts = {f"{name}.{field}".lstrip("."): getattr(value, field) for field in value.__struct_fields__}
    elif isinstance(value, Mapping):
        keys = sorted(value, key=plain)
        parts = {f"{name}[{plain(key)}]" if name else plain(key): value[key] for key in keys}
    else:
        return {name or "state": plain(value)}
    return {leaf: words for inner, part in parts.items() for leaf, words in leaves(part, inner).items()}


def plain(value: Any) -> str:
    if isinstance(value, Json):
        return show(value, sys.maxsize)
    if isinstance(value, Record):
        return "(" + ", ".join(f"{f} {plain(getattr(value, f))}" for f in value.__struct_fields__) + ")"
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{plain(key)}: {plain(item)}" for key, item in value.items())) + "}"
    if isinstance(value, frozenset | set):
        return "{" + ", ".join(sorted(map(plain, value))) + "}"
    if isinstance(value, tuple | list):
        return "[" + ", ".join(map(plain, value)) + "]"
    return show(value) if value is None or isinstance(value, bool) else str(value)


def steps(frames: Sequence[Frame], loop: int | None = None, refused: int | None = None) -> Figure:
    first = max(len(frames) - MOST_STEPS, 0)
    drawn, centres = [], {}
    before: dict[str, str] = {}
    y = 10.0
    for index, frame in enumerate(frames[first:], start=first):
        after = leaves(frame.state)
        story = wrap(frame.text[:400], CHANGES - STORY - MARGIN)
        changes = list(_changes(before, after))
        if len(changes) > MOST_CHANGES:
            changes[MOST_CHANGES - 1 :] = [("", f"… {len(changes) - MOST_CHANGES + 1} more", "")]
        height = 18 * max(len(story), len(changes)) + 16
        centres[index] = y + 17
        drawn.append(_step(index, story, changes, y, height, index == refused))
        before, y = after, y + height + 4
    spine = path("rule", "M", SPINE, centres[first], "V", centres[len(frames) - 1])
    notes = [f"Not shown: the first {count(first, 'step')}."] * bool(first)
    back = None
    if loop is not None:
        back = _loop(centres[len(frames) - 1], centres.get(loop, 0))
        notes.append(f"The run goes back to the state after step {loop}, and repeats for ever.")
    return Figure(WIDTH, y + 6, join(spine, drawn, back), tuple(notes))


def _changes(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Each leaf that differs, with its old and new text. A field that appears empty is not worth a line."""
    for leaf in {**after, **before}:
        old, new = before.get(leaf), after.get(leaf)
        is_default = old is None and new in ("{}", "[]", "null", "false") and not leaf.endswith("]")
        if old != new and not is_default:
            yield f"{fit(leaf, 26)}:", "" if old is None else f"{fit(old, 12)} →", new or "(gone)"


def _step(
    index: int, story: list[str], changes: list[tuple[str, str, str]], y: float, height: float, refused: bool
) -> Markup:
    return tag(
        "g",
        box("lane.bad" if refused else "lane", STORY - 8, y, WIDTH - STORY, height, 6),
        box("now", STORY - 8, y, WIDTH - STORY, height, 6),
        tag("circle.commit", cx=SPINE, cy=y + 17, r=11),
        text("verb.middle", "✕" if refused else str(index), SPINE, y + 21),
        (text("prose", line, STORY, y + 22 + 18 * n) for n, line in enumerate(story)),
        (_change(*each, y + 21 + 18 * n) for n, each in enumerate(changes)),
        data_frame=index,
    )


def _change(leaf: str, old: str, new: str, y: float) -> Iterator[Markup]:
    """Three texts, since some renderers drop the spaces between the parts of one."""
    x = float(CHANGES)
    for style, words in (("", leaf), ("old", old), ("name", new)):
        if words:
            yield text(style, fit(words, max(int((WIDTH - MARGIN - x) // MONO), 8)), x, y)
            x += mono_width(f"{words} ")


def _loop(start: float, end: float) -> Markup:
    start, end = (start + 6, end - 6) if start == end else (start, end)
    return join(
        path("edge", "M", SPINE - 11, start, "H", MARGIN, "V", end, "H", SPINE - 20),
        path("solid", "M", SPINE - 11, end, "l", -10, -6, "v", 12, "z"),
    )
