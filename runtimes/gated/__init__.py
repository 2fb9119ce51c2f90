"""Transactional effects. `ledger` is the data and `core` decides; the other modules are the shell."""

from latticework.runtimes.gated.errors import Behind, InDoubt, Overtaken, Sealed, Unsettled
from latticework.runtimes.gated.held import Held
from latticework.runtimes.gated.runtime import GatedRuntime
from latticework.runtimes.gated.transaction import GatedTransaction
from latticework.runtimes.unfinished import Unfinished

__all__ = [
    "Behind", "GatedRuntime", "GatedTransaction", "Held", "InDoubt", "Overtaken", "Sealed", "Unfinished",
    "Unsettled",
]  # fmt: skip
