"""The one way to wait, for threads and tasks alike."""

import random
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import NamedTuple

from latticework.runtimes.waiting.modes import Mode

LONGEST_BACKOFF = 2.0  # seconds
SHORTEST_POLL, LONGEST_POLL = 0.0005, 0.05  # seconds, for the next in line
LONGEST_IDLE_POLL = 1.0  # seconds. While nothing moves, polls thin out to a twentieth of the time waited.
_JITTER = random.SystemRandom()  # forked workers and seeded programs must not all pause alike


class NotYet(NamedTuple):
    """When it is worth looking again."""

    at_most: float  # seconds
    signal: Future[None] | None = None  # None if the change will come from another process
    ahead: int = 1  # how many have to finish first


async def wait_until(mode: Mode, look: Callable[[], Awaitable[NotYet | None]]) -> None:
    """Returns when `look` gives None. With no signal it polls: often, near the front of a line that moves."""
    ahead, poll, waited = 0, 0.0, 0.0
    while True:
        began = time.monotonic()
        if (wait := await look()) is None:
            return
        if wait.signal:
            await mode.listen(wait.signal, wait.at_most)
            continue
        # Or a crowd of waiters would keep a slow store too busy to serve the one whose turn it is.
        took = min(4 * (time.monotonic() - began), LONGEST_POLL) if mode.keeps_real_time else 0
        waited = waited + min(poll, wait.at_most) if wait.ahead == ahead else 0
        slower = min(poll * 1.2, max(LONGEST_POLL, waited / 20), LONGEST_IDLE_POLL) if waited else 0
        ahead, poll = wait.ahead, max(max(SHORTEST_POLL, took) * wait.ahead, slower)
        await mode.pause(min(poll, wait.at_most))


def backoff_pause(base: float, attempt: int) -> float:
    """Anything up to a limit that doubles with each attempt."""
    return _JITTER.uniform(0, min(base * 2.0 ** min(attempt - 1, 30), max(base, LONGEST_BACKOFF)))
