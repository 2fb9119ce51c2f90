"""A thread for each agent, so that a step can wait for a lock, or hang, without taking the run with it."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

Job = tuple[Callable[[], Any], SimpleQueue["Return"]]


@dataclass(frozen=True)
class Return:
    thread: Hashable
    value: Any = None
    error: BaseException | None = None


class Threads:
    """Each is known by a key of the caller's. They are daemons, as nothing can end one that hangs."""

    def __init__(self) -> None:
        self._inboxes: dict[Hashable, SimpleQueue[Job | None]] = {}
        self._returns: SimpleQueue[Return] = SimpleQueue()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._lock = threading.Lock()

    def start(self, thread: Hashable, call: Callable[[], Any]) -> None:
        if thread not in self._inboxes:
            self._inboxes[thread] = SimpleQueue()
            threading.Thread(target=self._serve, args=(thread, self._inboxes[thread]), daemon=True).start()
        self._inboxes[thread].put((call, self._returns))

    def next(self, patience: float) -> Return | None:
        """The next call to return, if one does within that many seconds."""
        try:
            return self._returns.get(timeout=patience)
        except Empty:
            return None

    def renew(self) -> None:
        """Leaves behind the threads there are, and whatever they may yet return."""
        for inbox in self._inboxes.values():
            inbox.put(None)
        self._inboxes, self._returns = {}, SimpleQueue()

    def close(self) -> None:
        self.renew()
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)

    def _serve(self, thread: Hashable, inbox: "SimpleQueue[Job | None]") -> None:
        while job := inbox.get():
            call, returns = job
            try:
                value = call()
                if inspect.iscoroutine(value):
                    value = self._awaited(value)
                returns.put(Return(thread, value))
            except BaseException as error:
                returns.put(Return(thread, error=error))

    def _awaited(self, value: Awaitable[Any]) -> Any:
        """All of an async adapter runs on one loop, as its locks and connections expect."""
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=_run_loop, args=(self._loop,), daemon=True).start()
        return asyncio.run_coroutine_threadsafe(value, self._loop).result()  # type: ignore[arg-type]


def _run_loop(loop: asyncio.AbstractEventLoop) -> None:
    try:
        loop.run_forever()
    finally:
        loop.close()
