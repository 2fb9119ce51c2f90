"""A verification workbench for concurrency anomalies in multi-agent LLM systems."""

from latticework.spec.anomaly import anomaly, detector
from latticework.spec.levels import guard, level
from latticework.spec.operation import History, Operation

__all__ = ["History", "Operation", "anomaly", "detector", "guard", "level"]
