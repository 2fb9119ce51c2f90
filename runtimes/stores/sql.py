"""What SQLite and PostgreSQL share: tables, statements, and a connection that threads take in turn."""

import os
import sys
import threading
import weakref
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain
from typing import Any

import msgspec

from latticework.runtimes.errors import OutcomeUnknown, StoreError
from latticework.runtimes.records import UNWRITTEN, Entry, Head, Version
from latticework.runtimes.stores.base import Store
from latticework.runtimes.values import plain

PATIENCE = 30  # seconds to wait for another writer
PAGE = 1000  # entries fetched at a time

# The tables of version 1. A new store goes through the migrations too, so it is just like an old one.
# `{name}` is a text type that sorts by code point, and `{keyed}` what a table with such a key ends in.
TABLES = (
    "CREATE TABLE latticework_head (schema_version INTEGER NOT NULL, horizon BIGINT NOT NULL,"
    " retractions BIGINT NOT NULL, registry TEXT NOT NULL)",
    "CREATE TABLE latticework_cells (name {name} PRIMARY KEY, value TEXT NOT NULL, writer BIGINT NOT NULL,"
    " changes BIGINT NOT NULL, agent TEXT NOT NULL, restored INTEGER NOT NULL, line TEXT NOT NULL) {keyed}",
    "CREATE TABLE latticework_log (id {id} PRIMARY KEY, entry TEXT NOT NULL)",
    "CREATE TABLE latticework_records (kind {name}, key {name}, record TEXT NOT NULL,"
    " PRIMARY KEY (kind, key)) {keyed}",
    "INSERT INTO latticework_head VALUES (1, 0, 0, '')",
)
# To version 2, and so on.
MIGRATIONS = (
    ("ALTER TABLE latticework_head ADD COLUMN runtime TEXT NOT NULL DEFAULT ''",),
    (
        "ALTER TABLE latticework_head ADD COLUMN prefix_lengths TEXT NOT NULL DEFAULT ''",
        # An older process that is still running takes this for the whole line. Now it fails instead.
        "ALTER TABLE latticework_cells RENAME COLUMN line TO front",
    ),
)
SCHEMA_VERSION = len(MIGRATIONS) + 1
# The clock is read off the log, so that a commit need not write the head as well.
_HEAD_OF_ANY_VERSION = (
    "SELECT coalesce((SELECT max(id) FROM latticework_log), horizon), horizon, retractions, registry"
)
_HEAD = f"{_HEAD_OF_ANY_VERSION}, runtime, prefix_lengths"
LOOK = (
    f"{_HEAD}, name, value, writer, changes, agent, restored, front"
    " FROM latticework_head LEFT JOIN latticework_cells ON name"
)
_LOOK_AT_ONE = f"{LOOK} = ?"
_PUT_CELL = (
    "INSERT INTO latticework_cells VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET"
    " value = excluded.value, writer = excluded.writer, changes = excluded.changes, agent = excluded.agent,"
    " restored = excluded.restored, front = excluded.front"
)

_encode = msgspec.json.Encoder(enc_hook=plain).encode
_decode_entry = msgspec.json.Decoder(Entry).decode
Rows = list[Any]


