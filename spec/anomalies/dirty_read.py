from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("dirty-read")
def dirty_read(h: History) -> Findings:
    """{i} read a write of {j} before that was committed.

    An agent builds on another's draft.

    Suppose that an agent saves a price while it is still working it out. Another quotes that price to a
    customer, and then the first one settles on a different figure.
    """
    for i in h:
        for j in h:
            if j.id != i.id and j.id in i.preds and j.write_time > i.read_time:
                yield i, j
