"""A store in one SQLite file, for the threads and processes of one machine."""

import json
import os
import sqlite3
import time
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from pathlib import Path

from latticework.runtimes.errors import StoreError
from latticework.runtimes.stores.schema import TABLES
from latticework.runtimes.stores.sessions import Statement
from latticework.runtimes.stores.sql import LOOK, PATIENCE, Rows, SqlStore
from latticework.spec.errors import UsageError

APPLICATION_ID = int.from_bytes(b"Latt")
LONGEST_WAL = 1 << 20  # bytes in the write-ahead log, past which a checkpoint folds it into the file
# With these, the commit's last frame never reached the write-ahead log.
_NOT_WRITTEN = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_BUSY")


class SqliteStore(SqlStore):
    driver_error = sqlite3.Error
    begin_writing = begin_migrating = "BEGIN IMMEDIATE"
    begin_reading = "BEGIN"

    def __init__(self, path: str, read_only: bool = False) -> None:
        if path == ":memory:":
            raise UsageError("for a store in memory, leave `url` out")
        if "?" in path or "\0" in path or path.endswith("/"):
            raise UsageError("a SQLite URL ends in the name of a file, with no `?` options and no NUL")
        self._path = Path(path).absolute()
        self._wal = f"{os.path.realpath(path)}-wal"
        super().__init__(f"the SQLite database {self._path}", read_only)
        try:
            if read_only:
                self._open_to_read()
                return
            self._look_first()
            self._mode = "rwc"
            self._prepare()
        except OSError as error:
            raise StoreError(f"{self._place} cannot be opened: {error.strerror}") from error
        except BaseException:
            self.close()
            raise
        self._mode = "rw"  # if the file vanishes, that is an error and not an empty store

    def _look_first(self) -> None:
        """Refuses the files that a connection which may write would change before it could refuse them."""
        if not self._path.parent.is_dir():
            raise StoreError(f"{self._place} cannot be made: there is no folder {self._path.parent}")
        if not self._path.is_file():
            return
        if self._path.stat().st_size == 1:  # SQLite takes this for an empty file
            raise self._foreign()
        if Path(self._wal).exists():  # closing would fold the log into the file
            self._mode = "ro"
            if not self._is_blank():
                self._require_ours()
            self._sessions.disconnect()

    def _open_to_read(self) -> None:
        """With no log to fold in, it connects as a writer: only those clear away the files they make."""
        if not self._path.is_file():
            raise StoreError(f"there is no SQLite database at {self._path}")
        self._mode = "ro" if Path(self._wal).exists() or self._path.stat().st_size <= 1 else "rw"
        if self._is_blank():
            raise self._missing()
        self._require_ours()

    def _prepare(self) -> None:
        if self._is_blank():
            self._query("PRAGMA page_size = 1024")  # a commit writes two whole pages, and its rows are small
            with self.atomic():
                if self._is_blank():
                    self._query(f"PRAGMA application_id = {APPLICATION_ID}")
                    for statement in TABLES:
                        self._query(statement.format(name="TEXT", keyed="WITHOUT ROWID", id="INTEGER"))
        self._require_ours()
        self._use_wal()
        self._migrate()

    def _require_ours(self) -> None:
        if self._query("PRAGMA application_id") != [(APPLICATION_ID,)]:
            raise self._foreign()
        self._schema_version()

    def _foreign(self) -> StoreError:
        return StoreError(f"{self._place} belongs to another program. Nothing was changed.")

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
        connection = sqlite3.connect(
            uri, timeout=PATIENCE, uri=True, isolation_level=None, check_same_thread=False
        )
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync stops short of the disk
            connection.execute(f"PRAGMA query_only = {self._read_only}")
            connection.execute("PRAGMA wal_autocheckpoint = 0")
            connection.execute(f"PRAGMA journal_size_limit = {LONGEST_WAL}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _begin(self, begin: str, cells: Collection[str]) -> None:
        """SQLite's own checkpoints run beside other writers, which before 3.51.3 can corrupt the file (the
        WAL-reset bug). So a checkpoint is made here, from a second connection, while no writer can commit.
        """
        self._query(begin)
        if begin is self.begin_writing and self._wal_size() > LONGEST_WAL:
            # If it fails, the log only grows until the next one.
            with suppress(sqlite3.Error), closing(self._connect()) as other:
                other.execute("PRAGMA wal_checkpoint(PASSIVE)")
            self._query("ROLLBACK")  # only a transaction that begins after it starts the log afresh
            self._query(begin)

    def _wal_size(self) -> int:
        try:
            return os.stat(self._wal).st_size  # noqa: PTH116  (a Path costs more than the call)
        except OSError:
            return 0

    def _send(self, connection: sqlite3.Connection, statements: Sequence[Statement]) -> Rows:
        (statement,) = statements
        return connection.execute(*statement).fetchall()

    def _look_at_many(self, cells: Collection[str]) -> Rows:
        return self._query(f"{LOOK} name IN (SELECT value FROM json_each(?))", json.dumps(list(cells)))

    def _may_have_committed(self, connection: sqlite3.Connection, error: sqlite3.Error) -> bool:
        return getattr(error, "sqlite_errorname", "") not in _NOT_WRITTEN
