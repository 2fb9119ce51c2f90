"""What SQLite and PostgreSQL share: the statements, and sections as database transactions."""

import sys
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain
from typing import Any

import msgspec

from latticework.runtimes.errors import OutcomeUnknown, StoreError
from latticework.runtimes.records import UNWRITTEN, Entry, Head, Version
from latticework.runtimes.stores.base import Store
from latticework.runtimes.stores.schema import MIGRATIONS, SCHEMA_VERSION
from latticework.runtimes.stores.sessions import Session, Sessions, Statement
from latticework.runtimes.values import plain
from latticework.spec.immutable import replace

PATIENCE = 30  # seconds to wait for another writer
PAGE = 1000  # entries fetched at a time

# The clock is read off the log, so that a commit need not write the head as well.
_HEAD_OF_ANY_VERSION = (
    "SELECT coalesce((SELECT max(id) FROM latticework_log), horizon), horizon, retractions, registry"
)
_HEAD = f"{_HEAD_OF_ANY_VERSION}, runtime, prefix_lengths"
LOOK = (
    f"{_HEAD}, name, value, writer, changes, agent, restored, front"
    " FROM latticework_head LEFT JOIN latticework_cells ON"
)
_LOOK_AT_ONE = f"{LOOK} name = ?"
_PUT_HEAD = (
    "UPDATE latticework_head SET horizon = ?, retractions = ?, registry = ?, runtime = ?, prefix_lengths = ?"
)
_PUT_CELL = (
    "INSERT INTO latticework_cells VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET"
    " value = excluded.value, writer = excluded.writer, changes = excluded.changes, agent = excluded.agent,"
    " restored = excluded.restored, front = excluded.front"
)
_PUT = (
    "INSERT INTO latticework_records VALUES (?, ?, ?)"
    " ON CONFLICT (kind, key) DO UPDATE SET record = excluded.record"
)
_SCAN = "SELECT key, record FROM latticework_records WHERE kind = ? AND"

_encode = msgspec.json.Encoder(enc_hook=plain).encode
_decode_entry = msgspec.json.Decoder(Entry).decode
Rows = list[Any]


