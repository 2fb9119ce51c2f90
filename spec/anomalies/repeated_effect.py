from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("repeated-effect")
def repeated_effect(h: History) -> Findings:
    """{i} made the effect {key} happen again, after {j} had.

    A retry or a second worker sends the same message. Aborted operations count.
    """
    for i in h:
        for j in h:
            if i.id != j.id and j.write_time <= i.write_time:
                for key in i.effect_keys & j.effect_keys:
                    yield i, j, key
