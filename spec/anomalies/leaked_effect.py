from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("leaked-effect")
def leaked_effect(h: History) -> Findings:
    """{i} was aborted, but its effect {effect} reached the world and was never undone.

    The memory says that the work never happened, and the mail has gone out.

    A guardrail rejected a request and the run ended in an exception. The agent had been started in parallel,
    and its tools ran all the same.

    Source: https://github.com/openai/openai-agents-python/issues/991
    """
    for i in h:
        for effect in i.co:
            if i.aborted and effect not in i.compensated:
                yield i, effect
