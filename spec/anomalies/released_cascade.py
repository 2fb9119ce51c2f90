from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("released-cascade")
def released_cascade(h: History) -> Findings:
    """{i} built on {j}, which was retracted, and its effect {effect} was never undone.

    Work is withdrawn, and an effect that was built on it stays in the world, even if its own operation is
    retracted too.

    Suppose that one agent approves a discount, and another mails the offer. The approval is withdrawn and
    both are rolled back, but the customer has the mail.
    """
    for i in h:
        for j in h:
            if i.id != j.id and j.aborted and j.id in i.preds:
                for effect in i.co:
                    if effect not in i.compensated:
                        yield i, j, effect
