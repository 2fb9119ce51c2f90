"""PostgreSQL's own transactions, on a scratch table: plain SELECT to read, and an upsert to write."""

import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from latticework.spec.errors import UsageError

Connection = psycopg.Connection[Any]

# The URL wins over these. With them, a server that has vanished is an error, and not a hang.
_DEFAULTS = {"connect_timeout": 10, "tcp_user_timeout": 20_000, "application_name": "latticework conform"}
_URL = re.compile(r"(postgres(?:ql)?://)(?:([^:@/?]*)(?::[^@/?]*)?@)?([^@?]*)(?:\?([^@]*))?")
_SECRET = re.compile(r"password|secret|scram_\w+_key")
MALFORMED = "the URL must read postgresql://user:password@host/db, with any other @ / ? as %40 %2F %3F"


class Table:
    """The scratch table, and the connections to it. They are kept, as a schedule is quicker than a login."""

    def __init__(self, url: str) -> None:
        # Neither the URL nor the driver's complaint is quoted, as either may hold part of a password.
        if not _URL.fullmatch(url):
            raise UsageError(MALFORMED)
        try:
            self._options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except (psycopg.Error, ValueError):
            raise UsageError(MALFORMED) from None
        self.url, self.isolation = url, ""
        self.name = f"latticework_conform_{secrets.token_hex(6)}"
        self.idle: list[Connection] = []
        self._all: list[Connection] = []

    def connection(self) -> Connection:
        with suppress(IndexError):
            return self.idle.pop()
        connection = self.connect()
        self._all.append(connection)
        with suppress(psycopg.errors.InsufficientPrivilege):  # it only saves time
            connection.execute("SET deadlock_timeout = '50ms'")
        return connection

    def connect(self) -> Connection:
        return psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)

    def drop(self) -> None:
        """An interrupted run leaves transactions open, and they would hold up the drop."""
        for connection in self._all:
            with suppress(psycopg.Error):
                connection.cancel()
        for connection in self._all:
            with suppress(psycopg.Error):
                connection.rollback()
            connection.close()
        try:
            with self.connect() as connection:
                connection.execute(f"SET lock_timeout = '20s'; DROP TABLE IF EXISTS {self.name}")
        except psycopg.Error as error:
            raise OSError(f"the scratch table {self.name} is left for you to drop: {_said(error)}") from None


@contextmanager
def scratch_table(url: str, isolation: str | None) -> Iterator[Table]:
    """With no isolation level, the server's default is used: what a program gets if it does not ask."""
    table = Table(url)
    try:
        connection = table.connection()
    except psycopg.Error as error:
        raise UsageError(f"cannot connect to {without_secrets(url)}: {_said(error)}") from None
    try:
        try:
            default = connection.execute("SHOW default_transaction_isolation").fetchall()[0][0]
            connection.execute(f"CREATE UNLOGGED TABLE {table.name} (cell text PRIMARY KEY, value text)")
        except psycopg.Error as error:
            connection.close()
            table.name = "" if error.sqlstate else table.name  # the server said no, so there is no table
            raise UsageError(
                f"cannot make a scratch table in {without_secrets(url)}: {_said(error)}"
            ) from None
        table.isolation = isolation or default.replace("uncommitted", "committed")  # the same, in PostgreSQL
        table.idle.append(connection)
        yield table
    finally:
        if table.name:
            table.drop()


def without_secrets(url: str) -> str:
    """The URL as it can be shown. Without a password, libpq looks in PGPASSWORD and ~/.pgpass."""
    parts = _URL.fullmatch(url)
    assert parts is not None
    scheme, user, place, query = parts.groups("")
    kept = [each for each in query.split("&") if each and not _SECRET.search(unquote(each.partition("=")[0]))]
    return f"{scheme}{user}{'@' * bool(user)}{place}{'?' * bool(kept)}{'&'.join(kept)}"


def _said(error: psycopg.Error) -> str:
    return str(error).partition("\n")[0]


class PostgresAdapter:
    refusals = (psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected)

    def __init__(self, table: Table) -> None:
        self.table = table
        connection = table.connection()
        connection.execute(f"DELETE FROM {table.name}")
        table.idle.append(connection)

    def begin(self, agent: str) -> Connection:
        connection = self.table.connection()
        connection.execute(f"BEGIN ISOLATION LEVEL {self.table.isolation}")
        return connection

    def read(self, tx: Connection, cell: str) -> Any:
        row = tx.execute(f"SELECT value FROM {self.table.name} WHERE cell = %s", [cell]).fetchone()
        return row[0] if row else None

    def write(self, tx: Connection, cell: str, value: str) -> None:
        upsert = "VALUES (%s, %s) ON CONFLICT (cell) DO UPDATE SET value = excluded.value"
        tx.execute(f"INSERT INTO {self.table.name} {upsert}", [cell, value])

    def commit(self, tx: Connection, writes: Mapping[str, str]) -> None:
        for cell, value in writes.items():
            self.write(tx, cell, value)
        tx.commit()
        self.table.idle.append(tx)

    def abort(self, tx: Connection) -> None:
        tx.rollback()
        self.table.idle.append(tx)
