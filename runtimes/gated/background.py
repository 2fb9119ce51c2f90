"""A running runtime finishes what others left: in a thread, once their leases have run out.

A worker that is only slow must not be taken for dead. So the same thread vouches for its runtime's own.
"""

import asyncio
import inspect
import os
import threading
import time
import weakref
from collections.abc import Awaitable, Callable
from concurrent import futures
from contextlib import suppress
from contextvars import Context
from functools import partial
from typing import Any

from latticework.runtimes.errors import StoreError
from latticework.runtimes.gated import core, recovery, retraction
from latticework.runtimes.gated.engine import GatedEngine
from latticework.runtimes.gated.ledger import Item, Ledger
from latticework.runtimes.waiting.modes import Blocking, Mode, complete
from latticework.spec.errors import UsageError
from latticework.spec.immutable import replace

PERIOD = 2.0  # seconds between looks at the outbox
GLANCE = 0.1  # seconds between looks at whether a wait for a call can still end
LONGEST_PAUSE = 3600.0  # seconds between tries at an effect that keeps failing

Job = Callable[[Mode], Awaitable[object]]


class Stopped(BaseException):
    """The runtime is being closed, or the loop of its async tools has ended."""


class Background:
    """It keeps no runtime alive. Without `finishes`, it only vouches."""

    def __init__(
        self, engine: GatedEngine, retract: Callable[[int, Mode], Awaitable[object]], finishes: bool
    ) -> None:
        self._engine, self._retract, self._finishes = (
            weakref.ref(engine),
            weakref.WeakMethod(retract),
            finishes,
        )
        self._lease, self._process = engine.lease, 0
        self.loop: asyncio.AbstractEventLoop | None = None  # in which the runtime was last used
        self.is_sync = False  # it has been used outside any
        self.stopped = threading.Event()
        self._working: threading.Thread | None = None
        self.needs_loop = False  # the call under way runs in that loop
        self._tried: dict[object, tuple[float, float]] = {}  # when to try again, and the pause before that

    def start(self) -> None:
        """Also in the child of a fork, which has no threads."""
        if self._process != os.getpid() and (engine := self._engine()):
            self._process, self.stopped, self._working = os.getpid(), threading.Event(), None
            self.loop, self.needs_loop = None, False  # the parent's loop still seems to be running
            weakref.finalize(engine, self.stop)  # at exit too, so that no call is cut short
            watcher = threading.Thread(target=self._watch, name="latticework-outbox", daemon=True)
            Context().run(watcher.start)  # it serves all, whichever work happens to start it

    def stop(self) -> None:
        """A call that is under way gets a lease's time to end, unless that would hold up its own loop."""
        self.stopped.set()
        working, until = self._working, time.monotonic() + self._lease
        if working and working is not threading.current_thread():
            while working.is_alive() and time.monotonic() < until:
                if self.needs_loop and self.loop is _running_loop():
                    return
                working.join(GLANCE)

    def note_caller(self, may_be_sync: bool = True) -> None:
        """An async tool may be tied to its program's event loop, and would fail in any other."""
        if loop := _running_loop():
            self.loop = loop
        elif may_be_sync:
            self.is_sync = True

    def sweep(self) -> list[Job]:
        """Vouches for the runtime's own workers, and returns what there is to finish."""
        engine = self._engine()
        if engine is None:
            return []
        ledgers, now = engine.outbox.ledgers(), engine.clock()
        own = {ledger.token for ledger in ledgers if engine.is_at_work(ledger)}
        _vouch(
            engine,
            [each for each in ledgers if each.token in own and core.needs_vouching(each, now, self._lease)],
        )
        if (
            not self._finishes
            or not engine.tools.has_functions
            or (self._working and self._working.is_alive())
        ):
            return []
        left = {
            ledger.token
            for ledger in ledgers
            if ledger.token not in own and core.is_abandoned(ledger, now) and self._can_finish(engine, ledger)
        }
        jobs: dict[object, Job] = {}
        for ledger in ledgers:
            if ledger.token in left and ledger.phase != "retracting":
                # A job is named by how far it has got, so that any progress starts its pauses afresh.
                name: object = (ledger.token, *(item.status for item in ledger.items))
                jobs[name] = partial(_finish, engine, ledger)
                if core.was_just_resolved(ledger):  # the person may have another finding to record
                    self._tried.setdefault(name, (now + self._lease, self._lease / 2))
        retracting = [ledger for ledger in ledgers if ledger.phase == "retracting"]
        if all(ledger.token in left for ledger in retracting) and (retract := self._retract()):
            for id in retraction.begun(engine.outbox):
                self._tried.setdefault(id, (now + self._lease, self._lease))  # its caller may be at it
                jobs[id] = partial(retract, id)
        self._tried = {name: self._tried.get(name, (now, self._lease / 2)) for name in jobs}
        due = [name for name, (at, _) in self._tried.items() if at <= now]
        for name in due:
            pause = min(2 * self._tried[name][1], LONGEST_PAUSE)
            self._tried[name] = now + pause, pause
        return [jobs[name] for name in due]

    def work(self, jobs: list[Job]) -> None:
        if engine := self._engine():
            mode = _Apart(engine, self)
            with suppress(Stopped, StoreError):  # what is left is on record, for the next sweep
                for job in jobs:
                    complete(mode.checkpoint())
                    complete(_awaited(job(mode)))

    def _watch(self) -> None:
        took = 0.0
        while not self.stopped.wait(min(max(PERIOD, 20 * took), self._lease / 4)):
            began = time.monotonic()
            with suppress(StoreError):
                self._start_on(self.sweep())
            took = time.monotonic() - began

    def _start_on(self, jobs: list[Job]) -> None:
        if jobs:
            # It is known before it starts, or `stop` could miss a call that has begun.
            self._working = threading.Thread(
                target=self.work, args=(jobs,), name="latticework-effects", daemon=True
            )
            self._working.start()

    def _can_finish(self, engine: GatedEngine, ledger: Ledger) -> bool:
        """It has the tool that is next, and somewhere to run all that it has."""
        item = core.in_turn(core.stopped(ledger))
        if not core.needs_recovery(ledger) or (item and not _functions(engine, ledger, item)):
            return False
        functions = [each for item in ledger.items for each in _functions(engine, ledger, item)]
        has_loop = self.loop.is_running() if self.loop else self.is_sync
        return has_loop or not any(map(inspect.iscoroutinefunction, functions))


