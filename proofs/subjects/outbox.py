"""The whole protocol of `gated`, amid failures and crashes."""

from latticework.models import outbox
from latticework.proofs.effects.scopes import scope
from latticework.proofs.lockstep import mutants as bugs
from latticework.proofs.lockstep.drivers.outbox import OutboxDriver
from latticework.proofs.model import Code, Model
from latticework.proofs.scope import Scope

_FAULTS = ("park", "crash", "refuse", "lose")
CONTENDING = Scope(scope(ops=2, resources=2, branches=1), without=(*_FAULTS, "intrude", "abort", "recall"))
_WIDER = (scope(effects=2, kinds=5), scope(ops=2, effects=1), scope(ops=2, resources=2))

OUTBOX = Model(
    outbox.OUTBOX,
    code=Code(
        OutboxDriver,
        sampled=scope(ops=8, effects=3, kinds=5, resources=2, branches=1),
        explored=(
            scope(effects=1, kinds=5),
            Scope(scope(effects=2, kinds=2), without=(*_FAULTS, "intrude")),
            CONTENDING,
            *(Scope(each, deep_only=True) for each in _WIDER),
        ),
        name="faults",
    ),
    mutants=[
        bugs.no_seal,
        bugs.no_frontier.at(CONTENDING),
        bugs.release_before_commit,
        bugs.forgets_key,
        bugs.swallows_undo_error,
        bugs.repeats_in_doubt,
    ],
)
