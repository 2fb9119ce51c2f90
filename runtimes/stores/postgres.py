"""A store in PostgreSQL, for agents on many machines. Writers take turns on a lock of the head's table.

A commit is two round trips: one locks and reads, and the other writes and commits. Behind a pooler, no
setting or plan outlives a database transaction, as the server's connection then goes to another client.
"""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import quote

from latticework.runtimes.errors import StoreError
from latticework.runtimes.stores.schema import TABLES
from latticework.runtimes.stores.sessions import Statement
from latticework.runtimes.stores.sql import LOOK, PATIENCE, Rows, SqlStore
from latticework.spec.errors import UsageError

# The URL wins over these. With them, a server that has vanished is an error within a minute, not a hang.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 20,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 45_000,
}
_TIME_LIMITS = {
    "lock_timeout": f"{PATIENCE}s",
    # A client that freezes inside a commit is cut off before those waiting behind it lose patience.
    "idle_in_transaction_session_timeout": f"{PATIENCE - 10}s",
}
# In the URL's `options`. A pooler would refuse these or drop them, so they are set by a statement.
_SETTING = re.compile(rf"(?<!\S)(?:-c\s*|--)({'|'.join(['search_path', *_TIME_LIMITS])})=((?:\\.|\S)*)")

# Unlike a row's lock, this one is granted in order of asking and writes nothing. It lets readers through.
_LOCK = "LOCK TABLE latticework_head IN EXCLUSIVE MODE"
_DURABLY = (
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
)
_FIRST_STORE_ON_THE_PATH = """
    SELECT quote_ident(nspname)
    FROM pg_namespace n JOIN pg_class c ON relnamespace = n.oid JOIN pg_attribute ON attrelid = c.oid
    WHERE nspname = ANY(current_schemas(false))
    AND relname = 'latticework_head' AND attname = 'schema_version'
    ORDER BY array_position(current_schemas(false), nspname) LIMIT 1"""
_NAMED_LIKE_OURS = """
    SELECT relname FROM pg_namespace n JOIN pg_class ON relnamespace = n.oid
    WHERE nspname = current_schema() AND starts_with(relname, 'latticework_')"""
# PostgreSQL passes over a schema that the role may not use.
_HIDDEN = r"""
    SELECT quote_ident(nspname) FROM pg_namespace n JOIN pg_class ON relnamespace = n.oid
    WHERE relname = 'latticework_head' AND NOT has_schema_privilege(n.oid, 'USAGE')
    AND quote_ident(nspname) = ANY(regexp_split_to_array(current_setting('search_path'), '\s*,\s*'))"""
# The default search path begins with "$user", so it shows each role another schema.
_OF_ANOTHER_ROLE = """
    SELECT quote_ident(nspname) FROM pg_namespace n JOIN pg_class ON relnamespace = n.oid
    JOIN pg_roles ON rolname = nspname
    WHERE relname = 'latticework_head' AND nspname != current_user
    AND strpos(current_setting('search_path'), '$user') > 0"""
_IDLE = pq.TransactionStatus.IDLE
_CREATION_LOCK = int.from_bytes(b"Latt")


def options_in(url: str) -> dict[str, Any]:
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


