"""Any driver on SQLite, beside the same in memory. After each step the two stores must hold the same."""

from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any

from latticework.models.machine import Step
from latticework.proofs.driver import Driver
from latticework.proofs.lockstep.whole import anonymous
from latticework.runtimes.stores.base import Store


class StoresDiffer(Exception):
    """Also in what no machine has, such as who changed a cell."""


class BesideSqlite(Driver):
    def __init__(self, driver: Callable[[str | None], Any], url: str | None) -> None:
        self.folder = TemporaryDirectory(prefix="latticework-")
        self.in_memory, self.on_sqlite = driver(None), driver(f"sqlite:///{self.folder.name}/lockstep.db")
        self.on_sqlite.runtime.store._query("PRAGMA synchronous = OFF")  # nothing crashes here
        self.refusals = self.in_memory.refusals

    def perform(self, step: Step) -> None:
        with suppress(*self.refusals):
            self.in_memory.perform(step)
        try:
            self.on_sqlite.perform(step)
        finally:
            memory, sqlite = self.in_memory.runtime.store, self.on_sqlite.runtime.store
            tables = sorted(memory._keys)
            if (wanted := _contents(memory, tables)) != (found := _contents(sqlite, tables)):
                raise StoresDiffer(f"in memory: {wanted}\non SQLite: {found}")

    def abstract(self) -> Any:
        return self.on_sqlite.abstract()

    def can_try(self, step: Step, guard: str) -> bool:
        return bool(self.on_sqlite.can_try(step, guard))

    def close(self) -> None:
        self.in_memory.close()
        self.on_sqlite.close()
        self.folder.cleanup()


def _contents(store: Store, tables: list[str]) -> str:
    with store.snapshot():
        return anonymous(repr((store.look(store.names()), [*store.entries()], [*map(store.scan, tables)])))
