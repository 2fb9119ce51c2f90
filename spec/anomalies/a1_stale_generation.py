from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History
from latticework.spec.relations import inside, missed


@anomaly("A1", title="stale generation")
def stale_generation(h: History) -> Findings:
    """{i} read {cell} as {seen} and committed, though {j} had made it {written} in between.

    An agent acts on a fact that another agent changed while it was thinking. Aborted operations count.

    An assistant tidied its memory file in the background. It read the file, waited for a model to rewrite it,
    and saved the result over any fact that the conversation had added meanwhile.

    Source: https://github.com/mozilla-ai/clawbolt/issues/1429
    """
    for i in h:
        for j in h:
            if i.agent != j.agent and inside(j, i):
                for cell in i.read_set:
                    if missed(i, j, cell):
                        seen, written = i.read_values[cell], j.write_values[cell]
                        yield i, j, cell, seen, written
