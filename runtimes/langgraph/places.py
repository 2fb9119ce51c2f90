"""Where the processes that share a store coordinate, if nobody says: beside its file, or in its database."""

import asyncio
import sys
from typing import Any
from urllib.parse import quote, urlencode

from langgraph.store.base import BaseStore
from langgraph.store.base.batch import AsyncBatchedBaseStore
from langgraph.store.memory import InMemoryStore

from latticework.runtimes.waiting.modes import Awaiting, Mode
from latticework.spec.errors import UsageError

SUFFIX = ".latticework"
_FILE = "SELECT file FROM pragma_database_list WHERE name = 'main'"
_SCHEMA = (
    "SELECT (SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = 'store'::regclass),"
    " current_schemas(false) = '{public}'"
)


def is_sqlite(store: BaseStore) -> bool:
    return _is(store, "langgraph.store.sqlite.base", "BaseSqliteStore")


def is_postgres(store: BaseStore) -> bool:
    return _is(store, "langgraph.store.postgres.base", "BasePostgresStore")


def is_known(store: BaseStore) -> bool:
    return isinstance(store, InMemoryStore) or is_sqlite(store) or is_postgres(store)


async def url_for(mode: Mode, store: Any) -> str | None:
    """None for a store in memory. It is asked when first used, as an async one cannot be asked sooner."""
    if not (is_sqlite(store) or is_postgres(store)):
        return None
    if not isinstance(store, AsyncBatchedBaseStore):
        return _beside_file(store) if is_sqlite(store) else _in_database(store)
    locate = _abeside_file if is_sqlite(store) else _ain_database
    if isinstance(mode, Awaiting):
        return await locate(store)
    if _runs_here(store.loop):  # type: ignore[attr-defined]
        raise UsageError("a sync call of an async store would block its event loop; use its async methods")
    return asyncio.run_coroutine_threadsafe(locate(store), store.loop).result()  # type: ignore[attr-defined]


def _runs_here(loop: asyncio.AbstractEventLoop) -> bool:
    try:
        return asyncio.get_running_loop() is loop
    except RuntimeError:
        return False


def _is(store: BaseStore, module: str, name: str) -> bool:
    """Each of these is a package of its own, which is loaded if the store is of its kind."""
    return module in sys.modules and isinstance(store, getattr(sys.modules[module], name))


def _beside_file(store: Any) -> str | None:
    with store.lock:
        return _sqlite_url(store.conn.execute(_FILE).fetchone()[0])


async def _abeside_file(store: Any) -> str | None:
    async with store.lock, store.conn.execute(_FILE) as cursor:
        return _sqlite_url((await cursor.fetchone())[0])


def _sqlite_url(file: str) -> str | None:
    return f"sqlite:///{file}{SUFFIX}" if file else None


def _in_database(store: Any) -> str:
    from psycopg.rows import tuple_row

    with store.conn.connection() if hasattr(store.conn, "getconn") else store.lock as lent:
        connection = store.conn if lent is True else lent
        return _postgres_url(
            connection, *connection.cursor(row_factory=tuple_row).execute(_SCHEMA).fetchone()
        )


async def _ain_database(store: Any) -> str:
    from psycopg.rows import tuple_row

    async with store.conn.connection() if hasattr(store.conn, "getconn") else store.lock as lent:
        connection = lent or store.conn
        cursor = await connection.cursor(row_factory=tuple_row).execute(_SCHEMA)
        return _postgres_url(connection, *await cursor.fetchone())


def _postgres_url(connection: Any, schema: str, is_default: bool) -> str:
    """The schema is the one that holds the store's table, whichever role or search path has led there."""
    given = connection.info.get_parameters()
    given |= {"password": connection.info.password} if connection.info.password else {}
    if not is_default:
        path = schema.replace("\\", "\\\\").replace(" ", "\\ ")
        given["options"] = f"{given.get('options', '')} -csearch_path={path}".strip()
    return f"postgresql://?{urlencode(given, quote_via=quote)}"
