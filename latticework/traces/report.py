"""What `check` and `check_all` return: verdicts that can be printed, or written as JSON."""

from dataclasses import dataclass
from typing import Any

from latticework.traces.errors import TraceError
from latticework.traces.verdicts import Verdict
from latticework.traces.words import tell_survey, tell_trace

REPORT_VERSION = 1


@dataclass(frozen=True)
class TraceReport(Verdict):
    def to_json(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "operations": self.operations,
            "level": self.level,
            "anomalies": {name: each.to_json() for name, each in self.anomalies.items()},
            "warnings": list(self.warnings),
            "doubts": list(self.doubts),
        }

    def __str__(self) -> str:
        return tell_trace(self)


@dataclass(frozen=True)
class Survey:
    """The reports of several traces, and the files that gave none."""

    traces: tuple[TraceReport, ...]
    errors: tuple[TraceError, ...]
    skipped: tuple[str, ...]  # JSON files of a folder that are something other than traces

    @property
    def status(self) -> int:
        """The exit status: 2 if a file is bad, else the worst of the traces'."""
        statuses = {each.status for each in self.traces}
        return 2 if self.errors else 1 if 1 in statuses else max(statuses, default=0)

    def to_json(self) -> dict[str, Any]:
        return {
            "version": REPORT_VERSION,
            "traces": [each.to_json() for each in self.traces],
            "errors": [
                {"path": each.path, "line": each.line, "field": each.field, "message": str(each)}
                for each in self.errors
            ],
            "skipped": list(self.skipped),
        }

    def __str__(self) -> str:
        return tell_survey(self.traces, len(self.errors), self.skipped)
