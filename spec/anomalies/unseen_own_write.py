from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History
from latticework.spec.relations import missed


@anomaly("unseen-own-write", advisory=True)
def unseen_own_write(h: History) -> Findings:
    """{i} read {cell} as {seen}, while {j}, begun earlier, had yet to make it {written}.

    An agent starts a write, does not wait for it, and then looks for it. Sometimes the two are independent.

    An agent saved a memory, was told that it was queued, and at once searched for it. For several seconds
    such a search often found nothing.

    Source: https://github.com/MystenLabs/MemWal/issues/433
    """
    for i in h:
        for j in h:
            overtook = i.agent == j.agent and j.read_time < i.read_time < j.write_time
            if overtook and not i.aborted and not j.aborted:
                for cell in i.read_set - j.read_set:
                    if missed(i, j, cell):
                        seen, written = i.read_values[cell], j.write_values[cell]
                        yield i, j, cell, seen, written
