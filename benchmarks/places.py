"""Empty stores to measure. Without a URL, PostgreSQL is a server of its own on loopback, which flushes."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path

from latticework.proofs.shell.postgres import scratch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from postgres import Server, find_binaries

Place = Callable[[], AbstractContextManager[str | None]]  # gives the URL of an empty store


@contextmanager
def sqlite_file() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        yield f"sqlite:///{folder}/agents.db"


@contextmanager
def durable_places(url: str | None) -> Iterator[dict[str, Place]]:
    with ExitStack() as stack:
        if url is None and find_binaries():
            server = Server(fsync="on")
            stack.callback(server.destroy)
            url = server.url()
        if url is None:
            print("PostgreSQL is not measured: install it, or pass `--postgres URL`.\n")
        yield {"SQLite": sqlite_file} | ({"PostgreSQL": partial(scratch, url)} if url else {})
