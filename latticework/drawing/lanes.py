"""Lays events out: a lane per agent, a column per moment, and each column as wide as its labels need."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from latticework.drawing.events import Event, Line
from latticework.drawing.marks import Edge, Marks
from latticework.drawing.markup import Markup, join, tag
from latticework.drawing.svg import MARGIN, NARROWEST, Figure, box, path, text
from latticework.drawing.text import fit, mono_width, prose_width
from latticework.spec.sorts import OpId

LINE, PADDING, GAP, GUTTER, AXIS = 16, 9, 14, 56, 30
MOST_LINES = 5
ENDS = ("commit", "abort")
GENERATING = 78  # room for the word on a window
REFUSED = "✕ refused"


@dataclass(frozen=True)
class Chip:
    """An event, placed by its centre."""

    event: Event
    lines: tuple[Line, ...]
    x: float
    y: float
    width: float
    height: float
    row: float  # the height of the tallest chip beside it


def lanes(
    events: Sequence[Event],
    agents: Mapping[OpId, str],
    marks: Marks,
    ticks: Mapping[tuple[float, ...], str],
    refused: int | None = None,
    stamp: str = REFUSED,
) -> Figure:
    """`ticks` heads the columns, and `refused` is the frame of a step to put the stamp on."""
    events = sorted(events, key=lambda event: event.moment)
    lines = {event: _few(event.lines, marks) for event in events}
    rows = _rows(events, agents)
    left = MARGIN + max(mono_width(_name(agent)) for agent, _ in rows) + GAP
    spans = _columns(events, lines, ticks, left)
    width = max(NARROWEST, *(right + MARGIN + 4 for _, right in spans.values()))
    chips: dict[Event, Chip] = {}
    drawn, y = [], float(AXIS)
    for index, (agent, row) in enumerate(rows):
        height = max(_height(lines[event]) for event in row) + GUTTER
        joined = index + 1 < len(rows) and rows[index + 1][0] == agent
        drawn.append(box("lane", 8, y + 2, width - 16, height + (8 if joined else -4), 6))
        if index == 0 or rows[index - 1][0] != agent:
            drawn.append(text("quiet" if agent is None else "name", _name(agent), MARGIN, y + height / 2 + 4))
        for event in row:
            x, own = sum(spans[event.moment]) / 2, lines[event]
            chips[event] = Chip(
                event, own, x, y + height / 2, _width(event, own), _height(own), height - GUTTER
            )
        y += height
    body = join(
        drawn,
        (_column(ticks.get(moment, ""), *span, y, moment, events) for moment, span in spans.items()),
        (_window([chips[event] for event in own], width) for own in _by_operation(events).values()),
        (_edge(edge, chips) for edge in marks.edges),
        (_chip(chip, marks, refused, stamp) for chip in chips.values()),
    )
    return Figure(round(width), round(y + 8), body)


def _name(agent: str | None) -> str:
    return "world" if agent is None else fit(agent, 18)


def _few(lines: tuple[Line, ...], marks: Marks) -> tuple[Line, ...]:
    """As many lines as fit, in their order, and among them those that the finding names."""
    if len(lines) <= MOST_LINES:
        return lines
    kept = sorted(range(len(lines)), key=lambda place: lines[place].about not in marks.named)
    more = Line(f"… {len(lines) - MOST_LINES + 1} more")
    return (*(lines[place] for place in sorted(kept[: MOST_LINES - 1])), more)


def _by_operation(events: Sequence[Event]) -> dict[OpId, list[Event]]:
    own = defaultdict(list)
    for event in events:
        if event.op is not None:
            own[event.op].append(event)
    return own


def _rows(events: Sequence[Event], agents: Mapping[OpId, str]) -> list[tuple[str | None, list[Event]]]:
    """An agent gets a further row whenever its operations overlap."""
    rows: dict[str, list[list[Event]]] = defaultdict(list)
    ended = {event.op for event in events if event.kind in ENDS}
    for op, own in _by_operation(events).items():
        done = (row for row in rows[agents[op]] if row[-1].op in ended and row[-1].moment < own[0].moment)
        free = next(done, None)
        if free is None:
            rows[agents[op]].append(free := [])
        free += own
    world = [event for event in events if event.op is None]
    return [*((agent, row) for agent in sorted(rows) for row in rows[agent]), *[(None, world)] * bool(world)]


def _heading(event: Event) -> str:
    return fit(event.verb, 24) if event.op is None else f"op {fit(str(event.op), 14)} {fit(event.verb, 24)}"


def _width(event: Event, lines: tuple[Line, ...]) -> float:
    return max([prose_width(_heading(event), 12.6), *(mono_width(line.text) for line in lines)]) + 2 * PADDING


def _height(lines: tuple[Line, ...]) -> float:
    return LINE * (len(lines) + 1) + 12


def _columns(
    events: Sequence[Event],
    lines: Mapping[Event, tuple[Line, ...]],
    ticks: Mapping[tuple[float, ...], str],
    x: float,
) -> dict[tuple[float, ...], tuple[float, float]]:
    spans: dict[tuple[float, ...], tuple[float, float]] = {}
    last: dict[OpId | None, Event] = {}
    for moment in dict.fromkeys(event.moment for event in events):
        here = [event for event in events if event.moment == moment]
        for event in here:
            if event.kind == "commit" and event.op in last and last[event.op].kind == "read":
                read = last[event.op]
                x = max(x, spans[read.moment][1] + (GENERATING + 1 if read.lines else 2 * GAP))
        width = max([prose_width(ticks.get(moment, ""), 12), *(_width(e, lines[e]) for e in here)])
        spans[moment] = (x, x + width)
        last |= {event.op: event for event in here}
        x += width + GAP
    return spans


def _column(
    tick: str, left: float, right: float, bottom: float, moment: tuple[float, ...], events: Sequence[Event]
) -> Markup:
    frame = next(event.frame for event in events if event.moment == moment)
    return tag(
        "g",
        None if frame is None else box("now", left - 6, 6, right - left + 12, bottom - 4, 6),
        text("quiet.middle", tick, (left + right) / 2, AXIS - 8) if tick else None,
        data_frame=frame,
    )


def _window(chips: list[Chip], width: float) -> Iterator[Markup]:
    """A bar from the read to the commit, and a thread to whatever happens to the operation afterwards."""
    is_open = True
    for one, other in zip(chips, [*chips[1:], None], strict=True):
        is_open = is_open and one.event.kind not in ENDS
        start, stop = one.x + one.width / 2, other.x - other.width / 2 if other else width - 12
        if is_open:
            generating = one.event.kind == "read" and stop - start >= GENERATING
            word = text("quiet", "generating", start + 10, one.y - 9) if generating else None
            yield tag("g", box("window", start, one.y - 4, stop - start, 8), word, data_frame=one.event.frame)
        elif other:
            yield tag("g", path("gone", "M", start, one.y, "H", stop), data_frame=other.event.frame)


def _chip(chip: Chip, marks: Marks, refused: int | None, stamp: str) -> Markup:
    event, left, top = chip.event, chip.x - chip.width / 2, chip.y - chip.height / 2
    stopped = refused is not None and event.frame == refused
    marked = event in marks.marked
    style = {"commit": "commit", "abort": "gone"}.get(event.kind, "")
    return tag(
        "g",
        box(f"chip.{style}.{'bad' * (marked or stopped)}", left, top, chip.width, chip.height, 5),
        text("verb", _heading(event), left + PADDING, top + 18),
        (
            text(
                "bad" * (marked and line.about in marks.named), line.text, left + PADDING, top + 18 + LINE * n
            )
            for n, line in enumerate(chip.lines, start=1)
        ),
        _label(stamp, chip.x, top + chip.height + 8) if stopped else None,
        data_frame=event.frame,
    )


def _edge(edge: Edge, chips: Mapping[Event, Chip]) -> Markup:
    """Out of the source, along the gutter beside its row, and into the target."""
    source, target = chips[edge.source], chips[edge.target]
    out = -1 if target.y < source.y else 1
    into = -1 if target.y == source.y else out
    start, tip = source.y + out * source.height / 2, target.y - into * (target.height / 2 + 1)
    track = source.y + out * (source.row / 2 + 18)
    frames = [end.frame for end in (edge.source, edge.target) if end.frame is not None]
    return tag(
        "g.blame",
        path("edge", "M", source.x, start, "V", track, "H", target.x, "V", tip - into * 8),
        path("solid", "M", target.x, tip, "l", -6, -into * 10, "h", 12, "z"),
        _label(edge.label, source.x + max(-70, min(70, (target.x - source.x) / 2)), track),
        data_frame=max(frames, default=None),
    )


def _label(words: str, x: float, y: float) -> Markup:
    width = prose_width(words, 12.4) + 14
    return join(box("solid", x - width / 2, y - 9, width, 18, 9), text("label.middle", words, x, y + 4))
