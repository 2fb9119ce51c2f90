"""A survey as the files of a folder: index.html, and a timeline for each witness."""

import re
from collections.abc import Iterator, Mapping

from latticework.drawing.markup import Content, Markup, join, separated, table, tag, with_code
from latticework.drawing.page import page
from latticework.drawing.svg import picture
from latticework.drawing.text import count
from latticework.drawing.timeline import figure, timeline
from latticework.proofs.witness import Witness
from latticework.spec.immutable import replace
from latticework.spec.operation import SHAPES, Operation
from latticework.spec.shapes import SequenceOf
from latticework.spec.sorts import EFFECT
from latticework.traces import words
from latticework.traces.report import Survey, TraceReport
from latticework.traces.verdicts import AnomalyReport, Example

EFFECTS = {field for field, shape in SHAPES.items() if shape == SequenceOf(EFFECT)}
MOST_LINKS, MOST_ROWS = 2, 30  # more are folded away


def as_files(survey: Survey) -> dict[str, str]:
    timelines: dict[str, str] = {}
    traces = {f"trace-{number}": each for number, each in enumerate(survey.traces, start=1)}
    several = len(traces) > 1
    body = join(
        tag("h1", "Trace check"),
        [tag("p", tag("span.bad", "Could not be read: "), str(each)) for each in survey.errors],
        _overview(traces) if several else None,
        [_trace(report, name, timelines, brief=several) for name, report in traces.items()],
    )
    return {**timelines, "index.html": page("Trace check", body)}


def _overview(traces: Mapping[str, TraceReport]) -> Iterator[Markup]:
    reports = list(traces.values())
    yield tag("p", words.survey_headline(reports))
    yield tag(
        "p.quiet",
        "An anomaly is unchecked in a trace that does not say enough to tell. Such a trace counts in neither "
        "share, so each is of the traces that could be checked, or of their operations.",
    )
    rates = zip(words.rates(reports), reports[0].anomalies, strict=True)
    shares = ([*row, _where(traces, name)] for row, name in rates)
    yield table((*words.RATE_HEADINGS, "where"), shares, "shares")
    rows = [
        (tag("a", each.path, href=f"#{name}"), f"{each.operations:,}", each.level, _conclusion(each))
        for name, each in traces.items()
    ]
    every = table(("trace", "operations", "level", "result"), rows)
    yield tag("details", tag("summary", "Every trace"), every, open="" if len(rows) <= MOST_ROWS else None)


def _where(traces: Mapping[str, TraceReport], anomaly: str) -> Content:
    """The way to the anomaly in each trace that has it, or else what would have it checked at all."""
    reports = [each.anomalies[anomaly] for each in traces.values()]
    if all(each.status == "unchecked" for each in reports):
        return tag("span.quiet", with_code(max(reports, key=lambda each: len(each.needs)).remedy))
    links = [
        tag("a", each.path, href=f"#{_sections(name, each)[anomaly]}")
        for name, each in traces.items()
        if anomaly in each.found
    ]
    first, rest = separated(links[:MOST_LINKS]), links[MOST_LINKS:]
    return [first, tag("details", tag("summary", f"{len(rest):,} more"), separated(rest)) if rest else None]


def _trace(report: TraceReport, name: str, timelines: dict[str, str], brief: bool) -> Iterator[Markup]:
    """Its part of the page. The pictures that it shows are added to `timelines`."""
    yield tag("h2", words.headline(report), id=name)
    yield tag("p", _conclusion(report))
    yield join(tag("p.quiet", f"Warning: {each}") for each in report.warnings)
    if brief and not (report.found or report.status):
        unchecked = ", ".join(each.name for each in report.having("unchecked"))
        yield tag("p.quiet", f"Unchecked: {unchecked}." if unchecked else None)
        return
    sections = _sections(name, report)
    rows = [(words.label(each), *_status(each, sections)) for each in report.anomalies.values()]
    every = table(("anomaly", "status", ""), rows)
    yield tag("details", tag("summary", "Every anomaly"), every) if brief else every
    for anomaly in report.having("found"):
        section = sections[anomaly.name]
        blamed = f"{anomaly.count:,} of {count(report.operations, 'operation')}"
        yield tag("h3", f"{words.label(anomaly)}: {blamed}", id=section)
        yield join(tag("p.quiet", f"Most involved {each}") for each in words.involved(anomaly))
        for number, example in enumerate(anomaly.witnesses, start=1):
            file, witness = f"{section}-{number}.svg", _witness(anomaly, example, report.timestamps)
            timelines[file] = timeline(witness)
            yield picture(figure(witness), example.text, example.text)
            yield tag("p.quiet", tag("code", words.place(example)), " · ", tag("a", "SVG", href=file))


def _sections(name: str, report: TraceReport) -> dict[str, str]:
    return {each.name: _file_name(name, number, each) for number, each in enumerate(report.having("found"))}


def _file_name(trace: str, number: int, anomaly: AnomalyReport) -> str:
    """The number keeps apart two names that differ only in what a file name cannot hold."""
    return f"{trace}-{number + 1}-{re.sub(r'[^A-Za-z0-9]+', '-', anomaly.name)[:40]}"


def _conclusion(report: TraceReport) -> Markup:
    return tag("span.bad" if report.status else "span.good", words.conclusion(report))


def _status(anomaly: AnomalyReport, sections: dict[str, str]) -> tuple[Content, Content]:
    if anomaly.status == "found":
        link = tag("a", count(anomaly.count, "operation"), href=f"#{sections[anomaly.name]}")
        return tag("span.bad", "found"), link
    if anomaly.status == "absent":
        return tag("span.good", "absent"), None
    return tag("span.quiet", "unchecked"), with_code(anomaly.remedy)


def _witness(anomaly: AnomalyReport, example: Example, timestamps: bool) -> Witness:
    """Only the operations of the finding are drawn, and their effects only if those matter."""
    ops = sorted(example.operations, key=lambda op: op.write_time)
    if not anomaly.fields & EFFECTS:
        ops = [replace(op, **dict.fromkeys(EFFECTS, ())) for op in ops]
    if timestamps:  # nanoseconds, which a reader would rather see as seconds
        ops = [replace(op, read_time=op.read_time / 1e9, write_time=op.write_time / 1e9) for op in ops]
    drawn = {op.id: op for op in ops}
    finding = tuple(drawn[item.id] if isinstance(item, Operation) else item for item in example.finding)
    return Witness(example.text, tuple(ops), anomaly.name, finding)
