"""The base machine with one copy of the memory and no drafts. Every runtime refines it.

What holds for that reason alone is proved here, once. Its lemmas would slow a runtime's other proofs.
"""

from latticework.models.base import BASE
from latticework.models.protocols.unguarded import one_copy, reads_the_store
from latticework.models.state import State, history, memory_is_the_latest


def reads_are_the_latest(s: State) -> bool:
    """A read misses a surviving write that it could see only for a later one, of the value that it has."""
    return all(
        any(
            j.write_time <= k.write_time <= i.read_time
            and cell in k.write_set
            and k.write_values[cell] == i.read_values[cell]
            for k in history(s)
        )
        for i in s.ops.values()
        if i.id in s.open | s.log
        for j in history(s)
        if not j.aborted and j.write_time <= i.read_time
        for cell in i.read_set & j.write_set
    )


ONE_STORE = BASE.extended(
    "one-store",
    without=("sync", "draft", "peek"),
    guards=[("begin", reads_the_store)],
    lemmas=[one_copy, memory_is_the_latest, reads_are_the_latest],
)
