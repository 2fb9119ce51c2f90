from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("released-cascade")
def released_cascade(h: History) -> Findings:
    """{i} built on {j}, which was retracted, and its effect {effect} was never undone.

    The operation may have been retracted too: marking it so recalls no mail.
    """
    for i in h:
        for j in h:
            if i.id != j.id and j.aborted and j.id in i.preds:
                for effect in i.co:
                    if effect not in i.compensated:
                        yield i, j, effect
