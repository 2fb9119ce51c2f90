"""A sandbox forks the state, works alone, and merges back as one ordinary operation."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from latticework.runtimes import log
from latticework.runtimes.core import merging
from latticework.runtimes.errors import Compacted, Finished, MergeConflict, RetractedRead
from latticework.runtimes.records import Version
from latticework.runtimes.reducers import Merge
from latticework.runtimes.transaction import Transaction
from latticework.runtimes.values import decode, encode, require_name
from latticework.spec.immutable import EMPTY

if TYPE_CHECKING:
    from latticework.runtimes.runtime import Runtime


class Sandbox:
    """It holds no lock and copies nothing up front, so dropping one costs nothing."""

    def __init__(self, runtime: "Runtime", agent: str) -> None:
        self.agent = agent
        self._runtime = runtime
        self._time = runtime.store.head().clock
        self._base: dict[str, Version] = {}
        self._writes: dict[str, str] = {}
        self._merged = False

    def read(self, cell: str) -> Any:
        """The cell as of the fork, with the sandbox's own writes."""
        base = self._touch(cell)
        return decode(self._writes.get(cell, base.value))

    def write(self, cell: str, value: Any) -> None:
        text = encode(value)
        self._touch(cell)
        self._writes[cell] = text

    def merge(self, reducers: Mapping[str, Merge] = EMPTY, *, attempts: int = 20) -> int:
        """Commits the writes and returns the operation's id, or raises `MergeConflict` and changes nothing.

        A cell that the sandbox touched and others have changed needs a `reducer(base, ours, theirs)`.
        """
        self._require_unmerged()

        def merge(tx: Transaction) -> Transaction:
            theirs = tx.inherit(self._base)
            for cell, text in merging.merged(self._base, self._writes, theirs, reducers).items():
                tx.write(cell, decode(text))
            try:
                tx.commit()
            except RetractedRead as conflict:
                if conflict.operation == self._base[conflict.cell].writer:  # no retry would cure this
                    raise MergeConflict((conflict,)) from None
                raise
            except Compacted as conflict:
                conflict.attempts = tx.attempt  # nor this
                raise
            finally:
                self._merged = tx.status in ("committed", "in doubt")
            return tx

        id = self._runtime.run(self.agent, merge, attempts=attempts).id
        assert id is not None
        return id

    def _touch(self, cell: str) -> Version:
        self._require_unmerged()
        require_name(cell, "a cell")
        if cell not in self._base:
            store = self._runtime.store
            self._base[cell] = log.as_of(store, cell, store.look([cell])[1][cell], self._time)
        return self._base[cell]

    def _require_unmerged(self) -> None:
        if self._merged:
            raise Finished(f"this sandbox of {self.agent} has been merged; fork a new one")
