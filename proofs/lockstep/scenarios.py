"""Our own runtimes on threads and tasks, for the scheduler. Each scenario asserts what its runtime promises.

The lock step drives one step at a time. These cover what lies between: locks, waits and retries.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.runtime import Runtime


def _pair(tasks: int, plain: Callable[[str], object], awaited: Callable[[str], Awaitable[object]]) -> None:
    """Two agents. So many are tasks of one event loop, and each other has a thread."""

    async def gather() -> None:
        await asyncio.gather(*map(awaited, "ab"[:tasks]))

    with ThreadPoolExecutor(2) as pool:
        threads = [pool.submit(plain, agent) for agent in "ab"[tasks:]]
        asyncio.run(gather())
    for each in threads:
        each.result()


def increments(level: str, tasks: int) -> None:
    runtime = Runtime(level)

    def add(tx: Transaction) -> None:
        tx.write("n", (tx.read("n") or 0) + 1)

    async def add_slowly(tx: Transaction) -> None:
        seen = await tx.aread("n") or 0
        await asyncio.sleep(0)
        tx.write("n", seen + 1)

    _pair(tasks, lambda agent: runtime.run(agent, add), lambda agent: runtime.arun(agent, add_slowly))
    assert runtime.get("n") == 2, "an increment is lost"


def bookings(level: str, tasks: int) -> None:
    """Whoever finds the seat free books it, with a call that cannot be undone."""
    runtime, mails = Runtime(level), list[str]()

    def confirm(agent: str) -> None:
        mails.append(agent)

    async def confirm_slowly(agent: str) -> None:
        await asyncio.sleep(0)
        mails.append(agent)

    for tool in (confirm, confirm_slowly):
        if level == "gated":
            runtime.declare(tool.__name__, tool, "irreversible")
        else:
            runtime.tools.offer(tool.__name__, tool)

    def book(tx: Transaction) -> None:
        if tx.read("seat") is None:
            tx.write("seat", tx.agent)
            tx.call("confirm", agent=tx.agent)

    async def book_slowly(tx: Transaction) -> None:
        if await tx.aread("seat") is None:
            tx.write("seat", tx.agent)
            await asyncio.sleep(0)
            await tx.acall("confirm_slowly", agent=tx.agent)

    _pair(tasks, lambda agent: runtime.run(agent, book), lambda agent: runtime.arun(agent, book_slowly))
    assert mails == [runtime.get("seat")], "the seat is confirmed twice, or to one who does not have it"


def guarded_increments(level: str, tasks: int) -> None:
    """A guarded function needs no graph, which would only make each run slower."""
    from langgraph.store.memory import InMemoryStore

    from latticework.runtimes.langgraph.nodes import guarded
    from latticework.runtimes.langgraph.store import GuardedStore

    store, guard = GuardedStore(InMemoryStore()), partial(guarded, level=level)
    store.put(("counts",), "n", {"n": 0})

    def count(item: Any) -> int:
        return int(item.value["n"])

    def add(agent: str) -> None:
        store.put(("counts",), "n", {"n": count(store.get(("counts",), "n")) + 1})

    async def add_slowly(agent: str) -> None:
        await store.aput(("counts",), "n", {"n": count(await store.aget(("counts",), "n")) + 1})

    _pair(tasks, guard(add), guard(add_slowly))
    assert count(store.get(("counts",), "n")) == 2, "an increment is lost"
