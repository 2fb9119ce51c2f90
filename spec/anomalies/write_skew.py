from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History
from latticework.spec.relations import missed


@anomaly("write-skew", prevented_by="L1")
def write_skew(h: History) -> Findings:
    """{i} missed the write of {j} to {theirs}, which in turn missed its write to {ours}.

    Each of two agents checks a fact that the other is changing. They write different cells, so neither write
    is lost.

    A database library let two transactions each check that the other's record was absent, and then create its
    own. Both could commit, which no order of the two would have allowed.

    Source: https://github.com/rejot-dev/fragno/issues/401
    """
    for i in h:
        for j in h:
            overlap = i.read_time < j.write_time and j.read_time < i.write_time
            if not i.aborted and not j.aborted and overlap and not i.write_set & j.write_set:
                for theirs in j.write_set:
                    for ours in i.write_set:
                        if missed(i, j, theirs) and missed(j, i, ours):
                            yield i, j, theirs, ours
