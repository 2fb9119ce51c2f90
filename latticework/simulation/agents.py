"""Plays one run of a workload on a real runtime.

Agents step by hand, with plain retries. `arun` would queue after a lost race and hold cells after an effect,
and so hide what each level costs by itself.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Conflict, Locked
from latticework.runtimes.runtime import Runtime
from latticework.simulation.settings import Settings
from latticework.simulation.workloads import Task
from latticework.spec.operation import History

TOOL = "tool"


@dataclass(frozen=True)
class Run:
    history: History
    tasks: int
    completed: int  # tasks whose commit stands at the end
    generations: int
    seconds: float


async def play(runtime: str, tasks: Sequence[Task], settings: Settings, seed: str) -> Run:
    return await _Team(runtime, tasks, settings, seed).play()


class _Team:
    def __init__(self, runtime: str, tasks: Sequence[Task], settings: Settings, seed: str) -> None:
        self.tasks, self.settings, self.seed = tasks, settings, seed
        self.now = asyncio.get_running_loop().time
        # The runtime's own clock only times leases. It stands still, as no agent crashes here.
        self.runtime = Runtime(runtime, clock=lambda: 0.0)
        # Dice of its own give a task the same latencies on every runtime, whatever the others do.
        self.dice = [Random(f"{seed}/{place}") for place in range(len(tasks))]
        self.generations = [0] * len(tasks)
        self.standing: dict[int, int] = {}  # by task, the id of its operation
        self.jobs: dict[int, asyncio.Task[None]] = {}
        self.group = asyncio.TaskGroup()
        self.attempt_ended = asyncio.Event()
        self.has_tool = any(task.changes_tool for task in tasks)

    async def play(self) -> Run:
        start = self.now()
        if self.has_tool:
            self.runtime.tools.offer(TOOL, signature="first")
        async with self.group:
            # Of two agents that start together, either may be first to a lock.
            for place in Random(self.seed).sample(range(len(self.tasks)), len(self.tasks)):
                self._start(place)
            for place, task in enumerate(self.tasks):
                if task.retracted_after is not None:
                    self.group.create_task(self._retract(place, self.jobs[task.retracted_after]))
        history, seconds = self.runtime.history(), self.now() - start
        return Run(history, len(self.tasks), len(self.standing), sum(self.generations), seconds)

    def _start(self, place: int) -> None:
        self.jobs[place] = self.group.create_task(self._perform(place))

    async def _perform(self, place: int) -> None:
        task = self.tasks[place]
        for earlier in task.after:
            await self.jobs[earlier]
        queue: set[str] = set()
        for attempt in range(self.settings.attempts):  # work that is given up shows in the share completed
            if attempt:
                await asyncio.sleep(0)
            tx = await self._begin(task.agent, queue)
            try:
                await self._attempt(place, tx)
                self.standing[place] = tx.commit()
                return
            except Conflict as conflict:
                if tx.status == "open":
                    tx.abandon()
                if isinstance(conflict, Locked):
                    queue |= {conflict.cell, *tx.touched()}

    async def _begin(self, agent: str, queue: set[str]) -> Transaction:
        turn = self.runtime.enqueue(agent, sorted(queue)) if queue else None
        while turn and not turn.ready():
            await self.attempt_ended.wait()  # a queue moves only then
        return self.runtime.begin(agent, place=turn)

    async def _attempt(self, place: int, tx: Transaction) -> None:
        task = self.tasks[place]
        try:
            tx.read_many(task.reads)
            if self.has_tool:
                tx.plan(TOOL)
            await self._generate(place)
            for cell in task.writes:
                tx.write(cell, f"draft {self.generations[place]} of task {place}")
            if task.effects:
                await self._act(place, tx)
        finally:
            self.attempt_ended.set()
            self.attempt_ended = asyncio.Event()

    async def _generate(self, place: int) -> None:
        self.generations[place] += 1
        seconds = self._latency(self.dice[place], self.settings.latency)
        if self.tasks[place].changes_tool and self.generations[place] == 1:
            await asyncio.sleep(seconds := seconds / 2)
            self.runtime.tools.offer(TOOL, signature=f"after-{place}")
        await asyncio.sleep(seconds)

    async def _act(self, place: int, tx: Transaction) -> None:
        task = self.tasks[place]
        delays = [self._latency(self.dice[place], self.settings.tool_latency) for _ in range(task.effects)]
        if task.slowest_first:
            delays.sort(reverse=True)
        effects = [tx.issue("effect", partial(asyncio.sleep, delay)) for delay in delays]
        await asyncio.gather(*(effect.aperform() for effect in effects))

    async def _retract(self, place: int, trigger: asyncio.Task[None]) -> None:
        await trigger
        await asyncio.sleep(self._latency(Random(f"{self.seed}/critic/{place}"), self.settings.latency))
        if place in self.standing:
            places = {id: each for each, id in self.standing.items()}
            for operation in self.runtime.retract(self.standing[place]):
                taken = places[int(operation.id)]
                del self.standing[taken]
                self._start(taken)

    def _latency(self, dice: Random, median: float) -> float:
        return median * dice.lognormvariate(0, self.settings.spread)
