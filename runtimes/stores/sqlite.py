"""A store in one SQLite file, for the threads and processes of one machine."""

import json
import sqlite3
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from latticework.runtimes.errors import StoreError
from latticework.runtimes.stores.sql import LOOK, PATIENCE, TABLES, Rows, SqlStore
from latticework.spec.errors import UsageError

APPLICATION_ID = int.from_bytes(b"Latt")
# With these, the commit's last frame never reached the write-ahead log.
_NOT_WRITTEN = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_BUSY")


class SqliteStore(SqlStore):
    driver_error = sqlite3.Error
    begin_writing = "BEGIN IMMEDIATE"
    begin_reading = "BEGIN"

    def __init__(self, path: str) -> None:
        if path == ":memory:":
            raise UsageError("for a store in memory, leave `url` out")
        self._path = Path(path).absolute()
        self._mode = "rwc"
        super().__init__(f"the SQLite database {self._path}")
        if not self._path.parent.is_dir():
            raise StoreError(f"{self._place} cannot be made: there is no folder {self._path.parent}")
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise
        self._mode = "rw"  # if the file vanishes, that is an error and not an empty store

    def _prepare(self) -> None:
        if self._is_blank():
            self._query("PRAGMA page_size = 1024")  # a commit writes two whole pages, and its rows are small
            with self.atomic():
                if self._is_blank():
                    self._query(f"PRAGMA application_id = {APPLICATION_ID}")
                    for statement in TABLES:
                        self._query(statement.format(name="TEXT", keyed="WITHOUT ROWID", id="INTEGER"))
        if self._query("PRAGMA application_id") != [(APPLICATION_ID,)]:
            raise StoreError(f"{self._place} belongs to another program. Nothing was changed.")
        self._require_schema()
        self._use_wal()

    def _is_blank(self) -> bool:
        sql = "SELECT * FROM pragma_application_id, pragma_user_version, (SELECT count(*) FROM sqlite_master)"
        return self._query(sql) == [(0, 0, 0)]

    def _use_wal(self) -> None:
        """Switching does not wait for other connections as a write does, so the waiting is done here."""
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                self._query("PRAGMA journal_mode = WAL")
                return
            except StoreError as error:
                busy = getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_BUSY")
                if not busy or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _connect(self) -> sqlite3.Connection:
        uri = f"{self._path.as_uri()}?mode={self._mode}"
        connection = sqlite3.connect(uri, PATIENCE, uri=True, isolation_level=None, check_same_thread=False)
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync stops short of the disk
        except sqlite3.Error:
            connection.close()
            raise
        self._cursor = connection.cursor()
        return connection

    def _send(self, sql: str, parameters: Sequence[Any]) -> Rows:
        return self._cursor.execute(sql, parameters).fetchall()

    def _look_at_many(self, cells: Collection[str]) -> Rows:
        return self._query(f"{LOOK} IN (SELECT value FROM json_each(?))", json.dumps(list(cells)))

    def _may_have_committed(self, error: sqlite3.Error) -> bool:
        return getattr(error, "sqlite_errorname", "") not in _NOT_WRITTEN
