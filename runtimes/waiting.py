"""How long to pause, and how to keep a store's I/O off an event loop."""

import asyncio
import random
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from latticework.runtimes.stores.base import Store

T = TypeVar("T")
Owner = tuple[int, object]  # a thread, and its task if it is in one

LONGEST_BACKOFF = 2.0  # seconds
_JITTER = random.SystemRandom()  # forked workers and seeded programs must not all pause alike


def backoff_pause(base: float, attempt: int) -> float:
    """Anything up to a limit that doubles with each attempt."""
    return _JITTER.uniform(0, min(base * 2.0 ** min(attempt - 1, 30), max(base, LONGEST_BACKOFF)))


def running_task() -> object:
    """The task that this code runs in, if any."""
    try:
        return asyncio.current_task()
    except RuntimeError:
        return None


def is_held_up(owner: Owner, thread: int, task: object) -> bool:
    """The owner cannot go on while that task waits, or with no task, while that thread does."""
    their_thread, their_task = owner
    return their_thread == thread and (task is None or their_task in (None, task))


async def off_loop(store: Store, step: Callable[[], T], on_cancel: Callable[[], None] | None = None) -> T:
    """Runs a step of the store. A thread cannot be stopped, so a cancellation waits for it to end."""
    if not store.blocks:
        return step()
    running = asyncio.get_running_loop().run_in_executor(None, step)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        if on_cancel:
            on_cancel()
        while not running.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([running])
        running.exception()  # the cancellation is what the caller is told of
        raise
