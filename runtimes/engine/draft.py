"""What every operation does until it ends: it reads each cell once, and keeps its writes to itself."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from threading import RLock
from typing import Any, Literal

from latticework.runtimes.core import searches
from latticework.runtimes.errors import Finished
from latticework.runtimes.records import Version, Versions
from latticework.runtimes.values import NULL, decode, distinct_names, encode, require_name

Status = Literal["open", "committed", "abandoned", "in doubt"]


class Draft(ABC):
    noun = "transaction"  # for messages
    _searches = searches.NO_SEARCHES

    def __init__(self, agent: str) -> None:
        self.agent = agent
        self.status: Status = "open"
        self._lock = RLock()
        self._reads: dict[str, Version] = {}
        self._writes: dict[str, str] = {}

    def read(self, cell: str) -> Any:
        """The cell's value, with this operation's own writes; None if it is unwritten."""
        require_name(cell, "a cell")
        with self._lock:
            self._require_open()
            if cell not in self._reads and cell not in self._writes:
                self._fetch((cell,))
            return decode(self._writes[cell] if cell in self._writes else self._reads[cell].value)

    def read_many(self, cells: Iterable[str]) -> dict[str, Any]:
        """Several cells in one step."""
        names = distinct_names(cells)
        with self._lock:
            self._require_open()
            if unread := [cell for cell in names if cell not in self._reads and cell not in self._writes]:
                self._fetch(unread)
            return {cell: Draft.read(self, cell) for cell in names}

    def scan(self, prefix: str) -> dict[str, Any]:
        """Every cell under the prefix that holds a value, in order, with this operation's own writes."""
        require_prefix(prefix)
        with self._lock:
            self._require_open()
            self._list(prefix)
            texts = {cell: version.value for cell, version in self._reads.items()} | self._writes
            under = sorted(cell for cell in texts if cell.startswith(prefix) and texts[cell] != NULL)
            return {cell: decode(texts[cell]) for cell in under}

    def write(self, cell: str, value: Any) -> None:
        """Sets the cell at the commit, to a copy of the value as it is now."""
        require_name(cell, "a cell")
        with self._lock:
            self._require_open()
            self._set(cell, encode(value))

    @abstractmethod
    def _fetch(self, unread: Collection[str]) -> None:
        """Adds these cells to the reads."""

    @abstractmethod
    def _list(self, prefix: str) -> None:
        """Looks up the `_unseen` cells under the prefix, and gives them to `_add_listing`."""

    def _unseen(self, cells: Iterable[str]) -> list[str]:
        return [cell for cell in cells if cell not in self._reads and not self._searches.covers(cell)]

    def _add_listing(self, prefix: str, listed: Versions) -> None:
        self._add_versions(searches.found(listed))
        self._searches = self._searches.with_prefix(prefix, listed)

    def _add_versions(self, versions: Versions) -> None:
        self._reads |= versions

    def _set(self, cell: str, text: str) -> None:
        self._writes[cell] = text

    def _require_open(self) -> None:
        if self.status != "open":
            raise Finished(f"this {self.noun} of {self.agent} is {self.status}; begin a new one")


def require_prefix(prefix: str) -> None:
    if prefix != "":
        require_name(prefix, "the prefix of a cell")
