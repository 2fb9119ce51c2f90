"""Runs a definition, or a detector that takes a history, and gives its findings as a `Blame`."""

from collections.abc import Iterator
from typing import Any

from latticework.runtimes.detectors.arrays import Ints, ints
from latticework.runtimes.detectors.blame import Blame
from latticework.runtimes.detectors.table import Table
from latticework.spec.anomaly import Anomaly, Definition, Finding, as_findings
from latticework.spec.errors import blaming
from latticework.spec.operation import History, Operation
from latticework.spec.sentence import placeholders
from latticework.spec.sorts import OpId
from latticework.spec.source import error_at
from latticework.traces.ties import untied

SAMPLE = 1000  # findings from which it is told which of their items are cells
NO_CELL = -1


def blame_of(anomaly: Anomaly, function: Definition, table: Table, order: Ints | None) -> Blame:
    """In the table's history, or in that order of it."""
    history = table.history if order is None else untied(table.history, order)
    kept = _one_each(anomaly, function, history)
    findings = [kept[op.id] for op in history if op.id in kept]
    if len(findings) < len(kept):
        raise error_at(function, "it blames an operation that is not in the history", "yield one of `h`")
    places = {op.id: place for place, op in enumerate(history)} if findings else {}
    named = [[places[item.id] for item in each if _is_among(item, places)] for each in findings]
    ops = ints(each[0] for each in named), ints(each[min(1, len(each) - 1)] for each in named)

    def finding(culprit: Operation, *_: Any) -> Finding:
        return tuple(map(as_logged, kept[culprit.id]))

    def as_logged(item: Any) -> Any:
        return (
            table.history[order[places[item.id]]] if order is not None and _is_among(item, places) else item
        )

    return Blame(ops, tuple(_cells(findings, table)), finding)


def _is_among(item: Any, places: dict[OpId, int]) -> bool:
    return isinstance(item, Operation) and item.id in places


def _one_each(anomaly: Anomaly, function: Definition, history: History) -> dict[OpId, Finding]:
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
    return first


def _precedes(one: Finding, other: Finding) -> bool:
    """Sets iterate in another order on each run, and the report must not change with it."""
    for a, b in zip(one, other):  # noqa: B905  (the keyword would double the cost)
        if a is not b and a != b:
            return str(getattr(a, "id", a)) < str(getattr(b, "id", b))
    return False


def _cells(findings: list[Finding], table: Table) -> Iterator[Ints]:
    """What stands at each place of the findings that, all through the sample, holds a cell of the culprit."""
    for place in range(1, min(map(len, findings), default=0)):
        if all(_is_cell(each[place], each[0]) for each in findings[:SAMPLE]):
            codes = {cell: code for code, cell in enumerate(table.cells)}
            cells = (each[place] for each in findings)
            yield ints(codes.get(cell, NO_CELL) if isinstance(cell, str) else NO_CELL for cell in cells)


def _is_cell(item: Any, op: Operation) -> bool:
    return isinstance(item, str) and (item in op.read_values or item in op.write_values)
