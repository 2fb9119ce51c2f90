"""How a procedure waits. Each is written once, as a coroutine, and runs at either pace."""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Collection, Coroutine
from concurrent import futures
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from latticework.runtimes.waiting import off_loop

if TYPE_CHECKING:
    from latticework.runtimes.runtime import Runtime

T = TypeVar("T")


def new_bell() -> Future[None]:
    """A future that a listener who gives up cannot cancel for the others."""
    bell: Future[None] = Future()
    bell.set_running_or_notify_cancel()
    return bell


def complete(procedure: Coroutine[Any, Any, T]) -> T:
    """Runs a procedure whose pace is `Blocking`. It never suspends, so it needs no event loop."""
    try:
        procedure.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    raise AssertionError("a blocking procedure suspended")


class Blocking:
    """Holds up its thread."""

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime

    async def step(self, section: Callable[[], T], on_cancel: Callable[[], None] | None = None) -> T:
        """Something that uses the store."""
        return section()

    async def call(self, function: Callable[[], Any]) -> Any:
        """Something of the user's, sync or async."""
        result = function()
        if not inspect.isawaitable(result):
            return result
        # This thread may have a running loop of its own, in which no other can start.
        return self.start(lambda: asyncio.run(_awaited(result))).result()

    async def pause(self, seconds: float) -> None:
        self._runtime.sleep(seconds)

    async def listen(self, bell: Future[None], seconds: float) -> None:
        futures.wait([bell], seconds)

    @property
    def keeps_real_time(self) -> bool:
        return self._runtime.sleep is time.sleep

    @property
    def task(self) -> object:
        return None

    def start(self, function: Callable[[], Any]) -> Any:
        """A future of the function's result."""
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()

        def work() -> None:
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
        return future

    async def any_of(self, started: Collection[Any]) -> None:
        futures.wait(started, return_when=futures.FIRST_COMPLETED)


class Awaiting(Blocking):
    """Lets its event loop run."""

    async def step(self, section: Callable[[], T], on_cancel: Callable[[], None] | None = None) -> T:
        return await off_loop(self._runtime.store, section, on_cancel)

    async def call(self, function: Callable[[], Any]) -> Any:
        result = function()
        return await result if inspect.isawaitable(result) else result

    async def pause(self, seconds: float) -> None:
        await self._runtime.asleep(seconds)

    async def listen(self, bell: Future[None], seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.wrap_future(bell)

    @property
    def keeps_real_time(self) -> bool:
        return self._runtime.asleep is asyncio.sleep

    @property
    def task(self) -> object:
        return asyncio.current_task()

    def start(self, function: Callable[[], Any]) -> Any:
        task = asyncio.create_task(self.call(function))
        task.add_done_callback(
            lambda done: done.cancelled() or done.exception()
        )  # a loser's is of no interest
        return task

    async def any_of(self, started: Collection[Any]) -> None:
        await asyncio.wait(started, return_when=asyncio.FIRST_COMPLETED)


Pace = Blocking | Awaiting


async def _awaited(result: Awaitable[T]) -> T:
    return await result
