"""Where a runtime keeps its state: in memory, in SQLite or in PostgreSQL."""

from latticework.runtimes.stores.base import Store
from latticework.runtimes.stores.memory import MemoryStore
from latticework.spec.errors import UsageError

_POSTGRES = ("postgresql", "postgres")


def require_postgres(url: str) -> None:
    if url.partition("://")[0] not in _POSTGRES:
        raise UsageError("a PostgreSQL URL reads postgresql://host/db")
    try:
        import psycopg  # noqa: F401
    except ImportError as error:
        raise UsageError("PostgreSQL needs psycopg: pip install 'latticework[postgres]'") from error


def open_store(url: str | None, *, read_only: bool = False) -> Store:
    """`read_only` neither makes nor migrates one. Then only its log and its tables of records can be read."""
    if url is None:
        return MemoryStore()
    scheme, _, rest = str(url).partition("://")
    if scheme == "sqlite" and rest.startswith("/") and rest != "/":
        from latticework.runtimes.stores.sqlite import SqliteStore

        return SqliteStore(rest[1:], read_only)
    if scheme in _POSTGRES:
        require_postgres(url)
        from latticework.runtimes.stores.postgres import PostgresStore

        return PostgresStore(url, read_only)
    # The URL is not repeated, as it may hold a password.
    raise UsageError("a store's URL is sqlite:///relative.db, sqlite:////absolute.db or postgresql://host/db")
