"""Our own runtimes on threads and tasks, for the scheduler. Each scenario asserts what its runtime promises.

The lock step drives one step at a time. These cover what lies between: locks, waits and retries.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace
from typing import Any

from latticework.proofs.schedules.shared import shared
from latticework.runtimes.adapters.foreign import Answer, Items
from latticework.runtimes.adapters.guard import Guard, GuardedTransaction
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.runtime import Runtime
from latticework.runtimes.waiting.modes import Awaiting, Blocking, Mode, complete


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


class _Foreign:
    """A store of another's making. A task is suspended on the way there, and on the way back."""

    def __init__(self, is_instant: bool) -> None:
        self.items, self.is_instant = shared({"n": 0}), is_instant

    async def ask(self, mode: Mode, cells: Collection[str], questions: Sequence[Any] = ()) -> Answer:
        await _travel(mode)
        found = {cell: SimpleNamespace(value=self.items[cell]) for cell in cells}
        await _travel(mode)
        return Answer(found, [])

    async def write(self, mode: Mode, puts: Items) -> Items:
        await _travel(mode)
        self.items.update({cell: put.value for cell, put in puts.items()})
        await _travel(mode)
        return puts


async def _travel(mode: Mode) -> None:
    if isinstance(mode, Awaiting):
        await asyncio.sleep(0)


def guarded_increments(level: str, tasks: int, instant: bool = False) -> None:
    """The guard that LangGraph's `guarded` runs, over a dict, so that `verify` needs no LangGraph."""
    foreign, guard = _Foreign(instant), Guard(level, attempts=5, backoff=0.02)
    mirror = Mirror(foreign)

    async def add(mode: Mode, agent: str) -> None:
        async def work(tx: GuardedTransaction) -> None:
            await tx.get(mode, partial(foreign.ask, mode, ["n"]), ["n"], ())
            tx.put({"n": SimpleNamespace(value=tx.items["n"].value + 1)})

        await guard.run(mirror, mode, agent, None, work)

    async def add_slowly(agent: str) -> None:
        await add(Awaiting(mirror), agent)

    _pair(tasks, lambda agent: complete(add(Blocking(mirror), agent)), add_slowly)
    assert foreign.items["n"] == 2, "an increment is lost"


instant_increments = partial(guarded_increments, instant=True)  # a store in memory commits by a short cut
