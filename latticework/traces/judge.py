"""Runs the catalogue over one trace."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from heapq import nsmallest

import numpy as np

from latticework.proofs.symbolic.usage import compares_commits, fields_used
from latticework.runtimes.detectors.arrays import Ints, where
from latticework.runtimes.detectors.blame import Blame, TableDetector
from latticework.runtimes.detectors.table import Table
from latticework.spec import immutable
from latticework.spec.anomaly import Anomaly, Detector, Finding
from latticework.spec.catalogue import Catalogue
from latticework.spec.operation import Operation
from latticework.spec.sentence import explain
from latticework.spec.values import Excerpt, shared_start, told_apart
from latticework.traces import levels
from latticework.traces.assembled import Place
from latticework.traces.findings import NO_CELL, blame_of
from latticework.traces.needs import lacking
from latticework.traces.overlaps import loosened
from latticework.traces.reader import Opened, Progress
from latticework.traces.report import TraceReport
from latticework.traces.ties import Sightings, Ties
from latticework.traces.verdicts import AnomalyReport, Example
from latticework.traces.words import listed

MOST_ALIKE = 4  # effects
MOST_INVOLVED = 5  # agents, cells, or lines of one tie
MOST_TIES = 3

OF_CELLS = {"read_values", "write_values"}
EITHER_WAY = " Commits tie here, and the other order has this anomaly too."
SAME_TIME = " The write ties with the read: if the clock is coarse, log finer times."


def judge(
    trace: Opened, catalogue: Catalogue, level: str | None, shown: int, progress: Progress
) -> TraceReport:
    about, table = trace.about, trace.table
    reports, ties = {}, Ties(table)
    for name, anomaly in catalogue.anomalies.items():
        slowly = "" if name in catalogue.detectors else ", by its definition (a detector would be faster)"
        progress(f"looking for {name} in {len(table):,} operations{slowly}")
        seen = _sought(anomaly, catalogue.detectors.get(name), table, ties)
        if trace.assembled and trace.assembled.loose and fields_used(anomaly) & OF_CELLS:
            seen = loosened(seen, table, trace.assembled.loose)
        reports[name] = _report(anomaly, seen, trace, shown)
    progress("deciding which level it meets")
    statuses = {name: each.status for name, each in reports.items()}
    serious = tuple(name for name, each in reports.items() if not each.advisory)
    return TraceReport(
        path=about.path,
        operations=len(table),
        level=levels.highest(catalogue, statuses),
        anomalies=reports,
        required=level,
        forbidden=levels.forbidden(catalogue, level, statuses) if level else serious,
        to_check=catalogue.excluded(level) if level else (),
        warnings=about.warnings,
        doubts=about.doubts,
        timestamps=about.timestamps,
    )


def _sought(anomaly: Anomaly, detector: Detector | None, table: Table, ties: Ties) -> Sightings:
    def find(ordered: Table, order: Ints | None) -> Blame:
        if isinstance(detector, TableDetector):
            return detector.blame(ordered)
        return blame_of(anomaly, detector.find if detector else anomaly.definition, table, order)

    if not (ties and compares_commits(anomaly)):
        return Sightings(find(table, None) or None)
    if isinstance(detector, TableDetector) and detector.in_some_order:
        return ties.weighed(detector)
    return ties.sightings(find)


def _report(anomaly: Anomaly, seen: Sightings, trace: Opened, shown: int) -> AnomalyReport:
    table = trace.table
    absent = AnomalyReport(anomaly.name, anomaly.title, anomaly.advisory, "absent", fields_used(anomaly))
    unchecked = partial(replace, absent, status="unchecked")
    if parts := [(blame, remark) for blame, remark in ((seen.plain, ""), (seen.tied, EITHER_WAY)) if blame]:
        culprits = np.concatenate([blame.ops[0] for blame, _ in parts])
        cells = [column[column != NO_CELL] for blame, _ in parts for column in blame.cells]
        examples = [
            _example(anomaly, finding, remark, trace)
            for blame, remark in parts
            for finding in blame[:shown].findings(table)
        ]
        return replace(
            absent,
            status="found",
            count=len(culprits),
            witnesses=tuple(examples[:shown]),
            agents=_most(table.column("agent")[culprits], table.meanings("agent")),
            cells=_most(np.concatenate(cells), table.cells) if cells else (),
        )
    needs = lacking(anomaly, trace.about.missing)
    if seen.possible and not needs:
        return _tied(absent, seen.possible, trace)
    if needs:
        return unchecked(needs=needs, remedy=f"log {listed(f'`{each}`' for each in needs)}")
    if trace.about.unknown_preds and "preds" in absent.fields:
        return unchecked(remedy="include every operation that `preds` names")
    return unchecked(remedy="the trace may lack operations") if trace.about.doubts else absent


def _tied(absent: AnomalyReport, possible: Blame, trace: Opened) -> AnomalyReport:
    ties = _tied_places(possible[:MOST_TIES], trace)
    lines = tuple(tuple(each.line for each in tie) for tie in ties)
    more = ", among others" if len(possible) > MOST_TIES else ""
    named = "; ".join(listed(map(str, each)) for each in (ties if trace.assembled else lines))
    if trace.assembled and trace.assembled.overlap:
        remedy = f"the order of calls that overlap is unknown{more} at {named}"
    else:
        remedy = f"log finer times, as commits tie{more} {'at' if trace.assembled else 'on lines'} {named}"
    return replace(absent, status="unchecked", ties=lines, remedy=remedy)


def _tied_places(blame: Blame, trace: Opened) -> tuple[tuple[Place, ...], ...]:
    """For each finding, its two operations if they tie, and else a few of the ties that either is in."""
    tie, found = trace.table.earlier, []
    for i, j in zip(blame.ops[0].tolist(), blame.ops[-1].tolist(), strict=True):
        crowded = [first for first in (tie[i], tie[j]) if np.count_nonzero(tie == first) > 1]
        places = where(np.isin(tie, crowded))[:MOST_INVOLVED].tolist()
        if (i != j and tie[i] == tie[j]) or not places:
            places = [i, j]
        found.append(
            tuple(sorted({trace.place(trace.records.lines[row]) for row in trace.table.rows[places]}))
        )
    return tuple(dict.fromkeys(found))


def _most(codes: Ints, names: Sequence[str]) -> tuple[tuple[str, int], ...]:
    """The names that occur most, each with how often."""
    counts = np.bincount(codes)
    leading = where(counts >= max(1, np.sort(counts)[-MOST_INVOLVED:][0]))
    counted = [(names[code], int(counts[code])) for code in leading.tolist()]
    return tuple(nsmallest(MOST_INVOLVED, counted, key=lambda each: (-each[1], each[0])))


def _example(anomaly: Anomaly, finding: Finding, remark: str, trace: Opened) -> Example:
    named = tuple({item.id: item for item in finding if isinstance(item, Operation)}.values())
    places = tuple(trace.place(trace.records.line_of[op.id]) for op in named)
    if anomaly.name == "stale-read" and named[0].read_time == named[1].write_time:
        remark = SAME_TIME
    return Example(explain(anomaly, _abridged(finding)) + remark, places, named, finding)


def _abridged(finding: Finding) -> Finding:
    """A sentence shows only the start of what is long, so a long start that two things share is dropped."""
    op, *others = told_apart(finding)
    if op.io != op.co and (same := shared_start(op.io, op.co)) > MOST_ALIKE:
        op = immutable.replace(op, io=(Excerpt(""), *op.io[same:]), co=(Excerpt(""), *op.co[same:]))
    return op, *others
