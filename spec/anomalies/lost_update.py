from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History
from latticework.spec.relations import inside, missed


@anomaly("lost-update", prevented_by="L1")
def lost_update(h: History) -> Findings:
    """{i} read {cell} as {seen} and wrote over it, never seeing that {j} had made it {written}.

    Read, think, write back: whatever was written in between is gone. The two may be one agent.

    A coding agent made six edits to one file in parallel. All six reported success, and the file ended with
    one of them.

    Source: https://github.com/netease-lcap/wave-agent/issues/1256
    """
    for i in h:
        for j in h:
            if not i.aborted and not j.aborted and inside(j, i):
                for cell in i.write_set:
                    if missed(i, j, cell):
                        seen, written = i.read_values[cell], j.write_values[cell]
                        yield i, j, cell, seen, written
