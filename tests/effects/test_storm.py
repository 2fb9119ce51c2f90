"""Everything at once, through the public API alone, and judged by what the receivers have."""

import asyncio
import random
from collections import Counter
from contextlib import suppress

import pytest
from effects_world import Clock, Refused

from latticework import Conflict, Runtime, check
from latticework.runtimes.errors import NotRetractable
from latticework.runtimes.gated import Unsettled

EXPECTED = (Conflict, Unsettled, Refused, TimeoutError, NotRetractable, ExceptionGroup)
TOOLS = {
    "mail": ("irreversible", False),
    "pay": ("irreversible", True),
    "book": ("reversible", True),
    "lock": ("reversible", False),
    "save": ("bufferable", False),
}


class Storm:
    def __init__(self, seed):
        self.chance, self.clock, self.faults = random.Random(seed), Clock(), 0.3
        self.applied, self.undone = Counter(), set()
        self.runtime = Runtime("gated", tries=2, backoff=0, clock=self.clock, asleep=self.dawdle)
        for name, (kind, deduplicates) in TOOLS.items():
            undo = None if kind == "irreversible" else self.undo
            options = {"resources": ["r{resource}"], "deduplicates": deduplicates, "refusals": Refused}
            self.runtime.declare(name, self.sender(deduplicates), kind, undo=undo, **options)

    async def dawdle(self, seconds=0):
        self.clock.now += self.chance.random()
        for _ in range(self.chance.randrange(1, 4)):
            await asyncio.sleep(0)

    async def unreliably(self, act):
        luck = self.chance.random()
        await self.dawdle()
        if luck < self.faults / 3:
            raise Refused
        if luck >= self.faults * 2 / 3:
            act()
        await self.dawdle()
        if luck < self.faults:
            raise TimeoutError

    def sender(self, deduplicates):
        def apply(key):
            self.applied[key] = 1 if deduplicates else self.applied[key] + 1

        return lambda resource, idempotency_key: self.unreliably(lambda: apply(idempotency_key))

    def undo(self, idempotency_key):
        return self.unreliably(lambda: self.undone.add(idempotency_key))

    async def work(self, tx):
        cell = f"c{self.chance.randrange(6)}"
        tx.write(cell, (tx.read(cell) or 0) + 1)
        for name in self.chance.choices(list(TOOLS), k=self.chance.randrange(1, 4)):
            await tx.acall(name, self.chance.randrange(4))

    async def act(self):
        luck, clock = self.chance.random(), self.runtime.store.head().clock
        with suppress(*EXPECTED):
            if luck < 0.6:
                await self.runtime.arun("agent", self.work)
            elif luck < 0.75:
                await self.runtime.aspeculate("agent", [self.work] * 2)
            elif luck < 0.9:
                await self.runtime.aretract(self.chance.randint(max(0, clock - 3), clock))
            else:
                await self.runtime.arecover(force=luck < 0.92)

    async def blow(self):
        tasks = []
        for _ in range(80):
            tasks.append(asyncio.create_task(self.act()))
            for _ in range(4):
                await self.dawdle()
            if self.chance.random() < 0.3:
                self.chance.choice(tasks[-4:]).cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        assert [each for each in outcomes if isinstance(each, Exception)] == []
        self.faults = 0
        while left := await self.runtime.arecover(force=True):
            for effect in (each for each in left if each.state == "in doubt"):
                self.runtime.resolve_effect(
                    effect.key, "happened" if self.applied[effect.key] else "did-not-happen"
                )


@pytest.mark.parametrize("seed", range(6))
def test_the_world_ends_up_with_just_the_effects_of_the_operations_that_stand(seed):
    storm = Storm(seed)
    asyncio.run(storm.blow())
    runtime = storm.runtime
    with runtime.store.snapshot():
        standing = [entry for entry in runtime.store.entries() if not entry.aborted]
    wanted = {f"{entry.token}.{position}" for entry in standing for position in range(len(entry.io))}
    assert wanted and storm.undone and max(storm.applied.values()) == 1
    assert storm.applied.keys() - storm.undone == wanted
    assert (runtime.outbox.ledgers(), runtime.store.scan("lines"), runtime.store.scan("retracting")) == (
        [],
        [],
        [],
    )
    assert not check(runtime.history()).found
