"""The store on a real PostgreSQL, which `--postgres` names. Each check has a schema of its own there."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import product
from random import Random
from typing import Any
from unittest.mock import patch
from urllib.parse import quote
from uuid import uuid4

import psycopg

from latticework.proofs.shell.stores import keeps_what_is_put
from latticework.runtimes.errors import StoreError
from latticework.runtimes.stores import open_store
from latticework.runtimes.stores.postgres import options_in
from latticework.spec.errors import UsageError

_LEFT_BEHIND = """
    SELECT name FROM pg_prepared_statements UNION ALL SELECT name FROM pg_settings WHERE source = 'session'"""


@contextmanager
def scratch(url: str) -> Iterator[str]:
    """The URL of an empty schema. Nothing else is on its search path, so no store of the user's is found."""
    name = f"latticework_scratch_{uuid4().hex}"
    _execute(url, f"CREATE SCHEMA {name}")
    try:
        yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{name}"  # the last `options` counts
    finally:
        _execute(url, f"DROP SCHEMA {name} CASCADE")


def _execute(url: str, statement: str) -> None:
    options: dict[str, Any] = {"connect_timeout": 10} | options_in(url)
    try:
        with psycopg.connect(autocommit=True, **options) as connection:
            connection.execute(statement)
    except psycopg.Error as error:
        raise UsageError(f"--postgres: cannot {statement}: {error}") from error


def on_postgres(url: str, random: Random, sections: int) -> Iterator[str]:
    with scratch(url) as empty:
        yield from keeps_what_is_put(empty, random, sections)


def nothing_is_left_behind(url: str) -> Iterator[str]:
    """A pooler is known by its greeting, which has another process id than the server's."""
    with scratch(url) as empty:
        with _watched() as connections, suppress(StoreError):
            open_store(empty, read_only=True).close()
            yield "a reader makes a store"
        if not all(each.closed for each in connections):
            yield "a store that could not be opened keeps its connection"
        for greeting in (0, 2**31 - 1):
            with (
                patch.object(psycopg.ConnectionInfo, "backend_pid", greeting),
                _watched() as connections,
                closing(open_store(empty)) as store,
            ):
                with store.atomic():
                    store.put("table", "name", store.head().clock)
                left = [name for each in connections for (name,) in each.execute(_LEFT_BEHIND)]
            yield from (f"behind a pooler, the next client is left with {name}" for name in left)


def passwords_stay_passwords(length: int) -> Iterator[str]:
    """Messages show the host, the port and the database."""
    for letters, host in product(product("x7@/", repeat=length), ("host", "host:5432")):
        password = "".join(letters)
        url = f"postgresql://ann:{quote(password, safe='')}@{host}/db"
        if options_in(url)["password"] != password:
            yield f"{url} gives another password"
        with suppress(UsageError):
            options = options_in(url := f"postgresql://ann:{password}@{host}/db")
            if set("x7") & {*"".join(value for name, value in options.items() if name != "password")}:
                yield f"{url} is read as {options}"


@contextmanager
def _watched() -> Iterator[list[psycopg.Connection[Any]]]:
    connections, connect = list[psycopg.Connection[Any]](), psycopg.connect

    def noted(**options: Any) -> psycopg.Connection[Any]:
        connections.append(connect(**options))
        return connections[-1]

    with patch.object(psycopg, "connect", noted):
        yield connections
