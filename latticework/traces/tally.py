"""Runs one detector or definition over a trace, and sums up what it finds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from operator import attrgetter
from typing import Any

import numpy as np

from latticework.runtimes.detectors.arrays import Ints, Things, where
from latticework.runtimes.detectors.blame import Blame, TableDetector
from latticework.spec.anomaly import Anomaly, Definition, Detector, Finding, as_findings
from latticework.spec.errors import blaming
from latticework.spec.operation import History, Operation
from latticework.spec.sentence import placeholders
from latticework.spec.sorts import OpId
from latticework.spec.source import error_at
from latticework.traces.table import TraceTable

MOST_INVOLVED = 5
SAMPLE = 1000  # findings from which it is told which of their items are cells

_CONTENT = attrgetter("write_time", "read_time", "agent")

Counts = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Tally:
    count: int  # operations to blame
    earliest: list[Finding]
    agents: Counts
    cells: Counts


def tally(anomaly: Anomaly, detector: Detector | None, table: TraceTable, shown: int) -> Tally | None:
    """None if nothing is found."""
    if isinstance(detector, TableDetector):
        blame = detector.blame(table)
        return _of_blame(blame, table, shown) if len(blame) else None
    findings = _one_each(anomaly, detector.find if detector else anomaly.definition, table.history)
    return _of_findings(findings, shown) if findings else None


def _of_blame(blame: Blame, table: TraceTable, shown: int) -> Tally:
    agents = _most_coded(table.codes("agent")[blame.ops[0]], table.agents)
    cells = _most_coded(np.concatenate(blame.cells), table.cells) if blame.cells else ()
    return Tally(len(blame), blame[:shown].findings(table), agents, cells)


def _most_coded(codes: Ints, names: Sequence[str] | Things) -> Counts:
    counts = np.bincount(codes)
    leading = where(counts >= max(1, np.sort(counts)[-MOST_INVOLVED:][0]))
    return _most(zip(map(names.__getitem__, leading.tolist()), counts[leading].tolist(), strict=True))


def _most(counts: Iterable[tuple[str, int]]) -> Counts:
    return tuple(nsmallest(MOST_INVOLVED, counts, key=lambda each: (-each[1], each[0])))


def _one_each(anomaly: Anomaly, function: Definition, history: History) -> list[Finding]:
    """One finding for each operation to blame."""
    first: dict[OpId, Finding] = {}
    least = 1 + max(placeholders(anomaly).values(), default=0)
    with blaming(function):
        for finding in as_findings(function(history)):
            if len(finding) < least or not isinstance(finding[0], Operation):
                problem = f"a finding of `{anomaly.name}` does not fill the sentence of its docstring"
                raise error_at(
                    function, problem, "yield what the definition does, the operation to blame first"
                )
            kept = first.setdefault(finding[0].id, finding)
            if kept is not finding and _precedes(finding, kept):
                first[finding[0].id] = finding
    return list(first.values())


def _precedes(one: Finding, other: Finding) -> bool:
    """Sets iterate in another order on each run, and the report must not change with it."""
    for a, b in zip(one, other):  # noqa: B905  (the keyword would double the cost)
        if a is not b and a != b:
            return str(getattr(a, "id", a)) < str(getattr(b, "id", b))
    return False


def _of_findings(findings: list[Finding], shown: int) -> Tally:
    # Ties are broken by what the operations say, as the findings come in any order.
    earliest = nsmallest(max(shown, SAMPLE), findings, key=lambda each: (*_CONTENT(each[0]), str(each[0].id)))
    agents, cells = Counter(each[0].agent for each in findings), Counter(_cells(findings, earliest[:SAMPLE]))
    return Tally(len(findings), earliest[:shown], _most(agents.items()), _most(cells.items()))


def _cells(findings: list[Finding], sample: list[Finding]) -> Iterator[str]:
    """What stands at each place of the findings that, all through the sample, holds a cell of the culprit."""
    for place in range(1, min(map(len, findings))):
        if all(_is_cell(each[place], each[0]) for each in sample):
            yield from (cell for each in findings if isinstance(cell := each[place], str))


def _is_cell(item: Any, op: Operation) -> bool:
    return isinstance(item, str) and (item in op.read_values or item in op.write_values)
