"""Event loops. Any task that is ready may run next, as it could if each `await` took some unknown time."""

import asyncio
import math
import sys
from asyncio import BaseEventLoop, Handle, Task, TimerHandle
from collections.abc import Callable, Collection, Coroutine, Iterator
from functools import partial
from typing import Any

from latticework.proofs.schedules import callers
from latticework.proofs.schedules.actors import Actor, Intent, Strand, never
from latticework.proofs.schedules.baton import LOCAL, Abandoned
from latticework.proofs.schedules.execution import Execution
from latticework.proofs.schedules.hooks import threads
from latticework.proofs.schedules.hooks.threads import Work
from latticework.proofs.schedules.patches import Patches
from latticework.proofs.schedules.steps import ENDS, EVERYTHING, Line, Note, ScenarioError, located, write

_done = Task.done


class Loops:
    def __init__(self, execution: Execution) -> None:
        self.actors: dict[int, tuple[Handle, Actor]] = {}  # of each handle that is yet to run, by its id
        self.timers: dict[int, Actor] = {}  # by the id of the handle
        self.sources: dict[object, object] = {}  # for a future that mirrors another
        self.cancelled: set[object] = set()  # the loops that have been told to unwind


class Idle:
    """An event loop that has nothing to do."""

    def __init__(self, execution: Execution, loop: Any) -> None:
        self._execution, self._loop = execution, loop

    def stuck(self, told: Collection[Actor]) -> list[Note]:
        """The tasks that wait in the user's code, apart from those that have been told of."""
        notes, actors = [], self._execution.part(Work).actors
        tasks = [each for each in actors if isinstance(each, Task) and each.get_loop() is self._loop]
        if len(self._loop._selector.get_map()) > 1:  # one is the loop's own
            line = next(filter(None, map(_line, reversed(tasks))), None)
            raise ScenarioError(
                f"the scenario waits for a socket or a subprocess{located(line)}, which cannot be scheduled. "
                "Use a fake, or its blocking client"
            )
        for task in tasks:
            if not _done(task) and actors[task] not in told and (line := _line(task)):
                awaited = [actors.get(each) for each in _parts(task._fut_waiter)]  # type: ignore[attr-defined]
                what = threads.names(self._execution, awaited, "the tasks or futures that it awaits")
                notes.append(Note(self._execution.name(actors[task]), f"waits for {what}", line))
        return notes


def _line(task: Task[Any]) -> Line | None:
    frames = [each for each in callers.awaiting(task.get_coro()) if callers.author(each) == "user"]
    return callers.line_of(frames[-1]) if frames else None


def install(patches: Patches) -> None:
    patches.method(BaseEventLoop, "_run_once", _run_once)
    patches.method(BaseEventLoop, "call_soon call_soon_threadsafe", _call_soon)
    patches.attribute(BaseEventLoop, "_check_thread", lambda loop: None)  # any thread may wake a chosen task
    patches.method(BaseEventLoop, "call_at", _call_at)
    patches.method(BaseEventLoop, "_timer_handle_cancelled", _timer_cancelled)
    patches.method(BaseEventLoop, "create_task", _create_task)
    patches.method(asyncio.TaskGroup, "__aexit__", _leave_group)
    patches.method(Task, "cancel", _cancel)
    patches.method(Task, "done cancelled", threads.poll)
    patches.method(asyncio.Future, "done cancelled", threads.poll)
    patches.method(asyncio.Future, "set_result set_exception cancel", _settle)
    patches.function(asyncio.sleep, _sleep)
    patches.function(asyncio.wait, _wait)
    patches.function(asyncio.wait_for, _wait_for)
    patches.function(asyncio.as_completed, _as_completed)
    patches.function(asyncio.futures._chain_future, _chain)  # type: ignore[attr-defined]
    if sys.version_info >= (3, 12):
        patches.function(asyncio.eager_task_factory, _start_lazily)


def _create_task(strand: Strand, real: Any, loop: Any, coro: Any, **options: Any) -> Any:
    """A task that began inside its parent's step could not be told from its parent."""
    options.pop("eager_start", None)
    return real(loop, coro, **options)


def _start_lazily(strand: Strand, real: Any, loop: Any, coro: Any, **options: Any) -> Task[Any]:
    options.pop("eager_start", None)
    return Task(coro, loop=loop, **options)


def _task_of(handle: Any) -> Task[Any] | None:
    owner = getattr(handle._callback, "__self__", None)
    stepping = getattr(handle._callback, "__name__", "task_wakeup") == "task_wakeup"
    return owner if stepping and isinstance(owner, Task) else None


