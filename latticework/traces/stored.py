"""A store, named by its URL, as a trace."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

from latticework.runtimes.engine import log
from latticework.runtimes.engine.leases import Claims
from latticework.runtimes.engine.registry import Registry
from latticework.runtimes.errors import StoreError
from latticework.runtimes.export import as_line
from latticework.runtimes.gated.outbox import Outbox
from latticework.runtimes.recording.shared import recorded_in
from latticework.runtimes.stores import open_store
from latticework.runtimes.stores.base import Store
from latticework.spec.errors import UsageError
from latticework.spec.operation import to_json
from latticework.traces.errors import Fault


@contextmanager
def exported(url: str) -> Iterator[IO[bytes]]:
    """What `export` would write now. The store is only read, and let go of before the trace is judged."""
    with TemporaryFile() as file:
        try:
            with closing(open_store(url, read_only=True)) as store, store.snapshot():
                file.writelines(as_line(record).encode() for record in _records(store))
        except (StoreError, UsageError) as error:
            raise Fault(None, None, str(error)) from None
        file.seek(0)
        yield file


def _records(store: Store) -> Iterator[Mapping[str, Any]]:
    if (recorded := recorded_in(store)) is not None:
        return iter(recorded)
    unlogged = [*Claims(store, time.time, strict=False).lapsed(), *Outbox(store, time.time).stranded()]
    return map(to_json, log.operations(store, Registry(store), unlogged))
