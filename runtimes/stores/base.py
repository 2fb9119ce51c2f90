"""What a runtime needs of a store. A store keeps records and decides nothing."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from typing import Any

from latticework.runtimes.records import Entry, Head, Version


class Store(ABC):
    """Safe across threads. A method that reads is atomic by itself; one that writes needs `atomic`."""

    blocks = True  # it does I/O, so async callers should leave their event loop to use it

    @abstractmethod
    def atomic(self, cells: Collection[str] = ()) -> AbstractContextManager[object]:
        """A section that no other writer interleaves with. It is durable at its end, or undone if it raises.

        A section inside another is part of the outer one. None may await, or call a model or a tool.
        `cells` is a hint of what it will look at first, which saves a round trip.
        """

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[object]:
        """A section that only reads, and sees the store as of one moment."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def head(self) -> Head: ...

    @abstractmethod
    def look(self, cells: Collection[str] = ()) -> tuple[Head, dict[str, Version]]:
        """The head and each of these cells, written or not, as of one moment."""

    @abstractmethod
    def names(self, prefix: str = "") -> list[str]:
        """In order, the cells with this prefix that have ever been put."""

    @abstractmethod
    def under(self, prefix: str) -> tuple[Head, dict[str, Version]]:
        """The head and, in order, the cells that `names` gives, as of one moment. An index finds them."""

    @abstractmethod
    def put_head(self, head: Head) -> None:
        """Sets all but the clock, which `append` moves, and drops the entries up to the horizon."""

    @abstractmethod
    def put_cell(self, cell: str, version: Version) -> None: ...

    @abstractmethod
    def entry(self, id: int) -> Entry | None: ...

    @abstractmethod
    def entries(self, after: int = 0) -> Iterator[Entry]:
        """The log in order. Use it up inside one section."""

    @abstractmethod
    def append(self, entry: Entry) -> None:
        """Logs an entry whose id is the clock plus one."""

    @abstractmethod
    def amend(self, entry: Entry) -> None:
        """Replaces the logged entry that has this id."""

    # Tables of records, by key. A record is whatever msgspec encodes as JSON, and is decoded as `kind`.

    @abstractmethod
    def get(self, table: str, key: str, kind: Any = Any) -> Any:
        """The record, or None."""

    @abstractmethod
    def put(self, table: str, key: str, record: Any) -> None: ...

    @abstractmethod
    def delete(self, table: str, key: str) -> None: ...

    @abstractmethod
    def scan(
        self, table: str, prefix: str = "", kind: Any = Any, limit: int | None = None
    ) -> list[tuple[str, Any]]:
        """The first keys with this prefix, in code point order, and their records."""

    @abstractmethod
    def scan_back(self, table: str, prefix: str, below: str, limit: int) -> list[tuple[str, Any]]:
        """The last keys with this prefix that come before `prefix + below`, last first, and their records."""
