"""Calls code that may never return, and gives up on it in time."""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from latticework.runtimes.agreement.terms import brief


@dataclass(frozen=True)
class Reply:
    value: Any = None
    fault: str = ""  # why there is no value


Calls = Mapping[str, Callable[[], Any]]


async def ask(calls: Calls, timeout: float, heed: Callable[[str, Reply], Awaitable[object]]) -> None:
    """Makes all the calls at once, and hands on one reply for each, as it comes.

    What is not back in time is cancelled, and never waited for.
    """
    late, deadline = Reply(fault=f"gave no answer within {timeout:g} s"), time.monotonic() + timeout
    waiting = {asyncio.create_task(_reply(call)): name for name, call in calls.items()}
    try:
        while waiting:
            left = max(deadline - time.monotonic(), 0)
            done, _ = await asyncio.wait(waiting, timeout=left, return_when=asyncio.FIRST_COMPLETED)
            if not done:
                break
            for task in [task for task in waiting if task in done]:
                reply, at = (Reply(fault="was cancelled"), deadline) if task.cancelled() else task.result()
                # A coroutine that blocks the loop can be done by now, and yet have been late.
                await heed(waiting.pop(task), reply if at <= deadline else late)
    finally:
        for task in waiting:
            task.cancel()
    for name in waiting.values():
        await heed(name, late)


async def _reply(call: Callable[[], Any]) -> tuple[Reply, float]:
    """The reply, and when it was made."""
    reply, at = await _in_thread(call)
    if not inspect.isawaitable(reply.value):
        return reply, at
    try:
        return Reply(await reply.value), time.monotonic()
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # an exit or a cancellation of its own is a fault like any other
        return _raised(error), time.monotonic()


def _in_thread(call: Callable[[], Any]) -> asyncio.Future[tuple[Reply, float]]:
    """The thread is a daemon: an executor's would be joined when the loop or the interpreter ends."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[tuple[Reply, float]] = loop.create_future()

    def deliver(reply: Reply, at: float) -> None:
        if future.done():
            _discard(reply)
        else:
            future.set_result((reply, at))

    def run() -> None:
        try:
            reply = Reply(call())
        except BaseException as error:
            reply = _raised(error)
        try:
            loop.call_soon_threadsafe(deliver, reply, time.monotonic())
        except RuntimeError:  # the loop has closed
            _discard(reply)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


def _raised(error: BaseException) -> Reply:
    return Reply(fault=f"raised {brief(error)}")


def _discard(reply: Reply) -> None:
    if inspect.iscoroutine(reply.value):
        reply.value.close()  # or Python warns that it was never awaited
