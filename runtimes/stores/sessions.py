"""The connections of one store, which its threads take in turn."""

import os
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from latticework.runtimes.records import Head, Version

CONNECTIONS = 4  # at most. Each is opened only when a thread finds the others taken.

Statement = tuple[str, Sequence[Any]]


class Session:
    """A connection, and the section that is open on it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.connection: Any = None
        self.depth = 0
        self.unsent: list[Statement] = []
        # What the section has read or written. Nobody else can change it meanwhile, so it is fetched once.
        self.head: Head | None = None
        self.cells: dict[str, Version] = {}
        self.records: dict[tuple[str, str], str | None] = {}

    def forget(self) -> None:
        self.head, self.cells, self.records = None, {}, {}

    def disconnect(self) -> None:
        """This ends the database's transaction, whatever state it is in."""
        connection, self.connection, self.unsent = self.connection, None, []
        self.forget()
        if connection is not None:
            with suppress(Exception):
                connection.close()


class _Held(threading.local):
    session: Session | None = None


class Sessions:
    """Writers take turns anyway, so they share the first. However many of them wait, the rest can read."""

    def __init__(self) -> None:
        self.all = [Session() for _ in range(CONNECTIONS)]
        self.held = _Held()  # for the length of this thread's section
        self._last_free = 0
        _OPEN.add(self)

    def take(self, to_write: bool = False, for_long: bool = False) -> Session:
        """The caller releases its lock."""
        session = self.held.session or (self.all[0] if to_write else None)
        if session is None:
            for step in range(CONNECTIONS):
                place = (self._last_free + step) % CONNECTIONS
                if (place or not for_long) and self.all[place].lock.acquire(blocking=False):
                    self._last_free = self._last_free if for_long else place
                    return self.all[place]
            self._last_free = self._last_free % (CONNECTIONS - 1) + 1
            session = self.all[self._last_free]
        session.lock.acquire()
        return session

    def disconnect(self) -> None:
        for session in self.all:
            with session.lock:
                session.disconnect()


# Neither database lets a connection cross a fork, so each is closed before one and reopened when next needed.
_OPEN: "weakref.WeakSet[Sessions]" = weakref.WeakSet()
_forking = threading.local()


def _before_fork() -> None:
    _forking.sessions = []
    for session in [session for sessions in list(_OPEN) for session in sessions.all]:
        session.lock.acquire()
        _forking.sessions.append(session)
        session.disconnect()


def _after_fork() -> None:
    while _forking.sessions:
        _forking.sessions.pop().lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
