"""Reports as plain text, for a terminal or the message of a failed assertion."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from latticework.drawing.text import columns, count, fit, printable
from latticework.traces.verdicts import AnomalyReport, Example, Verdict

MOST_TRACES = 10  # that a folder's report names as failing
MOST_SKIPPED = 3
RATE_HEADINGS = ("anomaly", "traces with it", "operations to blame", "unchecked in")


def tell_trace(report: Verdict) -> str:
    lines = [headline(report), ""]
    for each in report.having("found"):
        lines += [*tell_found(each), ""]
    if absent := report.having("absent"):
        lines.append(f"Absent: {', '.join(each.name for each in absent)}")
    if unchecked := report.having("unchecked"):
        lines += ["Unchecked:", *_remedies(unchecked)]
    if report.doubts and report.status == 1:
        lines += ["There may be more:", *(f"  {each}" for each in report.doubts)]
    return _safe([*lines, "", conclusion(report)])


def tell_failure(report: Verdict) -> str:
    """Only what fails the trace."""
    lines = [f"{report.path}: {conclusion(report)}"]
    for each in report.having("found", report.forbidden):
        lines += tell_found(each)
    if report.status == 3 and not report.doubts:
        lines += _remedies(report.having("unchecked", report.to_check))
    return _safe([*lines, *(f"warning: {each}" for each in report.warnings)])


def tell_survey(traces: Sequence[Verdict], errors: int, skipped: Sequence[str]) -> str:
    left_out = _left_out(errors if traces else 0, skipped)
    if len(traces) <= 1:
        return "\n\n".join([*map(tell_trace, traces), *left_out])
    lines = [survey_headline(traces), "", *_table([RATE_HEADINGS, *rates(traces)]), ""]
    for name in traces[0].anomalies:
        if first := next((each for each in traces if each.anomalies[name].witnesses), None):
            lines += [f"First {name}:", f"  {_example(first.anomalies[name].witnesses[0])}"]
    if unchecked := [_placed(each, trace) for trace in traces for each in trace.having("unchecked")]:
        lines += ["Unchecked:", *_remedies(unchecked)]
    if failing := [each for each in traces if each.status]:
        lines += ["", f"{len(failing):,} of {count(len(traces), 'trace')} did not pass:"]
        lines += [f"  {each.path}: {conclusion(each)}" for each in failing[:MOST_TRACES]]
        lines += [f"  … and {len(failing) - MOST_TRACES:,} more"] * (len(failing) > MOST_TRACES)
    else:
        besides = [name for name in traces[0].anomalies if any(name in each.found for each in traces)]
        but = f", but found {listed(besides)}" if besides and traces[0].required else ""
        lines += ["", f"All {len(traces):,} traces passed{but}."]
    return _safe([*lines, *left_out])


def headline(report: Verdict) -> str:
    return f"{report.path}: {count(report.operations, 'operation')}, level {report.level}"


def survey_headline(traces: Sequence[Verdict]) -> str:
    operations = sum(each.operations for each in traces)
    levels = sorted(Counter(each.level for each in traces).items())
    spread = ", ".join(f"{number:,} at {level}" for level, number in levels)
    return f"{count(len(traces), 'trace')}, {count(operations, 'operation')}: {spread}"


def conclusion(report: Verdict) -> str:
    if report.status == 1:
        failing = _names(report.having("found", report.forbidden))
        return f"Not {report.required}: found {failing}." if report.required else f"Found {failing}."
    if report.doubts:
        return f"Inconclusive: {'; '.join(report.doubts)}."
    found, unchecked = report.having("found"), report.having("unchecked", report.forbidden)
    if not report.required:
        verdict = "Only advisory anomalies found" if found else "No anomaly found"
        verdict += f", with {len(unchecked)} unchecked." if unchecked else "."
    elif report.status == 3:
        doubts = _names(report.having("unchecked", report.to_check))
        verdict = f"Cannot tell whether it is {report.required}: {doubts} unchecked."
        verdict += f" Found {_names(found)}." if found else ""
    else:
        verdict = f"Meets {report.required}" + (f", but found {_names(found)}." if found else ".")
    hidden = [each for each in unchecked if each.ties]
    return f"{verdict} Commits that tie may hide {_names(hidden)}." if hidden else verdict


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def _names(anomalies: Iterable[AnomalyReport]) -> str:
    return listed(each.name for each in anomalies)


def label(anomaly: AnomalyReport) -> str:
    title = "" if anomaly.title == anomaly.name.replace("-", " ") else f" {anomaly.title}"
    return f"{anomaly.name}{title}{' (advisory)' if anomaly.advisory else ''}"


def involved(anomaly: AnomalyReport) -> list[str]:
    return [
        f"{kind}: {', '.join(f'{fit(name, 40)} ({times:,})' for name, times in most)}"
        for kind, most in (("agents", anomaly.agents), ("cells", anomaly.cells))
        if most
    ]


def place(example: Example) -> str:
    blamed, *others = example.places
    if all(each.path == blamed.path for each in others):
        return f"{blamed}" + (f" (with line {listed(str(each.line) for each in others)})" if others else "")
    return f"{blamed} (with {listed(map(str, others))})"


def rates(traces: Sequence[Verdict]) -> Iterator[tuple[str, ...]]:
    """A row for each anomaly. A trace in which it is unchecked counts in neither rate."""
    for name, anomaly in traces[0].anomalies.items():
        checked = [each for each in traces if each.anomalies[name].status != "unchecked"]
        counts = [each.anomalies[name].count for each in checked]
        found, operations = sum(map(bool, counts)), sum(each.operations for each in checked)
        shares = (_share(found, len(checked)), _share(sum(counts), operations)) if checked else "--"
        yield label(anomaly), *shares, f"{len(traces) - len(checked):,} of {len(traces):,}"


def _share(part: int, whole: int) -> str:
    percent = "<0.1%" if 0 < 1000 * part < whole else f"{part / max(whole, 1):.1%}"
    return f"{part:,} of {whole:,} ({percent})"


def tell_found(anomaly: AnomalyReport) -> list[str]:
    lines = [_example(each) for each in anomaly.witnesses]
    if lines and anomaly.count > len(lines):
        lines.append(f"… and {anomaly.count - len(lines):,} more")
    heading = f"{label(anomaly)}: {count(anomaly.count, 'operation')}"
    return [heading, *(f"  {line}" for line in (*lines, *involved(anomaly)))]


def _example(example: Example) -> str:
    return f"{place(example)}: {example.text}"


def _placed(anomaly: AnomalyReport, report: Verdict) -> AnomalyReport:
    """Among several traces, a remedy that names lines must name the file too."""
    names_lines = anomaly.ties and " on lines " in anomaly.remedy
    return replace(anomaly, remedy=f"{anomaly.remedy} of {report.path}") if names_lines else anomaly


def _remedies(unchecked: Iterable[AnomalyReport]) -> list[str]:
    """Anomalies with the same remedy share a line. Of several traces, the one that lacks most speaks."""
    worst = {each.name: each.remedy for each in sorted(unchecked, key=lambda each: len(each.needs))}
    names = defaultdict(list)
    for name in sorted(worst):
        names[worst[name]].append(name)
    return [f"  {', '.join(names[remedy])}: {remedy}" for remedy in names]


def _left_out(errors: int, skipped: Sequence[str]) -> list[str]:
    bad = f"Left out: {count(errors, 'file')} that could not be read."
    more = f" and {len(skipped) - MOST_SKIPPED:,} more" if len(skipped) > MOST_SKIPPED else ""
    other = printable(f"Skipped, as JSON of another kind: {', '.join(skipped[:MOST_SKIPPED])}{more}")
    return [bad] * bool(errors) + [other] * bool(skipped)


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(columns, column)) for column in zip(*rows, strict=True)]
    for name, *figures in rows:
        padded = (figure.rjust(width) for figure, width in zip(figures, widths[1:], strict=True))
        yield "  ".join([name + " " * (widths[0] - columns(name)), *padded])


def _safe(lines: Iterable[str]) -> str:
    """No text of a trace can move the cursor, change the colours or begin a line of its own."""
    return "\n".join(map(printable, lines))