class _Apart(Blocking):
    """Stops between two calls, and runs async tools in the program's own event loop."""

    def __init__(self, engine: GatedEngine, background: Background) -> None:
        super().__init__(engine)
        self._background = background

    async def checkpoint(self) -> None:
        if self._background.stopped.is_set():
            raise Stopped

    async def pause(self, seconds: float) -> None:
        self._background.stopped.wait(seconds)

    async def awaited(self, result: Any, refusal: str = "") -> Any:
        loop = self._background.loop
        if loop is None or not loop.is_running() or not inspect.isawaitable(result):
            return await super().awaited(result, refusal)
        running = asyncio.run_coroutine_threadsafe(_awaited(result), loop)
        self._background.needs_loop = True
        while loop.is_running() and not running.done():
            with suppress(TimeoutError, futures.CancelledError):
                running.exception(GLANCE)
        self._background.needs_loop = False
        if running.cancelled() or not running.done():
            raise Stopped
        return running.result()


def _vouch(engine: GatedEngine, ledgers: list[Ledger]) -> None:
    if ledgers:
        with engine.store.atomic():
            for seen in ledgers:
                if (ledger := engine.outbox.load(seen.token)) and ledger.owner == seen.owner:
                    engine.outbox.save(replace(ledger, alive_until=engine.clock() + engine.lease))


async def _finish(engine: GatedEngine, seen: Ledger, mode: Mode) -> None:
    with engine.store.atomic():
        worker = recovery.adopt(engine, seen.token) if engine.outbox.load(seen.token) == seen else None
    if worker:
        await worker.work(mode)


def _functions(engine: GatedEngine, ledger: Ledger, item: Item) -> list[Callable[..., Any]]:
    """The effect's function and its compensation. Nothing, unless this process has both."""
    if item.tool is None:
        action = engine.outbox.callables.get(ledger.key(item))
        return [action] if action else []
    try:
        tool = engine.tool(item.tool)
    except UsageError:
        return []
    return [tool.function, tool.undo] if tool.undo else [] if item.undoable else [tool.function]


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result
