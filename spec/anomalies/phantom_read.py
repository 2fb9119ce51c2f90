from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History
from latticework.spec.relations import inside


@anomaly("phantom-read", prevented_by="L1")
def phantom_read(h: History) -> Findings:
    """{i} searched without finding {cell} and committed, though {j} had made it {written} in between.

    Two agents each look for a thing, find none, and add it under names of their own.

    Two calls could add the same fact to an agent's memory. Each searched for it before asking the model,
    neither found it, and it was stored twice under different ids.

    Source: https://github.com/mem0ai/mem0/issues/6515
    """
    for i in h:
        for j in h:
            if not i.aborted and not j.aborted and inside(j, i):
                for cell in j.write_set - i.read_set:
                    written = j.write_values[cell]
                    if written is not None and cell in i.searched:
                        yield i, j, cell, written