class SqlStore(Store):
    driver_error: type[Exception]
    begin_writing: str
    begin_reading: str
    begin_migrating: str
    batch = 0  # how many writes may wait, to go in one round trip with the next read or the commit

    def __init__(self, place: str, read_only: bool) -> None:
        self._place = place  # for messages, so without a password
        self._read_only = read_only
        self._look_at_head = f"{_HEAD_OF_ANY_VERSION if read_only else _HEAD} FROM latticework_head"
        self._sessions = Sessions()
        self._held = self._sessions.held
        self._closed = False

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _send(self, connection: Any, statements: Sequence[Statement]) -> Rows:
        """The rows of the last."""

    @abstractmethod
    def _look_at_many(self, cells: Collection[str]) -> Rows: ...

    @abstractmethod
    def _may_have_committed(self, connection: Any, error: Any) -> bool: ...

    def _is_lost(self, connection: Any) -> bool:
        return False

    # Statements

    def _query(self, sql: str, *parameters: Any) -> Rows:
        if session := self._held.session:
            statements, session.unsent = [*session.unsent, (sql, parameters)], []
            return self._run(session, statements)
        session = self._sessions.take()
        try:
            return self._run(session, [(sql, parameters)])
        finally:
            session.lock.release()

    def _write(self, sql: str, *parameters: Any) -> Session:
        session = self._held.session
        assert session, "a method that writes needs `atomic`"
        if len(session.unsent) < self.batch:
            session.unsent.append((sql, parameters))
        else:
            self._query(sql, *parameters)
        return session

    def _run(self, session: Session, statements: Sequence[Statement]) -> Rows:
        # Until a section has begun nothing is written, so a connection that died while idle is just replaced.
        may_retry = session.connection is not None and not session.depth
        try:
            if session.connection is None:
                if self._closed or session.depth:
                    raise StoreError(f"the connection to {self._place} is closed")
                session.connection = self._connect()
            return self._send(session.connection, statements)
        except self.driver_error as error:
            in_doubt = statements[-1][0] == "COMMIT" and self._may_have_committed(session.connection, error)
            may_retry = may_retry and self._is_lost(session.connection)
            session.disconnect()  # so that no later statement of a failed section can take effect
            if in_doubt:
                raise OutcomeUnknown(
                    f"{self._place} failed during a commit, which may or may not have happened: {error}"
                ) from error
            if not may_retry:
                raise StoreError(f"{self._place} failed, and nothing was changed: {error}") from error
        except BaseException:
            session.disconnect()
            raise
        return self._run(session, statements)

    # Sections

    def atomic(self, cells: Collection[str] = ()) -> AbstractContextManager[object]:
        return self._section(self.begin_writing, cells)

    def snapshot(self) -> AbstractContextManager[object]:
        return self._section(self.begin_reading)

    @contextmanager
    def _section(self, begin: str, cells: Collection[str] = ()) -> Iterator[None]:
        """A database transaction. Inside one, a section that writes is a savepoint."""
        writes, outer = begin is not self.begin_reading, self._held.session
        if outer and not writes:
            yield
            return
        session = self._sessions.take(to_write=writes, for_long=not writes)
        depth, has_ended = session.depth, False
        try:
            self._held.session = session
            self._write("SAVEPOINT section") if outer else self._begin(begin, cells)
            session.depth = depth + 1
            try:
                yield
            except BaseException:
                self._undo(session)
                has_ended = True
                raise
            if outer:
                self._write("RELEASE section")
            elif writes:
                self._query("COMMIT")
            else:
                self._undo(session)
            has_ended = True
        finally:
            if not has_ended:  # even if a signal cut it short
                session.disconnect()
            elif not outer:
                session.forget()
            session.depth, self._held.session = depth, outer
            session.lock.release()

    def _begin(self, begin: str, cells: Collection[str]) -> None:
        self._query(begin)

    def _undo(self, session: Session) -> None:
        session.forget()
        with suppress(StoreError):  # then the connection is closed, and the first error is the one to report
            if session.depth > 1:
                self._write("ROLLBACK TO section")
                self._write("RELEASE section")
            else:
                session.unsent = []
                self._query("ROLLBACK")

    def close(self) -> None:
        self._closed = True
        self._sessions.disconnect()

    # The schema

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
        if self._schema_version() < SCHEMA_VERSION:
            with self._section(self.begin_migrating):
                for statement in chain(*MIGRATIONS[self._schema_version() - 1 :]):
                    self._query(statement)
                self._query(f"UPDATE latticework_head SET schema_version = {SCHEMA_VERSION}")

    # Cells

    def head(self) -> Head:
        session = self._held.session
        head = (session and session.head) or _head(*self._query(self._look_at_head)[0])
        if session:
            session.head = head
        return head

    def look(self, cells: Collection[str] = ()) -> tuple[Head, dict[str, Version]]:
        session = self._held.session
        if session is None:
            return self._fetch(cells) if cells else (self.head(), {})
        if unknown := [cell for cell in cells if cell not in session.cells]:
            session.head, found = self._fetch(unknown)
            session.cells.update(found)
        return self.head(), {cell: session.cells[cell] for cell in cells}

    def _fetch(self, cells: Collection[str]) -> tuple[Head, dict[str, Version]]:
        rows = self._query(_LOOK_AT_ONE, *cells) if len(cells) == 1 else self._look_at_many(cells)
        return _seen(rows, dict.fromkeys(cells, UNWRITTEN))

    def under(self, prefix: str) -> tuple[Head, dict[str, Version]]:
        condition, ends = _starts_with("name", prefix)
        return _seen(self._query(f"{LOOK} {condition} ORDER BY name", *ends), {})

    def names(self, prefix: str = "") -> list[str]:
        condition, ends = _starts_with("name", prefix)
        rows = self._query(f"SELECT name FROM latticework_cells WHERE {condition} ORDER BY name", *ends)
        return [name for (name,) in rows]

    def put_head(self, head: Head) -> None:
        lengths = " ".join(map(str, head.prefix_lengths))
        self._write(_PUT_HEAD, head.horizon, head.retractions, head.registry, head.runtime, lengths)
        self._write("DELETE FROM latticework_log WHERE id <= ?", head.horizon).head = None

    def put_cell(self, cell: str, version: Version) -> None:
        value, writer, changes, agent, restored, line = msgspec.structs.astuple(version)
        session = self._write(_PUT_CELL, cell, value, writer, changes, agent, int(restored), " ".join(line))
        session.cells[cell] = version

    # The log

    def entry(self, id: int) -> Entry | None:
        rows = self._query("SELECT entry FROM latticework_log WHERE id = ?", id)
        return _decode_entry(rows[0][0]) if rows else None

    def entries(self, after: int = 0) -> Iterator[Entry]:
        sql = f"SELECT id, entry FROM latticework_log WHERE id > ? ORDER BY id LIMIT {PAGE}"
        while rows := self._query(sql, after):
            yield from (_decode_entry(text) for _, text in rows)
            after = rows[-1][0]

    def append(self, entry: Entry) -> None:
        session = self._write("INSERT INTO latticework_log VALUES (?, ?)", entry.id, _encode(entry).decode())
        session.head = session.head and replace(session.head, clock=entry.id)

    def amend(self, entry: Entry) -> None:
        self._write("UPDATE latticework_log SET entry = ? WHERE id = ?", _encode(entry).decode(), entry.id)

    # Tables of records

    def get(self, table: str, key: str, kind: Any = Any) -> Any:
        known = self._held.session.records if self._held.session else {}
        if (table, key) not in known:
            sql = "SELECT record FROM latticework_records WHERE kind = ? AND key = ?"
            rows = self._query(sql, table, key)
            known[table, key] = rows[0][0] if rows else None
        text = known[table, key]
        return None if text is None else msgspec.json.decode(text, type=kind)

    def put(self, table: str, key: str, record: Any) -> None:
        text = _encode(record).decode()
        self._write(_PUT, table, key, text).records[table, key] = text

    def delete(self, table: str, key: str) -> None:
        session = self._write("DELETE FROM latticework_records WHERE kind = ? AND key = ?", table, key)
        session.records[table, key] = None

    def scan(
        self, table: str, prefix: str = "", kind: Any = Any, limit: int | None = None
    ) -> list[tuple[str, Any]]:
        condition, ends = _starts_with("key", prefix)
        sql = f"{_SCAN} {condition} ORDER BY key LIMIT ?"
        return _records(self._query(sql, table, *ends, sys.maxsize if limit is None else limit), kind)

    def scan_back(self, table: str, prefix: str, below: str, limit: int) -> list[tuple[str, Any]]:
        sql = f"{_SCAN} key >= ? AND key < ? ORDER BY key DESC LIMIT ?"
        return _records(self._query(sql, table, prefix, prefix + below, limit), Any)


