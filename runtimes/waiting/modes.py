"""Sync or async. Each procedure that can wait is written once, as a coroutine, and is given its mode."""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Collection, Coroutine
from concurrent import futures
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from types import CoroutineType
from typing import Any, Protocol, TypeVar
from weakref import WeakKeyDictionary

from latticework.runtimes.stores.base import Store
from latticework.runtimes.waiting import cancellation, owners
from latticework.spec.errors import UsageError

T = TypeVar("T")

# A loop's own executor may be full of users' functions that wait for the very step that needs a thread.
_STEPPERS: WeakKeyDictionary[asyncio.AbstractEventLoop, futures.Executor] = WeakKeyDictionary()


class Timed(Protocol):
    store: Store
    lease: float
    clock: Callable[[], float]
    sleep: Callable[[float], object]
    asleep: Callable[[float], Awaitable[object]]


def new_signal() -> Future[Any]:
    """A future that a listener who gives up cannot cancel for the others."""
    signal: Future[Any] = Future()
    signal.set_running_or_notify_cancel()
    return signal


def complete(procedure: Coroutine[Any, Any, T]) -> T:
    """Runs a procedure whose mode is `Blocking`. It never suspends, so it needs no event loop."""
    try:
        procedure.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    except RuntimeError as error:
        if error.args == ("coroutine raised StopIteration",) and error.__cause__:  # from the user's code
            raise error.__cause__ from None
        raise
    raise AssertionError("a blocking procedure suspended")


class Blocking:
    """Holds up its thread."""

    def __init__(self, engine: Timed) -> None:
        self._engine = engine
        self.waiter: owners.Owner = (threading.get_ident(), None)

    async def step(self, section: Callable[[], T]) -> T:
        """Something that uses the store. It runs to its end, and then a cancellation is raised."""
        return section()

    async def last_step(self, section: Callable[[], T], on_cancel: Callable[[], object]) -> T:
        """A step whose outcome the caller must learn, so a cancellation is put off."""
        return section()

    async def finish(self, procedure: Callable[["Mode"], Awaitable[T]], token: str) -> T:
        """What that operation has left to do. After a cancellation, it has a lease's time more."""
        return await procedure(self)

    async def checkpoint(self) -> None:
        """Raises a cancellation that was put off."""

    async def call_tool(self, function: Callable[[], Any], token: str) -> Any:
        """A tool of that operation's. If it is async, the result is still to be `awaited`."""
        return function()

    async def awaited(self, result: Any, refusal: str = "") -> Any:
        """What the user's function comes to, sync or async. With a `refusal`, only a task takes async."""
        if refusal and isinstance(result, CoroutineType):
            result.close()
            raise UsageError(refusal)
        if refusal or not inspect.isawaitable(result):
            return result
        # This thread may have a running loop of its own, in which no other can start.
        return _in_thread(lambda: asyncio.run(_awaited(result))).result()

    async def pause(self, seconds: float) -> None:
        self._engine.sleep(seconds)

    async def listen(self, signal: Future[None], seconds: float) -> None:
        futures.wait([signal], seconds)

    @property
    def keeps_real_time(self) -> bool:
        return self._engine.sleep is time.sleep and self._engine.clock is time.time

    def start(self, function: Callable[[], Any]) -> Any:
        """A future of the function's result."""
        return _in_thread(function)

    async def any_of(self, started: Collection[Any]) -> None:
        futures.wait(started, return_when=futures.FIRST_COMPLETED)


class Awaiting(Blocking):
    """Lets its event loop run. It is made in the task that uses it."""

    def __init__(self, engine: Timed) -> None:
        self._engine = engine
        self.waiter = owners.here()

    async def step(self, section: Callable[[], T]) -> T:
        if not self._engine.store.blocks:
            return section()
        try:
            return await self.last_step(section, tuple)
        finally:
            await self.checkpoint()

    async def last_step(self, section: Callable[[], T], on_cancel: Callable[[], object]) -> T:
        if not self._engine.store.blocks:
            return section()
        loop = asyncio.get_running_loop()
        if loop not in _STEPPERS:
            _STEPPERS[loop] = futures.ThreadPoolExecutor(thread_name_prefix="latticework")
        running = loop.run_in_executor(_STEPPERS[loop], section)
        await cancellation.outlast(running, on_cancel)
        return running.result()

    async def finish(self, procedure: Callable[["Mode"], Awaitable[T]], token: str) -> T:
        async def apart() -> T:
            mode = Awaiting(self._engine)
            owners.enter(token, mode.waiter)
            try:
                return await procedure(mode)
            finally:
                owners.leave(token, mode.waiter)

        task = asyncio.create_task(apart())
        await cancellation.outlast(task, lambda: task.get_loop().call_later(self._engine.lease, task.cancel))
        return task.result()

    async def checkpoint(self) -> None:
        await cancellation.deliver()

    async def call_tool(self, function: Callable[[], Any], token: str) -> Any:
        if inspect.iscoroutinefunction(function):
            return function()
        # A thread each: slow tools would fill any executor.
        running, ended = _in_thread(partial(_on_behalf_of, token, function)), new_signal()
        running.add_done_callback(lambda _: ended.set_result(None))
        await cancellation.outlast(asyncio.wrap_future(ended))
        return running.result()

    async def awaited(self, result: Any, refusal: str = "") -> Any:
        return await result if inspect.isawaitable(result) else result

    async def pause(self, seconds: float) -> None:
        await self._engine.asleep(seconds)

    async def listen(self, signal: Future[None], seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.wrap_future(signal)

    @property
    def keeps_real_time(self) -> bool:
        return self._engine.asleep is asyncio.sleep and self._engine.clock is time.time

    def start(self, function: Callable[[], Any]) -> Any:
        async def work() -> Any:
            return await self.awaited(function())

        task = asyncio.create_task(work())
        task.add_done_callback(lambda done: done.cancelled() or done.exception())  # a loser's is no news
        return task

    async def any_of(self, started: Collection[Any]) -> None:
        await asyncio.wait(started, return_when=asyncio.FIRST_COMPLETED)


Mode = Blocking | Awaiting


def _in_thread(function: Callable[[], T]) -> Future[T]:
    future: Future[T] = new_signal()

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return future


def _on_behalf_of(token: str, function: Callable[[], T]) -> T:
    owner = owners.here()
    owners.enter(token, owner)
    try:
        return function()
    finally:
        owners.leave(token, owner)


async def _awaited(result: Awaitable[T]) -> T:
    return await result
