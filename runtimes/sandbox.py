"""A sandbox forks the state, works alone, and merges back as one ordinary operation."""

from collections.abc import Callable, Collection, Mapping

from latticework.runtimes.core import merging
from latticework.runtimes.engine import log
from latticework.runtimes.engine.draft import Draft
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Compacted, MergeConflict, RetractedRead
from latticework.runtimes.reducers import Merge
from latticework.runtimes.stores.base import Store
from latticework.runtimes.values import decode
from latticework.spec.immutable import EMPTY


class Sandbox(Draft):
    """It reads as of the fork, holds no lock and copies nothing up front, so dropping one is free."""

    noun = "sandbox"

    def __init__(self, store: Store, run: Callable[..., int], agent: str) -> None:
        super().__init__(agent)
        self._store, self._run, self._time = store, run, store.head().clock

    def merge(self, reducers: Mapping[str, Merge] = EMPTY, *, attempts: int = 20) -> int:
        """Commits the writes and returns the operation's id, or raises `MergeConflict` and changes nothing.

        A cell that the sandbox touched and others have changed needs a `reducer(base, ours, theirs)`.
        """

        def merge(tx: Transaction) -> int:
            theirs = tx.inherit(self._reads, self._searches)
            base = self._searches.seen(self._reads, theirs)
            for cell, text in merging.merged(base, self._writes, theirs, reducers).items():
                tx.write(cell, decode(text))
            try:
                return tx.commit()
            except RetractedRead as conflict:
                seen = self._searches.seen(self._reads, [conflict.cell])[conflict.cell]
                if conflict.operation == seen.writer:  # no retry would cure this
                    raise MergeConflict((conflict,)) from None
                raise
            except Compacted as conflict:
                conflict.attempts = tx.attempt  # nor this
                raise
            finally:
                self.status = tx.status

        with self._lock:
            self._require_open()
            return self._run(self.agent, merge, attempts=attempts)

    def _fetch(self, unread: Collection[str]) -> None:
        self._reads |= log.as_of(self._store, self._unseen(unread), self._time)
        self._reads |= self._searches.as_listed(unread)

    def _list(self, prefix: str) -> None:
        with self._store.snapshot():
            listed = log.as_of(self._store, self._unseen(self._store.names(prefix)), self._time)
        self._add_listing(prefix, listed)

    def _set(self, cell: str, text: str) -> None:
        if cell not in self._reads:  # the merge needs its base
            self._fetch([cell])
        super()._set(cell, text)
