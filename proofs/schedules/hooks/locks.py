"""Locks, semaphores, events and queues, of threads and of tasks.

The real object stays the truth. A hook waits until the real call would not block, and then makes it.
"""

import _thread
import asyncio
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import FrameType
from typing import Any

from latticework.proofs.schedules import callers
from latticework.proofs.schedules.actors import Actor, Intent, Strand, always
from latticework.proofs.schedules.execution import Execution
from latticework.proofs.schedules.hooks import runtimes
from latticework.proofs.schedules.patches import Patches
from latticework.proofs.schedules.steps import TIMERS, Access, Mode, Place, read, write

Lock, RLock = _thread.LockType, _thread.RLock
_locked, _release, _is_owned = Lock.locked, Lock.release, RLock._is_owned  # type: ignore[attr-defined]
_empty = queue.SimpleQueue.empty
_SIGNALLING = {getattr(threading.Condition, name).__code__ for name in ("wait", "notify", "_is_owned")}


class Holders:
    """Who holds each lock and semaphore."""

    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.of: dict[Any, list[Actor]] = {}
        self.sites: dict[int, str] = {}  # where a library last took each
        execution.cleanups.append(self._let_go)

    def took(self, target: Any, actor: Actor) -> None:
        self.of.setdefault(target, []).append(actor)

    def gave(self, target: Any, actor: Actor) -> None:
        if holders := self.of.get(target):
            holders.remove(actor if actor in holders else holders[0])

    def describe(self, target: Any) -> str:
        holders = " and ".join(map(self.execution.name, self.of.get(target, ())))
        return _title(self.execution, target) + (f", held by {holders}" if holders else "")

    def _let_go(self) -> None:
        """A lock of the app's module must be fit for the next run, which has another event loop too."""
        for target, holders in self.of.items():
            for _ in holders if self.execution.run.deadlock or self.execution.refusal else ():
                with suppress(RuntimeError, ValueError):
                    target.release()
            if getattr(target, "_loop", None):
                target._loop = None


def install(patches: Patches) -> None:
    for kind in (Lock, RLock):
        patches.method(kind, "acquire __enter__", _acquire)
        patches.method(kind, "release __exit__", _give)
        patches.method(kind, "locked", partial(_instant, "looks at", "read"))
    patches.method(RLock, "_release_save", partial(_give, wholly=True))
    patches.method(RLock, "_acquire_restore", _reacquire)
    for name in ("acquire", "release", "_release_save", "_acquire_restore"):
        patches.attribute(threading.Condition, name, _of_its_lock(threading.Condition, name))
    for name in ("acquire", "release"):
        patches.attribute(asyncio.Condition, name, _of_its_lock(asyncio.Condition, name))
    patches.method(threading.Condition, "wait", _await_notice)
    patches.method(threading.Semaphore, "acquire __enter__", _acquire)
    patches.method(threading.Semaphore, "release", _give)
    patches.method(threading.BoundedSemaphore, "release", _give)
    patches.method(threading.Event, "wait", _await_event)
    patches.method(queue.Queue, "put", _put)
    patches.method(queue.Queue, "join", _await_queue)
    for line in (queue.Queue, queue.SimpleQueue):
        patches.method(line, "get", _get)
    for owner, names, verb, mode in _INSTANT:
        patches.method(owner, names, partial(_instant, verb, mode))
    for owner, names, verb, mode in _AWAITED:
        patches.method(owner, names, partial(_awaited, verb, mode))


_INSTANT: list[tuple[type, str, str, Mode]] = [
    (threading.Event, "set", "sets", "write"),
    (threading.Event, "clear", "clears", "write"),
    (threading.Event, "is_set", "looks at", "read"),
    (queue.Queue, "qsize empty full", "looks at", "read"),
    (queue.Queue, "task_done shutdown", "updates", "write"),
    (queue.SimpleQueue, "qsize empty", "looks at", "read"),
    (queue.SimpleQueue, "put put_nowait", "puts into", "write"),
    (queue.SimpleQueue, "get_nowait", "takes from", "write"),
    (asyncio.Lock, "release", "releases", "write"),
    (asyncio.Lock, "locked", "looks at", "read"),
    (asyncio.Semaphore, "release", "releases", "write"),
    (asyncio.Semaphore, "locked", "looks at", "read"),
    (asyncio.Event, "set", "sets", "write"),
    (asyncio.Event, "clear", "clears", "write"),
    (asyncio.Event, "is_set", "looks at", "read"),
    (asyncio.Queue, "put_nowait", "puts into", "write"),
    (asyncio.Queue, "get_nowait", "takes from", "write"),
    (asyncio.Queue, "task_done shutdown", "updates", "write"),
    (asyncio.Queue, "qsize empty full", "looks at", "read"),
]
_AWAITED: list[tuple[type, str, str, Mode]] = [
    (asyncio.Lock, "acquire", "takes", "write"),
    (asyncio.Semaphore, "acquire", "takes", "write"),
    (asyncio.Event, "wait", "passes", "read"),
    (asyncio.Condition, "wait", "", "read"),
    (asyncio.Queue, "get put", "", "write"),  # they end in `get_nowait` and `put_nowait`
    (asyncio.Queue, "join", "passes", "read"),
]