class _Connection:
    """Sends several statements as one text, which is one round trip."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.driver = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
        self.close, self._cursor = self.driver.close, self.driver.cursor()
        self._quote = pq.Escaping(self.driver.pgconn).escape_literal
        self._templates: dict[str, bytes] = {}
        try:
            ((pid,),) = self._rows(b"SELECT pg_backend_pid()")
        except BaseException:
            self.close()
            raise
        # A pooler greets us with a process id of its own making. Behind one, nothing may stay on the server.
        self._is_direct = pid == self.driver.info.backend_pid
        self._settings: Sequence[bytes] = ()

    def send(self, settings: Sequence[bytes], statements: Sequence[Statement]) -> Rows:
        texts = []
        if settings is not self._settings and self.driver.pgconn.transaction_status == _IDLE:
            if self._is_direct:
                self._rows(b";".join(b"SET " + each for each in settings))
                self._settings = settings
            else:
                texts = [b"SET LOCAL " + each for each in settings]
        for sql, parameters in statements:
            if sql not in self._templates:
                self._learn(sql, len(parameters), texts)
            texts.append(self._templates[sql] % tuple(map(self._literal, parameters)))
        return self._rows(b";".join(texts))

    def _learn(self, sql: str, count: int, texts: list[bytes]) -> None:
        template = sql.replace("%", "%%").replace("?", "%b")
        if self._is_direct and sql.startswith(("SELECT", "INSERT", "UPDATE", "DELETE")):
            name = f"latticework_{len(self._templates)}"
            numbered = template.encode() % tuple(b"$%d" % (place + 1) for place in range(count))
            texts.append(b"PREPARE %b AS %b" % (name.encode(), numbered))
            template = f"EXECUTE {name}" + (f"({', '.join(['%b'] * count)})" if count else "")
        self._templates[sql] = template.encode()

    def _literal(self, value: int | str) -> bytes:
        if isinstance(value, int):
            return b"%d" % value
        if "\0" in value:  # libpq would end the text there
            raise psycopg.DataError("PostgreSQL cannot hold a NUL in a text")
        return self._quote(value.encode())

    def _rows(self, text: bytes) -> Rows:
        cursor = self._cursor.execute(text)
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []


class PostgresStore(SqlStore):
    driver_error = psycopg.Error
    batch = 500
    begin_writing = "BEGIN ISOLATION LEVEL READ COMMITTED"
    begin_migrating = "BEGIN ISOLATION LEVEL READ COMMITTED; LOCK TABLE latticework_head"
    begin_creating = f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_CREATION_LOCK})"
    # An export is as slow as its file, and holds nobody up.
    begin_reading = (
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0"
    )

    def __init__(self, url: str, read_only: bool = False) -> None:
        self._options: dict[str, Any] = {**_DEFAULTS, **options_in(url), "client_encoding": "UTF8"}
        name, host = self._options.get("dbname", "(default)"), self._options.get("host", "this machine")
        super().__init__(f"the PostgreSQL database {name} on {host}", read_only)
        written = self._options.get("options", "")
        given = {name: re.sub(r"\\(.)", r"\1", value) for name, value in _SETTING.findall(written)}
        if given:
            self._options["options"] = _SETTING.sub("", written).strip()
        limits = [f"{name} = {quote(given.get(name, ours))}".encode() for name, ours in _TIME_LIMITS.items()]
        self._settings = limits
        try:
            self._settings = [*limits, f"search_path = {self._schema(given.get('search_path'))}".encode()]
            self._schema_version() if read_only else self._migrate()
        except BaseException:
            self.close()
            raise

    def _schema(self, search_path: str | None) -> str:
        """Where the store is. It is made only if the search path shows none."""
        if self._query("SHOW server_encoding") != [("UTF8",)]:
            raise StoreError(f"{self._place} is not encoded in UTF8. Nothing was changed.")
        with self._section(self.begin_creating):
            if search_path is not None:
                self._query("SELECT set_config('search_path', ?, true)", search_path)
            if not self._query(_FIRST_STORE_ON_THE_PATH):
                self._create()
            return str(self._query(_FIRST_STORE_ON_THE_PATH)[0][0])

    def _create(self) -> None:
        for (schema,) in self._query(_HIDDEN):
            raise StoreError(
                f"{self._place} has a store in the schema {schema}, which this role may not use. "
                f"Nothing was changed. GRANT USAGE ON SCHEMA {schema}, or take it off the search path."
            )
        for (schema,) in self._query(_OF_ANOTHER_ROLE):
            raise StoreError(
                f"{self._place} has a store in the schema {schema}, which only the role of that name finds. "
                f"Nothing was changed. To share it, end the URL with ?options=-csearch_path%3D{schema}. "
                "For a separate store, name another schema there."
            )
        if self._query(_NAMED_LIKE_OURS):
            raise StoreError(
                f"{self._place} has latticework_ tables of another program. Nothing was changed."
            )
        if self._read_only:
            raise self._missing()
        for statement in TABLES:
            self._query(statement.format(name='TEXT COLLATE "C"', keyed="", id="BIGINT"))

    def _begin(self, begin: str, cells: Collection[str]) -> None:
        if begin is self.begin_writing:
            for sql in (begin, _DURABLY, _LOCK):
                self._write(sql)
            self.look(cells)
        else:
            self._query(begin)

    def _connect(self) -> _Connection:
        return _Connection(self._options)

    def _send(self, connection: _Connection, statements: Sequence[Statement]) -> Rows:
        return connection.send(self._settings, statements)

    def _look_at_many(self, cells: Collection[str]) -> Rows:
        sql = f"{LOOK} name = ANY(ARRAY(SELECT json_array_elements_text(?::json)))"
        return self._query(sql, json.dumps(list(cells)))

    def _is_lost(self, connection: _Connection) -> bool:
        return connection.driver.closed

    def _may_have_committed(self, connection: _Connection, error: psycopg.Error) -> bool:
        return connection.driver.closed