def _head(
    clock: int, horizon: int, retractions: int, registry: str, runtime: str = "", lengths: str = ""
) -> Head:
    prefix_lengths = tuple(map(int, lengths.split())) if lengths else ()
    return Head(clock, horizon, retractions, registry, runtime, prefix_lengths)


def _seen(rows: Rows, found: dict[str, Version]) -> tuple[Head, dict[str, Version]]:
    for _, _, _, _, _, _, name, value, writer, changes, agent, restored, line in rows:
        if name is not None:
            found[name] = Version(value, writer, changes, agent, bool(restored), tuple(line.split()))
    return _head(*rows[0][:6]), found


def _records(rows: Rows, kind: Any) -> list[tuple[str, Any]]:
    return [(key, msgspec.json.decode(text, type=kind)) for key, text in rows]


def _starts_with(column: str, prefix: str) -> tuple[str, tuple[str, ...]]:
    """As a range, which an index can serve and in which no character of the prefix is special."""
    stem = prefix.rstrip(chr(sys.maxunicode))
    if not stem:
        return f"{column} >= ?", (prefix,)
    following = "\ue000" if stem[-1] == "\ud7ff" else chr(ord(stem[-1]) + 1)  # surrogates are not text
    return f"{column} >= ? AND {column} < ?", (prefix, stem[:-1] + following)
