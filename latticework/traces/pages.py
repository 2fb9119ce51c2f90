"""A survey as the files of a folder: index.html, and a timeline for each witness."""

import re
from collections.abc import Iterator

from latticework.drawing.markup import Content, Markup, join, table, tag, with_code
from latticework.drawing.page import page
from latticework.drawing.text import count
from latticework.drawing.timeline import timeline
from latticework.proofs.witness import Witness
from latticework.spec.immutable import replace
from latticework.spec.operation import SHAPES, Operation
from latticework.spec.shapes import SequenceOf
from latticework.spec.sorts import EFFECT
from latticework.traces import words
from latticework.traces.report import Survey, TraceReport
from latticework.traces.verdicts import AnomalyReport, Example

EFFECTS = {field for field, shape in SHAPES.items() if shape == SequenceOf(EFFECT)}


def as_files(survey: Survey) -> dict[str, str]:
    timelines: dict[str, str] = {}
    several = len(survey.traces) > 1
    body = join(
        tag("h1", "Trace check"),
        [tag("p", tag("span.bad", "Could not be read: "), str(each)) for each in survey.errors],
        _overview(survey) if several else None,
        [
            _trace(report, f"trace-{number}", timelines, brief=several)
            for number, report in enumerate(survey.traces, start=1)
            if report.found or report.status or not several
        ],
    )
    return {**timelines, "index.html": page("Trace check", body)}


def _overview(survey: Survey) -> Iterator[Markup]:
    yield tag("p", words.survey_headline(survey.traces))
    yield table(words.RATE_HEADINGS, words.rates(survey.traces))
    rows = [
        (
            tag("a", each.path, href=f"#trace-{number}") if each.found or each.status else each.path,
            f"{each.operations:,}",
            each.level,
            _conclusion(each),
        )
        for number, each in enumerate(survey.traces, start=1)
    ]
    yield tag(
        "details", tag("summary", "Every trace"), table(("trace", "operations", "level", "result"), rows)
    )


def _trace(report: TraceReport, name: str, timelines: dict[str, str], brief: bool) -> Iterator[Markup]:
    """Its part of the page. The pictures that it shows are added to `timelines`."""
    yield tag("h2", words.headline(report), id=name)
    yield tag("p", _conclusion(report))
    yield join(tag("p.quiet", f"Warning: {each}") for each in report.warnings)
    sections = {
        each.name: _file_name(name, number, each) for number, each in enumerate(report.having("found"))
    }
    rows = [(words.label(each), *_status(each, sections)) for each in report.anomalies.values()]
    every = table(("anomaly", "status", ""), rows)
    yield tag("details", tag("summary", "Every anomaly"), every) if brief else every
    for anomaly in report.having("found"):
        section = sections[anomaly.name]
        yield tag("h3", f"{words.label(anomaly)}: {count(anomaly.count, 'operation')}", id=section)
        yield join(tag("p.quiet", f"Most involved {each}") for each in words.involved(anomaly))
        for number, example in enumerate(anomaly.witnesses, start=1):
            file = f"{section}-{number}.svg"
            timelines[file] = timeline(_witness(anomaly, example, report.timestamps))
            caption = tag("figcaption", tag("code", words.place(example)))
            yield tag("figure", caption, tag("a", tag("img", src=file, alt=example.text), href=file))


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
