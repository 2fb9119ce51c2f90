"""The anomalies of an operation and one of its predecessors."""

from latticework.runtimes.detectors.index import index, indexed
from latticework.spec.anomaly import Finding
from latticework.spec.operation import History


@indexed("A3")
def causal_cascade(h: History) -> list[Finding]:
    h = index(h)
    aborted = {op.id: op for op in h.aborted}
    if not aborted:
        return []
    ids = frozenset(aborted)
    blamed = [i for i in h.as_stored if not ids.isdisjoint(i.preds) and not i.aborted]
    return [(i, aborted[min(i.preds & ids, key=repr)]) for i in blamed]


@indexed("dirty-read")
def dirty_read(h: History) -> list[Finding]:
    h = index(h)
    by_id = {op.id: op for op in h.as_stored} if h.unsettled else {}
    return [(i, by_id[pred]) for i, pred in h.unsettled if pred in by_id and pred != i.id]