def _call_soon(strand: Strand, real: Any, loop: Any, *args: Any, **options: Any) -> Handle:
    handle: Handle = real(loop, *args, **options)
    execution, task = strand.execution, _task_of(handle)
    actors = execution.part(Work).actors
    if task is None:
        actor = strand.actor.child(threads.title_of(args[0]))
    elif (actor := actors.get(task)) is None:
        actor = actors[task] = strand.actor.start(threads.title_of(task.get_coro()))
        frames = (each for each in callers.stack() if not callers.module_of(each).startswith("asyncio"))
        actor.by_user = callers.is_users(next((f for f in frames if callers.author(f) != "relay"), None))
        if not strand.actor.path and len(actors) == 1:
            actor.title, actor.by_user = "the scenario's task", True
    execution.part(Loops).actors[id(handle)] = (handle, actor)
    return handle


def _call_at(strand: Strand, real: Any, loop: Any, when: float, *args: Any, context: Any = None) -> Handle:
    execution, loops = strand.execution, strand.execution.part(Loops)
    handle, delay = TimerHandle(when, args[0], args[1:], loop, context), when - loop.time()
    actor = strand.actor.child(threads.title_of(args[0]), strand)
    frame = next((each for each in callers.stack() if callers.author(each) != "relay"), None)
    frame = frame.f_back if frame and frame.f_code.co_name == "call_later" else frame
    while frame and callers.author(frame) == "relay":
        frame = frame.f_back
    if callers.is_users(frame) or (frame and frame.f_code.co_name == "sleep"):
        intent = threads.sleep_of(strand, round(delay, 6))
    else:
        actor.title = execution.name(strand.actor)
        intent = Intent("times out", (), never, execution.deadline(strand, round(delay, 6)))

    def ring() -> None:
        actor.granted, loops.actors[id(handle)] = True, (handle, loops.timers.pop(id(handle)))
        loop._ready.append(handle)

    if delay < math.inf:
        intent.begin, loops.timers[id(handle)] = ring, actor
        execution.intend(actor, intent)
    return handle


def _timer_cancelled(strand: Strand, real: Any, loop: Any, handle: Handle) -> None:
    if actor := strand.execution.part(Loops).timers.pop(id(handle), None):
        strand.execution.withdraw(actor)


async def suspend(strand: Strand, intent: Intent) -> None:
    """Lets other tasks run until this one is chosen."""
    execution, actor, future = strand.execution, strand.actor, asyncio.get_running_loop().create_future()

    def begin() -> None:
        actor.granted = True
        future.set_result(None)

    if execution.ending:
        execution.choose(strand, intent) if intent.wakes is None else await future
        return
    intent.begin = begin
    execution.identify(actor)
    execution.intend(actor, intent)
    try:
        await future
    finally:
        execution.withdraw(actor)


def _sleep(strand: Strand, real: Any, delay: float, result: Any = None) -> Coroutine[Any, Any, Any]:
    if delay <= 0 and not callers.is_users(callers.caller()):
        return real(delay, result)  # type: ignore[no-any-return]
    line = callers.user_line()

    async def sleep() -> Any:
        here = LOCAL.strand or strand
        intent = threads.sleep_of(here, delay) if delay < math.inf else Intent("sleeps", (), never)
        intent.line = line
        await suspend(here, intent)
        return result

    return sleep()


def _run_once(strand: Strand, real: Any, loop: Any) -> None:
    """Runs one callback, and first waits until there is one that may."""
    execution = strand.execution
    while (found := _next(strand, loop)) is None:
        if loop._stopping:
            return
        _rest(strand, loop)
    handle, actor, hint = found
    task = _task_of(handle)
    strand.actor, strand.entry = actor, None
    strand.chosen, strand.hint, actor.granted = actor.granted, None if actor.granted else hint, False
    try:
        execution.resume(actor)
        if task and handle._args:
            _follow(strand, handle._args[0])
        _run(handle)
        if task and _done(task):
            _end(strand, task)
    finally:
        strand.actor, strand.chosen, strand.hint = strand.owner, False, None
        strand.owner.follow(0, actor.time)
    if task and _done(task) and any(_stops(loop, each) for each in loop._ready):
        strand.owner.follow(actor.after, actor.time)


def _stops(loop: Any, handle: Any) -> bool:
    return getattr(handle._callback, "__name__", "") == "_run_until_complete_cb"


@callers.launcher
def _run(handle: Any) -> None:
    handle._run()


def _next(strand: Strand, loop: Any) -> tuple[Any, Actor, str] | None:
    execution, loops = strand.execution, strand.execution.part(Loops)
    while loop._ready:
        handle = loop._ready.popleft()
        _, actor = loops.actors.pop(id(handle), (None, None))
        task = _task_of(handle)
        if handle._cancelled:
            continue
        actor = actor or execution.part(Work).actors.get(task) or strand.owner.child("a callback")
        actor.strand = strand
        frames = list(callers.awaiting(task.get_coro())) if task else []
        hint = callers.hint_for(*(each.f_code.co_qualname for each in frames), "" if task else actor.title)
        if actor.granted or hint not in execution.hints or execution.ending:
            return handle, actor, hint
        if task and handle._args:
            _follow(strand, handle._args[0], actor)
        begin = partial(_grant, loops, loop, handle, actor)
        line = _line(task) if task else None
        execution.intend(actor, Intent("goes on", (), begin=begin, line=line or Line("", 0)))
        actor.line = line
    return None


