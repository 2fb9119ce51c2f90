"""What a definition looks at, read off its formula. No solver is loaded."""

from functools import cache

from latticework.proofs.symbolic.definitions import anomaly_formula
from latticework.proofs.symbolic.first_order import Node, walk
from latticework.spec.anomaly import Anomaly


@cache
def fields_used(anomaly: Anomaly) -> frozenset[str]:
    return frozenset(filter(None, map(_field, walk(anomaly_formula(anomaly)))))


@cache
def compares_commits(anomaly: Anomaly) -> bool:
    """Whether the order of two commits can matter to it. Comparing a commit with a read does not count."""
    comparisons = (node for node in walk(anomaly_formula(anomaly)) if node.kind in ("less", "equal"))
    return any([*map(_field, walk(each))].count("write_time") > 1 for each in comparisons)


def _field(node: Node) -> str | None:
    return node.label[2] if node.kind == "leaf" and node.label[:2] == ("h", "get") else None
