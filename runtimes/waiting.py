"""How long to pause, and how to keep a store's I/O off an event loop."""

import asyncio
import random
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from latticework.runtimes.stores.base import Store

T = TypeVar("T")

LONGEST_BACKOFF = 2.0  # seconds
_JITTER = random.SystemRandom()  # forked workers and seeded programs must not all pause alike


def backoff_pause(base: float, attempt: int) -> float:
    """Anything up to a limit that doubles with each attempt."""
    return _JITTER.uniform(0, min(base * 2.0 ** min(attempt - 1, 30), max(base, LONGEST_BACKOFF)))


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
