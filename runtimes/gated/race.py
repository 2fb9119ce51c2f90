"""Branches that run side by side. One wins, and the others abort before it commits."""

import threading
from contextlib import suppress

from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Finished
from latticework.runtimes.gated.errors import Unsettled
from latticework.runtimes.waiting.modes import Mode


class Race:
    """It needs no record in the store: if its process dies, every branch that has not committed aborts."""

    def __init__(self) -> None:
        self.branches: list[Transaction] = []
        self.winner: Transaction | None = None
        self._lock = threading.Lock()

    def win(self, branch: Transaction) -> None:
        with self._lock:
            self.winner = self.winner or branch
        if self.winner is not branch:
            raise Finished(f"this branch of {branch.agent} has lost; another was sealed first")

    async def abort(self, mode: Mode, but: Transaction | None = None) -> None:
        """Aborts every branch but that one, even if some cannot be undone."""
        troubles = []
        for branch in reversed(self.branches):
            if branch is not but:
                try:
                    with suppress(Finished):
                        await branch.abort(mode)
                except Unsettled as trouble:
                    troubles.append(trouble)
        if troubles:
            raise Unsettled(None, [effect for each in troubles for effect in each.effects]) from troubles[0]