class SqlStore(Store):
    driver_error: type[Exception]
    begin_writing: str
    begin_reading: str
    begin_migrating: str

    def __init__(self, place: str, read_only: bool) -> None:
        self._read_only = read_only
        self._look_at_head = f"{_HEAD_OF_ANY_VERSION if read_only else _HEAD} FROM latticework_head"
        self._place = place  # for messages, so without a password
        self._lock = threading.RLock()
        self._connection: Any = None
        self._depth = 0
        self._closed = False
        _OPEN.add(self)

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _send(self, sql: str, parameters: Sequence[Any]) -> Rows: ...

    @abstractmethod
    def _look_at_many(self, cells: Collection[str]) -> Rows: ...

    @abstractmethod
    def _may_have_committed(self, error: Any) -> bool: ...

    def _is_lost(self) -> bool:
        return False

    def _query(self, sql: str, *parameters: Any) -> Rows:
        with self._lock:
            # Outside a section nothing is written, so a connection that died while idle is simply replaced.
            may_retry = self._connection is not None and not self._depth
            try:
                if self._connection is None:
                    if self._closed or self._depth:
                        raise StoreError(f"the connection to {self._place} is closed")
                    self._connection = self._connect()
                return self._send(sql, parameters)
            except self.driver_error as error:
                in_doubt = sql == "COMMIT" and self._may_have_committed(error)
                may_retry = may_retry and self._is_lost()
                self._disconnect()  # so that no later statement of a failed section can take effect
                if in_doubt:
                    raise OutcomeUnknown(
                        f"{self._place} failed during a commit, which may or may not have happened: {error}"
                    ) from error
                if not may_retry:
                    raise StoreError(f"{self._place} failed, and nothing was changed: {error}") from error
            return self._query(sql, *parameters)

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(self.driver_error):
                connection.close()

    def _schema_version(self) -> int:
        ((version,),) = self._query("SELECT max(schema_version) FROM latticework_head")
        if version not in range(1, SCHEMA_VERSION + 1):
            raise StoreError(
                f"{self._place} has schema version {version}, and this Latticework knows only 1 to "
                f"{SCHEMA_VERSION}. If it is newer, upgrade. Nothing was changed."
            )
        return int(version)

    def _missing(self) -> StoreError:
        return StoreError(f"{self._place} holds no store")

    def _migrate(self) -> None:
        """In one transaction. If that fails, the caller closes the connection, which undoes it."""
        if self._schema_version() < SCHEMA_VERSION:
            self._query(self.begin_migrating)
            self._depth = 1
            for statement in chain(*MIGRATIONS[self._schema_version() - 1 :]):
                self._query(statement)
            self._query("UPDATE latticework_head SET schema_version = ?", SCHEMA_VERSION)
            self._query("COMMIT")
            self._depth = 0

    def atomic(self) -> AbstractContextManager[object]:
        return self

    def __enter__(self) -> None:
        """A database transaction, or a savepoint inside one. It holds the connection until its end."""
        self._lock.acquire()
        try:
            self._query("SAVEPOINT section" if self._depth else self.begin_writing)
            self._depth += 1
        except BaseException:
            self._disconnect()
            self._lock.release()
            raise

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            if kind is not None:
                self._undo()
            else:
                self._query("COMMIT" if self._depth == 1 else "RELEASE section")
        except BaseException:
            self._disconnect()  # whatever state the transaction is in, this ends it
            raise
        finally:
            self._depth -= 1
            self._lock.release()

    def _undo(self) -> None:
        try:
            for sql in ["ROLLBACK"] if self._depth == 1 else ["ROLLBACK TO section", "RELEASE section"]:
                self._query(sql)
        except StoreError:  # the error that caused the undoing is the one to report
            self._disconnect()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self._lock:
            if self._depth:
                yield
                return
            try:
                self._query(self.begin_reading)
                self._depth = 1
                yield
            finally:
                self._depth = 1
                self._undo()
                self._depth = 0

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()

    def head(self) -> Head:
        return _head(*self._query(self._look_at_head)[0])

    def look(self, cells: Collection[str] = ()) -> tuple[Head, dict[str, Version]]:
        if not cells:
            return self.head(), {}
        rows = self._query(_LOOK_AT_ONE, *cells) if len(cells) == 1 else self._look_at_many(cells)
        return _seen(rows, dict.fromkeys(cells, UNWRITTEN))

    def under(self, prefix: str) -> tuple[Head, dict[str, Version]]:
        condition, ends = _starts_with("name", prefix)
        return _seen(self._query(f"{LOOK.removesuffix('name')} {condition} ORDER BY name", *ends), {})

    def names(self, prefix: str = "") -> list[str]:
        condition, ends = _starts_with("name", prefix)
        rows = self._query(f"SELECT name FROM latticework_cells WHERE {condition} ORDER BY name", *ends)
        return [name for (name,) in rows]

    def put_head(self, head: Head) -> None:
        sql = "UPDATE latticework_head SET horizon = ?, retractions = ?, registry = ?, runtime = ?"
        sql, lengths = f"{sql}, prefix_lengths = ?", " ".join(map(str, head.prefix_lengths))
        self._query(sql, head.horizon, head.retractions, head.registry, head.runtime, lengths)
        self._query("DELETE FROM latticework_log WHERE id <= ?", head.horizon)

    def put_cell(self, cell: str, version: Version) -> None:
        value, writer, changes, agent, restored, line = msgspec.structs.astuple(version)
        self._query(_PUT_CELL, cell, value, writer, changes, agent, int(restored), " ".join(line))

    def entry(self, id: int) -> Entry | None:
        rows = self._query("SELECT entry FROM latticework_log WHERE id = ?", id)
        return _decode_entry(rows[0][0]) if rows else None

    def entries(self, after: int = 0) -> Iterator[Entry]:
        sql = f"SELECT id, entry FROM latticework_log WHERE id > ? ORDER BY id LIMIT {PAGE}"
        while rows := self._query(sql, after):
            yield from (_decode_entry(text) for _, text in rows)
            after = rows[-1][0]

    def append(self, entry: Entry) -> None:
        self._query("INSERT INTO latticework_log VALUES (?, ?)", entry.id, _encode(entry).decode())

    def amend(self, entry: Entry) -> None:
        self._query("UPDATE latticework_log SET entry = ? WHERE id = ?", _encode(entry).decode(), entry.id)

    def get(self, table: str, key: str, kind: Any = Any) -> Any:
        rows = self._query("SELECT record FROM latticework_records WHERE kind = ? AND key = ?", table, key)
        return msgspec.json.decode(rows[0][0], type=kind) if rows else None

    def put(self, table: str, key: str, record: Any) -> None:
        sql = (
            "INSERT INTO latticework_records VALUES (?, ?, ?)"
            " ON CONFLICT (kind, key) DO UPDATE SET record = excluded.record"
        )
        self._query(sql, table, key, _encode(record).decode())

    def delete(self, table: str, key: str) -> None:
        self._query("DELETE FROM latticework_records WHERE kind = ? AND key = ?", table, key)

    def scan(
        self, table: str, prefix: str = "", kind: Any = Any, limit: int | None = None
    ) -> list[tuple[str, Any]]:
        condition, ends = _starts_with("key", prefix)
        sql = (
            f"SELECT key, record FROM latticework_records WHERE kind = ? AND {condition} ORDER BY key LIMIT ?"
        )
        rows = self._query(sql, table, *ends, sys.maxsize if limit is None else limit)
        return [(key, msgspec.json.decode(text, type=kind)) for key, text in rows]


