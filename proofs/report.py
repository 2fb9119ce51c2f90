"""The results of a run, and the tables that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from latticework.proofs.obligation import Result
from latticework.proofs.plan import Plan
from latticework.spec.immutable import EMPTY
from latticework.spec.sorts import Bounds

JSON_VERSION = 1

# By the id of an obligation, its trace and its diagram, as paths under the output folder.
Paths = Mapping[str, tuple[str | None, str | None]]


@dataclass(frozen=True)
class Cell:
    status: Literal["prevents", "admits", "unknown"]
    proved: bool = False  # it prevents the anomaly at any size
    bounds: Bounds = EMPTY  # or else within these, the widest that were searched; or those of its witness


@dataclass(frozen=True)
class Report:
    plan: Plan
    results: tuple[Result, ...]  # in the order of the obligations, whatever order they finished in
    complete: bool  # no --only and no --shard

    def evidence(self, row: str, anomaly: str) -> list[Result]:
        """The results behind one cell of the matrix."""
        return [
            result
            for result in self.results
            if result.obligation.kind in ("prevents", "admits")
            and (result.obligation.subject, result.obligation.object) == (row, anomaly)
        ]

    def cell(self, row: str, anomaly: str) -> Cell | None:
        """What the engines found; None if nothing was asked."""
        results = self.evidence(row, anomaly)
        for outcome in (result.outcome for result in results):
            if outcome.witness and outcome.witness.anomaly == anomaly:
                return Cell("admits", bounds=outcome.bounds)
        held = [each.outcome for each in results if each.outcome.verdict in ("proved", "exhausted")]
        if not held or row in self.stuck:
            return Cell("unknown") if results else None
        if any(outcome.verdict == "proved" for outcome in held):
            return Cell("prevents", proved=True)
        return Cell(
            "prevents", bounds=max((each.bounds for each in held), key=lambda each: sum(each.values()))
        )

    @cached_property
    def stuck(self) -> frozenset[str]:
        """The rows that may be safe by doing nothing, and so prevent nothing."""
        return frozenset(
            obligation.subject
            for obligation, verdict in ((each.obligation, each.outcome.verdict) for each in self.results)
            if verdict == "refuted"
            and (obligation.kind, obligation.object) in (("inhabited", "invariant"), ("progress", "handoff"))
        )

    @cached_property
    def cells(self) -> dict[str, dict[str, Cell]]:
        anomalies = self.plan.catalogue.anomalies
        rows = {
            row: {anomaly: cell for anomaly in anomalies if (cell := self.cell(row, anomaly))}
            for row in self.plan.rows
        }
        return {row: cells for row, cells in rows.items() if cells}

    @property
    def matrix(self) -> dict[str, dict[str, str]]:
        return {row: {name: cell.status for name, cell in cells.items()} for row, cells in self.cells.items()}

    @property
    def implies(self) -> list[tuple[str, str]]:
        """Each (narrower, wider) pair: within the bounds, no history has the first without the second."""
        return [
            (result.obligation.subject, result.obligation.object)
            for result in self.results
            if result.obligation.kind == "implies" and result.outcome.verdict == "exhausted"
        ]

    @property
    def status(self) -> int:
        """The exit status: 1 if a claim is refuted, else 3 if one is unknown, else 0."""
        verdicts = {result.outcome.verdict for result in self.results}
        return 1 if "refuted" in verdicts else 3 if "unknown" in verdicts else 0


def to_json(report: Report, paths: Paths) -> dict[str, Any]:
    def entry(result: Result) -> dict[str, Any]:
        obligation, outcome = result.obligation, result.outcome
        trace, diagram = paths[obligation.id]
        return {
            "id": obligation.id,
            "kind": obligation.kind,
            "subject": obligation.subject,
            "object": obligation.object,
            "engine": obligation.engine,
            "verdict": outcome.verdict,
            "ok": outcome.ok,
            "bounds": dict(outcome.bounds),
            "seconds": round(result.seconds, 3),
            "trace": trace,
            "diagram": diagram,
            "claim": obligation.claim,
            "detail": outcome.detail,
            **({"paste": outcome.paste} if outcome.paste else {}),
            "witness": outcome.witness and outcome.witness.sentence,
        }

    return {
        "version": JSON_VERSION,
        "obligations": [entry(result) for result in report.results],
        "matrix": report.matrix,
        "cells": {
            row: {
                name: {"status": cell.status, "proved": cell.proved, "bounds": dict(cell.bounds)}
                for name, cell in cells.items()
            }
            for row, cells in report.cells.items()
        },
        "implies": [list(pair) for pair in report.implies],
    }
