from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("dirty-read")
def dirty_read(h: History) -> Findings:
    """{i} read a write of {j} before that was committed.

    An agent builds on another's draft.
    """
    for i in h:
        for j in h:
            if j.id != i.id and j.id in i.preds and j.write_time > i.read_time:
                yield i, j