def _of_its_lock(kind: type, name: str) -> property:
    """A condition keeps the methods that its lock had when it was made, which may be the unhooked ones."""
    own: Any = vars(kind).get(name)

    def method(condition: Any) -> Any:
        return getattr(condition._lock, name, None) or partial(own, condition)

    def keep(condition: Any, value: Any) -> None:
        vars(condition)[name] = value

    return property(method, keep)


def _title(execution: Execution, target: Any) -> str:
    return execution.title(("thing", execution.thing(target)), _noun(target))


def _noun(target: Any) -> str:
    kind = type(target).__name__.lower()
    return next(
        (f"the {noun}" for noun in ("lock", "semaphore", "event", "queue", "condition") if noun in kind), kind
    )


def _matters(execution: Execution, target: Any, frame: FrameType | None) -> bool:
    if frame is None or execution.knows(target):
        return True
    by = callers.author(frame)
    if by == "runtime" and execution.fine:
        return runtimes.is_coordination(frame)
    return by == "user" or _site(frame) in execution.hints


def _site(frame: FrameType) -> str:
    return callers.hint_for(frame.f_code.co_qualname)


@contextmanager
def waiting(strand: Strand, what: Callable[[], str]) -> Iterator[None]:
    actor = strand.actor
    outer, actor.waiting = actor.waiting, actor.waiting or what
    try:
        yield
    finally:
        actor.waiting = outer


def _pass(strand: Strand, target: Any, intent: Intent, timeout: float | None) -> bool:
    """Waits for its turn, and for the intent to be possible. False if it is not, in time."""
    execution, possible = strand.execution, intent.possible
    if timeout == 0:
        intent.possible, intent.takes = always, None
        intent.accesses = [*intent.accesses, read(execution.thing(target))]
    intent.deadline = execution.deadline(strand, timeout or None)
    with waiting(strand, partial(execution.part(Holders).describe, target)):
        execution.choose(strand, intent)
    if timeout:
        execution.deadline(strand, timeout)
    if passes := possible():
        execution.note(strand, f"{intent.verb} {_title(execution, target)}")
    elif timeout == 0:
        execution.note(strand, f"tries {_title(execution, target)} in vain")
    return passes


def _is_free(target: Any) -> bool:
    if type(target) is Lock:
        return not _locked(target)
    return "count=0" in repr(target) if isinstance(target, RLock) else bool(target._value)


def _acquire(strand: Strand, real: Any, target: Any, blocking: bool = True, timeout: Any = None) -> bool:
    execution, frame = strand.execution, callers.caller()
    limit = 0 if not blocking else None if timeout in (None, -1) else timeout
    signalling = sys._getframe(2).f_code in _SIGNALLING
    if isinstance(target, RLock) and _is_owned(target):
        pass
    elif not signalling and _matters(execution, target, frame):
        thing = execution.thing(target)
        mutex = None if isinstance(target, threading.Semaphore) else thing
        if not _pass(
            strand,
            target,
            Intent("takes", [write(thing)], partial(_is_free, target), takes=mutex, lock=thing),
            limit,
        ):
            return False
        execution.part(Holders).took(target, strand.actor)
    elif not _take_quietly(strand, target, None if signalling else frame, limit):
        return False
    with strand:
        return bool(real(target))


def _take_quietly(strand: Strand, target: Any, frame: FrameType | None, limit: float | None) -> bool:
    """A library's lock is no choice, until it is seen to be held across one."""
    execution = strand.execution
    if frame is not None:
        runtimes.locking(strand, target, frame)
        sites = execution.part(Holders).sites
        if limit != 0 and not _is_free(target):
            execution.hinted(_site(frame))
            execution.hinted(sites.get(id(target), _site(frame)))
        sites[id(target)] = _site(frame)
    return _is_free(target) or bool(execution.wait(strand, partial(_is_free, target), limit))


def _reacquire(strand: Strand, real: Any, target: Any, state: Any) -> None:
    _acquire(strand, lambda lock: real(lock, state), target)


def _give(strand: Strand, real: Any, target: Any, *args: Any, wholly: bool = False, **options: Any) -> Any:
    execution = strand.execution
    if execution.knows(target) and (wholly or not isinstance(target, RLock) or "count=1 " in repr(target)):
        if sys._getframe(2).f_code not in _SIGNALLING and target in execution.part(Holders).of:
            return _give_visibly(strand, partial(real, target, *args, **options), target)
    if isinstance(target, threading.Semaphore) and _matters(execution, target, callers.caller()):
        return _give_visibly(strand, partial(real, target, *args, **options), target)
    if type(target) is Lock and sys._getframe(2).f_code not in _SIGNALLING:
        if callers.is_users(callers.caller()):  # it was taken before the scenario began
            return _give_visibly(strand, partial(real, target, *args, **options), target)
    return real(target, *args, **options)


