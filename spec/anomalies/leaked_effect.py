from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("leaked-effect")
def leaked_effect(h: History) -> Findings:
    """{i} was aborted, but its effect {effect} reached the world and was never undone.

    The memory says that the work never happened, and the mail has gone out.
    """
    for i in h:
        for effect in i.co:
            if i.aborted and effect not in i.compensated:
                yield i, effect
