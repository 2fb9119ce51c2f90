"""`pinned`, and a commit that flags each operation whose basis it writes another value to.

That is all it takes. Effects land before their commit, which validates the basis, and a retraction only
brings back a write that was looked at when it was made.
"""

from dataclasses import replace as changed

from latticework.models.ledger import flagged_history
from latticework.models.protocol import Protocol
from latticework.models.protocols.pinned import PINNED
from latticework.models.protocols.sequenced import Sequencing
from latticework.models.state import Writes, history
from latticework.spec.immutable import replace
from latticework.spec.operation import Operation
from latticework.spec.relations import is_out
from latticework.spec.sorts import OpId


class Flagging(Sequencing, frozen=True):
    ledger: frozenset[OpId] = frozenset()


def rests(record: Operation) -> bool:
    return not record.aborted and is_out(record)


def supersedes(writes: Writes, record: Operation) -> bool:
    return any(writes[cell] != record.read_values[cell] for cell in record.basis if cell in writes)


def flag_superseded(s: Flagging, before: Flagging, writes: Writes) -> Flagging:
    due = {op for op in before.log if rests(s.ops[op]) and supersedes(writes, s.ops[op])}
    return replace(s, ledger=s.ledger | due)


def unflagged_means_unchanged(s: Flagging) -> bool:
    """No commit has written another value to the basis of an earlier operation that is not flagged."""
    return all(
        i.id in s.ledger or not supersedes(j.write_values, i)
        for i in history(s)
        for j in history(s)
        if rests(i) and i.write_time < j.write_time
    )


FLAGGING = Protocol(
    changed(
        PINNED.machine.extended(
            "flagging",
            initial=Flagging(),
            then=[("commit", flag_superseded)],
            lemmas=[unflagged_means_unchanged],
        ),
        history=flagged_history,
    ),
    "L5",
    "also flags effects whose basis has changed",
)
