"""Empty stores to measure. Without a URL, PostgreSQL is a server of its own on loopback, which flushes."""

import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path

import psycopg

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from postgres import Server, find_binaries

Place = Callable[[], AbstractContextManager[str | None]]  # gives the URL of an empty store


@contextmanager
def sqlite_file() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        yield f"sqlite:///{folder}/agents.db"


@contextmanager
def postgres_schema(url: str) -> Iterator[str]:
    name = f"benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    try:
        yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{name}"
    finally:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"DROP SCHEMA {name} CASCADE")


@contextmanager
def durable_places(url: str | None) -> Iterator[dict[str, Place]]:
    with ExitStack() as stack:
        if url is None and find_binaries():
            server = Server(fsync="on")
            stack.callback(server.destroy)
            url = server.url()
        if url is None:
            print("PostgreSQL is not measured: install it, or pass `--postgres URL`.\n")
        yield {"SQLite": sqlite_file} | ({"PostgreSQL": partial(postgres_schema, url)} if url else {})
