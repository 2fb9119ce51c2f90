"""The results of a run, and the tables that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from latticework.proofs.obligation import Result
from latticework.proofs.plan import Plan

JSON_VERSION = 1

# By the id of an obligation, its trace and its diagram, as paths under the output folder.
Paths = Mapping[str, tuple[str | None, str | None]]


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

    def cell(self, row: str, anomaly: str) -> str | None:
        """`prevents`, `admits` or `unknown`, as the engines found; None if nothing was asked."""
        results = self.evidence(row, anomaly)
        if any(result.outcome.witness and result.outcome.witness.anomaly == anomaly for result in results):
            return "admits"
        if any(result.obligation.kind == "prevents" and result.outcome.ok for result in results):
            return "prevents"
        return "unknown" if results else None

    @property
    def matrix(self) -> dict[str, dict[str, str]]:
        rows = {
            row: {
                anomaly: cell
                for anomaly in self.plan.catalogue.anomalies
                if (cell := self.cell(row, anomaly))
            }
            for row in self.plan.rows
        }
        return {row: cells for row, cells in rows.items() if cells}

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
            "witness": outcome.witness and outcome.witness.sentence,
        }

    return {
        "version": JSON_VERSION,
        "obligations": [entry(result) for result in report.results],
        "matrix": report.matrix,
        "implies": [list(pair) for pair in report.implies],
    }
