"""Runs a scene on a real runtime, in virtual time, and notes what became of each run and each call."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any
from unittest.mock import patch

from latticework.proofs.shell.scenes import TOOLS, Program, Scene
from latticework.runtimes.errors import Conflict, StoreError
from latticework.runtimes.runtime import Runtime
from latticework.runtimes.waiting.virtual import VirtualLoop
from latticework.spec.errors import UsageError
from latticework.spec.operation import Operation

LEASE, THOUGHT = 40.0, 0.1  # seconds; a step or a call takes a thought's time


class Failure(Exception):
    """Of the work itself, or of a tool whose answer is lost."""


class Refusal(Failure):
    """A tool did nothing."""


@dataclass
class Run:
    """One call of `arun`."""

    agent: str  # each has its own
    place: str  # of its program in the scene, which is the same if an enclosing run makes it again
    program: Program
    parent: "Run | None"
    attempts: list[Any] = field(default_factory=list)  # the transactions
    calls: list[tuple[Any, str, str]] = field(default_factory=list)  # transaction, tool and place
    error: BaseException | None = None
    told: str = ""  # by the error and its causes, before an enclosing run adds to it
    ended: float | None = None


class Play:
    def __init__(self, name: str, scene: Scene) -> None:
        self.scene, self.loop = scene, VirtualLoop()
        self.runtime: Any = Runtime(name, lease=LEASE, backoff=0, clock=self.loop.time, asleep=_seldom)
        self.runs: list[Run] = []
        self.standing = Counter[str]()  # by place: the calls that have happened and are not undone
        self.most_standing = 0
        self.during_stalls: list[
            tuple[Run, list[str], list[Operation]]
        ] = []  # what it had called; the history
        self.tasks: list[asyncio.Task[Any]] = []
        self.held: list[tuple[Run, Any, Any, str]] = []  # run, transaction, what the call gave, and place
        self.makers: dict[str, tuple[Run, Any]] = {}  # by a call's ticket, its run and transaction
        self._sections, self._depth, self._versions = 0, 0, count()
        for tool in TOOLS:
            self.offer(tool)
        self.runtime.tools.offer("quote", self._quote, read_only=True)

    def perform(self) -> None:
        store = self.runtime.store
        with patch.object(store, "atomic", partial(self._unreliably, store.atomic)):
            self.loop.run_until_complete(self._main())

    def close(self) -> None:
        self.loop.close()
        self.runtime.close()

    async def _main(self) -> None:
        for place, program in enumerate(self.scene.programs):
            self.tasks.append(asyncio.create_task(self.run(str(place), program)))
        async with asyncio.timeout(100 * LEASE):
            for task in self.tasks:  # which grows meanwhile
                await asyncio.gather(task, return_exceptions=True)

    async def run(self, place: str, program: Program, parent: Run | None = None) -> None:
        run = Run(f"{place}/{len(self.runs)}", place, program, parent)
        self.runs.append(run)

        async def work(tx: Any) -> None:
            run.attempts.append(tx)
            for index, (verb, argument) in enumerate(program.steps):
                await getattr(Actor(self, run, tx, f"{place}.{index}"), verb)(argument)
                await asyncio.sleep(THOUGHT)

        try:
            await asyncio.sleep(program.starts)
            async with asyncio.timeout(program.cancelled):
                await self.runtime.arun(run.agent, work, attempts=program.attempts, queue=program.queue)
        except BaseException as error:
            run.error = error
            run.told = " ".join(f"{each} {getattr(each, '__notes__', '')}" for each in causes(error))
            raise
        finally:
            run.ended = self.loop.time()

    def offer(self, tool: str) -> None:
        """Each time with other parameters, and so with another signature."""

        async def call(place: str, ticket: str, fault: str, version: int = next(self._versions)) -> str:
            run, tx = self.makers[ticket]
            run.calls.append((tx, tool, place))
            self.standing[place] += fault != "refused"
            if not run.parent or run.parent.ended is None:  # a task that outlives its run is on its own
                self.most_standing = max(self.most_standing, self.standing[place])
            await asyncio.sleep(THOUGHT if fault != "slow" else 1.5 * LEASE)
            if fault in ("refused", "lost"):
                raise Refusal if fault == "refused" else Failure
            return place

        async def undo(place: str) -> None:
            self.standing[place] -= 1

        if self.runtime.name != "gated":
            self.runtime.tools.offer(tool, call)
            return
        options = {"undo": undo} if TOOLS[tool] == "reversible" else {}
        self.runtime.declare(tool, call, TOOLS[tool], resources=[tool], refusals=(Refusal,), **options)

    async def _quote(self, question: str) -> str:
        return question

    @contextmanager
    def _unreliably(self, atomic: Callable[..., Any], *hints: Any) -> Iterator[None]:
        if not self._depth:
            self._sections += 1
            assert self._sections < 5_000, "no run goes round in circles"
            if self._sections - 1 in self.scene.outage:
                raise StoreError("the store is down")
        self._depth += 1
        try:
            with atomic(*hints):
                yield
        finally:
            self._depth -= 1


@dataclass(frozen=True)
class Actor:
    """Has a method for each kind of step."""

    play: Play
    of: Run
    tx: Any
    place: str

    async def read(self, cell: str) -> None:
        await self.tx.aread(cell)

    async def glance(self, cell: str) -> None:
        """Goes on without the cell, if it would have to wait."""
        with suppress(TimeoutError):
            async with asyncio.timeout(THOUGHT):
                await self.read(cell)

    async def peek(self, cell: str) -> None:
        with suppress(UsageError):
            self.play.runtime.get(cell)
            raise AssertionError("work is refused a read that is not guarded")

    async def bump(self, cell: str) -> None:
        self.tx.write(cell, (await self.tx.aread(cell) or 0) + 1)

    async def add(self, cell: str) -> None:
        self.tx.add(cell, 1)

    async def ask(self, question: str) -> None:
        assert await self.tx.acall("quote", question) == question, "a read-only tool answers at once"

    async def call(self, tool: str, fault: str = "") -> None:
        answer = await self._call(tool, fault)
        may_be_held = self.play.runtime.name == "gated" and TOOLS[tool] != "pivot"
        if may_be_held and not isinstance(answer, str):
            self.play.held.append((self.of, self.tx, answer, self.place))
        else:
            assert answer == self.place, "a call gives the tool's answer"

    async def run(self, program: Program) -> None:
        """An operation of its own, in the same task."""
        await self.play.run(self.place, program, self.of)

    async def start(self, program: Program) -> None:
        """The same in another task, which the runtime cannot see it waiting for."""
        await self.detach(program)
        await self.play.tasks[-1]

    async def detach(self, program: Program) -> None:
        """The same, without waiting for it."""
        self.play.tasks.append(asyncio.create_task(self.play.run(self.place, program, self.of)))

    async def ponder(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    # Faults

    async def fail(self, _: str) -> None:
        raise Failure

    async def stall(self, _: str) -> None:
        await asyncio.sleep(1.1 * LEASE)
        called = [tool for tx, tool, _ in self.of.calls if tx is self.tx]
        self.play.during_stalls.append((self.of, called, self.play.runtime.history()))

    async def commit(self, _: str) -> None:
        """Commits by hand, and then meets a conflict of some other operation."""
        await self.tx.acommit()
        raise Conflict

    async def upgrade(self, tool: str) -> None:
        before = self.play.runtime.tools.offered()
        self.play.offer(tool)
        assert self.play.runtime.tools.offered() != before, "other parameters make another tool"

    async def misname(self, _: str) -> None:
        with suppress(UsageError):
            self.play.runtime.enqueue(self.of.agent, [""])
            raise AssertionError("a cell with no name is refused")

    async def forget(self, tool: str) -> None:
        """Starts a slow call, and does not wait for it."""
        self.play.tasks.append(asyncio.create_task(self._call(tool, "slow")))

    async def refused(self, tool: str) -> None:
        await self.call(tool, "refused")

    async def lost(self, tool: str) -> None:
        await self.call(tool, "lost")

    async def rush(self, tool: str) -> None:
        """Two calls side by side."""
        other = Actor(self.play, self.of, self.tx, f"{self.place}'")
        async with asyncio.TaskGroup() as group:
            group.create_task(self.call(tool))
            group.create_task(other.call(tool))

    def _call(self, tool: str, fault: str) -> Any:
        ticket = str(len(self.play.makers))
        self.play.makers[ticket] = self.of, self.tx
        return self.tx.acall(tool, self.place, ticket, fault)


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error and those behind it, with groups opened."""
    if isinstance(error, BaseExceptionGroup):
        yield from (each for inner in error.exceptions for each in causes(inner))
    if error:
        yield error
        yield from causes(error.__cause__)


async def _seldom(seconds: float) -> None:
    """Short pauses last longer, so that a lease's time takes few polls."""
    await asyncio.sleep(max(seconds, min(40 * seconds, 2)))
