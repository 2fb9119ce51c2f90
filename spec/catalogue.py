"""Everything that one run knows of: the built-in declarations, and those of the user's files."""

from collections.abc import Mapping
from dataclasses import dataclass

from latticework.spec.anomaly import Anomaly, Detector
from latticework.spec.levels import Level, excluded


@dataclass(frozen=True)
class Catalogue:
    anomalies: Mapping[str, Anomaly]
    detectors: Mapping[str, Detector]  # by the name of their anomaly
    levels: Mapping[str, Level]

    def excluded(self, level: str) -> tuple[str, ...]:
        return excluded(level, self.levels.values())
