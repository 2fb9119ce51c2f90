"""A condition on which threads and the tasks of any event loop can wait together."""

import asyncio
import threading
from concurrent.futures import Future, wait


class Signal:
    """Call `expect` and `notify` under `lock`, and wait outside it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._waiters: list[Future[None]] = []

    def expect(self) -> Future[None]:
        self._waiters.append(Future())
        return self._waiters[-1]

    def notify(self) -> None:
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            if waiter.set_running_or_notify_cancel():
                waiter.set_result(None)


def notified(waiter: Future[None], seconds: float | None = None) -> bool:
    return bool(wait([waiter], seconds).done)


async def anotified(waiter: Future[None], seconds: float | None = None) -> bool:
    try:
        await asyncio.wait_for(asyncio.wrap_future(waiter), seconds)
    except TimeoutError:
        return False
    return True
