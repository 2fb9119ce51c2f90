"""Measurements as text, as JSON and as a page."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from functools import cache
from typing import Any

from latticework.drawing.markup import join, table, tag
from latticework.drawing.page import page
from latticework.drawing.text import count
from latticework.models import protocols
from latticework.models.protocol import Protocol
from latticework.simulation.experiment import Measurement
from latticework.simulation.metrics import metrics
from latticework.simulation.plots import plot
from latticework.simulation.settings import Settings, option
from latticework.simulation.workloads import TEAM, describe
from latticework.spec.discovery import declared

VERSION = 1
TITLE = "What each level costs"
NOTE = "Simulated, with scripted agents and virtual time. In brackets: 95% confidence intervals."

Measurements = Sequence[Measurement]


@cache
def levels() -> dict[str, str]:
    """The level of each runtime, from the weakest up. The scripts use nothing that goes beyond a level."""
    found = sorted(declared(protocols, Protocol), key=lambda each: (each.level, each.order))
    return {each.machine.name: each.level for each in found if not each.also_prevents}


def as_text(measurements: Measurements, settings: Settings) -> str:
    blocks = [f"{NOTE}\n{_options(measurements, settings)}"]
    for workload, own in _by_workload(measurements).items():
        blocks.append(f"{workload}: {describe(workload)}")
        for group in _by_size(own):
            rows = _rows(group)
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
            blocks.append("\n".join(f"  {line}" for line in (_size(group), *lines, *advice(group))))
    return "\n\n".join(blocks)


def as_json(measurements: Measurements, settings: Settings) -> dict[str, Any]:
    shared = {name: value for name, value in asdict(settings).items() if name != "agents"}
    results = [{**asdict(each), "level": levels()[each.runtime]} for each in measurements]
    return {"version": VERSION, "settings": shared, "results": results}


def as_files(measurements: Measurements, settings: Settings) -> dict[str, str]:
    workloads = _by_workload(measurements)
    body = [tag("h1", TITLE), tag("p", NOTE), tag("p", tag("code", _options(measurements, settings)))]
    for workload, own in workloads.items():
        image = tag("img", src=f"{workload}.svg", alt=describe(workload), style="min-width:40rem")
        body += [tag("h2", workload), tag("figure", image)]
        for group in _by_size(own):
            headings, *rows = _rows(group)
            body += [
                tag("h3", _size(group)),
                table(headings, rows),
                *(tag("p", each) for each in advice(group)),
            ]
    plots = {f"{workload}.svg": plot(own) for workload, own in workloads.items()}
    return {**plots, "index.html": page(TITLE, join(body))}


def advice(group: Measurements) -> Iterator[str]:
    """Which runtime to look at first. Finished work comes before speed, since giving up is fast."""
    if group[0].workload != TEAM or len(group) == 1:
        return
    if clean := [each for each in group if not each.anomalous_runs.value]:
        best = min(clean, key=lambda each: (-each.completed.value, each.seconds.value))
        yield f"Most work done, and then soonest, with no anomaly seen: {_name(best)}."
    else:
        yield "Each of these runtimes had an anomaly."


def _by_workload(measurements: Measurements) -> dict[str, Measurements]:
    names = dict.fromkeys(each.workload for each in measurements)
    return {name: [each for each in measurements if each.workload == name] for name in names}


def _by_size(measurements: Measurements) -> list[Measurements]:
    sizes = dict.fromkeys(each.agents for each in measurements)
    return [[each for each in measurements if each.agents == size] for size in sizes]


def _size(group: Measurements) -> str:
    return f"{count(group[0].agents, 'agent')}, {count(group[0].runs, 'run')}"


def _name(measurement: Measurement) -> str:
    return f"{levels()[measurement.runtime]} {measurement.runtime}"


def _rows(group: Measurements) -> list[list[str]]:
    shown = metrics(group[0].workload)
    seen = [" ".join(name for name, runs in each.runs_with.items() if runs) or "-" for each in group]
    return [
        ["runtime", "seen", *(metric.title for metric in shown)],
        *(
            [_name(m), names, *(metric.text(m) for metric in shown)]
            for m, names in zip(group, seen, strict=True)
        ),
    ]


def _options(measurements: Measurements, settings: Settings) -> str:
    has_team = any(each.workload == TEAM for each in measurements)
    used = [f.name for f in fields(settings) if f.name != "agents" and (has_team or not f.metadata["team"])]
    return " ".join(f"{option(name)} {getattr(settings, name)}" for name in used)
