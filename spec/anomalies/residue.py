from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("residue", title="unsupported read", advisory=True)
def residue(h: History) -> Findings:
    """{i} read {cell} as {seen}, which no other operation had written by then.

    An agent reads a value that nobody in the history wrote. This stands in for A3 on traces without `preds`,
    and also fires on a harmless value that was there from the start.

    Suppose that a plan is withdrawn, and its record is erased from the log. All that is left of it is an
    agent that read a plan which nobody seems to have written.
    """
    for i in h:
        for cell in i.read_set:
            seen = i.read_values[cell]
            supported = any(
                j.id != i.id and j.write_time <= i.read_time and j.write_values[cell] == seen for j in h
            )
            if seen is not None and not supported:
                yield i, cell, seen
