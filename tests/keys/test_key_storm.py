"""Seeded jobs that share keys, cells and resources, side by side, with calls that are refused."""

import asyncio
import random
from collections import Counter
from contextlib import suppress

import pytest
from effects_world import Refused

from latticework import Runtime

SEEDS = range(12)


async def storm(seed, url):
    chance, standing, most = random.Random(seed), Counter(), Counter()
    runtime = Runtime("gated", url, backoff=0.001, tries=50)

    def tool(name):
        async def call(what):
            await asyncio.sleep(0)
            if name != "charge" and chance.random() < 0.2:
                raise Refused
            standing[f"{name}/{what}"] += 1
            most.update({key: 1 for key, count in standing.items() if count > 1})
            return what

        return call

    async def cancel(what):
        await asyncio.sleep(0)
        standing[f"book/{what}"] -= 1

    for name, kind, undo in [
        ("book", "reversible", cancel),
        ("charge", "pivot", None),
        ("mail", "irreversible", None),
    ]:
        resources = ["{what}"] if chance.random() < 0.5 else []
        runtime.declare(
            name, tool(name), kind, undo=undo, key=name + "/{what}", refusals=Refused, resources=resources
        )

    async def job(agent, calls, gives_up):
        async def work(tx):
            tx.write(agent[-1], (await tx.aread(agent[-1]) or 0) + 1)
            for name, what in calls:
                await tx.acall(name, what)
                await asyncio.sleep(0)
            if gives_up:
                raise ValueError

        with suppress(ValueError):
            await runtime.arun(agent, work, attempts=30)

    jobs = []
    for number in range(8):
        gives_up = chance.random() < 0.25
        names = ["book"] * chance.randrange(3) + ["charge"] * (not gives_up and chance.randrange(2))
        calls = [(name, chance.choice("abc")) for name in (*names, *["mail"] * chance.randrange(3))]
        jobs.append((f"agent {number} at {chance.choice('wxyz')}", calls, gives_up))
    with runtime:
        ends = await asyncio.wait_for(
            asyncio.gather(*(job(*each) for each in jobs), return_exceptions=True), 60
        )
        return runtime.history(), jobs, ends, standing, most


@pytest.mark.parametrize("seed", SEEDS)
def test_what_stands_is_what_the_committed_jobs_asked_for_once_each(seed):
    history, jobs, ends, standing, repeated = asyncio.run(storm(seed, None))
    assert not repeated and ends == [None] * len(jobs)
    asked = {f"{name}/{what}" for _, calls, gives_up in jobs if not gives_up for name, what in calls}
    assert +standing == Counter(asked) == Counter(key for op in history for key in op.effect_keys)
