from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History
from latticework.spec.relations import inside


@anomaly("blind-overwrite", advisory=True)
def blind_overwrite(h: History) -> Findings:
    """{i} set {cell} to {value} without reading it, over the {written} that {j} had just written.

    Two overlapping operations pick the same name for their output. Sometimes that is what was meant.

    Two subagents ran side by side with the same default output file. The report of the one that finished last
    replaced the other's, and the run still counted as complete.

    Source: https://github.com/nicobailon/pi-subagents/issues/420
    """
    for i in h:
        for j in h:
            if not i.aborted and not j.aborted and inside(j, i):
                for cell in (i.write_set & j.write_set) - i.read_set:
                    value, written = i.write_values[cell], j.write_values[cell]
                    if value != written:
                        yield i, j, cell, value, written
