from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("duplicate-effect")
def duplicate_effect(h: History) -> Findings:
    """Effect {effect} of {i} reached the world {times} times, more often than it was issued.

    A retry or a resumed run sends the same thing again.
    """
    for i in h:
        for effect in i.co:
            times = i.co.count(effect)
            if times > 1 and times > i.io.count(effect):
                yield i, effect, times