def _grant(loops: Loops, loop: Any, handle: Handle, actor: Actor) -> None:
    actor.granted, loops.actors[id(handle)] = True, (handle, actor)
    loop._ready.append(handle)


def _rest(strand: Strand, loop: Any) -> None:
    execution = strand.execution
    held = [a for a in execution.stopped if a.strand is strand and a.intent and a.intent.verb == "goes on"]
    strand.loop = Idle(execution, loop)
    try:
        execution.pause(strand, lambda: bool(loop._ready or (execution.ending and held)))
    except Abandoned:
        if loop in execution.part(Loops).cancelled:
            raise
        execution.part(Loops).cancelled.add(loop)
        for task in asyncio.all_tasks(loop):  # they are drained, so that each cleans up on its own loop
            task.cancel()
    finally:
        strand.loop = None
    for actor in held if execution.ending else ():
        if intent := actor.intent:
            execution.withdraw(actor)
            intent.begin()


def _end(strand: Strand, task: Task[Any]) -> None:
    execution, actor = strand.execution, strand.actor
    execution.end(strand)
    actor.done, execution.part(Work).results[task] = True, (actor.after, actor.time)
    if task._exception is not None:  # its siblings may be cancelled, wherever they have got to
        execution.touch(write(EVERYTHING))


def _parts(future: Any) -> list[Any]:
    children = getattr(future, "_children", None)
    return [future] if children is None else [part for each in children for part in _parts(each)]


def _follow(strand: Strand, future: Any, actor: Actor | None = None) -> None:
    """The task could not have gone on before this future was done."""
    if future._state == "FINISHED" and future._exception is None:
        sources = strand.execution.part(Loops).sources
        threads.follow(strand, [sources.get(each, each) for each in _parts(future)], actor)


def _chain(strand: Strand, real: Any, source: Any, destination: Any) -> None:
    strand.execution.part(Loops).sources[destination] = source
    real(source, destination)


def _cancel(strand: Strand, real: Any, task: Any, *args: Any, **options: Any) -> bool:
    execution = strand.execution
    if callers.is_users(callers.caller()):
        execution.choose(strand, Intent("cancels a task", [write(EVERYTHING)]))
    execution.touch(write(EVERYTHING))
    return bool(real(task, *args, **options))


def _settle(strand: Strand, real: Any, future: Any, *args: Any, **options: Any) -> Any:
    if callers.is_users(callers.caller()):
        strand.execution.choose(strand, Intent("completes a future", [write(ENDS)]))
    if ENDS in strand.execution.hints:
        strand.execution.touch(write(ENDS))
    return real(future, *args, **options)


def _as_completed(strand: Strand, real: Any, fs: Any, **options: Any) -> Any:
    """The real one would start the tasks in the order of a set, which differs from run to run."""
    if not (asyncio.isfuture(fs) or asyncio.iscoroutine(fs)):
        fs = [asyncio.ensure_future(each) for each in dict.fromkeys(fs)]
    return threads.as_completed(strand, real, fs, **options)


async def _wait(strand: Strand, real: Any, fs: Any, *, timeout: Any = None, **options: Any) -> Any:
    fs = fs if asyncio.isfuture(fs) or asyncio.iscoroutine(fs) else list(fs)
    first = options.get("return_when") == asyncio.FIRST_COMPLETED and isinstance(fs, list) and len(fs) > 1
    racing = (first and not threads.waits_for_all()) or timeout == 0
    if racing:
        threads.observe_ends(strand)
    done, pending = await real(fs, timeout=timeout, **options)
    if racing:
        threads.observe_ends(strand)
    else:
        for each in done:
            _follow(strand, each)
    return (_Ordered(done), _Ordered(pending)) if callers.is_users(callers.caller()) else (done, pending)


class _Ordered(set[Any]):
    """Tasks in the order of their start. That of a plain set differs from run to run."""

    def __iter__(self) -> Iterator[Any]:
        started = list(LOCAL.strand.execution.part(Work).actors) if LOCAL.strand else []
        tasks = [each for each in started if each in self]
        return iter([*tasks, *self.difference(tasks)])

    def pop(self) -> Any:
        self.remove(first := next(iter(self), None))
        return first


async def _wait_for(strand: Strand, real: Any, fut: Any, timeout: float | None) -> Any:
    if timeout is not None and timeout <= 0:
        threads.observe_ends(strand)
    if sys.version_info < (3, 12) and timeout is not None:  # where it waits for a future of its own
        fut = asyncio.ensure_future(fut)
    result = await real(fut, timeout)
    if asyncio.isfuture(fut):
        _follow(strand, fut)
    return result


async def _leave_group(strand: Strand, real: Callable[..., Any], group: Any, *exception: Any) -> Any:
    tasks = list(group._tasks)
    result = await real(group, *exception)
    for task in tasks:
        _follow(strand, task)
    return result
