"""The four figures that every table and plot shows, and how each is written."""

from collections.abc import Callable
from dataclasses import dataclass

from latticework.simulation.experiment import Measurement
from latticework.simulation.intervals import Estimate
from latticework.simulation.workloads import TEAM


@dataclass(frozen=True)
class Metric:
    title: str
    of: Callable[[Measurement], Estimate]
    unit: str = ""

    def number(self, value: float) -> str:
        """A share is never rounded to none or to all, as that would say something else."""
        if self.unit != "%":
            return f"{value:,.1f}" if value >= 10 else f"{value:.3f}" if 0 < value < 0.1 else f"{value:.2f}"
        digits = 0 if value in (0, 1) else 1 if 0.001 <= value <= 0.999 else 2
        return f"{min(max(100 * value, 0.01), 99.99):.{digits}f}"

    def text(self, measurement: Measurement) -> str:
        each = self.of(measurement)
        return f"{self.number(each.value)}{self.unit} ({self.number(each.low)}-{self.number(each.high)})"


def metrics(workload: str) -> list[Metric]:
    """Nearly every run of a large unguarded team has some anomaly, so there it is operations that count."""
    return [
        Metric("anomalous operations", lambda m: m.anomalous_operations, "%")
        if workload == TEAM
        else Metric("anomalous runs", lambda m: m.anomalous_runs, "%"),
        Metric("regenerations/commit", lambda m: m.regenerations),
        Metric("seconds to finish", lambda m: m.seconds),
        Metric("work completed", lambda m: m.completed, "%"),
    ]
