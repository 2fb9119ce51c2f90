"""Everything that one run knows of: the built-in declarations, and those of the user's files."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from latticework.spec.anomaly import Anomaly, Detector
from latticework.spec.immutable import EMPTY
from latticework.spec.levels import Level, excluded


@dataclass(frozen=True)
class Catalogue:
    anomalies: Mapping[str, Anomaly]
    detectors: Mapping[str, Detector]  # by the name of their anomaly
    levels: Mapping[str, Level]
    # The user's own, by name. Their classes, `Model` and `Protocol`, are above `spec`.
    models: Mapping[str, Any] = EMPTY
    protocols: Mapping[str, Any] = EMPTY

    def excluded(self, level: str) -> tuple[str, ...]:
        """The level's own anomalies. It is met only if each of these is known to be absent."""
        return excluded(level, self.levels.values())

    def prevented(self, level: str) -> tuple[str, ...]:
        """All that the level's machine is claimed to prevent. Whatever shows one of these falls short of it.

        `lost-update` is no kind of A1, as it also fires within one agent. But the guard of L1 stops both.
        """
        this = self.levels[level]
        besides = (name for name, each in self.anomalies.items() if each.prevented_by == level)
        inherited = self.prevented(this.above) if this.above else ()
        return tuple(dict.fromkeys((*inherited, *this.adds, *besides)))
