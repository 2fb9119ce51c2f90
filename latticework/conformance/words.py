"""A conformance report as text, and each sighting as a test."""

import json
import re
import textwrap
from collections.abc import Iterator

from latticework.conformance.execution import Event
from latticework.conformance.faults import DUTIES
from latticework.conformance.report import Findings, Required, required_by
from latticework.conformance.schedule import Step
from latticework.drawing.text import count, printable
from latticework.spec.levels import CHAIN

IMPORT = "from latticework.conformance import replay"


def told(report: Findings, about: Required | None = None) -> str:
    """The tests come first, so that a terminal ends on the row. `about` names the anomalies that get one."""
    names = [name for name in sighted(report) if about is None or name in (*about, *DUTIES)]
    tests = [IMPORT, *(test_of(report, name) for name in names)] if names else []
    width = max(len(label(report, name)) for name in report.row)
    row = [
        f"  {label(report, name):<{width}}  {status:<9}  {report.reasons.get(name, '')}".rstrip()
        for name, status in report.row.items()
    ]
    broken = [f"The store {DUTIES[duty].breach}. {sentence}" for duty, sentence in report.faults.items()]
    summary = [report.target.name, *row, "", *filter(None, (scope(report), *broken, conclusion(report)))]
    return "\n".join(map(printable, "\n\n\n".join([*tests, "\n".join(summary)]).split("\n")))


def sighted(report: Findings) -> list[str]:
    return [name for name in (*report.row, *DUTIES) if name in report.sightings]


def label(report: Findings, name: str) -> str:
    if name in DUTIES:
        return f"The store {DUTIES[name].breach}"
    anomaly = report.catalogue.anomalies[name]
    title = "" if anomaly.title == name.replace("-", " ") else f" {anomaly.title}"
    return f"{name}{title}{' (advisory)' * anomaly.advisory}"


def scope(report: Findings) -> str:
    if not report.schedules:
        return ""
    witnesses, small, drawn = (report.schedules.get(each, 0) for each in ("z3-bmc", "explore", "hypothesis"))
    waits = f" In {count(report.waited, 'schedule')} a step had to wait." if report.waited else ""
    return (
        f"Ran {witnesses} of Z3's witnesses, {count(small, 'small interleaving')} and {drawn} schedules from "
        f"Hypothesis.\n{report.committed:,} of their {count(report.begun, 'operation')} committed.{waits}"
    )


def conclusion(report: Findings) -> str:
    if report.level is None:
        return "No level: a store with a fault is not safe, whatever it seems to prevent."
    chain = [each.name for each in CHAIN]
    own = [name for name in report.catalogue.levels if name not in chain]
    others = (_standing(report, name) for name in (*chain[chain.index(report.level) + 1 :][:1], *own))
    return " ".join([f"Level {report.level}.", *others])


def _standing(report: Findings, level: str) -> str:
    """Only what was seen rules a level out."""
    wanting = report.short_of(required_by(level, report.catalogue))
    if admitted := [name for name in wanting if report.row[name] == "admits"]:
        return f"Not {level}: it admits {admitted[0]}."
    if wanting:
        return f"Cannot tell whether it is {level}: {wanting[0]} is {report.row[wanting[0]]}."
    return f"Meets {level}."


def test_of(report: Findings, name: str) -> str:
    """A test that fails for as long as the store does this."""
    sighting = report.sightings[name]
    sentence = textwrap.wrap(printable(sighting.witness.sentence), 100)
    events = list(sighting.seen.run.events)
    steps = [(f"{_literal(step)},", _remark(step, events)) for step in sighting.seen.run.schedule]
    width = max((len(step) for step, remark in steps if remark), default=0)
    call = f"replay({report.target.source}, steps{report.target.options})"
    return "\n".join(
        [
            f"def test_{'' if name in DUTIES else 'no_'}{re.sub(r'[^a-z0-9]', '_', name.lower())}():",
            *(f"    # {line}" for line in sentence),
            "    steps = [",
            *(
                f"        {step:<{width}}  # {remark}" if remark else f"        {step}"
                for step, remark in steps
            ),
            "    ]",
            f"    {call}" if name in DUTIES else f"    assert {json.dumps(name)} not in {call}",
        ]
    )


def _literal(step: Step) -> str:
    return f"({json.dumps(step)[1:-1]})"


def _remark(step: Step, events: list[Event]) -> str:
    event = next((each for each in events if each.step == step), None)
    if event is None:
        return ""
    events.remove(event)
    return ", ".join(_parts(event))


def _parts(event: Event) -> Iterator[str]:
    if event.waited:
        yield "waited"
    if event.result != "done":
        yield event.result
    elif event.step[0] == "read":
        yield printable(f"-> {event.value!r:.60}")
