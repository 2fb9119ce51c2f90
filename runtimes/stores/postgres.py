"""A store in PostgreSQL, for agents on many machines. Writers take turns on a lock of the head row."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from latticework.runtimes.errors import StoreError
from latticework.runtimes.stores.sql import LOOK, PATIENCE, TABLES, Rows, SqlStore
from latticework.spec.errors import UsageError

# The URL wins over these. With them, a server that has vanished is an error within a minute, not a hang.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 20,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 45_000,
}
_SETTINGS = (
    f"SET lock_timeout = '{PATIENCE}s';"
    # A client that freezes inside a commit is cut off before those waiting behind it lose patience.
    f" SET idle_in_transaction_session_timeout = '{PATIENCE - 10}s';"
    " SELECT set_config('synchronous_commit', 'on', false)"
    " WHERE current_setting('synchronous_commit') = 'off'"
)
_OUR_COLUMNS = (
    "SELECT table_name || '.' || column_name FROM information_schema.columns"
    " WHERE table_schema = current_schema() AND starts_with(table_name, 'latticework_')"
)
_CREATION_LOCK = int.from_bytes(b"Latt")


def _options_in(url: str) -> dict[str, Any]:
    """A bare @ or / in a password makes part of it the host, port or database, which messages would show."""
    with suppress(psycopg.Error, UnicodeError):  # the driver's message may quote the password
        options = conninfo_to_dict(url)
        path = url.partition("://")[2].partition("/")[2].partition("?")[0]
        host, port = str(options.get("host", "")), str(options.get("port", ""))
        if (
            "@" not in path
            and (host.startswith("/") or "@" not in host[1:])
            and not port.strip("0123456789,")
        ):
            return options
    raise UsageError(
        "the PostgreSQL URL is malformed; it reads postgresql://user:password@host:port/db, "
        "with %40 for an @ and %2F for a / inside any of these"
    )


class PostgresStore(SqlStore):
    driver_error = psycopg.Error
    begin_writing = "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT FROM latticework_head FOR UPDATE"
    # Changing the table needs this lock, and asking for it while holding the head row could deadlock.
    begin_migrating = "BEGIN ISOLATION LEVEL READ COMMITTED; LOCK TABLE latticework_head"
    # An export is as slow as its file, and holds nobody up.
    begin_reading = (
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0"
    )

    def __init__(self, url: str, read_only: bool = False) -> None:
        self._options: dict[str, Any] = {**_DEFAULTS, **_options_in(url), "client_encoding": "UTF8"}
        name, host = self._options.get("dbname", "(default)"), self._options.get("host", "this machine")
        super().__init__(f"the PostgreSQL database {name} on {host}", read_only)
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        if self._query("SHOW server_encoding") != [("UTF8",)]:
            raise StoreError(f"{self._place} is not encoded in UTF8. Nothing was changed.")
        self._query("BEGIN ISOLATION LEVEL READ COMMITTED")
        self._depth = 1  # `atomic` locks the head, which may not be there yet
        self._query("SELECT pg_advisory_xact_lock(?)", _CREATION_LOCK)
        columns = self._query(_OUR_COLUMNS)
        if not columns:
            if self._read_only:
                raise self._missing()
            for statement in TABLES:
                self._query(statement.format(name='TEXT COLLATE "C"', keyed="", id="BIGINT"))
        elif ("latticework_head.schema_version",) not in columns:
            raise StoreError(
                f"{self._place} has latticework_ tables of another program. Nothing was changed."
            )
        self._schema_version()
        self._query("COMMIT")
        self._depth = 0
        if not self._read_only:
            self._migrate()

    def _connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(autocommit=True, **self._options)
        try:
            connection.execute(_SETTINGS)
        except psycopg.Error:
            connection.close()
            raise
        return connection

    def _send(self, sql: str, parameters: Sequence[Any]) -> Rows:
        prepare = None if parameters else False  # some of these hold two statements
        cursor = self._connection.execute(sql.replace("?", "%s"), parameters or None, prepare=prepare)
        return cursor.fetchall() if cursor.description else []

    def _look_at_many(self, cells: Collection[str]) -> Rows:
        return self._query(f"{LOOK} = ANY(?)", list(cells))

    def _is_lost(self) -> bool:
        return bool(self._connection.closed)

    def _may_have_committed(self, error: psycopg.Error) -> bool:
        return self._is_lost()
