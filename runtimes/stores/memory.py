"""The default store. It lasts as long as its process."""

import threading
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from itertools import islice, takewhile
from typing import Any

import msgspec

from latticework.runtimes.records import UNWRITTEN, Entry, Head, Version
from latticework.runtimes.stores.base import Store
from latticework.runtimes.values import plain
from latticework.spec.immutable import replace

# Packed entries take a fifth of the room, and the garbage collector never has to walk them.
_pack = msgspec.msgpack.Encoder(enc_hook=plain).encode
_unpack = msgspec.msgpack.Decoder(Entry).decode


class MemoryStore(Store):
    blocks = False

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._head = Head()
        self._cells: dict[str, Version] = {}
        self._names: list[str] = []  # of the cells, sorted
        self._log: dict[int, bytes] = {}
        self._records: dict[tuple[str, str], bytes] = {}
        self._keys: defaultdict[str, list[str]] = defaultdict(list)  # of each table, sorted
        self._undo: list[tuple[dict[Any, Any], Any, Any]] = []
        self._sections: list[tuple[Head, int]] = []

    def atomic(self, cells: Collection[str] = ()) -> AbstractContextManager[object]:
        return self

    def __enter__(self) -> None:
        self._lock.acquire()
        self._sections.append((self._head, len(self._undo)))

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            head, mark = self._sections.pop()
            if kind is not None:
                self._roll_back(head, mark)
            elif not self._sections:
                self._undo.clear()
        finally:
            self._lock.release()

    def _roll_back(self, head: Head, mark: int) -> None:
        last, self._head = self._head.clock, head
        while len(self._undo) > mark:
            mapping, key, old = self._undo.pop()
            if mapping is self._records:
                self._set_record(key, old)
            elif old is None:  # a new cell
                if mapping.pop(key, None):
                    del self._names[bisect_left(self._names, key)]
            else:
                mapping[key] = old
        for id in range(head.clock + 1, last + 2):
            self._log.pop(id, None)

    def snapshot(self) -> AbstractContextManager[object]:
        return self._lock

    def close(self) -> None:
        """There is nothing to let go of."""

    def head(self) -> Head:
        with self._lock:
            return self._head

    def look(self, cells: Collection[str] = ()) -> tuple[Head, dict[str, Version]]:
        found = {}
        with self._lock:
            for cell in cells:
                found[cell] = self._cells.get(cell, UNWRITTEN)
            return self._head, found

    def names(self, prefix: str = "") -> list[str]:
        with self._lock:
            return list(_starting_with(prefix, self._names))

    def under(self, prefix: str) -> tuple[Head, dict[str, Version]]:
        with self._lock:
            return self.look(self.names(prefix))

    def put_head(self, head: Head) -> None:
        for id in range(self._head.horizon + 1, head.horizon + 1):
            self._undo.append((self._log, id, self._log.pop(id)))
        self._head = replace(head, clock=self._head.clock)

    def put_cell(self, cell: str, version: Version) -> None:
        old = self._cells.get(cell)
        self._undo.append((self._cells, cell, old))
        if old is None:
            insort(self._names, cell)
        self._cells[cell] = version

    def entry(self, id: int) -> Entry | None:
        with self._lock:
            return _unpack(self._log[id]) if id in self._log else None

    def entries(self, after: int = 0) -> Iterator[Entry]:
        ids = range(max(after, self._head.horizon) + 1, self._head.clock + 1)
        return (_unpack(self._log[id]) for id in ids)

    def append(self, entry: Entry) -> None:
        self._log[entry.id] = _pack(entry)
        self._head = replace(self._head, clock=entry.id)

    def amend(self, entry: Entry) -> None:
        self._undo.append((self._log, entry.id, self._log[entry.id]))
        self._log[entry.id] = _pack(entry)

    def get(self, table: str, key: str, kind: Any = Any) -> Any:
        with self._lock:
            text = self._records.get((table, key))
        return None if text is None else msgspec.json.decode(text, type=kind)

    def put(self, table: str, key: str, record: Any) -> None:
        self._undo.append((self._records, (table, key), self._records.get((table, key))))
        self._set_record((table, key), msgspec.json.encode(record, enc_hook=plain))

    def delete(self, table: str, key: str) -> None:
        self._undo.append((self._records, (table, key), self._records.get((table, key))))
        self._set_record((table, key), None)

    def _set_record(self, place: tuple[str, str], text: bytes | None) -> None:
        table, key = place
        keys = self._keys[table]
        if text is not None:
            if place not in self._records:
                insort(keys, key)
            self._records[place] = text
        elif self._records.pop(place, None) is not None:
            del keys[bisect_left(keys, key)]

    def scan(
        self, table: str, prefix: str = "", kind: Any = Any, limit: int | None = None
    ) -> list[tuple[str, Any]]:
        with self._lock:
            found = islice(_starting_with(prefix, self._keys[table]), limit)
            return [(key, self.get(table, key, kind)) for key in found]

    def scan_back(self, table: str, prefix: str, below: str, limit: int) -> list[tuple[str, Any]]:
        with self._lock:
            keys = self._keys[table]
            end = bisect_left(keys, prefix + below)
            found = keys[max(bisect_left(keys, prefix), end - limit) : end]
            return [(key, self.get(table, key)) for key in reversed(found)]


def _starting_with(prefix: str, keys: list[str]) -> Iterator[str]:
    onward = (keys[place] for place in range(bisect_left(keys, prefix), len(keys)))
    return takewhile(lambda key: key.startswith(prefix), onward)
