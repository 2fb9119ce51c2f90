"""The anomalies of an operation and one of its predecessors."""

from latticework.runtimes.detectors.index import index, indexed
from latticework.spec.anomaly import Finding
from latticework.spec.operation import History


@indexed("A3")
def causal_cascade(h: History) -> list[Finding]:
    aborted = {op.id: op for op in index(h).aborted}
    if not aborted:
        return []
    ids = frozenset(aborted)
    blamed = [i for i in h if not ids.isdisjoint(i.preds) and not i.aborted]
    return [(i, aborted[min(i.preds & ids, key=repr)]) for i in blamed]


@indexed("dirty-read")
def dirty_read(h: History) -> list[Finding]:
    by_id = {op.id: op for op in h}
    return [
        (i, j)
        for i in h
        for pred in i.preds
        if (j := by_id.get(pred)) is not None and j.write_time > i.read_time and j is not i
    ]
