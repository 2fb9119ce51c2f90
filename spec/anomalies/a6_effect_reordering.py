from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("A6", title="tool-effect reordering")
def effect_reordering(h: History) -> Findings:
    """{i} issued its effects as {i.io}, but they reached the world as {i.co}.

    Every effect happens, each as often as it was issued, but in another order.

    A model asked for several clicks in a browser, and its client ran them in parallel. Letters were typed out
    of order.

    Source: https://github.com/aj47/SpeakMCP/pull/700
    """
    for i in h:
        permuted = len(i.co) == len(i.io) and all(i.co.count(e) == i.io.count(e) for e in i.io)
        if permuted and i.co != i.io:
            yield (i,)
