from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("A3", title="causal cascade")
def causal_cascade(h: History) -> Findings:
    """{i} still stands, though it built on {j}, which was retracted.

    Work is withdrawn, and work that depends on it is left in place.

    In a run of real agents that Sajjad Khan published, a planner decided on a refund, and an executor
    recorded it as made. The plan was then retracted, and that record stayed.

    Source: https://arxiv.org/abs/2606.17182
    """
    for i in h:
        for j in h:
            if not i.aborted and j.aborted and j.id in i.preds:
                yield i, j
