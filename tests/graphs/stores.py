"""LangGraph's real stores, each by a name that another process can open too."""

import asyncio
from contextlib import asynccontextmanager, contextmanager

from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore
from langgraph.store.postgres import AsyncPostgresStore, PostgresStore
from langgraph.store.sqlite import AsyncSqliteStore, SqliteStore

from latticework.langgraph import GuardedStore


def is_postgres(place):
    return place.startswith("postgresql:")


@contextmanager
def opened(place, **options):
    if place == "memory":
        yield InMemoryStore(**options)
        return
    with (PostgresStore if is_postgres(place) else SqliteStore).from_conn_string(place, **options) as store:
        store.setup()
        yield store


@asynccontextmanager
async def aopened(place, **options):
    if place == "memory":
        yield InMemoryStore(**options)
        return
    kind = AsyncPostgresStore if is_postgres(place) else AsyncSqliteStore
    async with kind.from_conn_string(place, **options) as store:
        await store.setup()
        yield store


def put_past_the_guard(store, namespace, key, value):
    """As a process would that has not wrapped its store. In this one, even `store.inner.put` is guarded."""
    InMemoryStore.batch(store.inner, [PutOp(namespace, key, value)])


def play(mode, place, story, **options):
    """Runs a sync story. Under `async` its store is the async one, whose loop runs in another thread."""

    async def beside_the_loop():
        async with aopened(place, **options) as store:
            return await asyncio.to_thread(story, GuardedStore(store))

    if mode == "async":
        return asyncio.run(beside_the_loop())
    with opened(place, **options) as store:
        return story(GuardedStore(store))
