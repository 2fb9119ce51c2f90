from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("repeated-effect")
def repeated_effect(h: History) -> Findings:
    """{i} made the effect {key} happen again, after {j} had.

    Two operations do what was to be done once, as when a second attempt sends the same message. Aborted
    operations count.

    When an agent's call to send a mail timed out and the agent called again, two mails were delivered.

    Source: https://github.com/agentmail-to/agentmail-toolkit/pull/58
    """
    for i in h:
        for j in h:
            if i.id != j.id and j.write_time <= i.write_time:
                for key in i.effect_keys & j.effect_keys:
                    yield i, j, key