def _head(
    clock: int, horizon: int, retractions: int, registry: str, runtime: str = "", lengths: str = ""
) -> Head:
    return Head(clock, horizon, retractions, registry, runtime, tuple(map(int, lengths.split())))


def _seen(rows: Rows, found: dict[str, Version]) -> tuple[Head, dict[str, Version]]:
    for *_, name, value, writer, changes, agent, restored, line in rows:
        if name is not None:
            found[name] = Version(value, writer, changes, agent, bool(restored), tuple(line.split()))
    return _head(*rows[0][:6]), found


def _starts_with(column: str, prefix: str) -> tuple[str, tuple[str, ...]]:
    """As a range, which an index can serve and in which no character of the prefix is special."""
    stem = prefix.rstrip(chr(sys.maxunicode))
    if not stem:
        return f"{column} >= ?", (prefix,)
    following = "\ue000" if stem[-1] == "\ud7ff" else chr(ord(stem[-1]) + 1)  # surrogates are not text
    return f"{column} >= ? AND {column} < ?", (prefix, stem[:-1] + following)


# Neither database lets a connection cross a fork, so each is closed before one and reopened when next needed.
_OPEN: "weakref.WeakSet[SqlStore]" = weakref.WeakSet()
_forking = threading.local()


def _before_fork() -> None:
    _forking.stores = []
    for store in list(_OPEN):
        store._lock.acquire()
        _forking.stores.append(store)
        store._disconnect()


def _after_fork() -> None:
    while _forking.stores:
        _forking.stores.pop()._lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
