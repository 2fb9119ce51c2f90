from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History
from latticework.spec.relations import is_out, missed


@anomaly("A7", title="superseded basis")
def superseded_basis(h: History) -> Findings:
    """{i} acted on {cell} as {seen} and is not flagged, though {j} has since made it {written}.

    An effect rests on a fact that changes after the commit, and nobody is told. The cells that it rests on
    are its basis.

    Suppose that an agent books a flight for the 3rd, which is right at the time. Next day the meeting moves
    to the 10th, and nothing tells anyone that the ticket rests on the old date.
    """
    for i in h:
        if not i.aborted and not i.flagged and is_out(i):
            for cell in i.basis & i.read_set:
                writers = [k for k in h if not k.aborted and cell in k.write_set]
                for j in writers:
                    for_good = all(missed(i, k, cell) for k in writers if k.write_time >= j.write_time)
                    if j.write_time > i.write_time and for_good:
                        seen, written = i.read_values[cell], j.write_values[cell]
                        yield i, j, cell, seen, written
