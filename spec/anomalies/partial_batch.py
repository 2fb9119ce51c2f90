from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("partial-batch")
def partial_batch(h: History) -> Findings:
    """{i} committed, but its effect {effect} never reached the world.

    The memory says that the work is done, and part of it is not.

    A model asked for several tool calls in one turn. The loop took the conversation to be complete after the
    first file was written, and never ran the rest.

    Source: https://github.com/Automattic/agents-api/pull/316
    """
    for i in h:
        for effect in i.io:
            if not i.aborted and effect not in i.co:
                yield i, effect
