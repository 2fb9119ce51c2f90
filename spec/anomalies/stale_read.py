from collections.abc import Hashable

from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History, Operation
from latticework.spec.relations import missed
from latticework.spec.sorts import Cell


@anomaly("stale-read")
def stale_read(h: History) -> Findings:
    """{i} read {cell} as {seen}, though {j} had already made it {written}.

    A cache or a replica serves a value that had already been replaced. One from a writer that the trace does
    not show is not old, and does not count.

    A chat service ran on several servers, each with its own cache of the conversation. A user gave their
    favourite number to one and asked another, which said that it had never been told.

    Source: https://github.com/awslabs/llm-evaluation-system/pull/79
    """
    for i in h:
        for j in h:
            if i.id != j.id and not i.aborted and not j.aborted and j.write_time <= i.read_time:
                for cell in i.read_set:
                    seen, written = i.read_values[cell], j.write_values[cell]
                    if missed(i, j, cell) and is_outdated(h, i, j, cell, seen):
                        yield i, j, cell, seen, written


def is_outdated(h: History, i: Operation, j: Operation, cell: Cell, seen: Hashable) -> bool:
    """The cell had the value before `j` committed, and no other wrote it again before `i` committed."""
    writers = [k for k in h if k.id != i.id and cell in k.write_set and k.write_values[cell] == seen]
    readers = [k for k in h if cell in k.read_set and k.read_values[cell] == seen]
    old = (
        seen is None
        or any(k.read_time <= j.write_time for k in readers)
        or any(k.write_time < j.write_time for k in writers)
    )
    return old and not any(j.write_time <= k.write_time <= i.write_time for k in writers)
