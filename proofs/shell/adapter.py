"""Random tasks on a slow foreign store, in virtual time. The store checks what each write rests on."""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import count
from random import Random
from typing import Any

from latticework.runtimes.adapters.foreign import Answer, Items
from latticework.runtimes.adapters.guard import Guard, GuardedTransaction
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.adapters.premises import Premises, StalePremise, in_force
from latticework.runtimes.adapters.transaction import get_now, put_now
from latticework.runtimes.waiting.modes import Awaiting
from latticework.runtimes.waiting.virtual import VirtualLoop

CELLS = ("x", "y")


@dataclass(frozen=True)
class Item:
    value: int  # no two have the same
    rests_on: Items


class Tasks:
    """It is the foreign store too."""

    is_instant = False

    def __init__(self, random: Random) -> None:
        self.random, self.values = random, count()
        self.mirror, self.guard = Mirror(self), Guard("L1", attempts=20, backoff=0)
        self.items: dict[str, Item | None] = dict.fromkeys(CELLS)
        self.broken: list[str] = []

    async def ask(self, mode: Any, cells: Collection[str], questions: Sequence[Any] = ()) -> Answer:
        await self._a_while()
        answer = Answer({cell: self.items[cell] for cell in cells})
        await self._a_while()
        return answer

    async def write(self, mode: Any, puts: Items) -> Items:
        await self._a_while()
        for item in puts.values():
            self._require_fresh(item.rests_on, "a put lands")
        self.items.update(puts)
        await self._a_while()
        return puts

    async def node(self, reads: list[str], cell: str) -> None:
        """Guarded work, which may have an effect before its put."""
        mode, has_effect, effects = Awaiting(self.mirror), self.random.random() < 0.3, count()

        async def work(tx: GuardedTransaction) -> None:
            tx.use(self.mirror)
            seen: dict[str, Any] = {}
            for each in sorted({*reads, cell} if has_effect else reads):
                seen |= (await tx.get(mode, partial(self.ask, mode, [each]), [each])).items
            if has_effect:
                await tx.before_an_effect(mode)
                tx.called("effect")
                self._require_fresh(seen, "an effect goes out")
                if next(effects):
                    self.broken.append("an effect is repeated")
            await self._a_while()
            tx.put({cell: Item(next(self.values), seen)})

        await self.guard.run(self.guard.mirror(), mode, "node", None, work)

    async def plain(self, reads: list[str], cell: str) -> None:
        """A put outside any guard, which is never refused."""
        await put_now(self.mirror, Awaiting(self.mirror), "plain", None, {cell: Item(next(self.values), {})})

    async def tool(self, reads: list[str], cell: str) -> None:
        """A put that rests on what the model was shown. It is refused only if that has changed."""
        mode, shown = Awaiting(self.mirror), Premises(self.mirror, is_read_only=True)
        with in_force(shown):
            seen = (await get_now(self.mirror, mode, "model", None, partial(self.ask, mode, reads), ())).items
        await self._a_while()
        try:
            with in_force(Premises(self.mirror, known=shown.reads)):
                await put_now(self.mirror, mode, "tool", None, {cell: Item(next(self.values), seen)})
        except StalePremise:
            if all(self.items[each] is item for each, item in seen.items()):
                self.broken.append("a put is refused, though its premises hold")

    async def one(self) -> None:
        task = self.random.choice((self.node, self.node, self.plain, self.tool))
        await self._a_while()
        await task(self.random.sample(CELLS, self.random.randint(1, 2)), self.random.choice(CELLS))

    def _require_fresh(self, seen: Items, event: str) -> None:
        if any(self.items[cell] is not item for cell, item in seen.items()):
            self.broken.append(f"{event}, and what it rests on has changed")

    async def _a_while(self) -> None:
        await asyncio.sleep(self.random.random())


def nothing_stale_lands(random: Random, agents: int) -> Iterator[str]:
    tasks = Tasks(random)

    async def side_by_side() -> list[BaseException | None]:
        async with asyncio.timeout(1000):
            return await asyncio.gather(*(tasks.one() for _ in range(agents)), return_exceptions=True)

    with closing(VirtualLoop()) as loop:
        errors = loop.run_until_complete(side_by_side())
    yield from tasks.broken
    yield from (f"a task raised {error!r}" for error in errors if error)
