"""What an adapter's commit to a foreign store promises, and what goes wrong without each part."""

from collections.abc import Collection

from latticework.models import mirror
from latticework.proofs.claims.code import shallow
from latticework.proofs.lockstep.drivers.mirror import MirrorDriver
from latticework.proofs.model import Code, Model, Mutant, in_code
from latticework.proofs.scope import Scope
from latticework.runtimes.adapters.foreign import Answer
from latticework.runtimes.adapters.transaction import MirrorTransaction
from latticework.runtimes.adapters.validating import Validator
from latticework.runtimes.waiting.modes import Mode

MACHINE = mirror.MIRROR
SCOPES = (
    {"cells": 1, "ops": 2},
    Scope({"cells": 2, "ops": 2}, without=("abandon", "bypass", "act", "hold")),
    Scope({"cells": 2, "ops": 2}, deep_only=True),
    Scope({"cells": 1, "ops": 3}, deep_only=True),
)
_SAFETY = "lemma/mirror/never-stores-on-a-stale-read/explore"


@in_code(MirrorTransaction, "_to_take")
def holds_only_its_puts(tx: MirrorTransaction) -> set[str]:
    """the items that were only read are not held while the store is written"""
    return set(tx.puts)


@in_code(MirrorTransaction, "_seal")
def ignores_what_it_fetched(tx: MirrorTransaction, held_for: Collection[str], answer: Answer) -> None:
    """a commit does not validate against what the store holds"""
    tx.sealed = True


@in_code(MirrorTransaction, "_on_record")
def writes_unannounced(tx: MirrorTransaction) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """a get does not wait for a write of its item that is on its way"""
    return (), ()


@in_code(MirrorTransaction, "before_an_effect")
async def acts_without_its_cells(tx: MirrorTransaction, mode: Mode) -> None:
    """what an effect rests on is not held"""
    tx.holds = True


@in_code(Validator, "_require_fresh")
def searches_only_once(tx: MirrorTransaction, answer: Answer) -> None:
    """an item that has entered the result of a search is no conflict"""
    tx._validate(*tx._store.look(tx._reads))


MIRROR = Model(
    MACHINE,
    bounds=SCOPES,
    invariants=[mirror.never_stores_on_a_stale_read],
    goals=[mirror.rivals_both_commit, mirror.strangers_commit_side_by_side],
    engines=("explore", "z3-induction"),
    assumes="Nobody writes past the guard to an item while it is held.",
    code=Code(MirrorDriver, sampled={"cells": 3, "ops": 6}, explored=shallow(SCOPES)),
    mutants=[
        Mutant(
            "takes-while-stale",
            "an operation writes to the store without validating",
            MACHINE.replacing(mirror.is_fresh, of="take"),
            caught_by=_SAFETY,
        ),
        Mutant(
            "takes-a-held-cell",
            "an operation takes a cell that another holds",
            MACHINE.replacing(mirror.is_unopposed, of="take"),
            caught_by=_SAFETY,
        ),
        Mutant(
            "acts-while-stale",
            "an operation makes an effect without validating",
            MACHINE.replacing(mirror.is_fresh, of="act"),
            caught_by=_SAFETY,
        ),
        acts_without_its_cells,
        searches_only_once,
        holds_only_its_puts,
        ignores_what_it_fetched,
        writes_unannounced,
    ],
)
