"""Runs the catalogue over one trace."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from heapq import nsmallest
from itertools import compress, repeat
from operator import attrgetter, itemgetter, le
from typing import Any

from latticework.runtimes.detectors.index import Index, index
from latticework.spec.anomaly import Anomaly, Finding, as_findings
from latticework.spec.catalogue import Catalogue
from latticework.spec.errors import blaming
from latticework.spec.immutable import replace
from latticework.spec.operation import Operation
from latticework.spec.sentence import explain, placeholders
from latticework.spec.sorts import OpId
from latticework.spec.source import error_at
from latticework.spec.values import Excerpt, shared_start, told_apart
from latticework.traces.needs import fields_to_log, follows_preds, is_declared
from latticework.traces.reader import Progress, Trace
from latticework.traces.report import AnomalyReport, Example, TraceReport

MOST_INVOLVED = 5
MOST_ALIKE = 4  # effects
SAMPLE = 1000  # findings from which it is told which of their items are cells

_CONTENT = attrgetter("write_time", "read_time", "agent")


def judge(
    trace: Trace, catalogue: Catalogue, level: str | None, shown: int, progress: Progress
) -> TraceReport:
    history = index(trace.history)
    reports = {}
    for name, anomaly in catalogue.anomalies.items():
        slowly = "" if name in catalogue.detectors else ", by its definition (a detector would be faster)"
        progress(f"looking for {name} in {len(history):,} operations{slowly}")
        # What an anomaly of a user needs is only inferred, and a finding outweighs that.
        cannot_fire = is_declared(anomaly) and fields_to_log(anomaly, trace.missing)
        if not cannot_fire and (findings := _findings(anomaly, catalogue, history)):
            reports[name] = _found(anomaly, findings, trace, shown)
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
        trace.path, len(history), highest, reports, level, forbidden, trace.warnings, trace.timestamps
    )


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def _findings(anomaly: Anomaly, catalogue: Catalogue, history: Index) -> list[Finding]:
    """One finding for each operation to blame."""
    detector = catalogue.detectors.get(anomaly.name)
    function = detector.find if detector else anomaly.definition
    first: dict[OpId, Finding] = {}
    least = 1 + max(placeholders(anomaly).values(), default=0)
    with blaming(function):
        found = function(history)
        if isinstance(found, list) and _one_each(found, least):
            return found
        for finding in as_findings(found):
            if len(finding) < least or not isinstance(finding[0], Operation):
                problem = f"a finding of `{anomaly.name}` does not fill the sentence of its docstring"
                raise error_at(
                    function, problem, "yield what the definition does, the operation to blame first"
                )
            kept = first.setdefault(finding[0].id, finding)
            if kept is not finding and _precedes(finding, kept):
                first[finding[0].id] = finding
    return list(first.values())


def _one_each(found: list[Any], least: int) -> bool:
    """Nothing is left to check or to drop. This settles it without a step of Python for each finding."""
    if set(map(type, found)) != {tuple} or min(map(len, found)) < least:
        return False
    culprits = list(map(itemgetter(0), found))
    return set(map(type, culprits)) == {Operation} and len(set(map(attrgetter("id"), culprits))) == len(found)


def _precedes(one: Finding, other: Finding) -> bool:
    """Sets iterate in another order on each run, and the report must not change with it."""
    for a, b in zip(one, other):  # noqa: B905  (the keyword would double the cost)
        if a is not b and a != b:
            return str(getattr(a, "id", a)) < str(getattr(b, "id", b))
    return False


def _unchecked(anomaly: Anomaly, needs: tuple[str, ...], remedy: str) -> AnomalyReport:
    return AnomalyReport(
        anomaly.name, anomaly.title, anomaly.advisory, "unchecked", needs=needs, remedy=remedy
    )


def _found(anomaly: Anomaly, findings: list[Finding], trace: Trace, shown: int) -> AnomalyReport:
    culprits = list(map(itemgetter(0), findings))
    earliest = _earliest(findings, list(map(attrgetter("write_time"), culprits)), max(shown, SAMPLE))
    return AnomalyReport(
        anomaly.name,
        anomaly.title,
        anomaly.advisory,
        "found",
        len(findings),
        tuple(_example(anomaly, finding, trace) for finding in earliest[:shown]),
        _most(map(attrgetter("agent"), culprits)),
        _most(_cells(findings, earliest[:SAMPLE])),
    )


def _earliest(findings: list[Finding], times: list[float], count: int) -> list[Finding]:
    """Ties are broken by what the operations say, as the findings come in any order."""
    last = nsmallest(count, times)[-1]
    early = compress(findings, map(le, times, repeat(last)))
    return nsmallest(count, early, key=lambda each: (*_CONTENT(each[0]), str(each[0].id)))


def _example(anomaly: Anomaly, finding: Finding, trace: Trace) -> Example:
    named = tuple({item.id: item for item in finding if isinstance(item, Operation)}.values())
    return Example(explain(anomaly, _abridged(finding)), tuple(map(trace.line, named)), named, finding)


def _abridged(finding: Finding) -> Finding:
    """A sentence shows only the start of what is long, so a long start that two things share is dropped."""
    op, *others = told_apart(finding)
    if op.io != op.co and (same := shared_start(op.io, op.co)) > MOST_ALIKE:
        op = replace(op, io=(Excerpt(""), *op.io[same:]), co=(Excerpt(""), *op.co[same:]))
    return op, *others


def _cells(findings: list[Finding], sample: list[Finding]) -> Iterator[str]:
    """What stands at each place of the findings that, all through the sample, holds a cell of the culprit."""
    for place in range(1, min(map(len, findings))):
        if all(_is_cell(each[place], each[0]) for each in sample):
            yield from (cell for each in findings if isinstance(cell := each[place], str))


def _is_cell(item: Any, op: Operation) -> bool:
    return isinstance(item, str) and (item in op.read_values or item in op.write_values)


def _most(names: Iterable[str]) -> tuple[tuple[str, int], ...]:
    return tuple(nsmallest(MOST_INVOLVED, Counter(names).items(), key=lambda each: (-each[1], each[0])))


def _highest(catalogue: Catalogue, reports: Mapping[str, AnomalyReport]) -> str:
    met = [
        level
        for level in catalogue.levels
        if all(reports[name].status == "absent" for name in catalogue.excluded(level))
    ]
    return max(met, key=lambda level: len(catalogue.excluded(level)))
