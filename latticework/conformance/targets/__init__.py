"""Finds the adapter that a target names: a built-in one, or one in the user's file."""

import importlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from latticework.conformance.targets.runtimes import ReplicatedAdapter, RuntimeAdapter
from latticework.runtimes.core.protocols import LEVELS, RUNTIMES
from latticework.runtimes.replicated import SOURCES
from latticework.scripts import running
from latticework.spec.errors import UsageError, suggest

ISOLATIONS = {
    f"postgres-{isolation.replace(' ', '-')}": isolation
    for isolation in ("read committed", "repeatable read", "serializable")
}
BUILT_IN = ("langgraph-memory", *ISOLATIONS, *RUNTIMES, *SOURCES)
SCHEMES = ("postgresql://", "postgres://")


@dataclass(frozen=True)
class Target:
    name: str
    factory: Callable[[], Any]  # makes an adapter on a new, empty store
    source: str  # as a test names it
    options: str = ""  # the further arguments that a test gives


@contextmanager
def opened(target: str | Callable[[], Any], url: str | None) -> Iterator[Target]:
    if isinstance(target, str) and (target in ISOLATIONS or target.startswith(SCHEMES)):
        with _postgres(target, url) as found:
            yield found
    elif url is not None:
        raise UsageError(f"a URL goes only with {', '.join(ISOLATIONS)}")
    elif not isinstance(target, str):
        name = getattr(target, "__name__", "")
        name = name if name.isidentifier() else "adapter"
        yield Target(name, _factory(target, "the target"), name)
    elif file_of(target):
        with _from_file(target) as found:
            yield found
    else:
        yield Target(target, _built_in(target), json.dumps(target))


def file_of(target: str) -> str | None:
    """The user's file, if the target is FILE.py:NAME."""
    file = target.rpartition(":")[0]
    return file if file.endswith(".py") and "://" not in target else None


def _built_in(name: str) -> Callable[[], Any]:
    if name in RUNTIMES or name in LEVELS:
        return partial(RuntimeAdapter, name)
    if name in SOURCES:
        return partial(ReplicatedAdapter, name)
    if name == "langgraph-memory":
        return _with_extra("langgraph").MemoryAdapter  # type: ignore[no-any-return]
    if any(mark in name for mark in ("://", "=", "@")):  # not quoted, as it may hold a password
        raise UsageError(
            "the only URL that is a target is postgresql://...; another store needs FILE.py:NAME"
        )
    if name.endswith(".py"):
        raise UsageError(f"name the adapter too, as in {name}:MyStore")
    raise UsageError(f"there is no target `{name}`; {suggest(name, [*BUILT_IN, *LEVELS, 'FILE.py:NAME'])}")


@contextmanager
def _postgres(target: str, url: str | None) -> Iterator[Target]:
    if (target in ISOLATIONS) == (url is None):
        raise UsageError("give PostgreSQL one URL, as in `postgres-serializable --url postgresql://host/db`")
    postgres = _with_extra("postgres")
    with postgres.scratch_table(target if url is None else url, ISOLATIONS.get(target)) as table:
        name = f"postgres-{table.isolation.replace(' ', '-')}"
        options = f", url={json.dumps(postgres.without_secrets(table.url))}"
        yield Target(name, partial(postgres.PostgresAdapter, table), json.dumps(name), options)


def _with_extra(extra: str) -> ModuleType:
    try:
        return importlib.import_module(f"{__name__}.{extra}")
    except ImportError as error:
        raise UsageError(f"this target needs {error.name}: pip install 'latticework[{extra}]'") from None


@contextmanager
def _from_file(target: str) -> Iterator[Target]:
    file, _, name = target.rpartition(":")
    with running(Path(file)) as module:
        if not hasattr(module, name):
            own = [
                key
                for key, each in vars(module).items()
                if getattr(each, "__module__", "") == module.__name__
            ]
            raise UsageError(f"{file} has no `{name}`; {suggest(name, own) if own else 'it defines nothing'}")
        yield Target(name, _factory(getattr(module, name), f"`{name}`"), json.dumps(target))


def _factory(found: Any, what: str) -> Callable[[], Any]:
    if not callable(found):
        raise UsageError(
            f"{what} must be the adapter's class, or a function that makes one: each run needs a new store"
        )
    return found  # type: ignore[no-any-return]
