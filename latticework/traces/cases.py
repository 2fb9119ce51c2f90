"""A survey as test cases: a suite for each trace, and a case for each anomaly."""

from collections.abc import Iterator

from latticework.output.junit import Case, State
from latticework.traces.report import Survey, TraceReport
from latticework.traces.verdicts import AnomalyReport
from latticework.traces.words import conclusion, label, tell_found


def cases(survey: Survey) -> Iterator[Case]:
    """Some case fails or is an error just if the exit status is not 0."""
    for error in survey.errors:
        yield Case(error.path, "reading", "error", str(error))
    for report in survey.traces:
        if report.doubts:
            yield Case(report.path, "reading", "error", "; ".join(report.doubts))
        yield from (_case(report, each) for each in report.anomalies.values())


def _case(report: TraceReport, anomaly: AnomalyReport) -> Case:
    state: State
    if anomaly.status == "unchecked":
        state = "error" if anomaly.name in report.to_check else "skipped"
        return Case(report.path, label(anomaly), state, f"unchecked: {anomaly.remedy}")
    if anomaly.status == "absent":
        return Case(report.path, label(anomaly), "passed")
    state = "failure" if anomaly.name in report.forbidden else "passed"
    message = anomaly.witnesses[0].text if anomaly.witnesses else conclusion(report)
    return Case(report.path, label(anomaly), state, message, "\n".join(tell_found(anomaly)))