def _give_visibly(strand: Strand, release: Callable[[], Any], target: Any) -> Any:
    execution = strand.execution
    thing = execution.thing(target)
    try:
        execution.choose(strand, Intent("releases", [write(thing)], releases=thing, lock=thing))
        execution.note(strand, f"releases {_title(execution, target)}")
    finally:
        execution.part(Holders).gave(target, strand.actor)
        with strand:
            result = release()
    return result


def _instant(
    verb: str, mode: Mode, strand: Strand, real: Any, target: Any, *args: Any, **options: Any
) -> Any:
    execution = strand.execution
    if _matters(execution, target, callers.caller()):
        thing = execution.thing(target)
        releases = thing if verb == "releases" else None
        execution.choose(strand, Intent(verb, [Access(Place(thing), mode)], lock=releases))
        if mode == "write" or callers.is_users(sys._getframe(2)):
            execution.note(strand, f"{verb} {_title(execution, target)}")
        if releases is not None:
            execution.part(Holders).gave(target, strand.actor)
        with strand:
            return real(target, *args, **options)
    return real(target, *args, **options)


def _await_event(strand: Strand, real: Any, event: Any, timeout: float | None = None) -> bool:
    execution = strand.execution
    if not _matters(execution, event, frame := callers.caller()):
        return bool(execution.wait(strand, lambda: event._flag, timeout))
    looks = [read(execution.thing(event))]
    if frame is None and timeout is not None and isinstance(threading.current_thread(), threading.Timer):
        execution.choose(strand, Intent("sleeps", [*looks, read(TIMERS)], wakes=strand.actor.time + timeout))
        return bool(event._flag)
    return _pass(strand, event, Intent("passes", looks, lambda: event._flag), timeout)


def _await_notice(strand: Strand, real: Any, condition: Any, timeout: float | None = None) -> bool:
    if not callers.is_users(callers.caller()):
        return bool(real(condition, timeout))
    with waiting(strand, lambda: "a condition or a barrier"):
        return bool(real(condition, timeout))


def _use_queue(
    strand: Strand, line: Any, intent: Intent, timeout: float | None, mode: Mode = "write"
) -> bool:
    execution, possible = strand.execution, intent.possible
    intent.possible = lambda: possible() or getattr(line, "is_shutdown", False)
    if not _matters(execution, line, callers.caller()):
        return bool(execution.wait(strand, intent.possible, timeout))
    intent.accesses = [Access(Place(execution.thing(line)), mode)]
    return _pass(strand, line, intent, timeout)


def _get(strand: Strand, real: Any, line: Any, block: bool = True, timeout: float | None = None) -> Any:
    filled = (lambda: not _empty(line)) if isinstance(line, queue.SimpleQueue) else line._qsize
    _use_queue(strand, line, Intent("takes from", (), lambda: bool(filled())), timeout if block else 0)
    with strand:
        return real(line, False)


def _put(strand: Strand, real: Any, line: Any, item: Any, block: bool = True, timeout: Any = None) -> None:
    intent = Intent("puts into", (), lambda: not 0 < line.maxsize <= line._qsize())
    _use_queue(strand, line, intent, timeout if block else 0)
    with strand:
        real(line, item, False)


def _await_queue(strand: Strand, real: Any, line: Any) -> None:
    _use_queue(strand, line, Intent("passes", (), lambda: not line.unfinished_tasks), None, "read")


def _awaited(
    verb: str, mode: Mode, strand: Strand, real: Any, target: Any, *args: Any, **options: Any
) -> Any:
    """The real one does the waiting, so that a task is suspended only where it really would be."""
    execution, frame = strand.execution, callers.caller()
    if not _matters(execution, target, frame):
        if frame and verb == "takes" and target.locked():
            execution.hinted(_site(frame))
        return real(target, *args, **options)
    holders, thing = execution.part(Holders), execution.thing(target)
    holders.of.setdefault(target, [])
    intent = partial(Intent, verb, [Access(Place(thing), mode)], lock=thing if verb == "takes" else None)
    line = callers.user_line()

    async def use() -> Any:
        actor = strand.actor
        execution.choose(strand, intent())
        actor.line, execution.waiters[actor] = line, None
        execution.who(strand)
        try:
            with waiting(strand, partial(holders.describe, target)):
                result = await real(target, *args, **options)
        finally:
            del execution.waiters[actor]
        execution.choose(strand, intent())
        if verb:
            execution.note(strand, f"{verb} {_title(execution, target)}")
        if verb == "takes":
            holders.took(target, actor)
        return result

    return use()
