"""Runs the catalogue over one trace."""

from collections.abc import Iterable, Mapping

from latticework.spec.anomaly import Anomaly, Finding
from latticework.spec.catalogue import Catalogue
from latticework.spec.immutable import replace
from latticework.spec.operation import Operation
from latticework.spec.sentence import explain
from latticework.spec.values import Excerpt, shared_start, told_apart
from latticework.traces.needs import fields_to_log, follows_preds, is_declared
from latticework.traces.reader import About, Progress
from latticework.traces.report import AnomalyReport, Example, TraceReport
from latticework.traces.table import TraceTable
from latticework.traces.tally import Tally, tally

MOST_ALIKE = 4  # effects


def judge(
    trace: About, table: TraceTable, catalogue: Catalogue, level: str | None, shown: int, progress: Progress
) -> TraceReport:
    reports = {}
    for name, anomaly in catalogue.anomalies.items():
        slowly = "" if name in catalogue.detectors else ", by its definition (a detector would be faster)"
        progress(f"looking for {name} in {len(table):,} operations{slowly}")
        # What an anomaly of a user needs is only inferred, and a finding outweighs that.
        cannot_fire = is_declared(anomaly) and fields_to_log(anomaly, trace.missing)
        if not cannot_fire and (found := tally(anomaly, catalogue.detectors.get(name), table, shown)):
            reports[name] = _found(anomaly, found, table)
        elif needs := fields_to_log(anomaly, trace.missing):
            reports[name] = _unchecked(anomaly, needs, f"log {listed(f'`{each}`' for each in needs)}")
        elif trace.unknown_preds and follows_preds(anomaly):
            reports[name] = _unchecked(anomaly, (), "include every operation that `preds` names")
        else:
            reports[name] = AnomalyReport(name, anomaly.title, anomaly.advisory, "absent")
    serious = tuple(name for name, each in reports.items() if not each.advisory)
    forbidden = catalogue.excluded(level) if level else serious
    highest = _highest(catalogue, reports)
    return TraceReport(
        trace.path, len(table), highest, reports, level, forbidden, trace.warnings, trace.timestamps
    )


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def _unchecked(anomaly: Anomaly, needs: tuple[str, ...], remedy: str) -> AnomalyReport:
    return AnomalyReport(
        anomaly.name, anomaly.title, anomaly.advisory, "unchecked", needs=needs, remedy=remedy
    )


def _found(anomaly: Anomaly, found: Tally, table: TraceTable) -> AnomalyReport:
    examples = tuple(_example(anomaly, finding, table) for finding in found.earliest)
    return AnomalyReport(
        anomaly.name,
        anomaly.title,
        anomaly.advisory,
        "found",
        found.count,
        examples,
        found.agents,
        found.cells,
    )


def _example(anomaly: Anomaly, finding: Finding, table: TraceTable) -> Example:
    named = tuple({item.id: item for item in finding if isinstance(item, Operation)}.values())
    return Example(explain(anomaly, _abridged(finding)), tuple(map(table.line, named)), named, finding)


def _abridged(finding: Finding) -> Finding:
    """A sentence shows only the start of what is long, so a long start that two things share is dropped."""
    op, *others = told_apart(finding)
    if op.io != op.co and (same := shared_start(op.io, op.co)) > MOST_ALIKE:
        op = replace(op, io=(Excerpt(""), *op.io[same:]), co=(Excerpt(""), *op.co[same:]))
    return op, *others


def _highest(catalogue: Catalogue, reports: Mapping[str, AnomalyReport]) -> str:
    met = [
        level
        for level in catalogue.levels
        if all(reports[name].status == "absent" for name in catalogue.excluded(level))
    ]
    return max(met, key=lambda level: len(catalogue.excluded(level)))
