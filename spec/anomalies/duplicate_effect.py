from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("duplicate-effect")
def duplicate_effect(h: History) -> Findings:
    """Effect {effect} of {i} reached the world {times} times, more often than it was issued.

    One operation sends the same thing twice, as when a call is retried or a run is resumed.

    A tool paused a LangGraph run to ask the user a question. On resuming, the whole step ran again, and so
    did another tool in it that had already had its effect.

    Source: https://github.com/LibreChat-AI/agents/pull/294
    """
    for i in h:
        for effect in i.co:
            times = i.co.count(effect)
            if times > 1 and times > i.io.count(effect):
                yield i, effect, times
