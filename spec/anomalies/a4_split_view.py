from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("A4", title="split view")
def split_view(h: History) -> Findings:
    """{i} read {cell} as {seen} on {i.replica}, at the very time that {j} read {other} on {j.replica}.

    Two copies of the memory give two answers at one moment.

    Suppose that an order is cancelled, and one of two replicas has not heard yet. At the same moment one
    agent tells the customer that it is cancelled, and another tells the warehouse to ship it.
    """
    for i in h:
        for j in h:
            named = i.replica is not None and j.replica is not None
            if named and i.replica != j.replica and i.read_time == j.read_time:
                for cell in i.read_set & j.read_set:
                    seen, other = i.read_values[cell], j.read_values[cell]
                    if seen != other:
                        yield i, j, cell, seen, other
