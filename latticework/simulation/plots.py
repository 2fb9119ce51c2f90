"""Plots of measurements, with their intervals: runtimes side by side, or lines over the size of the team."""

import math
from collections.abc import Iterator, Sequence

from latticework.drawing.markup import Markup, join, tag
from latticework.drawing.svg import MARGIN, Figure, box, document, path, text
from latticework.drawing.text import prose_width
from latticework.simulation.experiment import Measurement
from latticework.simulation.metrics import Metric, metrics
from latticework.simulation.workloads import describe

WIDTH = 900
NOTE = "Simulated: scripted agents and virtual time, on the real runtimes. Whiskers are 95% intervals."

# A series has a colour that reads on light and on dark, and a marker that does without it.
SERIES = (
    ("#d9541e", "m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0"),
    ("#b08800", "m-4-4h8v8h-8z"),
    ("#1a9e6e", "m0-5.5 5.5 9.5h-11z"),
    ("#3f7de0", "m0-6 6 6-6 6-6-6z"),
    ("#a65fd6", "m0 5.5 5.5-9.5h-11z"),
    ("#d6549b", "m-2-6h4v4h4v4h-4v4h-4v-4h-4v-4h4z"),
    ("#7b8494", "m6 0-10 5.5v-11z"),
)


def plot(measurements: Sequence[Measurement]) -> str:
    """The measurements of one workload, as an SVG file."""
    first = measurements[0]
    sweep = len({each.agents for each in measurements}) > 1
    figure = _lines(measurements) if sweep else _bars(measurements)
    return document(figure, f"{first.workload}, {first.runs:,} runs each", describe(first.workload), NOTE)


def ticks(top: float) -> list[float]:
    """Round numbers from 0 that reach `top`."""
    if top <= 0:
        return [0, 1]
    unit = 10 ** math.floor(math.log10(top / 4))
    step = next(unit * times for times in (1, 2, 2.5, 5, 10) if 4 * unit * times >= top)
    return [step * n for n in range(math.ceil(round(top / step, 9)) + 1)]


def _tick(metric: Metric, value: float) -> str:
    return f"{100 * value:g}%" if metric.unit == "%" else f"{value:g}"


def _bars(measurements: Sequence[Measurement]) -> Figure:
    left, top, row = 104, 38, 26
    room = (WIDTH - left - 8) / 4
    drawn = [text("name", each.runtime, MARGIN, top + row * n + 17) for n, each in enumerate(measurements)]
    for column, metric in enumerate(metrics(measurements[0].workload)):
        x, highest = left + column * room, max(metric.of(each).high for each in measurements)
        scale = (room - 72) / (1 if metric.unit == "%" else highest or 1)
        drawn += [
            text("verb", metric.title, x, top - 8),
            box("lane", x, top, room - 12, row * len(measurements)),
        ]
        for n, each in enumerate(measurements):
            found, y = metric.of(each), top + row * n + row / 2
            low, high = x + found.low * scale, x + found.high * scale
            drawn += [
                box("window", x, y - 7, found.value * scale, 14),
                path("whisker", "M", low, y - 4, "v", 8, "m", 0, -4, "H", high, "m", 0, -4, "v", 8),
                text("", metric.number(found.value) + metric.unit, high + 6, y + 4),
            ]
    return Figure(WIDTH, top + row * len(measurements) + 10, join(drawn))


def _series(measurements: Sequence[Measurement]) -> dict[str, list[Measurement]]:
    """Runtimes with the very same figures would hide each other, so they share a line."""
    alike: dict[object, list[list[Measurement]]] = {}
    for runtime in dict.fromkeys(each.runtime for each in measurements):
        own = [each for each in measurements if each.runtime == runtime]
        figures = tuple(metric.of(each) for each in own for metric in metrics(each.workload))
        alike.setdefault(figures, []).append(own)
    return {", ".join(own[0].runtime for own in group): group[0] for group in alike.values()}


def _lines(measurements: Sequence[Measurement]) -> Figure:
    series = _series(measurements)
    drawn, x = [], MARGIN + 6.0
    for name, (colour, marker) in zip(series, SERIES, strict=False):
        drawn += [tag("path", d=f"M{x:.0f} 22{marker}", fill=colour), text("prose", name, x + 12, 27)]
        x += prose_width(name) + 36
    for place, metric in enumerate(metrics(measurements[0].workload)):
        down, across = divmod(place, 2)
        drawn += _panel(metric, list(series.values()), 70 + across * (WIDTH - 20) / 2, 72 + down * 250)
    return Figure(WIDTH, 540, join(drawn))


def _panel(metric: Metric, series: list[list[Measurement]], left: float, top: float) -> Iterator[Markup]:
    width, height = 360, 170
    marks = ticks(max(metric.of(each).high for own in series for each in own))
    sizes = [each.agents for each in series[0]]

    def x(agents: int) -> float:
        return left + 16 + (width - 32) * math.log(agents / sizes[0]) / math.log(sizes[-1] / sizes[0])

    def y(value: float) -> float:
        return top + height * (1 - value / marks[-1])

    yield text("verb", metric.title, left, top - 14)
    for mark in marks:
        yield path("rule", "M", left, y(mark), "h", width)
        yield text("quiet.end", _tick(metric, mark), left - 8, y(mark) + 4)
    yield from (text("quiet.middle", str(size), x(size), top + height + 20) for size in sizes)
    yield text("quiet.middle", "agents", left + width / 2, top + height + 36)
    for place, (own, (colour, marker)) in enumerate(zip(series, SERIES, strict=False)):
        aside = 5 * (place - (len(series) - 1) / 2)  # so that equal points do not hide each other
        points = [(x(each.agents) + aside, metric.of(each)) for each in own]
        centres = [f"{at:.1f} {y(found.value):.1f}" for at, found in points]
        whiskers = "".join(f"M{at - 3:.1f} {y(e.low):.1f}h6m-3 0V{y(e.high):.1f}m-3 0h6" for at, e in points)
        yield tag("path", d=f"M{'L'.join(centres)}{whiskers}", fill="none", stroke=colour, stroke_width=1.5)
        yield tag("path", d="".join(f"M{centre}{marker}" for centre in centres), fill=colour)
